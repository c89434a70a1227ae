"""Opening a file as far as its header, with no pixel decoded."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import PIL.Image
from PIL.ExifTags import IFD

from pcdata.imaging.formats import MAX_PIXELS, Format, check_size

PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit would refuse a 200 MP photo


def open_picture(file: Path | IO[bytes], format: Format) -> PIL.Image.Image:
    with warnings.catch_warnings(action="ignore"):
        picture = PIL.Image.open(file, formats=[format])
    check_size(*picture.size)
    return picture


def exif_tags(picture: PIL.Image.Image) -> dict[int, Any]:
    """The main and the camera's EXIF tags. A photo is worth having even if they are damaged."""
    if picture.format == "PNG":  # its getexif() decodes the pixels
        return parse_exif(picture.info.get("exif"))
    return _flatten(picture.getexif)


def parse_exif(block: bytes | None) -> dict[int, Any]:
    def load() -> PIL.Image.Exif:
        exif = PIL.Image.Exif()
        exif.load(block or b"")
        return exif

    return _flatten(load)


def open_heif(path: Path) -> Any:
    import pillow_heif

    picture = pillow_heif.open_heif(path)
    check_size(*picture.size)
    return picture


def open_video(path: Path, format: Format) -> Any:
    """The format is named, so that FFmpeg never follows a playlist to another file or host."""
    import av

    return av.open(str(path.absolute()), format=format, metadata_errors="ignore")


def _flatten(load: Any) -> dict[int, Any]:
    tags: dict[int, Any] = {}
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        exif = load()
        tags.update(exif)
        tags.update(exif.get_ifd(IFD.Exif))
    return tags
