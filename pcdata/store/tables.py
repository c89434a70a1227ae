"""Finding the tables in a file that people keep: which sheets, headings and columns.

What is not known by its heading or from the recipe is never guessed. It becomes a question.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase
from typing import Literal

from pcdata.model.errors import PcdataError
from pcdata.model.recipe import TableSettings
from pcdata.store.spreadsheet import HEADINGS_WITHIN, SheetRow, read_sheets


@dataclass(frozen=True)
class Question:
    """Something that a person must settle: in the recipe or, if it is a fault, in the file."""

    about: Literal["sheet", "rows", "role", "answers", "fault"]
    text: str
    name: str = ""
    """The sheet or the column, as the recipe names it."""
    options: tuple[str, ...] = ()
    """The rows that could hold the headings, or the answers that stand in the column."""
    role: str | None = None
    """The column's role, if only its answers are in doubt."""


@dataclass(frozen=True)
class Column:
    name: str
    """Its heading, or its place if it has none."""
    position: int
    role: str | None
    yes: tuple[str, ...] | None
    is_headed: bool


@dataclass(frozen=True)
class Table:
    sheet: str
    key: Column
    """The column that says what each row is about."""
    columns: list[Column]
    rows: list[SheetRow]
    is_settled: bool
    """False while it is in question whether to read this table at all."""

    def having(self, *roles: str | None) -> list[Column]:
        return [column for column in self.columns if column.role in roles]


@dataclass
class FoundTables:
    tables: list[Table] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def find_tables(
    path: Path, settings: TableSettings, known: Mapping[str, str], key: str
) -> FoundTables:
    """Find the tables in a file, each by its row of headings, which has a column of role `key`.

    `known` gives roles by `plain_heading`. Of two headings for `key`, the earlier there is taken.
    A column that neither it nor the recipe knows has no role.
    """
    return _Finder(path, settings, known, key).find()


@lru_cache(maxsize=1024)
def plain_heading(cell: str) -> str:
    """Drop case and punctuation: `Consent (Y/N)?` is `consent`."""
    text = unicodedata.normalize("NFC", cell).casefold()
    bare = re.sub(r"\(\s*(y|yes)\s*/\s*(n|no)\s*\)", "", text)
    return " ".join(re.findall(r"[^\W_]+", bare)) or text


def attribute_name(heading: str) -> str:
    """Spell a heading as manifests do: `Blend weight` is `blend_weight`."""
    return plain_heading(heading).replace(" ", "_")


def as_number(text: str) -> str:
    """Spell 001 and 1.0 as 1, since a spreadsheet turns one into the other."""
    number = re.fullmatch(r"0*(\d+?)(\.0+)?", text)
    return number[1] if number else text


