"""The cells of a text table or a workbook, as text."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pcdata.model.errors import PcdataError

MAX_TABLE_BYTES = 50 << 20
MAX_ROWS = 200_000
MAX_COLUMNS = 256
HEADINGS_WITHIN = 30
_SEPARATORS = ",;\t|"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # XLSX and ODS; XLS


class SheetRow(NamedTuple):
    number: int
    """From 1, as a spreadsheet shows it."""
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


def read_sheets(path: Path, is_heading: Callable[[str], bool]) -> dict[str, list[SheetRow]]:
    """Read the visible sheets that hold something, by name, without their blank rows.

    A text file is one sheet, named as the file. `is_heading` helps to tell its separator.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise PcdataError(f"{path} is larger than {MAX_TABLE_BYTES >> 20} MB. Keep only the table.")
    content = path.read_bytes()
    if content.startswith(_WORKBOOK_STARTS):
        sheets = _workbook(path, content)
    else:
        sheets = {path.name: _delimited(path, content, is_heading)}
    return {name: rows for name, rows in sheets.items() if rows}


def _delimited(path: Path, content: bytes, is_heading: Callable[[str], bool]) -> list[SheetRow]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise _unreadable(path)

    def lines(separator: str) -> Iterable[list[str]]:
        stream = io.StringIO(text, newline=None)
        return csv.reader(stream, delimiter=separator, skipinitialspace=True)

    def fit(separator: str) -> tuple[int, int]:
        top = [line for line in islice(filter(any, lines(separator)), HEADINGS_WITHIN) if line[1:]]
        return max((sum(map(is_heading, line)) for line in top), default=0), len(top)

    try:
        return _rows(path, lines(max(_SEPARATORS, key=fit)))
    except csv.Error as error:
        raise _unreadable(path) from error


def _workbook(path: Path, content: bytes) -> dict[str, list[SheetRow]]:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
    except calamine.CalamineError as error:
        raise _unreadable(path) from error
    return {
        sheet.name: _rows(path, sheet.to_python(skip_empty_area=False, preserve_errors=True))
        for sheet in sheets
    }


def _unreadable(path: Path) -> PcdataError:
    return PcdataError(
        f"{path} cannot be read as a table. Save it as CSV, XLSX, XLS or ODS, with no password."
    )


def _rows(path: Path, lines: Iterable[Iterable[object]]) -> list[SheetRow]:
    rows = []
    for number, line in enumerate(lines, 1):
        cells = [_text(value) for value in line]
        if any(cells[MAX_COLUMNS:]):
            raise PcdataError(f"{path} has more than {MAX_COLUMNS} columns. Keep those you need.")
        if any(cells):
            rows.append(SheetRow(number, cells[:MAX_COLUMNS]))
        if len(rows) > MAX_ROWS:
            raise PcdataError(f"{path} has more than {MAX_ROWS:,} rows. Keep only the table.")
    return rows


def _text(value: object) -> str:
    value = getattr(value, "value", value)  # an error such as #REF! must not pass for a blank
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip()
