"""The cells of a CSV or XLSX file, as text."""

import csv
import io
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from pcdata.model.errors import PcdataError

MAX_TABLE_BYTES = 50 << 20
MAX_ROWS = 200_000
_MAX_COLUMNS = 256
_SEPARATORS = ",;\t|"


class Row(NamedTuple):
    number: int
    """From 1, as a spreadsheet shows it."""
    cells: list[str]


def read_sheets(path: Path) -> Iterator[list[Row]]:
    """Each sheet of a workbook, or a CSV file as read with each separator. No row is blank."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise PcdataError(f"{path} is larger than {MAX_TABLE_BYTES >> 20} MB. Keep only subjects.")
    try:
        yield from _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _csv(path)
    except (ValueError, KeyError, SyntaxError, BadZipFile, csv.Error) as error:
        raise PcdataError(
            f"{path} is not an XLSX workbook or CSV text in UTF-8. Save it as one of those."
        ) from error


def _csv(path: Path) -> Iterator[list[Row]]:
    text = path.read_text(encoding="utf-8-sig")
    for separator in [mark for mark in _SEPARATORS if mark in text] or ",":
        yield _rows(path, csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _workbook(path: Path) -> Iterator[list[Row]]:
    import openpyxl

    sheets = []
    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions that it drops
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record them wrongly
            sheets.append(_rows(path, sheet.iter_rows(values_only=True)))
    yield from sheets


def _rows(path: Path, lines: Iterable[Iterable[object]]) -> list[Row]:
    rows = []
    for number, line in enumerate(lines, 1):
        cells = [_text(value) for value in line][:_MAX_COLUMNS]
        if any(cells):
            rows.append(Row(number, cells))
        if len(rows) > MAX_ROWS:
            raise PcdataError(f"{path} has more than {MAX_ROWS:,} rows. Keep only subjects.")
    return rows


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
