"""What a file's header says: its format, whether it is whole and within limits, and its camera."""

import errno
import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import IO, Any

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
# In a simulated picture's header. Never change them.
WORDS, PRESENTATION_WORDS = b"pcdata origin: simulated", b"; presentation: "

Format = str

# Pillow's name for each format that it may read, and the plugin that knows one when it sees it.
_PILLOW_PLUGINS = {
    "JPEG": "Jpeg", "PNG": "Png", "TIFF": "Tiff", "WEBP": "WebP", "BMP": "Bmp", "GIF": "Gif",
    "PPM": "Ppm", "JPEG2000": "Jpeg2K", "PSD": "Psd", "PCX": "Pcx", "QOI": "Qoi", "AVIF": "Avif",
}  # fmt: skip
# FFmpeg tries no other container, so it never follows a playlist to another file or host.
_CONTAINERS = "mov,matroska,mpegts,avi,mpeg,asf,flv,ogg,mxf,dv"
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
_JPEG_XL_STARTS = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
# Most cameras wrap their sensor's data as a TIFF, and Canon as an MP4.
_CAMERA_RAW_SUFFIXES = {
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf",
    ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f",
}  # fmt: skip
_REFUSED = {
    "CAMERA RAW": "This is a camera's raw file. Use the camera's JPEG, or export it as one.",
    "JPEG XL": "This is a JPEG XL picture. Convert it to JPEG or PNG, for example with `djxl`.",
    "ARCHIVE": "This is an archive. Unpack it first.",
    None: "This is no picture or video that pcdata reads. Save it as JPEG, PNG, PDF or MP4.",
}
_ARCHIVE_SUFFIXES = {".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zip"}
_END_MARKS = {"PNG": b"IEND", "PDF": b"%%EOF"}
_JPEG_END = b"\xff\xd9"
_NEAR_AN_END = 1024  # viewers look this far for a PDF's first and last marks
_MAX_TEXT = 80
_LIVE_CLIP_S = 5


def format_of(path: Path) -> Format | None:
    """Name a file's format, such as JPEG, HEIF, PDF or VIDEO, whatever the file is called."""
    return _still_format(path) or ("VIDEO" if _opens_as_video(path) else None)


def is_picture(path: Path) -> bool:
    """Tell whether a file holds a still picture, even one that must be converted to be read."""
    return _still_format(path) not in (None, "PDF", "VIDEO", "ARCHIVE")


def is_video(path: Path) -> bool:
    return format_of(path) == "VIDEO"


def is_supported(path: Path) -> bool:
    return format_of(path) not in _REFUSED


def known_format(path: Path) -> Format:
    """Name the format of a file that is about to be decoded, or say why it will not be."""
    found, size = format_of(path), path.stat().st_size
    if size == 0:
        raise UnreadableFile("The file is empty. Copy it from the device again.", "empty")
    if found is None or found in _REFUSED:
        raise unsupported(found)
    if found in ("JPEG", "WEBP", "AVIF", "HEIF") and size > MAX_STILL_BYTES:
        raise _too_large(f"The picture is over {MAX_STILL_BYTES >> 30} GB.")
    return found


def _still_format(path: Path) -> Format | None:
    """What the first bytes say, which loads no video library."""
    with path.open("rb") as file:
        head = file.read(_NEAR_AN_END)
    suffix = path.suffix.lower()
    if suffix == ".raw" and path.stat().st_size == math.prod(AR_RAW_SHAPE):
        return "AR RAW"
    if suffix == FRAMES_SUFFIX and head.startswith(b"PK"):
        return "FRAMES"
    found = format_by_start(head)
    if suffix in _CAMERA_RAW_SUFFIXES and found in (None, "TIFF"):
        return "CAMERA RAW"
    if found or not head:
        return found
    return "ARCHIVE" if suffix in _ARCHIVE_SUFFIXES else "PDF" if b"%PDF-" in head else None


def format_by_start(head: bytes) -> Format | None:
    """Name the format of a picture, or of an MP4, from its first bytes."""
    if head[4:8] == b"ftyp":
        return _format_by_brand(head[8 : min(int.from_bytes(head[:4]), _NEAR_AN_END)])
    if head.startswith(_JPEG_XL_STARTS):
        return "JPEG XL"
    return next((name for name in _PILLOW_PLUGINS if _plugin(name)[1](head[:16])), None)


def _format_by_brand(listed: bytes) -> Format:
    brands = {listed[start : start + 4] for start in range(0, len(listed), 4)}
    if brands & {b"avif", b"avis"}:
        return "AVIF"
    return "HEIF" if brands & _HEIF_BRANDS else "CAMERA RAW" if b"crx " in brands else "VIDEO"


def _opens_as_video(path: Path) -> bool:
    import av

    with suppress(av.FFmpegError), open_video(path) as clip:
        return bool(clip.streams.video)
    return False


@cache
def _plugin(format: Format) -> tuple[Any, Any]:
    """Pillow's reader for a format, and its test of a file's first 16 bytes."""
    import_module(f"PIL.{_PILLOW_PLUGINS[format]}ImagePlugin")
    return PIL.Image.OPEN[format]


def open_picture(file: Path | IO[bytes], format: Format) -> Any:
    """Open a picture under pcdata's limit on pixels. Pillow's own would refuse a 200 MP photo."""
    with warnings.catch_warnings(action="ignore"):
        picture = _plugin(format)[0](file)
    check_size(*picture.size)
    return picture


