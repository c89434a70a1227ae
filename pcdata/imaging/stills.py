"""Decoders of still pictures."""

import io
import struct
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageSequence
from PIL.ExifTags import Base as Tag

from pcdata.imaging import colour
from pcdata.imaging.formats import (
    AR_RAW_SHAPE,
    MAX_PAGES,
    Format,
    check_pages,
    check_size,
    jpeg_is_cut,
    truncated,
)
from pcdata.imaging.frame import ORIENTATIONS, Frame
from pcdata.imaging.headers import exif_tags, open_heif, open_picture
from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile

_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def read_still(path: Path, format: Format) -> Frame:
    if format == "JPEG":
        return read_jpeg(path)
    if format == "HEIF":
        return _read_heif(path)
    if format == "RAW":
        return Frame(None, cv2.merge(list(np.fromfile(path, np.uint8).reshape(AR_RAW_SHAPE))))
    with open_picture(path, format) as picture:
        frame = from_pillow(picture, None)
        if format == "AVIF" and not picture.info.get("icc_profile"):
            return replace(frame, to_srgb=_avif_conversion(path))
        return frame


def read_jpeg(path: Path, longest: int | None = None) -> Frame:
    """With `longest`, decode at a fraction of the size that has at least that many pixels."""
    content = path.read_bytes()
    if jpeg_is_cut(content):
        raise truncated()
    picture = open_picture(io.BytesIO(content), "JPEG")
    profile = picture.info.get("icc_profile")
    if picture.mode != "RGB":
        return from_pillow(picture, None)
    factor = next((n for n in _REDUCTIONS if longest and max(picture.size) >= n * longest), 1)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | _REDUCTIONS.get(factor, 0)
    if str(path).isascii():  # on Windows, OpenCV opens no other path
        pixels = cv2.imread(str(path), None, flags)  # this form alone does not copy its result
    else:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise UnreadableFile("The file is damaged.")
    return Frame(None, pixels, _orientation(picture), colour.from_profile(profile))


def read_tiff(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    with open_picture(path, "TIFF") as picture:
        if Tag.DNGVersion in picture.getexif():
            raise UnreadableFile("A camera's raw file cannot be read. Save a JPEG.", "unsupported")
        directories = islice(ImageSequence.Iterator(picture), 2 * MAX_PAGES + 2)
        pages = [page.tell() for page in directories if not _is_thumbnail(page)] or [0]
        check_pages(len(pages))
        for number, position in enumerate(pages, 1):
            if len(pages) == 1 or wanted is None or number in wanted:
                picture.seek(position)
                check_size(*picture.size)
                yield from_pillow(picture, number if len(pages) > 1 else None)


def _is_thumbnail(page: PIL.Image.Image) -> bool:
    return bool(page.tag_v2.get(Tag.NewSubfileType, 0) & 1)  # type: ignore[attr-defined]


def _read_heif(path: Path) -> Frame:
    """libheif has turned the picture already, so the EXIF orientation must not be applied."""
    picture = open_heif(path)
    pixels = np.asarray(picture)
    if picture.mode != "RGB":
        pixels = _rgb(picture.to_pillow(), None)
    if profile := picture.info.get("icc_profile"):
        return Frame(None, pixels, 1, colour.from_profile(profile))
    points = picture.info.get("nclx_profile") or {}
    primaries, transfer = points.get("color_primaries"), points.get("transfer_characteristics")
    return Frame(None, pixels, 1, colour.from_code_points(primaries, transfer))


def _avif_conversion(path: Path) -> colour.Conversion:
    """Pillow does not pass on the code points, so they are taken from their box."""
    with path.open("rb") as file:
        box = file.read(1 << 14).partition(b"colrnclx")[2]
    return colour.from_code_points(*struct.unpack_from(">HH", box)) if box else colour.unchanged


def from_pillow(picture: PIL.Image.Image, number: int | None) -> Frame:
    picture.load()  # this turns a TIFF upright and drops its orientation, so it comes first
    profile = picture.info.get("icc_profile")
    # The profile of a grey or CMYK picture does not fit RGB pixels; `_rgb` applies it.
    return Frame(
        number, _rgb(picture, profile), _orientation(picture), colour.from_profile(profile)
    )


def _rgb(picture: PIL.Image.Image, profile: bytes | None) -> Image:
    if picture.mode.startswith("I"):
        picture = PIL.Image.fromarray(cv2.convertScaleAbs(np.array(picture, "i4"), alpha=1 / 257))
    if picture.has_transparency_data:
        paper = PIL.Image.new("RGBA", picture.size, "white")
        paper.alpha_composite(picture.convert("RGBA"))
        picture = paper
    if picture.mode in ("L", "CMYK") and (to_srgb := colour.icc_transform(profile, picture.mode)):
        picture = to_srgb.apply(picture)
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _orientation(picture: PIL.Image.Image) -> int:
    value = exif_tags(picture).get(Tag.Orientation)
    return value if isinstance(value, int) and value in ORIENTATIONS else 1
