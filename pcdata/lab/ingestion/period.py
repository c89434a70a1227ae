"""The period that `--since` and `--until` name."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from dateutil import parser

from pcdata.model.errors import PcdataError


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

    def __contains__(self, moment: str) -> bool:
        until = self.until or "9"
        return (self.since or "") <= moment and moment[: len(until)] <= until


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