def open_heif(file: Path | IO[bytes]) -> Any:
    import pillow_heif

    picture = pillow_heif.open_heif(file)
    check_size(*picture.size)
    return picture


def open_video(path: Path) -> Any:
    import av

    allowed = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    return av.open(str(path.absolute()), container_options=allowed, metadata_errors="ignore")


def check_size(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit:
        megapixels = f"{limit / 1e6:.0f} megapixels"
        raise _too_large(f"{width} × {height} pixels are past the limit of {megapixels}.")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise UnreadableFile(f"The file has more than {MAX_PAGES:,} pages. Split it.", "too-large")


def unsupported(format: Format | None) -> UnreadableFile:
    return UnreadableFile(_REFUSED[format], "unsupported")


def truncated() -> UnreadableFile:
    return UnreadableFile("The file is cut short. Copy it from the device again.", "truncated")


def _too_large(cause: str) -> UnreadableFile:
    return UnreadableFile(f"{cause} Save it smaller.", "too-large")


@contextmanager
def decoding(path: Path | None = None) -> Iterator[None]:
    """Blame the file for whatever its decoder raises, but not for the machine's faults.

    The decoder alone says whether a file can be read. A missing end only explains a failure.
    """
    try:
        yield
    except (UnreadableFile, MemoryError, ImportError):
        raise
    except Exception as error:
        # EIO is FFmpeg's word for a header that ends early.
        ends_early = type(error).__module__ == "av.error" and error.args[0] == errno.EIO
        if (
            not ends_early
            and isinstance(error, OSError)
            and error.errno not in (None, errno.EINVAL)
        ):
            raise
        if re.search("(?i)security limit|decompression bomb", str(error)):  # libheif, Pillow
            raise _too_large("The picture is past its decoder's limits.") from error
        if re.search("Insufficient memory|Memory allocation error", str(error)):  # OpenCV, libheif
            raise MemoryError from error
        if ends_early or "truncated" in str(error).lower() or (path and _lacks_its_end(path)):
            raise truncated() from error
        if path and _still_format(path) == "TIFF":
            advice = "The TIFF is damaged or of a rare kind. Copy it again, or save it as PNG."
            raise UnreadableFile(advice) from error
        # The decoder's own words may hold the file's path, which has no place in a manifest.
        raise UnreadableFile("The file is damaged. Copy it from the device again.") from error


def is_whole(path: Path) -> bool:
    """Tell whether a file that may still be arriving is of a known format and has its end."""
    found = format_of(path)
    if found == "JPEG" and path.stat().st_size <= MAX_STILL_BYTES:
        with suppress(UnreadableFile), decoding(path):
            return bool(ended_jpeg(path.read_bytes()))
        return False
    return found is not None and not _lacks_its_end(path)


def ended_jpeg(content: bytes) -> bytes:
    """Give a JPEG its end mark, which some makers leave out. Raises if picture data is missing.

    A decoder makes up what is missing, so the picture is whole if no ending changes it.
    """
    if content.endswith(_JPEG_END):
        return content
    open_picture(file := io.BytesIO(content), "JPEG")
    if content.rfind(_JPEG_END, file.tell()) >= 0:  # thumbnails in the header have their own
        return content
    data = content.rstrip(b"\0")  # a download may reserve its whole size at the start
    plain, padded = (data + more + _JPEG_END for more in (b"\0\0", b"\0\0" + bytes(range(255)) * 8))
    if len({open_picture(io.BytesIO(each), "JPEG").tobytes() for each in (plain, padded)}) > 1:
        raise truncated()
    return plain


def _lacks_its_end(path: Path) -> bool:
    found, end, position = _still_format(path), path.stat().st_size, 0
    with path.open("rb") as file:
        if found in _END_MARKS:
            file.seek(max(0, end - _NEAR_AN_END))
            return _END_MARKS[found] not in file.read()
        if found == "WEBP":
            return int.from_bytes(file.read(8)[4:], "little") + 8 > end
        while found in ("HEIF", "AVIF", "VIDEO") and position + 16 <= end:  # boxes, end to end
            file.seek(position)
            size, name, long_size = struct.unpack(">I4sQ", file.read(16))
            position += (long_size if size == 1 else size) or end
            if position > end:
                return bool(size) and name in (b"mdat", b"moov", b"meta")
    return False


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


def read_camera(path: Path) -> Camera:
    """Read the camera's model and settings, which a damaged file leaves unknown."""
    format = format_of(path)
    with suppress(UnreadableFile), decoding(path):
        if format == "VIDEO":
            return _video_camera(path)
        if format == "HEIF":
            return _still_camera(exif_tags(open_heif(path)))
        if format in _PILLOW_PLUGINS:
            with open_picture(path, format) as picture:
                return _still_camera(exif_tags(picture))
    return Camera()


def is_live_photo_clip(path: Path, *, named_so: bool) -> bool:
    """Tell whether this is the few seconds of video that a phone saves beside a still.

    A clip that has lost Apple's mark counts only if it is `named_so`, as a phone names one.
    """
    if not is_video(path):
        return False
    with suppress(UnreadableFile), decoding(path), open_video(path) as clip:
        marked = "com.apple.quicktime.content.identifier" in clip.metadata
        return 0 < (clip.duration or 0) / 1e6 <= _LIVE_CLIP_S and (marked or named_so)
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


def _video_camera(path: Path) -> Camera:
    with open_video(path) as clip:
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
