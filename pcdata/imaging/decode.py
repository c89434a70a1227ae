"""The one decoder: any picture file to upright sRGB pixels."""

import io
import struct
import threading
import warnings
import zipfile
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
from PIL import ImageSequence
from PIL.ExifTags import Base as Tag

from pcdata.imaging import video
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.formats import (
    AR_RAW_SHAPE,
    MAX_PAGES,
    MAX_PIXELS,
    Format,
    check_pages,
    check_size,
    decoding,
    ended_jpeg,
    exif_tags,
    format_by_start,
    known_format,
    open_heif,
    open_picture,
    unsupported,
)
from pcdata.imaging.formats import FRAMES_SUFFIX as FRAMES_SUFFIX
from pcdata.imaging.formats import is_video as is_video
from pcdata.imaging.frame import (
    ORIENTATIONS,
    from_code_points,
    from_profile,
    icc_transform,
)
from pcdata.imaging.frame import Frame as Frame
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array, Image
from pcdata.model.errors import UnreadableFile

_STILL = "still"
_PILLOWS_LIMIT = threading.Lock()
_NEAREST = PIL.Image.Resampling.NEAREST
_SENSOR_BITS = (8, 10, 12, 14, 16, 32)
_LEAST_DPI, _MOST_OBLONG = 50, 4.1  # past these, a header's resolution is not a scanner's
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
    with decoding(path):
        if format == "VIDEO":
            yield from video.read_video(path, wanted=wanted)
        elif format == "PDF":
            from pcdata.imaging.pdf_pages import read_pages

            yield from read_pages(path, wanted)
        elif format == "FRAMES":
            yield from _read_written(path, wanted)
        elif format == "AR RAW":
            yield Frame(None, cv2.merge(list(np.fromfile(path, np.uint8).reshape(AR_RAW_SHAPE))))
        else:
            yield from _read_pictures(path, format, wanted)


def still_from_bytes(content: bytes, max_pixels: int = MAX_PIXELS) -> Frame:
    """Decode a phone's picture that is held in memory, as `read_frame` would decode its file."""
    format = format_by_start(content)
    if format not in ("JPEG", "PNG", "HEIF", "WEBP", "AVIF"):
        raise unsupported(None)
    with decoding():
        file = io.BytesIO(content)
        width, height = (open_heif(file) if format == "HEIF" else open_picture(file, format)).size
        check_size(width, height, max_pixels)
        return _read_still(content, format)


def read_frame(path: Path, number: int | None = None) -> Frame:
    """Decode the frame with this number, or else the first."""
    with closing(read_frames(path, None if number is None else [number])) as frames:
        for frame in frames:
            return frame
    raise UnreadableFile(f"The file has no frame or page {number or 1}.")


def sweep(path: Path, per_second: float) -> Iterator[Frame]:
    """Decode the sharpest frame of each slice of a video's time."""
    known_format(path)
    with decoding(path):
        yield from video.sweep_video(path, per_second=per_second)


def read_preview(path: Path, longest: int, frame: int | None = None) -> Image:
    """Decode upright sRGB pixels with no side longer than `longest`."""
    with decoding(path):
        if known_format(path) == "JPEG":
            return next(_read_pictures(path, "JPEG", None, longest)).preview(longest)
    return read_frame(path, frame).preview(longest)


def read_grey(path: Path, shortest: int) -> Image:
    """Decode a picture's greys as stored, quickly: perhaps smaller, down to `shortest` a side."""
    with decoding(path):
        if known_format(path) != "JPEG":
            return grey(read_frame(path).pixels)
        picture = open_picture(io.BytesIO(ended_jpeg(path.read_bytes())), "JPEG")
        picture.draft("L", (shortest, shortest))
        return np.asarray(picture if picture.mode == "L" else picture.convert("L"))


def write_frames(path: Path, frames: Iterable[Frame]) -> None:
    """Save sRGB frames without loss. Name the file with FRAMES_SUFFIX to read it again."""
    with zipfile.ZipFile(path, "w") as archive:
        for frame in frames:
            name = _STILL if frame.number is None else f"{frame.number:08d}"
            member = zipfile.ZipInfo(f"{name}-{frame.orientation}.png")
            archive.writestr(member, png_bytes(frame.pixels))


