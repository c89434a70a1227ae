"""What the lab's table says of each subject: consent, card text and attributes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.recipe import TableSettings
from pcdata.model.records import SubjectFacts
from pcdata.store.spreadsheet import SheetRow
from pcdata.store.store import Store, subject_key
from pcdata.store.table_advice import how_to_settle
from pcdata.store.tables import (
    Column,
    Question,
    Table,
    as_number,
    attribute_name,
    find_tables,
    plain_heading,
    role_question,
)

IDENTIFYING_HEADINGS = (
    "full name", "first name", "last name", "surname", "email", "e mail", "phone", "telephone",
    "address", "date of birth", "birth date", "dob",
)  # fmt: skip
# All that has a role without the recipe's word. The earlier of two subject headings wins.
_HEADINGS = {
    "subject": (
        "subject", "subject id", "subjectid", "subject name", "subjects", "participant",
        "participant id", "id", "name",
    ),
    "consent": ("consent", "consented", "consent given", "has consent", "informed consent"),
    "publish": (
        "publish", "consent to publish", "consent publish", "publish consent", "may publish",
        "can publish", "publication", "publication consent", "consent to publication",
        "consent for publication",
    ),
    "card text": ("card text", "cardtext", "text on card"),
    "attribute": (
        "age", "age group", "gender", "sex", "glasses", "beard", "facial hair", "hair colour",
        "hair color", "eye colour", "eye color", "skin tone", "makeup",
    ),
    "ignored": IDENTIFYING_HEADINGS,
}  # fmt: skip
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_TICKS = {"✓", "✔"}
_YES = {"yes", "y", "true", "1", "x", *_TICKS, "given", "granted", "ja", "wahr", "sim",
        "verdadeiro", "oui", "vrai", "si", "sí", "sì", "verdadero", "vero"}  # fmt: skip
_NO = {"", "no", "n", "false", "0", "-", "–", "—", "n/a", "#n/a", "na", "none", "null",
       "nan", "pending", "refused", "declined", "withdrawn", "nein", "falsch", "não", "nao",
       "falso", "non", "faux"}  # fmt: skip
PERMISSIONS = ("consent", "publish")


class Permissions(Frozen):
    """How many people may be printed and published, and on whose word."""

    people: int
    may_print: int
    may_publish: int
    consent_columns: list[str]
    publish_columns: list[str]
    """With no such column, the consent columns decide; with none of either, nothing says."""
    unsettled: str | None = None
    """What must be settled before any card is issued or anything released, and how."""


def subject_facts(store: Store) -> dict[str, SubjectFacts]:
    """By subject id, for every recorded subject."""
    table, leader = subject_table(store), store.people().split_leader
    facts = table.lookup(
        names_by_id(store) if table.path else dict.fromkeys(store.subjects.keys(), ())
    )
    # The suspected twin of a person who refuses is held back until somebody answers.
    refusing = {leader(key) for key, each in facts.items() if not each.publish}
    held_back = (key for key, each in facts.items() if each.publish and leader(key) in refusing)
    return facts | {key: facts[key].model_copy(update={"publish": False}) for key in held_back}


def facts_by_name(store: Store, names: Iterable[str]) -> dict[str, SubjectFacts]:
    """By name, for subjects who need not be recorded yet. Pass all the names at once."""
    ids = {name: store.subject_id(name) for name in names}
    facts = subject_table(store).lookup(names_by_id(store, ids))
    return {name: facts[subject_id] for name, subject_id in ids.items()}


def permissions(store: Store, unrecorded: Iterable[str] = ()) -> Permissions:
    """Count the recorded subjects and those named, less any who have withdrawn."""
    withdrawn = store.journal.ledger().withdrawn_subjects
    table = subject_table(store)
    by_id = table.lookup(names_by_id(store, unrecorded))
    facts = [each for key, each in by_id.items() if key not in withdrawn]
    return Permissions(
        people=len(facts),
        may_print=0 if table.questions else sum(each.consent for each in facts),
        may_publish=sum(each.publish for each in facts),
        consent_columns=table.column_names("consent"),
        publish_columns=table.column_names("publish"),
        unsettled=table.unsettled(store.root / "recipe.yaml"),
    )


def require_settled(store: Store) -> None:
    """Raise, with the lines to add to the recipe, unless the table leaves nothing in doubt."""
    if unsettled := subject_table(store).unsettled(store.root / "recipe.yaml"):
        raise PcdataError(unsettled)


def subject_table(store: Store) -> "SubjectTable":
    recipe = store.recipe
    path = None if recipe.subjects is None else store.resolve(recipe.subjects)
    return SubjectTable(path, recipe.subject_table)


def names_by_id(store: Store, more: Iterable[str] = ()) -> dict[str, list[str]]:
    """List every name of each recorded subject, and of those who go by the further names."""
    people = {key: store.names_of(key) for key in store.subjects.keys()}  # noqa: SIM118
    for name in more:
        people.setdefault(store.subject_id(name), []).append(name)
    return people


class SubjectTable:
    """Every table that is read from the lab's file. With no file, nothing is refused.

    While a question is open nobody may be published, and only a known no refuses consent.
    """

    def __init__(self, path: Path | None, settings: TableSettings) -> None:
        self.path, self._settings = path, settings
        self._tables: list[Table] = []
        self.questions: list[Question] = []
        if path is None:
            return
        if not path.is_file():
            raise PcdataError(
                f"The subject table {path} is missing. Restore it, or correct the recipe's "
                "'subjects'."
            )
        found = find_tables(path, settings, _ROLES, "subject")
        self._tables = found.tables
        self.questions = found.questions + list(self._doubts(is_whole=not found.questions))

    def lookup(self, people: Mapping[str, Sequence[str]]) -> dict[str, SubjectFacts]:
        """Find each person under every name that they have had."""
        if self.path is None:
            return dict.fromkeys(people, SubjectFacts())
        rows = [self._rows_by_person(table, people) for table in self._tables]
        listed = [name for table in self._tables for name in _rows_by_name(table)]
        if len(people) > 1 and listed and not any(rows) and not self.questions:
            raise PcdataError(
                f"{self.path} names none of the subjects: it has '{listed[0]}', and the faces "
                f"have '{next(iter(people.values()))[0]}'. Head the column with their names "
                "'subject'."
            )
        return {
            person: self._facts(
                [_Entry(t, r.get(person, [])) for t, r in zip(self._tables, rows, strict=True)]
            )
            for person in people
        }

    def cells(self, heading: str, people: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Read one column for each person, whatever its role."""
        found: dict[str, set[str]] = defaultdict(set)
        columns = [
            (table, column)
            for table in self._tables
            for column in table.columns
            if plain_heading(column.name) == plain_heading(heading)
        ]
        if not columns:
            raise PcdataError(
                f"The layout prints '{heading}', which is no column of the subject table. Correct "
                "its 'fields_mm', or the recipe's 'subjects'."
            )
        for table, column in columns:
            for person, rows in self._rows_by_person(table, people).items():
                found[person] |= {row.cell(column.position) for row in rows} - {""}
        if torn := [people[person][0] for person, texts in found.items() if len(texts) > 1]:
            fix = "Make them agree"
            raise PcdataError(f"The rows of {torn[0]} in {self.path} differ on '{heading}'. {fix}.")
        return {person: min(found[person], default="") for person in people}

    def unsettled(self, recipe: Path) -> str | None:
        """Say what is in doubt and how to settle it, if anything is."""
        if self.path and self.questions:
            return how_to_settle(self.path, self.questions, self._settings, recipe)
        return None

    def column_names(self, role: str) -> list[str]:
        return [
            column.name + f" ({table.sheet})" * (len(self._tables) > 1)
            for table in self._tables
            for column in table.having(role)
        ]

    def _doubts(self, is_whole: bool) -> Iterator[Question]:
        cells: dict[str, list[str]] = defaultdict(list)
        columns: dict[str, Column] = {}  # a heading has one role, wherever it stands
        for table in (table for table in self._tables if table.is_settled):
            yield from _faults(table)
            rows = [row for row in table.rows if row.cell(table.key.position)]
            for column in table.having(None, *PERMISSIONS):
                columns.setdefault(plain_heading(column.name), column)
                cells[plain_heading(column.name)] += [row.cell(column.position) for row in rows]
        for heading, column in columns.items():
            if column.role is None:
                yield role_question(column.name, cells[heading])
            elif column.yes is None and (odd := _unknown_answer(cells[heading])):
                text = f"The column '{column.name}' holds {odd[:30]!r}, which may not mean yes."
                answers = tuple(dict.fromkeys(cells[heading]))
                yield Question("answers", text, column.name, answers, column.role)
        for name, told in self._settings.columns.items():
            if is_whole and told.role in PERMISSIONS and plain_heading(name) not in columns:
                text = f"The recipe takes '{told.role}' from the column '{name}', which is gone."
                yield Question("fault", text)

    def _rows_by_person(
        self, table: Table, people: Mapping[str, Sequence[str]]
    ) -> dict[str, list[SheetRow]]:
        """A row is its namesake's, or else the one person's whose name has its number."""
        exact, alike = defaultdict(set), defaultdict(set)
        for person, names in people.items():
            for key in map(subject_key, names):
                exact[key].add(person)
                alike[as_number(key)].add(person)
        by_name = _rows_by_name(table)
        found: dict[str, list[SheetRow]] = defaultdict(list)
        named = {person for key in by_name for person in exact[key]}
        for key, rows in by_name.items():
            owners = alike[as_number(key)]
            if len(owners) > 1 and owners - named and table.is_settled:
                either = ", ".join(sorted(people[person][0] for person in owners))
                raise PcdataError(
                    f"{self.path}: subject {key} could be any of {either}. Give each a row, with "
                    "the column formatted as text."
                )
            for person in exact[key] or owners:
                found[person] += rows
        return found

    def _facts(self, entries: list["_Entry"]) -> SubjectFacts:
        has_row = any(entry.rows for entry in entries)
        # A sheet that may yet be ignored can refuse someone, but need not list everyone.
        binding = [e for e in entries if e.rows or e.table.is_settled or not has_row]
        consent = all(entry.allows("consent") for entry in binding)
        told: dict[tuple[str, str], set[str]] = defaultdict(set)
        for entry in (entry for entry in entries if entry.table.is_settled):
            for column in entry.table.having("attribute", "card text"):
                name = attribute_name(column.name)
                key = ("attribute", name) if column.role == "attribute" else ("card text", "")
                told[key] |= {row.cell(column.position) for row in entry.rows} - {""}
        agreed = {key: min(values) for key, values in told.items() if len(values) == 1}
        return SubjectFacts(
            attributes={name: text for (role, name), text in agreed.items() if role == "attribute"},
            consent=consent,
            publish=consent and not self.questions and all(e.allows("publish") for e in binding),
            card_text=agreed.get(("card text", "")),
            has_row=has_row and all(e.rows for e in binding if e.table.having("consent")),
        )


