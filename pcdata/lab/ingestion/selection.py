"""Which of the files found are wanted: by date, and one for each Live Photo."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from dateutil import parser

from pcdata.imaging.metadata import is_live_photo_clip
from pcdata.lab.ingestion.walking import Found
from pcdata.model.errors import PcdataError

_STILL_SUFFIXES = {".heic", ".heif", ".jpg", ".jpeg"}
_CLIP_SUFFIXES = {".mov", ".mp4"}


@dataclass(frozen=True)
class Period:
    """Both ends count, and a day counts whole. ISO text sorts as time does."""

    since: str | None = None
    until: str | None = None

    @classmethod
    def of(cls, since: str | date | None, until: str | date | None) -> "Period":
        period = cls(_moment(since), _moment(until))
        if period.since and period.since not in period:
            raise PcdataError(f"--since {since} is after --until {until}. Swap them.")
        return period

    @property
    def is_open(self) -> bool:
        return not (self.since or self.until)

    def __contains__(self, moment: str) -> bool:
        until = self.until or "9"
        return (self.since or "") <= moment and moment[: len(until)] <= until


class LivePhotos:
    """A phone saves a Live Photo as a still and a short clip of the same name."""

    def __init__(self, files: Iterable[Found]) -> None:
        self._stills = {_stem(f) for f in files if f.within.suffix.lower() in _STILL_SUFFIXES}

    def is_clip(self, found: Found, on_disk: Path) -> bool:
        name = found.within.name.lower()
        if found.within.suffix.lower() not in _CLIP_SUFFIXES or _stem(found) not in self._stills:
            return False
        return is_live_photo_clip(on_disk, named_so=name.endswith(".mov") or name.startswith("img"))


def _stem(found: Found) -> str:
    return found.label.rpartition(".")[0].lower()


def _moment(value: str | date | None) -> str | None:
    """Any spelling that can mean only one day or time."""
    if value is None:
        return None
    text, fix = str(value).strip(), "Write it as 2026-03-01 or 2026-03-01T14:30"
    orders = [False] if re.match(r"\d{4}", text) else [False, True]
    try:
        # What the text leaves out comes from the default, so two defaults show what that is.
        readings = [
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True)
            for day_first in orders
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2, 23))
        ]
    except (ValueError, OverflowError) as error:
        raise PcdataError(f"'{value}' is not a date. {fix}.") from error
    if len({reading.date() for reading in readings}) > 1:
        raise PcdataError(f"'{value}' could mean more than one day. {fix}.")
    has_time = readings[0] == readings[1]
    return readings[0].isoformat(timespec="seconds") if has_time else str(readings[0].date())