def _read_pictures(
    path: Path, format: Format, wanted: Collection[int] | None, longest: int | None = None
) -> Iterator[Frame]:
    try:
        if format == "TIFF":
            yield from _read_tiff(path, wanted)
        else:
            yield _read_still(path, format, longest)
    except SyntaxError:  # Pillow's word for a header that it does not know, met before any page
        yield from _read_unusual(path, wanted)


def _read_unusual(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    """OpenCV reads forms that Pillow does not, such as a TIFF of 12 bits a colour."""
    content = np.fromfile(path, np.uint8)
    for page in range(MAX_PAGES):
        # The first of these knows which values are white, and the second knows more depths.
        ways = cv2.IMREAD_COLOR, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        tries = (cv2.imdecodemulti(content, way, None, (page, page + 2))[1] for way in ways)
        pixels, *more = next(filter(None, tries), list[Array]())
        check_size(*pixels.shape[1::-1])
        number = page + 1 if page or more else None
        if number is None or wanted is None or number in wanted:
            yield Frame(number, _from_opencv(pixels))
        if not more:
            return


def _read_still(file: Path | bytes, format: Format, longest: int | None = None) -> Frame:
    if format == "JPEG":
        return _read_jpeg(file, longest)
    source = file if isinstance(file, Path) else io.BytesIO(file)
    if format == "HEIF":
        return _read_heif(source)
    with open_picture(source, format) as picture:
        frame = _from_pillow(picture, None, file if isinstance(file, Path) else None)
    if format == "AVIF" and not picture.info.get("icc_profile"):
        # Pillow does not pass on the code points, so they are taken from their box.
        content = file.read_bytes() if isinstance(file, Path) else file
        if box := content[: 1 << 14].partition(b"colrnclx")[2]:
            return replace(frame, to_srgb=from_code_points(*struct.unpack_from(">HH", box)))
    return frame


def _read_jpeg(file: Path | bytes, longest: int | None) -> Frame:
    """With `longest`, decode at a fraction of the size that has at least that many pixels."""
    stored = file.read_bytes() if isinstance(file, Path) else file
    content = ended_jpeg(stored)
    picture = open_picture(io.BytesIO(content), "JPEG")
    if picture.mode != "RGB" or content is not stored:
        return _from_pillow(picture, None)
    factor = next((n for n in _REDUCTIONS if longest and max(picture.size) >= n * longest), 1)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | _REDUCTIONS.get(factor, 0)
    if isinstance(file, Path) and str(file).isascii():  # on Windows, OpenCV opens no other path
        pixels = cv2.imread(str(file), None, flags)  # this form alone does not copy its result
    else:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise ValueError("libjpeg gave no picture")
    pixels, profile = _squared(pixels, _dpi(picture)), picture.info.get("icc_profile")
    return Frame(None, pixels, _orientation(picture), from_profile(profile))


def _read_tiff(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    with open_picture(path, "TIFF") as picture:
        tags = picture.tag_v2
        if Tag.DNGVersion in tags or (_is_thumbnail(picture) and Tag.SubIFDs in tags):
            raise unsupported("CAMERA RAW")
        directories = islice(ImageSequence.Iterator(picture), 2 * MAX_PAGES + 2)
        pages = [page.tell() for page in directories if not _is_thumbnail(page)] or [0]
        check_pages(len(pages))
        for number, position in enumerate(pages, 1):
            if len(pages) == 1 or wanted is None or number in wanted:
                picture.seek(position)
                check_size(*picture.size)
                yield _from_pillow(picture, number if len(pages) > 1 else None, path)


def _is_thumbnail(page: Any) -> bool:
    return bool(page.tag_v2.get(Tag.NewSubfileType, 0) & 0b101)  # or another page's mask


def _read_heif(file: Path | IO[bytes]) -> Frame:
    """libheif has turned the picture already, so the EXIF orientation must not be applied."""
    picture = open_heif(file)
    pixels = np.asarray(picture)
    if picture.mode != "RGB":
        pixels = _rgb(picture.to_pillow(), None)
    if profile := picture.info.get("icc_profile"):
        return Frame(None, pixels, 1, from_profile(profile))
    points = picture.info.get("nclx_profile") or {}
    primaries, transfer = points.get("color_primaries"), points.get("transfer_characteristics")
    return Frame(None, pixels, 1, from_code_points(primaries, transfer))


def _from_pillow(picture: PIL.Image.Image, number: int | None, path: Path | None = None) -> Frame:
    dpi, profile = _dpi(picture), picture.info.get("icc_profile")
    _load(picture)  # this turns a TIFF upright and drops its orientation, so it comes first
    orientation = _orientation(picture)
    # The profile of a grey or CMYK picture does not fit RGB pixels; `_rgb` applies it.
    pixels = _rgb(_in_eight_bits(picture, path), profile)
    return Frame(number, _squared(pixels, dpi), orientation, from_profile(profile))


def _load(picture: PIL.Image.Image) -> None:
    """Pillow checks a TIFF page against the host program's limit, so that is lifted meanwhile."""
    if picture.format != "TIFF":
        picture.load()
        return
    with _PILLOWS_LIMIT, warnings.catch_warnings(action="ignore"):
        limit = PIL.Image.MAX_IMAGE_PIXELS
        try:
            PIL.Image.MAX_IMAGE_PIXELS = limit and max(limit, picture.width * picture.height)
            picture.load()
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit


def _in_eight_bits(picture: Any, path: Path | None) -> PIL.Image.Image:
    """A sensor's 10, 12 or 14 bits are often stored unscaled in 16, and would look black."""
    if picture.mode[0] in "IF":
        is_negative = (
            picture.format == "TIFF" and picture.tag_v2.get(Tag.PhotometricInterpretation) == 0
        )
        grey = _scaled(np.asarray(picture))
        return PIL.Image.fromarray(~grey if is_negative else grey)
    is_colour = picture.format in ("PNG", "TIFF", "PPM") and picture.mode in ("RGB", "RGBA")
    if path and is_colour and np.asarray(picture.resize((64, 64), _NEAREST))[..., :3].max() < 64:
        # Pillow may have kept only the high byte of each value.
        content, page = np.fromfile(path, np.uint8), picture.tell()
        _, pages = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, None, (page, page + 1))
        if pages and pages[0].dtype == np.uint16:
            return PIL.Image.fromarray(_from_opencv(pages[0]))
    return picture


def _from_opencv(values: Array) -> Image:
    return cv2.cvtColor(
        _scaled(values), cv2.COLOR_GRAY2RGB if values.ndim == 2 else cv2.COLOR_BGR2RGB
    )


def _scaled(values: Array) -> Image:
    values = values.view(np.uint32) if values.dtype == np.int32 else values  # as Pillow has them
    peak = float(np.nanmax(values))
    if values.dtype.kind == "f" and peak < 2:
        white = 1
    else:
        white = 2 ** next((bits for bits in _SENSOR_BITS if peak < 2**bits), 32) - 1
    return cv2.convertScaleAbs(values.clip(0).astype(np.float32), alpha=255 / white)


def _dpi(picture: Any) -> tuple[float, float]:
    """Across and down, in the pixels as they will be loaded."""
    across, down = map(float, picture.info.get("dpi", (0, 0)))
    return (
        (down, across) if picture.format == "TIFF" and _orientation(picture) > 4 else (across, down)
    )


def _squared(pixels: Image, dpi: tuple[float, float]) -> Image:
    """Stretch the coarser direction of a scan such as 300 × 150 dpi, so that shapes are true."""
    if not (min(dpi) >= _LEAST_DPI and 1.02 < max(dpi) / min(dpi) < _MOST_OBLONG):
        return pixels
    width, height = (round(n * max(dpi) / d) for n, d in zip(pixels.shape[1::-1], dpi, strict=True))
    check_size(width, height)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)


def _rgb(picture: PIL.Image.Image, profile: bytes | None) -> Image:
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
