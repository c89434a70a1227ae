"""Reading the lab's table of further pictures: each row's file, kind, people and attributes."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pcdata.model.errors import PcdataError
from pcdata.model.recipe import TableSettings
from pcdata.store.store import subject_key
from pcdata.store.subject_table import IDENTIFYING_HEADINGS
from pcdata.store.tables import Question, Table, as_number, attribute_name, find_tables

_HEADINGS = {
    "file": ("file", "file name", "filename", "path"),
    "subject": ("subject",),
    "kind": ("kind",),
    "pictured": ("pictured",),
    "ignored": IDENTIFYING_HEADINGS,
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_NEEDED = ("subject", "kind", "pictured")
_COLUMNS = "Its columns are file, subject, kind and pictured, and then any attributes."
_KIND = re.compile(r"[^\W_][\w-]{0,39}")
_MOST_DIGITS = 10  # of a numbered name, with its leading zeros
_GENUINE = ("bona-fide", "bonafide", "bona_fide")


class SeveralTables(PcdataError):
    """The file has several sheets or rows of headings, and nobody has said which to read."""

    def __init__(self, path: Path, questions: list[Question]) -> None:
        self.questions = questions
        super().__init__(
            f"No card is issued until {path} is settled. {' '.join(q.text for q in questions[:10])}"
            " Run `pcdata cards` on a terminal to be asked, or say in the recipe what to read, as "
            "in `picture_table: {sheets: {Morphs: read, Drafts: ignored, Others: [3]}}`."
        )


@dataclass(frozen=True)
class PictureRow:
    place: str
    """As a message names it, such as `row 4 of morphs.csv`."""
    name: str
    path: Path
    subject: str
    kind: str
    pictured: tuple[str, ...]
    attributes: dict[str, str] = field(default_factory=dict)
    unknown: tuple[str, ...] = ()
    """The names in it that are nobody's. They are left out of `subject` and `pictured`."""

    @property
    def label(self) -> str:
        return f"{self.place} ({self.name})" if self.name else self.place

    @property
    def people(self) -> set[str]:
        return {self.subject, *self.pictured} - {""}

    def fault(self) -> str | None:
        """Say what is wrong with the row's own cells."""
        if self.unknown:
            names = " or ".join(map(repr, self.unknown))
            return f"there is no subject {names} with consent and a usable original"
        if empty := [column for column in _NEEDED if not getattr(self, column)]:
            return f"its '{empty[0]}' is empty"
        if not _KIND.fullmatch(self.kind):
            return f"its kind {self.kind[:40]!r} is not a word of letters, digits and hyphens"
        if self.kind == "genuine" and len(self.people) > 1:
            return "a genuine picture shows its subject and nobody else"
        if self.kind == "morph" and len(self.people) < 2:
            return "a morph has two people or more; list them all in 'pictured', joined by +"
        return None

    @property
    def has_file(self) -> bool:
        return _exists(self.path)

    def missing_file(self) -> str | None:
        if self.has_file:
            return None
        if not self.name:
            return "its 'file' is empty"
        return f"there is no file {self.path}; give its path from the table's folder"


def read_picture_table(
    path: Path,
    settings: TableSettings,
    people: Mapping[str, Iterable[str]],
    withdrawn: Callable[[str], str] = lambda name: "",
) -> list[PictureRow]:
    """Read every row. `people` gives each person's names, by the key that rows are to hold.

    The names of those who withdrew are erased, so `withdrawn` gives the key for a name, or "".
    """
    if not path.is_file():
        fix = "Restore it, or correct the recipe's 'pictures'"
        raise PcdataError(f"The table of pictures {path} is missing. {fix}.")
    found = find_tables(path, settings, _ROLES, "file")
    if asked := [question for question in found.questions if question.about in ("sheet", "rows")]:
        raise SeveralTables(path, asked)
    if faults := [question.text for question in found.questions if question.about == "fault"]:
        raise PcdataError(f"{path} cannot be used. {' '.join(faults[:10])} {_COLUMNS}")
    names = _Names(people, withdrawn)
    return [row for table in found.tables for row in _rows(table, path, names)]


def no_originals(rows: Iterable[PictureRow]) -> list[Path]:
    """List the files that must not pass for a subject's own, should they lie among the faces."""
    return [row.path for row in rows if row.kind != "genuine" and row.has_file]


class _Names:
    """A cell names its namesake, or else the one person whose name has its number."""

    def __init__(
        self, people: Mapping[str, Iterable[str]], withdrawn: Callable[[str], str]
    ) -> None:
        self._withdrawn = withdrawn
        self._exact = {subject_key(name): key for key, names in people.items() for name in names}
        self._alike = defaultdict(set)
        for name, key in self._exact.items():
            self._alike[as_number(name)].add(key)

    def find(self, name: str) -> str:
        if key := self._exact.get(subject_key(name)) or self._withdrawn(name):
            return key
        number = as_number(subject_key(name))
        padded = map(number.zfill, range(_MOST_DIGITS + 1)) if number.isdigit() else ()
        alike = {*self._alike[number], *map(self._withdrawn, set(padded))} - {""}
        return min(alike) if len(alike) == 1 else ""

    def listed(self, cell: str) -> list[str]:
        parts = [cell] if self.find(cell) else re.split("[+]" if "+" in cell else "[,;&]", cell)
        return [part.strip() for part in parts if part.strip()]


def _rows(table: Table, path: Path, names: _Names) -> Iterator[PictureRow]:
    for role in _NEEDED:
        if len(columns := table.having(role)) != 1:
            has = "both " + " and ".join(f"'{c.name}'" for c in columns) if columns else "none"
            raise PcdataError(f"{path} needs one column headed '{role}', and has {has}. {_COLUMNS}")
    attributes = [c for c in table.having(None, "attribute") if c.is_headed or c.role]
    for row in table.rows:
        subject, kind, pictured = (row.cell(table.having(role)[0].position) for role in _NEEDED)
        name, kind = row.cell(table.key.position), "-".join(kind.casefold().split())
        listed = names.listed(pictured)
        yield PictureRow(
            place=f"row {row.number} of {table.sheet}",
            name=name.replace("\\", "/"),
            path=_file(path.parent, name),
            subject=names.find(subject),
            kind="genuine" if kind in _GENUINE else kind,
            pictured=tuple(dict.fromkeys(filter(None, map(names.find, listed)))),
            attributes={
                attribute_name(c.name): text for c in attributes if (text := row.cell(c.position))
            },
            unknown=tuple(n for n in dict.fromkeys([subject, *listed]) if n and not names.find(n)),
        )


def _file(folder: Path, name: str) -> Path:
    """Windows writes backslashes, and a Mac's file names have their accents apart."""
    spellings = [unicodedata.normalize(form, name).replace("\\", "/") for form in ("NFC", "NFD")]
    paths = [folder / spelling for spelling in spellings]
    return next(filter(_exists, paths), paths[0])


def _exists(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  # pathlib raises for a name that is too long
