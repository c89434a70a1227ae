import csv
import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pikepdf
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
    still_from_bytes,
    write_frames,
)
from pcdata.imaging.formats import is_picture, is_whole, read_camera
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


@pytest.mark.parametrize("form", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", bytes(32) + b"SEFH" + bytes(24) + b"SEFT"])
def test_a_jpeg_needs_its_rows_and_not_its_end_mark(tmp_path, form, trailer):
    path = save(tmp_path / "a.jpg", **form)
    whole, expected = path.read_bytes(), read_image(path)
    path.write_bytes(whole[:-2] + trailer)
    assert is_whole(path) and error_of(read_image(path), expected) == 0
    for kept in (100, len(whole) // 2, len(whole) - 100):
        path.write_bytes(whole[:kept])
        assert not is_whole(path) and reason_for(path) == "truncated"


@pytest.mark.parametrize("ending", ["png", "tif", "pnm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_sensors_bits_in_a_16_bit_file_are_not_black(tmp_path, ending, bits):
    path, values = tmp_path / f"a.{ending}", np.uint16(np.rint(PICTURE / 255 * (2**bits - 1)))
    cv2.imwrite(str(path), values[..., ::-1])
    assert error_of(read_image(path)) < 0.1
    cv2.imwrite(str(path), values[..., 0])
    assert error_of(read_image(path), PICTURE[..., [0, 0, 0]]) < 0.1


def test_a_dark_8_bit_picture_stays_dark(tmp_path):
    assert error_of(read_image(save(tmp_path / "a.png", PICTURE // 8)), PICTURE // 8) == 0


def test_forms_that_pillow_does_not_know(tmp_path):
    pages = [PICTURE, PICTURE[::-1].copy()]
    cv2.imwritemulti(
        str(tmp_path / "a.tif"), [np.float32(p[..., ::-1] / 255) for p in pages], [259, 1]
    )
    assert [frame.number for frame in read_frames(tmp_path / "a.tif")] == [1, 2]
    assert error_of(read_frame(tmp_path / "a.tif", 2).pixels, pages[1]) < 1
    whole = save(tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(whole[:2] + b"\xff\xe2\0\x0eICC_PROFILE\0" + whole[2:])
    assert error_of(read_image(tmp_path / "a.jpg")) < 3


@pytest.mark.parametrize("ending", ["tif", "jpg", "png", "pdf"])
def test_oblong_pixels_are_made_square(tmp_path, ending):
    squashed = cv2.resize(PICTURE, (192, 64), interpolation=cv2.INTER_AREA)
    assert error_of(read_image(save(tmp_path / f"a.{ending}", squashed, dpi=(300, 150)))) < 4


def test_oblong_pixels_turn_with_their_picture(tmp_path):
    squashed, turn = PICTURE[::2].copy(), exif_of(Orientation=6)
    for name in ("a.tif", "a.jpg"):
        path = save(tmp_path / name, squashed, dpi=(300, 150), exif=turn)
        assert read_frame(path).size == (128, 192)


@pytest.mark.parametrize("ending", ["jpg", "png", "heic", "avif", "webp"])
def test_a_picture_in_memory_is_read_as_its_file_is(tmp_path, ending):
    path = save(tmp_path / f"a.{ending}", exif=exif_of(Orientation=6).tobytes())
    assert error_of(still_from_bytes(path.read_bytes()).upright(), read_image(path)) == 0
    for content, limit in ((path.read_bytes(), 1000), (path.read_bytes()[:300], 1e6), (b"", 1)):
        with pytest.raises(UnreadableFile):
            still_from_bytes(content, limit)


def test_what_must_be_converted_says_how(tmp_path):
    thumbnail = {254: 1, 330: 8}  # a small picture first, and the sensor's data below it
    save(tmp_path / "renamed.tif", tiffinfo=thumbnail)
    save(tmp_path / "a.tif").rename(tmp_path / "a.CR2")
    (tmp_path / "a.jxl").write_bytes(b"\xff\x0a" + bytes(50))
    (tmp_path / "a.7z").write_bytes(b"7z\xbc\xaf" + bytes(50))
    for name, advice in {
        "renamed.tif": "camera's raw", "a.CR2": "camera's raw", "a.jxl": "to JPEG", "a.7z": "Unpack"
    }.items():  # fmt: skip
        with pytest.raises(UnreadableFile, match=advice) as refusal:
            read_image(tmp_path / name)
        assert refusal.value.reason == "unsupported"
        assert is_picture(tmp_path / name) == (name != "a.7z")


def test_a_picture_is_known_by_its_content(tmp_path):
    for name in ("a.jfif", "a.gif", "a.jp2", "a.heic"):
        path = save(tmp_path / name).rename(tmp_path / "no ending")
        assert is_picture(path) and error_of(read_image(path)) < 6
    (tmp_path / "notes.jpg").write_text("notes")
    assert not is_picture(tmp_path / "notes.jpg") and not is_picture(save(tmp_path / "a.pdf"))


def test_pillows_limit_is_the_host_programs(tmp_path, monkeypatch):
    script = "import PIL.Image as I; n = I.MAX_IMAGE_PIXELS; import pcdata.imaging.decode"
    subprocess.run([sys.executable, "-c", f"{script}; assert I.MAX_IMAGE_PIXELS == n"], check=True)
    paths = [save(tmp_path / f"a.{end}", compression="jpeg") for end in ("tif", "png", "jpg")]
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    assert all(error_of(read_image(path)) < 3 for path in paths)
    assert PIL.Image.MAX_IMAGE_PIXELS == 100


def pdf_of(path, *pictures):
    """A page of 4 × 4 inches. A picture is its pixels, its place in points and its mask's size."""
    pdf = pikepdf.new()
    page, drawn = pdf.add_blank_page(page_size=(288, 288)), []

    def grey(width, height):
        form = {"Subtype": pikepdf.Name.Image, "ColorSpace": pikepdf.Name.DeviceGray}
        content = bytes(width * height)
        return pdf.make_stream(content, Width=width, Height=height, BitsPerComponent=8, **form)

    for size, (x, y, width, height), *mask in pictures:
        picture = grey(*size)
        if mask:
            picture.SMask = grey(*mask[0])
        name = page.add_resource(picture, pikepdf.Name.XObject)
        drawn.append(f"q {width} 0 0 {height} {x} {y} cm {name} Do Q")
    page.Contents = pdf.make_stream(" ".join(drawn).encode())
    pdf.save(path, compress_streams=False)
    return path


PAGE = (0, 0, 288, 288)
LOGO = ((900, 900), (0, 0, 36, 36))


@pytest.mark.parametrize(
    ("pictures", "dpi"),
    [
        ([((300, 300), PAGE), ((300, 300), PAGE, (1200, 1200))], 300),  # layers, parted by a mask
        ([((400, 400), PAGE), ((300, 300), (0, 0, 72, 72))], 300),  # a fine part on a background
        ([((1000, 1000), PAGE), LOGO], 250),
        ([((400, 400), PAGE), LOGO], 100),
        ([((1000, 5), (0, 1.44 * n, 288, 1.44)) for n in range(200)], 250),  # strips
        ([LOGO], 610),
        ([], 400),
    ],
)
def test_a_pdf_page_has_the_resolution_of_its_scan(tmp_path, pictures, dpi):
    assert read_frame(pdf_of(tmp_path / "a.pdf", *pictures)).size == (4 * dpi, 4 * dpi)


def test_a_scan_in_black_and_white_is_known(tmp_path):
    PIL.Image.fromarray(PICTURE).convert("1").save(tmp_path / "a.pdf")
    assert read_frame(tmp_path / "a.pdf").is_bilevel
    assert not read_frame(save(tmp_path / "a.pdf", mode="L")).is_bilevel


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
        (b"\x89PNG\r\n\x1a\n" + bytes(99) + b"IEND", "unreadable"),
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
