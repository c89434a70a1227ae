import csv
import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest
from PIL import ImageOps

from pcdata.imaging.decode import (
    FRAMES_SUFFIX,
    read_frame,
    read_frames,
    read_image,
    read_preview,
    write_frames,
)
from pcdata.imaging.formats import read_camera
from pcdata.imaging.frame import Frame, from_code_points, from_profile, unchanged
from pcdata.imaging.geometry import project
from pcdata.model.errors import UnreadableFile

PICTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8), (192, 128))


def exif_of(**tags):
    exif = PIL.Image.Exif()
    exif.update({PIL.ExifTags.Base[name]: value for name, value in tags.items()})
    return exif


def save(path, pixels=PICTURE, mode=None, **options):
    picture = PIL.Image.fromarray(pixels).convert(mode)
    if path.suffix == ".heic":
        pillow_heif.from_pillow(picture).save(path, quality=95, **options)
    else:
        picture.save(path, quality=95, **options)
    return path


def error_of(image, expected=PICTURE):
    assert image.dtype == np.uint8 and image.shape == expected.shape
    return cv2.absdiff(image, expected).mean()


def reason_for(path):
    with pytest.raises(UnreadableFile) as caught:
        read_image(path)
    return caught.value.reason


@pytest.mark.parametrize("ending", ["jpg", "png", "heic", "avif", "webp", "tif", "bmp", "pdf"])
def test_formats_are_told_by_content_and_refused_when_cut(tmp_path, ending):
    path = save(tmp_path / f"a.{ending}").rename(tmp_path / "é misnamed.JPG")
    assert error_of(read_image(path)) < 3
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert reason_for(path) == "truncated"


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations(tmp_path, ending, orientation):
    path = save(tmp_path / f"a.{ending}", exif=exif_of(Orientation=orientation))
    expected = PIL.Image.fromarray(PICTURE)
    expected.getexif()[0x112] = orientation
    upright, frame = read_image(path), read_frame(path)
    assert error_of(upright, np.array(ImageOps.exif_transpose(expected))) < 3
    x, y = project(frame.to_upright, [[5, 9]])[0].astype(int)
    assert (upright[y, x] == frame.pixels[9, 5]).all()
    assert frame.size == upright.shape[1::-1]
    assert read_preview(path, 48).shape[:2] == (upright.shape[0] // 4, upright.shape[1] // 4)


def test_cmyk_progressive_deep_and_transparent(tmp_path):
    assert error_of(read_image(save(tmp_path / "a.jpg", mode="CMYK"))) < 3
    assert error_of(read_image(save(tmp_path / "a.jpg", progressive=True))) < 3
    for name in ("deep.tif", "deep.png"):
        cv2.imwrite(str(tmp_path / name), PICTURE[..., ::-1].astype(np.uint16) * 257)
        assert error_of(read_image(tmp_path / name)) == 0
        cv2.imwrite(str(tmp_path / name), PICTURE[..., 0].astype(np.uint16) * 257)
        assert error_of(read_image(tmp_path / name), PICTURE[..., [0, 0, 0]]) == 0
    assert read_image(save(tmp_path / "clear.png", np.zeros((4, 4, 4), np.uint8))).min() == 255


def test_a_thumbnail_does_not_hide_a_cut_and_a_trailer_is_not_one(tmp_path):
    path = save(tmp_path / "a.jpg", comment=b"\xff\xd8 thumbnail \xff\xd9")
    whole = path.read_bytes()
    path.write_bytes(whole + b"\0\0\0\x18ftypmp42 a motion photo's clip")
    assert error_of(read_image(path)) < 3
    path.write_bytes(whole[:-500] + bytes(500))
    assert reason_for(path) == "truncated"


def test_ar_raw(tmp_path):
    picture = cv2.resize(PICTURE, (768, 576))
    picture.transpose(2, 0, 1).tofile(tmp_path / "m-001-1.raw")
    assert error_of(read_image(tmp_path / "m-001-1.raw"), picture) == 0


def test_reasons(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 40_000, 10_000, 8, 2, 0, 0, 0)
    start = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + zlib.crc32(header).to_bytes(4)
    for content, reason in (
        (b"", "empty"),
        (b"#EXTM3U\nclip.ts", "unsupported"),
        (b"\x89PNG" + bytes(99), "unreadable"),
        (start + b"\0\0\0\0IDAT", "too-large"),
    ):
        (tmp_path / "a.jpg").write_bytes(content)
        assert reason_for(tmp_path / "a.jpg") == reason
    with pytest.raises(FileNotFoundError):  # no fault of the photo's
        read_image(tmp_path / "missing.jpg")


@pytest.mark.parametrize("ending", ["jpg", "png", "heic", "avif", "webp", "tif", "pdf"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_raise_nothing_else(tmp_path, ending):
    path, rng = save(tmp_path / f"a.{ending}", PICTURE[:32, :32]), np.random.default_rng(1)
    whole, outcomes = np.fromfile(path, np.uint8), set()
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(0, min(len(whole), 300), 3)] = rng.integers(0, 256, 3)
        damaged.tofile(path)
        read_camera(path)
        try:
            outcomes.add(read_frame(path).pixels.shape[2])
        except UnreadableFile as error:
            outcomes.add(error.reason)
    assert outcomes <= {3, "unreadable", "truncated", "unsupported", "too-large"}


def test_profiles_are_honoured(tmp_path):
    srgb = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    assert from_profile(srgb) is unchanged
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    for name in ("a.jpg", "a.png", "a.heic"):
        path = save(tmp_path / name, icc_profile=swapped)
        assert error_of(read_image(path), PICTURE[..., ::-1].copy()) < 3
    assert error_of(read_image(save(tmp_path / "a.png", icc_profile=b"nonsense"))) == 0


def test_code_points():
    p3_of_srgb_red = np.uint8([[[234, 51, 35]]])
    assert (
        cv2.absdiff(from_code_points(12, 13)(p3_of_srgb_red), np.uint8([[[255, 0, 0]]])).max() < 4
    )
    for transfer, grey_card, paper in ((18, 0.38, 0.75), (16, 0.38, 0.58)):  # ITU-R BT.2408
        signal = np.uint8(np.rint(255 * np.array([grey_card, paper, 0.9]))).repeat(3)
        shown = from_code_points(9, transfer)(signal.reshape(1, 3, 3))[0, :, 1]
        assert 95 < shown[0] < 120 and 225 < shown[1] < shown[2]


@pytest.mark.parametrize("ending", ["tif", "pdf"])
def test_pages_come_at_their_own_size(tmp_path, ending):
    more = [PIL.Image.fromarray(PICTURE[::-1]), PIL.Image.fromarray(PICTURE[:, :100])]
    path = save(tmp_path / f"a.{ending}", save_all=True, append_images=more, resolution=300)
    sizes = {frame.number: frame.size for frame in read_frames(path)}
    assert sizes == {1: (192, 128), 2: (192, 128), 3: (100, 128)}
    assert error_of(read_frame(path, 2).upright(), PICTURE[::-1].copy()) < 3


@pytest.mark.parametrize("numbers", [[None], [0, 7, 120]])
def test_written_frames_come_back(tmp_path, numbers):
    path = tmp_path / f"a{FRAMES_SUFFIX}"
    turned = [Frame(number, PICTURE, 6) for number in numbers]
    write_frames(path, [f.with_picture(np.roll(PICTURE, f.number or 0)) for f in turned])
    assert [frame.number for frame in read_frames(path)] == numbers
    last = read_frame(path, numbers[-1])
    assert error_of(last.upright(), np.roll(PICTURE, numbers[-1] or 0)) == 0


def test_camera(tmp_path):
    exif = exif_of(Make="Apple", Model="iPhone 13\0", DateTime="2026:03:01 14:05:09", FNumber=1.5)
    for name in ("a.jpg", "a.png", "a.heic"):
        camera = read_camera(save(tmp_path / name, exif=exif.tobytes()))
        assert camera.model == "Apple iPhone 13"
        assert (camera.taken_at, camera.f_number) == ("2026-03-01T14:05:09", 1.5)
    unset = exif_of(DateTime="0000:00:00 00:00:00")
    assert read_camera(save(tmp_path / "a.jpg", exif=unset)).taken_at is None


def test_real_phone_files(shared_data):
    listing = next(shared_data.rglob("phone-files.csv"))
    for row in csv.DictReader(io.StringIO(listing.read_text())):
        image = read_image(shared_data / "phone-files" / row["file"])
        assert image.shape == (int(row["upright_height"]), int(row["upright_width"]), 3), row


def test_pages_of_a_pdf_can_be_read_in_threads(tmp_path):
    pages = [PIL.Image.new("RGB", (200, 300), (60 * n, 0, 0)) for n in range(4)]
    pages[0].save(tmp_path / "scan.pdf", save_all=True, append_images=pages[1:])

    def shade(turn):
        return round(read_frame(tmp_path / "scan.pdf", turn % 4 + 1).pixels[..., 0].mean() / 60)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(shade, range(600))) == [0, 1, 2, 3] * 150


def test_a_heics_pixels_outlast_the_next_decode(tmp_path):
    for shade in ("white", "black"):
        pillow_heif.from_pillow(PIL.Image.new("RGB", (64, 64), shade)).save(
            tmp_path / f"{shade}.heic"
        )
    frames = [read_frame(tmp_path / f"{shade}.heic") for shade in ("white", "black") * 3]
    assert [np.unique(frame.pixels).tolist() for frame in frames] == [[255], [0]] * 3


def test_a_heic_past_libheifs_limits_is_too_large_and_not_damaged(tmp_path, monkeypatch):
    def refuse(path):
        raise RuntimeError("Memory allocation error: Security limit exceeded: 1056 items")

    pillow_heif.from_pillow(PIL.Image.new("RGB", (64, 64))).save(tmp_path / "big.heic")
    monkeypatch.setattr(pillow_heif, "open_heif", refuse)
    with pytest.raises(UnreadableFile) as refusal:
        read_frame(tmp_path / "big.heic")
    assert refusal.value.reason == "too-large"
