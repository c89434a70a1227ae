"""The lab's table of subjects: attributes, consent and card text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pcdata.model.errors import PcdataError
from pcdata.model.records import SubjectFacts
from pcdata.store.spreadsheet import Row, read_sheets
from pcdata.store.store import Store, subject_key

# Headings, in lower case and with single spaces. The earlier of two subject headings wins.
_SUBJECT = (
    "subject", "subject id", "subjectid", "subject name", "subjects", "participant",
    "participant id", "id", "name",
)  # fmt: skip
_MEANINGS = {
    "consent": ("consent", "consented", "consent given", "has consent", "informed consent"),
    "publish": (
        "publish", "consent to publish", "consent publish", "publish consent", "may publish",
        "can publish", "publication", "publication consent", "consent to publication",
        "consent for publication",
    ),
    "card_text": ("card text", "cardtext", "text on card", "text"),
}  # fmt: skip
_YES = {"yes", "y", "true", "1", "1.0", "x", "✓", "✔", "given", "granted", "ja", "wahr", "sim",
        "verdadeiro", "oui", "vrai", "si", "sí", "sì", "verdadero", "vero"}  # fmt: skip
_NO = {"", "no", "n", "false", "0", "0.0", "-", "–", "—", "n/a", "#n/a", "na", "none", "null",
       "nan", "pending", "refused", "declined", "withdrawn", "nein", "falsch", "não", "nao",
       "falso", "non", "faux"}  # fmt: skip
# Attributes reach manifests and releases, so a column that identifies people is never one.
_IDENTIFYING = re.compile(
    r"\b(\w*name|(e ?)?mail|(tele)?phone|mobile|address|birth(day|date)?|dob|signature|passport"
    r"|contact)s?\d*\b"
)
_HEADER_WITHIN = 30
MAX_ATTRIBUTES = 100


def subject_facts(store: Store) -> dict[str, SubjectFacts]:
    """By subject id, for every recorded subject."""
    subjects = store.subjects.all().values()
    by_name = facts_by_name(store, [subject.name for subject in subjects])
    return {subject.subject_id: by_name[subject.name] for subject in subjects}


def facts_by_name(store: Store, names: Iterable[str]) -> dict[str, SubjectFacts]:
    """By name, for subjects who need not be recorded yet. Pass all the names at once."""
    if store.recipe.subjects is None:
        return dict.fromkeys(names, SubjectFacts())
    return read_subject_table(store.resolve(store.recipe.subjects)).lookup(list(names))


@dataclass(frozen=True)
class SubjectTable:
    path: Path
    rows: dict[str, SubjectFacts]
    """By `subject_key`."""
    absent: SubjectFacts
    """What holds for somebody who has no row."""

    def lookup(self, names: list[str]) -> dict[str, SubjectFacts]:
        """A spreadsheet turns 001 into 1, so a number also matches by its value."""
        keys = {name: subject_key(name) for name in names}
        spellings: dict[str, set[str]] = {}
        for key in keys.values():
            spellings.setdefault(_as_number(key), set()).add(key)
        found = dict(self.rows)
        for key in self.rows:
            alike = spellings.get(_as_number(key), set())
            missing = alike - self.rows.keys()
            if missing and len(alike) > 1:
                raise PcdataError(
                    f"{self.path}: subject {key} could be any of {', '.join(sorted(alike))}. "
                    "Give each a row, with the column formatted as text."
                )
            for name in missing:
                if found.setdefault(name, self.rows[key]) != self.rows[key]:
                    raise PcdataError(f"{self.path}: subject {name} has two rows. Keep one.")
        if len(keys) > 1 and self.rows and found.keys().isdisjoint(keys.values()):
            raise PcdataError(
                f"{self.path} names none of the subjects: it has '{next(iter(self.rows))}', and "
                f"the faces have '{names[0]}'. Head the column with their names 'subject'."
            )
        return {name: found.get(key, self.absent) for name, key in keys.items()}


def read_subject_table(path: Path) -> SubjectTable:
    if not path.is_file():
        raise PcdataError(
            f"The subject table {path} is missing. Restore it, or correct the recipe's 'subjects'."
        )
    header, rows = _find_table(path)
    columns = _columns(path, header)
    facts: dict[str, SubjectFacts] = {}
    for row in rows:
        name = _cell(row, columns["subject"])
        if not name or _heading(name) == _heading(header.cells[columns["subject"]]):
            continue
        row_facts = _facts(f"{path}, row {row.number}", row, header, columns)
        if facts.setdefault(subject_key(name), row_facts) != row_facts:
            raise PcdataError(
                f"{path}, row {row.number}: {name} has an earlier row that differs. Keep one."
            )
    consent = "consent" not in columns
    absent = SubjectFacts(
        consent=consent, publish=consent and "publish" not in columns, has_row=False
    )
    return SubjectTable(path, facts, absent)


def _find_table(path: Path) -> tuple[Row, list[Row]]:
    """The likeliest heading row of any sheet, and the rows under it. Titles may come first."""
    best, found = (0, 0), None
    for rows in read_sheets(path):
        for position, row in enumerate(rows[:_HEADER_WITHIN]):
            headings = set(map(_heading, row.cells)) - {""}
            known = sum(bool(headings & set(names)) for names in _MEANINGS.values())
            if headings & set(_SUBJECT) and (known, len(headings)) > best:
                best, found = (known, len(headings)), (row, rows[position + 1 :])
    if found is None:
        raise PcdataError(f"{path} has no column headed 'subject'. Add a row of headings.")
    return found


def _columns(path: Path, header: Row) -> dict[str, int]:
    """Positions by meaning. A doubtful consent column is refused, lest it be passed over."""
    headings = [_heading(cell) for cell in header.cells]
    columns = {"subject": next(headings.index(name) for name in _SUBJECT if name in headings)}
    if len(set(headings)) > MAX_ATTRIBUTES:
        raise PcdataError(f"{path} has more than {MAX_ATTRIBUTES} columns. Keep those you need.")
    for position, heading in enumerate(headings):
        meaning = next((key for key, names in _MEANINGS.items() if heading in names), None)
        if meaning in columns or (heading and heading in headings[:position]):
            raise PcdataError(f"{path}: the column '{header.cells[position]}' repeats. Keep one.")
        if meaning:
            columns[meaning] = position
    for position, heading in enumerate(headings):
        meaning = "publish" if "publi" in heading else "consent" if "consent" in heading else None
        if meaning and meaning not in columns and position not in columns.values():
            raise PcdataError(
                f"{path}: it is unclear what the column '{header.cells[position]}' allows. Head "
                f"it '{meaning}' if it holds that yes or no, or else rename it."
            )
    if revoking := next((h for h in headings if re.search(r"withdr|revok|opt(ed)? out", h)), None):
        raise PcdataError(
            f"{path}: pcdata does not act on the column '{revoking}'. Set those people's consent "
            "to no, or run `pcdata withdraw`, and remove the column."
        )
    if any(re.search(r"[,;\t|].*(consent|publish)", cell.lower()) for cell in header.cells):
        raise PcdataError(f"{path} mixes separators in its headings. Save it again as CSV UTF-8.")
    return columns


def _facts(where: str, row: Row, header: Row, columns: dict[str, int]) -> SubjectFacts:
    def allows(meaning: str) -> bool:
        if meaning not in columns:
            return True
        answer = _cell(row, columns[meaning])
        if answer.casefold() not in _YES | _NO:
            heading = header.cells[columns[meaning]]
            raise PcdataError(f"{where}: '{heading}' is {answer!r}. Write yes or no.")
        return answer.casefold() in _YES

    if any(row.cells[len(header.cells) :]):
        raise PcdataError(f"{where} has more cells than headings. Quote text that has a separator.")
    attributes = {
        _heading(heading).replace(" ", "_"): _cell(row, position)
        for position, heading in enumerate(header.cells)
        if position not in columns.values() and _is_attribute(heading) and _cell(row, position)
    }
    consent, publish = allows("consent"), allows("publish")
    text = _cell(row, columns["card_text"]) if "card_text" in columns else None
    return SubjectFacts(
        attributes=attributes, consent=consent, publish=consent and publish, card_text=text or None
    )


def _cell(row: Row, position: int) -> str:
    return row.cells[position] if position < len(row.cells) else ""


def _is_attribute(heading: str) -> bool:
    return _heading(heading) not in ("", *_SUBJECT) and not _IDENTIFYING.search(_heading(heading))


@lru_cache(maxsize=1024)
def _heading(cell: str) -> str:
    """`Consent (Y/N)?` is `consent`."""
    bare = re.sub(r"\(\s*(y|yes)\s*/\s*(n|no)\s*\)", "", cell.casefold())
    return " ".join(re.findall(r"[^\W_]+", bare))


def _as_number(key: str) -> str:
    number = re.fullmatch(r"0*(\d+?)(\.0+)?", key)
    return number[1] if number else key