@dataclass(frozen=True)
class _Entry:
    """One person's rows in one table."""

    table: Table
    rows: list[SheetRow]

    def allows(self, role: str) -> bool:
        return all(
            self.rows and all(_says_yes(column, row) for row in self.rows)
            for column in self.table.having(role)
        )


def _rows_by_name(table: Table) -> dict[str, list[SheetRow]]:
    by_name = defaultdict(list)
    for row in table.rows:
        if name := row.cell(table.key.position):
            by_name[subject_key(name)].append(row)
    return by_name


def _faults(table: Table) -> Iterator[Question]:
    """Rows that contradict each other, and refusals that may belong to the row above."""
    for first, *later in _rows_by_name(table).values():
        for column in table.having(*PERMISSIONS, "card text") if later else ():
            if column.role == "card text":
                differ = len({row.cell(column.position) for row in (first, *later)} - {""}) > 1
            else:
                differ = len({_says_yes(column, row) for row in (first, *later)}) > 1
            if differ:
                numbers = ", ".join(str(row.number) for row in (first, *later))
                yield Question(
                    "fault",
                    f"Rows {numbers} of '{table.sheet}' differ on '{column.name}' for "
                    f"{first.cell(table.key.position)}. Make them agree.",
                )
    above = None
    for row in table.rows:
        if row.cell(table.key.position):
            above = row
        elif above and any(
            _says_yes(column, above) and not _says_yes(column, row) and row.cell(column.position)
            for column in table.having(*PERMISSIONS)
        ):
            text = f"Row {row.number} of '{table.sheet}' refuses, but names no subject."
            yield Question("fault", f"{text} Name the subject, or clear the row.")
            above = None


def _answer(cell: str) -> str:
    return as_number(" ".join(subject_key(cell).split()))


def _says_yes(column: Column, row: SheetRow) -> bool:
    allowed = _YES if column.yes is None else map(_answer, column.yes)
    return _answer(row.cell(column.position)) in allowed


def _unknown_answer(cells: list[str]) -> str | None:
    answers = {_answer(cell): cell for cell in dict.fromkeys(cells)}
    known = (_YES | _NO) - ({"x"} if _TICKS & answers.keys() else set())  # beside ticks, a cross
    return next((cell for answer, cell in answers.items() if answer not in known), None)
