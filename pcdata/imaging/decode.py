"""The one decoder: any picture file to upright sRGB pixels."""

import io
import struct
import zipfile
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageSequence
from PIL.ExifTags import Base as Tag

from pcdata.imaging import video
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.formats import (
    AR_RAW_SHAPE,
    FRAMES_SUFFIX,
    MAX_PAGES,
    VIDEO_FORMATS,
    Format,
    check_pages,
    check_size,
    decoding,
    exif_tags,
    is_video,
    jpeg_is_cut,
    known_format,
    open_heif,
    open_picture,
    truncated,
)
from pcdata.imaging.frame import (
    ORIENTATIONS,
    Conversion,
    Frame,
    from_code_points,
    from_profile,
    icc_transform,
    unchanged,
)
from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile

__all__ = ["FRAMES_SUFFIX", "Frame", "is_video"]  # for those who decode

_STILL = "still"
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def read_image(path: str | Path) -> Image:
    """Read a picture, or the first page or frame of a scan or video, upright and in sRGB.

    Args:
        path: A file of any format that `ingest` takes.

    Returns:
        A uint8 array of shape (height, width, 3), in RGB order.

    Raises:
        PcdataError: The file cannot be read; the message says why.

    Example:
        >>> height, width, _ = pcdata.read_image("IMG_0001.HEIC").shape
    """
    path = Path(path)
    try:
        return read_frame(path).upright()
    except UnreadableFile as error:
        problem = str(error)[0].lower() + str(error)[1:]
        raise UnreadableFile(f"{path.name} cannot be read: {problem}", error.reason) from error


def read_frames(path: Path, wanted: Collection[int] | None = None) -> Generator[Frame, None, None]:
    """Decode all frames in order, or those with the wanted numbers. A single still always comes.

    Raises UnreadableFile, perhaps after some frames.
    """
    format = known_format(path)
    with decoding():
        if format in VIDEO_FORMATS:
            yield from video.read_video(path, format, wanted)
        elif format == "PDF":
            from pcdata.imaging.pdf_pages import read_pages

            yield from read_pages(path, wanted)
        elif format == "TIFF":
            yield from _read_tiff(path, wanted)
        elif format == "FRAMES":
            yield from _read_written(path, wanted)
        else:
            yield _read_still(path, format)


def read_frame(path: Path, number: int | None = None) -> Frame:
    """Decode the frame with this number, or else the first."""
    with closing(read_frames(path, None if number is None else [number])) as frames:
        for frame in frames:
            return frame
    raise UnreadableFile(f"The file has no frame or page {number or 1}.")


def sweep(path: Path, per_second: float) -> Iterator[Frame]:
    """Decode the sharpest frame of each slice of a video's time."""
    format = known_format(path)
    with decoding():
        yield from video.sweep_video(path, format, per_second)


def read_preview(path: Path, longest: int, frame: int | None = None) -> Image:
    """Decode upright sRGB pixels with no side longer than `longest`."""
    with decoding():
        is_jpeg = known_format(path) == "JPEG"
        decoded = _read_jpeg(path, longest) if is_jpeg else read_frame(path, frame)
    return decoded.preview(longest)


def write_frames(path: Path, frames: Iterable[Frame]) -> None:
    """Save sRGB frames without loss. Name the file with FRAMES_SUFFIX to read it again."""
    with zipfile.ZipFile(path, "w") as archive:
        for frame in frames:
            name = _STILL if frame.number is None else f"{frame.number:08d}"
            member = zipfile.ZipInfo(f"{name}-{frame.orientation}.png")
            archive.writestr(member, png_bytes(frame.pixels))


