"""What a file's header says: its format, whether it is whole and within limits, and its camera."""

import errno
import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

import PIL.Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from pcdata.model.errors import UnreadableFile
from pcdata.model.records import Camera

MAX_PIXELS = 300_000_000
MAX_STILL_BYTES = 1 << 30
MAX_PAGES = 2_000
MAX_VIDEO_HOURS = 2
MAX_VIDEO_PIXELS = 8192 * 4320

FRAMES_SUFFIX = ".frames"
AR_RAW_SHAPE = (3, 576, 768)
WORDS = b"pcdata origin: simulated"  # in a simulated picture's header; never change them

Format: TypeAlias = Literal[
    "JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "HEIF",
    "RAW", "PDF", "FRAMES", "mov", "matroska",
]  # fmt: skip
VIDEO_FORMATS = ("mov", "matroska")  # FFmpeg's names; "mov" covers MP4

_SIGNATURES: dict[Format, tuple[bytes, ...]] = {
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "BMP": (b"BM",),
    "GIF": (b"GIF8",),
    "PPM": (b"P5\n", b"P6\n", b"P5 ", b"P6 "),
    "PDF": (b"%PDF-",),
    "matroska": (b"\x1a\x45\xdf\xa3",),
}
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
_END_MARKS = {"PNG": b"IEND", "PDF": b"%%EOF"}
_HEAD_BYTES = 64
_MAX_TEXT = 80
_LIVE_CLIP_S = 5

PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit would refuse a 200 MP photo


def format_of(path: Path) -> Format | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    suffix = path.suffix.lower()
    if suffix == ".raw" and path.stat().st_size == 3 * AR_RAW_SHAPE[1] * AR_RAW_SHAPE[2]:
        return "RAW"
    if suffix == FRAMES_SUFFIX and head.startswith(b"PK"):
        return "FRAMES"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WEBP"
    if head[4:8] == b"ftyp":
        return _format_by_brand(head[8 : int.from_bytes(head[:4])])
    if head[4:8] in (b"moov", b"mdat", b"wide"):
        return "mov"
    return next((name for name, starts in _SIGNATURES.items() if head.startswith(starts)), None)


def is_video(path: Path) -> bool:
    return format_of(path) in VIDEO_FORMATS


def known_format(path: Path) -> Format:
    """The format of a file that is about to be decoded."""
    found = format_of(path)
    if found is None and path.stat().st_size == 0:
        raise UnreadableFile("The file is empty.", "empty")
    if found is None:
        raise UnreadableFile("The file is no picture or video that pcdata reads.", "unsupported")
    if _is_shorter_than_stated(path, found):
        raise truncated()
    if found in ("JPEG", "WEBP", "AVIF", "HEIF") and path.stat().st_size > MAX_STILL_BYTES:
        raise UnreadableFile(f"The picture is over {MAX_STILL_BYTES >> 30} GB.", "too-large")
    return found


def is_whole(path: Path) -> bool:
    """False if the file is of no known format or visibly lacks its end."""
    found, size = format_of(path), path.stat().st_size
    if found == "JPEG":
        return size > MAX_STILL_BYTES or not jpeg_is_cut(path.read_bytes())
    if found in _END_MARKS:
        with path.open("rb") as file:
            file.seek(max(0, size - 1024))
            return _END_MARKS[found] in file.read()
    return found is not None and not _is_shorter_than_stated(path, found)


def jpeg_is_cut(content: bytes) -> bool:
    return content.rfind(b"\xff\xd9", _start_of_scan(content)) < 0


def truncated() -> UnreadableFile:
    return UnreadableFile("The file is cut short.", "truncated")


