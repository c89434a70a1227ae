"""What a file says of the camera and the moment. Places and serial numbers are never read."""

import math
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL.ExifTags import Base as Tag

from pcdata.imaging.formats import VIDEO_FORMATS, Format, decoding, format_of
from pcdata.imaging.headers import exif_tags, open_heif, open_picture, open_video, parse_exif
from pcdata.model.errors import UnreadableFile
from pcdata.model.records import Camera

_MAX_TEXT = 80
_LIVE_CLIP_S = 5


def read_camera(path: Path) -> Camera:
    """All unknown for a file that says nothing or is damaged."""
    format = format_of(path)
    with suppress(UnreadableFile), decoding():
        if format in VIDEO_FORMATS:
            return _video_camera(path, format)
        if format == "HEIF":
            return _still_camera(parse_exif(open_heif(path).info.get("exif")))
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
