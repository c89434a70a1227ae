"""Cards are labelled, at the right corners, from whatever a device writes."""

import zipfile

import av
import cv2
import numpy as np
import PIL.Image
import pillow_heif

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.lab.ingestion.batches import undo_batch
from pcdata.lab.ingestion.ingest import ingest
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

_UPRIGHT_TO_STORED = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Pillow's transpositions


def build_from(root, folder, **options):
    ingest(root, folder, **options)
    pcdata.build(root, jobs=IN_PROCESS)
    return list(Store(root).index.samples())


def test_stills(issued, artwork, photograph, tmp_path):
    pixels, (corners,) = photograph([artwork(issued, 2)], size=(1280, 960))
    picture, folder = PIL.Image.fromarray(pixels), tmp_path / "in"
    folder.mkdir()
    for orientation, turn in _UPRIGHT_TO_STORED.items():
        exif = PIL.Image.Exif()
        exif[PIL.ExifTags.Base.Orientation] = orientation
        picture.transpose(turn).save(folder / f"turned {orientation}.JPG", exif=exif, quality=92)
    picture.save(folder / "progressive.jpg", progressive=True, quality=92)
    picture.convert("CMYK").save(folder / "cmyk.jpg", quality=92)
    picture.save(folder / "pair.mpo", save_all=True, append_images=[picture.rotate(9)], quality=92)
    (folder / "motion.jpg").write_bytes((folder / "cmyk.jpg").read_bytes() + b"\0\0\0\x18ftypmp42")
    pillow_heif.from_pillow(picture).save(folder / "é.HEIC", enc_params={"preset": "ultrafast"})
    for name in ("a.avif", "a.webp", "a.png"):
        picture.save(folder / name, quality=90, speed=10, method=0, compress_level=1)
    cv2.imwrite(str(folder / "deep.tif"), pixels[..., ::-1].astype(np.uint16) * 257)
    for name in ("pages.tif", "pages.pdf"):
        picture.save(folder / name, save_all=True, append_images=[picture], resolution=300)
    with zipfile.ZipFile(folder / "a.zip", "w") as archive, archive.open("a.bmp", "w") as member:
        member.write(cv2.imencode(".bmp", pixels[..., ::-1])[1])
    samples = build_from(issued, folder)
    assert len(samples) == len(list(folder.iterdir())) + 2
    for sample in samples:
        assert (sample.card_number, sample.status) == (2, "accepted"), sample.source
        assert np.abs(sample.corners - corners).max() < 1, sample.source


def hlg(pixels):
    """An sRGB scene as HLG in BT.2020, with white where ITU-R BT.2408 puts it."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = ((pixels / 255) ** 2.2 @ np.transpose(to_bt2020) * 0.203) ** (1 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
    return np.uint8(np.rint(255 * np.where(light <= 1 / 12, np.sqrt(3 * light), bright)))


def film(path, upright, codec, pixel_format, **colour):
    with av.open(str(path), "w") as clip:
        options = {"crf": "16", "preset": "ultrafast", "x265-params": "log-level=none:pools=1"}
        stream = clip.add_stream(codec, 30, options, pix_fmt=pixel_format, **colour)
        stored = np.rot90(upright).copy()
        stream.height, stream.width = stored.shape[:2]
        stream.set_display_rotation(-90)
        frame = av.VideoFrame.from_ndarray(stored)
        frame = frame.reformat(format=pixel_format, dst_colorspace=colour["colorspace"])
        for frame.pts in range(3):
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())


def test_rotated_and_hdr_video(issued, artwork, photograph, tmp_path):
    pixels, (corners,) = photograph([artwork(issued, 5)], size=(1280, 960))
    folder = tmp_path / "in"
    folder.mkdir()
    film(folder / "plain.mp4", pixels, "libx264", "yuv420p", colorspace=1)
    hdr = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
    film(folder / "hdr.MOV", hlg(pixels), "libx265", "yuv420p10le", **hdr)
    samples = build_from(issued, folder)
    for sample in samples:
        assert (sample.card_number, sample.status) == (5, "accepted")
        assert np.abs(sample.corners - corners).max() < 1
    faces = {sample.source: read_image(issued / sample.face) for sample in samples}
    assert cv2.absdiff(faces["plain.mp4"], faces["hdr.MOV"]).mean() < 4


def test_selfies_taken_for_cards_by_mistake_can_be_ingested_again(issued, faces):
    assert {sample.reason for sample in build_from(issued, faces / "subject-a.jpg")} == {"no-card"}
    undo_batch(issued, 1)
    (selfie,) = build_from(issued, faces / "subject-a.jpg", selfies=True)
    assert (selfie.role, selfie.subject, selfie.status) == ("selfie", "subject-a", "accepted")