def check_size(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit:
        problem = f"{width} × {height} pixels are past the limit of {limit / 1e6:.0f} megapixels."
        raise UnreadableFile(problem, "too-large")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise UnreadableFile(f"The file has more than {MAX_PAGES:,} pages.", "too-large")


@contextmanager
def decoding() -> Iterator[None]:
    """Blame the file for whatever its decoder raises, but not for the machine's faults."""
    try:
        yield
    except (UnreadableFile, MemoryError, ImportError):
        raise
    except Exception as error:
        if type(error).__module__ == "av.error" and getattr(error, "errno", 0) == errno.EIO:
            raise truncated() from error  # FFmpeg's word for a header that ends early
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        if "security limit" in str(error).lower():  # libheif's, such as 1,000 tiles
            raise UnreadableFile(
                "The picture is past its decoder's limits.", "too-large"
            ) from error
        if re.search("Insufficient memory|Memory allocation error", str(error)):  # OpenCV, libheif
            raise MemoryError from error
        if "truncated" in str(error).lower():
            raise truncated() from error
        if type(error).__name__ == "DecompressionBombError":
            limit = f"The picture is past the limit of {MAX_PIXELS / 1e6:.0f} megapixels."
            raise UnreadableFile(limit, "too-large") from error
        # The decoder's own words may hold the file's path, which has no place in a manifest.
        raise UnreadableFile("The file is damaged.") from error


def _format_by_brand(listed: bytes) -> Format | None:
    brands = {listed[start : start + 4] for start in range(0, len(listed), 4)}
    if brands & {b"avif", b"avis"}:
        return "AVIF"
    if brands & _HEIF_BRANDS:
        return "HEIF"
    return None if b"crx " in brands else "mov"  # Canon's raw files are no videos


def _start_of_scan(content: bytes) -> int:
    """Where the main picture's data begins. Thumbnails before it have end marks of their own."""
    position = 2
    while (position := content.find(b"\xff", position)) >= 0:
        marker = content[position + 1 : position + 2]
        if marker == b"\xda":
            return position
        has_length = marker not in (b"\xff", b"\0")
        position += 2 + int.from_bytes(content[position + 2 : position + 4]) if has_length else 1
    return len(content)


def _is_shorter_than_stated(path: Path, found: Format) -> bool:
    if found == "WEBP":
        with path.open("rb") as file:
            return int.from_bytes(file.read(8)[4:], "little") + 8 > path.stat().st_size
    return found in ("HEIF", "AVIF", "mov") and _box_is_cut(path)


def _box_is_cut(path: Path) -> bool:
    """Whether an ISO media file ends within its data or its table of contents."""
    end, position = path.stat().st_size, 0
    with path.open("rb") as file:
        while position + 16 <= end:
            file.seek(position)
            size, name, long_size = struct.unpack(">I4sQ", file.read(16))
            size = long_size if size == 1 else size
            if size < 8:
                return False
            position += size
            if position > end:
                return name in (b"mdat", b"moov", b"meta")
    return False


def open_picture(file: Path | IO[bytes], format: Format) -> PIL.Image.Image:
    with warnings.catch_warnings(action="ignore"):
        picture = PIL.Image.open(file, formats=[format])
    check_size(*picture.size)
    return picture


def exif_tags(picture: Any) -> dict[int, Any]:
    """Read the main and the camera's EXIF tags. A photo is worth having if they are damaged."""
    tags: dict[int, Any] = {}
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        if getattr(picture, "format", "PNG") == "PNG":  # or HEIF; getexif() would decode the pixels
            exif = PIL.Image.Exif()
            exif.load(picture.info.get("exif") or b"")
        else:
            exif = picture.getexif()
        tags.update(exif)
        tags.update(exif.get_ifd(IFD.Exif))
    return tags


def open_heif(path: Path) -> Any:
    import pillow_heif

    picture = pillow_heif.open_heif(path)
    check_size(*picture.size)
    return picture


def open_video(path: Path, format: Format) -> Any:
    """The format is named, so that FFmpeg never follows a playlist to another file or host."""
    import av

    return av.open(str(path.absolute()), format=format, metadata_errors="ignore")


def read_camera(path: Path) -> Camera:
    """Read the camera's model and settings, which a damaged file leaves unknown."""
    format = format_of(path)
    with suppress(UnreadableFile), decoding():
        if format in VIDEO_FORMATS:
            return _video_camera(path, format)
        if format == "HEIF":
            return _still_camera(exif_tags(open_heif(path)))
        if format in ("JPEG", "PNG", "TIFF", "WEBP", "AVIF"):
            with open_picture(path, format) as picture:
                return _still_camera(exif_tags(picture))
    return Camera()


def is_live_photo_clip(path: Path, *, named_so: bool) -> bool:
    """Whether this is the few seconds of video that a phone saves beside a still.

    A clip that has lost Apple's mark counts only if it is `named_so`, as a phone names one.
    """
    format = format_of(path)
    with suppress(UnreadableFile), decoding():
        if format in VIDEO_FORMATS:
            with open_video(path, format) as clip:
                marked = "com.apple.quicktime.content.identifier" in clip.metadata
                is_short = 0 < (clip.duration or 0) / 1e6 <= _LIVE_CLIP_S
                return is_short and (marked or named_so)
    return False


def _still_camera(tags: dict[int, Any]) -> Camera:
    iso = _number(tags.get(Tag.ISOSpeedRatings))
    return Camera(
        model=_model(tags.get(Tag.Make), tags.get(Tag.Model)),
        taken_at=_moment(tags.get(Tag.DateTimeOriginal)) or _moment(tags.get(Tag.DateTime)),
        exposure_s=_number(tags.get(Tag.ExposureTime)),
        f_number=_number(tags.get(Tag.FNumber)),
        iso=round(iso) if iso else None,
        focal_length_mm=_number(tags.get(Tag.FocalLength)),
    )


def _video_camera(path: Path, format: Format) -> Camera:
    with open_video(path, format) as clip:
        tags = {key.rpartition(".")[2]: value for key, value in clip.metadata.items()}
    return Camera(
        model=_model(tags.get("make") or tags.get("manufacturer"), tags.get("model")),
        taken_at=_moment(tags.get("creationdate")) or _local(_moment(tags.get("creation_time"))),
    )


def _model(make: object, model: object) -> str | None:
    maker, name = _text(make), _text(model)
    if maker and not name.lower().startswith(maker.split()[0].lower()):
        name = f"{maker} {name}".strip()
    return name or None


def _text(value: object) -> str:
    text = value.partition("\0")[0] if isinstance(value, str) else ""
    return "".join(filter(str.isprintable, text)).strip()[:_MAX_TEXT]


def _moment(value: object) -> str | None:
    parts = re.findall(r"\d+", _text(value))[:6]
    try:
        return datetime.strptime(" ".join(parts), "%Y %m %d %H %M %S").isoformat()
    except ValueError:
        return None


def _local(utc: str | None) -> str | None:
    """Android gives a video's time in UTC alone, and a photo's as the local clock has it."""
    return utc and f"{datetime.fromisoformat(utc + 'Z').astimezone():%Y-%m-%dT%H:%M:%S}"


def _number(value: Any) -> float | None:
    try:
        number = float(value[0] if isinstance(value, tuple) else value)
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) and number > 0 else None