class _Finder:
    def __init__(
        self, path: Path, settings: TableSettings, known: Mapping[str, str], key: str
    ) -> None:
        self._path, self._key, self._found = path, key, FoundTables()
        self._told = {plain_heading(name): c for name, c in settings.columns.items() if c.role}
        told = {heading: column.role for heading, column in self._told.items()}
        self._roles = told | {heading: r for heading, r in known.items() if heading not in told}
        self._keys = [heading for heading, role in self._roles.items() if role == key]
        self._chosen = {name: choice for name, choice in settings.sheets.items() if choice}

    def find(self) -> FoundTables:
        sheets = read_sheets(self._path, lambda cell: plain_heading(cell) in self._roles)
        for name, choice in self._chosen.items():
            if choice != "ignored" and name not in sheets:
                self._fault(f"The recipe reads the sheet '{name}', which is hidden, empty or gone.")
        sheets = {
            name: rows for name, rows in sheets.items() if self._chosen.get(name) != "ignored"
        }
        headers = {name: self._possible_headers(rows) for name, rows in sheets.items()}
        possible = self._possible_sheets(sheets, headers)
        if not possible:
            raise PcdataError(
                f"{self._path} has no rows to read. Fill in a sheet that is neither hidden nor "
                "ignored by the recipe."
            )
        for name in possible:
            is_settled = len(possible) == 1 or name in self._chosen
            if not is_settled:
                start = _shown((headers[name] or sheets[name])[0])
                text = f"The sheet '{name}' ({start}) is one of several that could be the table."
                self._found.questions.append(Question("sheet", text, name))
            self._read(name, sheets[name], headers[name], is_settled)
        return self._found

    def _possible_sheets(
        self, sheets: dict[str, list[SheetRow]], headers: dict[str, list[SheetRow]]
    ) -> list[str]:
        """All but those, such as a read-me, with no headings and no word of anyone in a table."""
        if len(sheets) == 1 or not any(headers.values()):
            return list(sheets)
        listed: set[str] = set()
        for name, rows in sheets.items():
            for header in headers[name]:
                listed |= self._listed(header, rows)
        return [
            name
            for name, rows in sheets.items()
            if headers[name]
            or name in self._chosen
            or any(as_number(c.casefold()) in listed for row in rows for c in row.cells)
        ]

    def _possible_headers(self, rows: list[SheetRow]) -> list[SheetRow]:
        headers: list[SheetRow] = []
        for place, row in enumerate(rows):
            if not headers and place >= HEADINGS_WITHIN:
                break
            if not any(heading in self._keys for heading in _headings(row)):
                continue
            if not headers or (place < HEADINGS_WITHIN and self._is_title(headers[-1], row, rows)):
                headers = [*headers[:-1], row]
            elif _headings(row) != _headings(headers[-1]) and (
                # A mere cell may read "participant" too.
                self._key_position(row) == self._key_position(headers[-1])
                or sum(heading in self._roles for heading in _headings(row)) > 1
            ):
                headers.append(row)
        return headers

    def _is_title(self, upper: SheetRow, lower: SheetRow, rows: list[SheetRow]) -> bool:
        """Such as "Participants, spring": narrower, and over no row that the lower one has."""
        between = rows[rows.index(upper) + 1 : rows.index(lower)]
        below = self._listed(lower, rows[rows.index(lower) :])
        return (
            _width(upper) < _width(lower)
            and sum(heading in self._roles for heading in _headings(upper)) == 1
            and self._listed(upper, between).isdisjoint(below)
        )

    def _listed(self, header: SheetRow, rows: list[SheetRow]) -> set[str]:
        position = self._key_position(header)
        return {as_number(row.cell(position).casefold()) for row in rows} - {""}

    def _key_position(self, header: SheetRow) -> int:
        headings = _headings(header)
        return next(headings.index(heading) for heading in self._keys if heading in headings)

    def _read(
        self, sheet: str, rows: list[SheetRow], headers: list[SheetRow], is_settled: bool
    ) -> None:
        if not headers:
            if is_settled:
                self._ask_for_key(sheet, rows)
            return
        choice, numbers = self._chosen.get(sheet), [header.number for header in headers]
        chosen = choice if isinstance(choice, tuple) and set(choice) <= set(numbers) else None
        if headers[1:] and not chosen and is_settled:
            each = "; ".join(f"row {header.number} ({_shown(header)})" for header in headers[:9])
            text = f"Several rows of '{sheet}' could hold the headings: {each}."
            self._found.questions.append(Question("rows", text, sheet, tuple(map(str, numbers))))
            is_settled = False
        for header, end in zip(headers, [*numbers[1:], rows[-1].number + 1], strict=True):
            if not chosen or header.number in chosen:
                self._add(sheet, [row for row in rows if row.number < end], header, is_settled)

    def _add(self, sheet: str, rows: list[SheetRow], header: SheetRow, is_settled: bool) -> None:
        place, position = rows.index(header), self._key_position(header)
        heading = plain_heading(header.cells[position])
        body = [row for row in rows[place + 1 :] if plain_heading(row.cell(position)) != heading]
        columns = []
        for at, own in enumerate(header.cells):
            if own or any(row.cell(at) for row in body):
                name = own or _unheaded(sheet, at, rows[place - 1].cell(at) if place else "")
                role = self._roles.get(plain_heading(name))
                told = self._told.get(plain_heading(name))
                role = "ignored" if role == self._key and at != position else role
                columns.append(Column(name, at, role, told.yes if told else None, bool(own)))
        long = next((row for row in body if any(row.cells[len(header.cells) :])), None)
        if long and is_settled:
            self._fault(
                f"Row {long.number} has more cells than headings. Head every column, and quote "
                "text that has a separator."
            )
        key = next(column for column in columns if column.position == position)
        self._found.tables.append(Table(sheet, key, columns, body, is_settled and not long))

    def _ask_for_key(self, sheet: str, rows: list[SheetRow]) -> None:
        header = max(rows[:HEADINGS_WITHIN], key=_width)
        body = rows[rows.index(header) + 1 :]
        questions = [
            role_question(name, [row.cell(position) for row in body])
            for position, name in enumerate(header.cells)
            if name and plain_heading(name) not in self._roles
        ]
        self._found.questions += questions
        self._fault(f"'{sheet}' has no column headed '{self._key}', and none with that role.")

    def _fault(self, text: str) -> None:
        self._found.questions.append(Question("fault", text))


def role_question(name: str, cells: list[str]) -> Question:
    """Ask what a column is, showing a little of what it holds."""
    answers = tuple(dict.fromkeys(cells))
    some = ", ".join(repr(answer[:30]) for answer in answers[:4]) + ", …" * (len(answers) > 4)
    text = f"The column '{name}' has no role. It holds {some or 'nothing'}."
    return Question("role", text, name, answers)


def _headings(row: SheetRow) -> list[str]:
    return [plain_heading(cell) for cell in row.cells]


def _width(row: SheetRow) -> int:
    return sum(map(bool, row.cells))


def _shown(row: SheetRow) -> str:
    return ", ".join(cell[:30] for cell in row.cells if cell)[:100]


def _unheaded(sheet: str, position: int, above: str) -> str:
    laps, letter = divmod(position, 26)
    letters = ascii_uppercase[laps - 1] * bool(laps) + ascii_uppercase[letter]
    return f"{letters} of {sheet}" + f", under {above}" * bool(above)