def _read_still(path: Path, format: Format) -> Frame:
    if format == "JPEG":
        return _read_jpeg(path)
    if format == "HEIF":
        return _read_heif(path)
    if format == "RAW":
        return Frame(None, cv2.merge(list(np.fromfile(path, np.uint8).reshape(AR_RAW_SHAPE))))
    with open_picture(path, format) as picture:
        frame = _from_pillow(picture, None)
        if format == "AVIF" and not picture.info.get("icc_profile"):
            return replace(frame, to_srgb=_avif_conversion(path))
        return frame


def _read_jpeg(path: Path, longest: int | None = None) -> Frame:
    """With `longest`, decode at a fraction of the size that has at least that many pixels."""
    content = path.read_bytes()
    if jpeg_is_cut(content):
        raise truncated()
    picture = open_picture(io.BytesIO(content), "JPEG")
    profile = picture.info.get("icc_profile")
    if picture.mode != "RGB":
        return _from_pillow(picture, None)
    factor = next((n for n in _REDUCTIONS if longest and max(picture.size) >= n * longest), 1)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | _REDUCTIONS.get(factor, 0)
    if str(path).isascii():  # on Windows, OpenCV opens no other path
        pixels = cv2.imread(str(path), None, flags)  # this form alone does not copy its result
    else:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise UnreadableFile("The file is damaged.")
    return Frame(None, pixels, _orientation(picture), from_profile(profile))


def _read_tiff(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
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
                yield _from_pillow(picture, number if len(pages) > 1 else None)


def _is_thumbnail(page: PIL.Image.Image) -> bool:
    return bool(page.tag_v2.get(Tag.NewSubfileType, 0) & 1)  # type: ignore[attr-defined]


def _read_heif(path: Path) -> Frame:
    """libheif has turned the picture already, so the EXIF orientation must not be applied."""
    picture = open_heif(path)
    pixels = np.asarray(picture)
    if picture.mode != "RGB":
        pixels = _rgb(picture.to_pillow(), None)
    if profile := picture.info.get("icc_profile"):
        return Frame(None, pixels, 1, from_profile(profile))
    points = picture.info.get("nclx_profile") or {}
    primaries, transfer = points.get("color_primaries"), points.get("transfer_characteristics")
    return Frame(None, pixels, 1, from_code_points(primaries, transfer))


def _avif_conversion(path: Path) -> Conversion:
    """Pillow does not pass on the code points, so they are taken from their box."""
    with path.open("rb") as file:
        box = file.read(1 << 14).partition(b"colrnclx")[2]
    return from_code_points(*struct.unpack_from(">HH", box)) if box else unchanged


def _from_pillow(picture: PIL.Image.Image, number: int | None) -> Frame:
    picture.load()  # this turns a TIFF upright and drops its orientation, so it comes first
    profile = picture.info.get("icc_profile")
    # The profile of a grey or CMYK picture does not fit RGB pixels; `_rgb` applies it.
    return Frame(number, _rgb(picture, profile), _orientation(picture), from_profile(profile))


def _rgb(picture: PIL.Image.Image, profile: bytes | None) -> Image:
    if picture.mode.startswith("I"):
        picture = PIL.Image.fromarray(cv2.convertScaleAbs(np.array(picture, "i4"), alpha=1 / 257))
    if picture.has_transparency_data:
        paper = PIL.Image.new("RGBA", picture.size, "white")
        paper.alpha_composite(picture.convert("RGBA"))
        picture = paper
    if picture.mode in ("L", "CMYK") and (to_srgb := icc_transform(profile, picture.mode)):
        picture = to_srgb.apply(picture)
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _orientation(picture: PIL.Image.Image) -> int:
    value = exif_tags(picture).get(Tag.Orientation)
    return value if isinstance(value, int) and value in ORIENTATIONS else 1


def _read_written(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            stem, orientation = name.removesuffix(".png").split("-")
            number = None if stem == _STILL else int(stem)
            if number is None or wanted is None or number in wanted:
                with archive.open(name) as file:
                    frame = _from_pillow(open_picture(file, "PNG"), number)
                yield replace(frame, orientation=int(orientation))
