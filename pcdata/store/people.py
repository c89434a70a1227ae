"""Who is who: renames, merges and pictures given to another person, applied to the records."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pcdata.model import events
from pcdata.model.ids import digest
from pcdata.model.records import (
    CardRecord,
    NameRecord,
    OriginalRecord,
    PictureRecord,
    SourceRecord,
    SubjectRecord,
)
from pcdata.model.terms import Split
from pcdata.store.shelf import Shelf


@dataclass
class People:
    """What the journal says about subjects. All ids in it are those that stand after merges."""

    merged: dict[str, str] = field(default_factory=dict)  # former subject -> subject
    aliases: dict[str, str] = field(default_factory=dict)  # name's id -> subject
    names: dict[str, str] = field(default_factory=dict)  # subject -> their present name's id
    assigned: dict[str, str] = field(default_factory=dict)  # picture -> subject
    suspected: dict[str, str] = field(default_factory=dict)  # newcomer -> twin
    different: set[frozenset[str]] = field(default_factory=set)
    withdrawn: set[str] = field(default_factory=set)  # with the former subjects merged into them
    splits: dict[str, Split | None] = field(default_factory=dict)  # in place of the records'
    may_move: set[str] = field(default_factory=set)  # to the other split

    def person(self, subject_id: str) -> str:
        """The id that stands for this one after merges."""
        return self.merged.get(subject_id, subject_id)

    def former_ids(self, subject_id: str) -> list[str]:
        return [former for former, into in self.merged.items() if into == subject_id]

    @property
    def owners_key(self) -> str:
        """Changes whenever a picture changes hands."""
        return digest(sorted(self.merged.items()), sorted(self.assigned.items()))

    def apply(self, event: events.SubjectEvent) -> None:
        subject = self.person(event.subject_id)
        match event:
            case events.SubjectRenamed():
                self.aliases[event.name_id], self.names[subject] = subject, event.name_id
            case events.SubjectsMerged():
                self._merge(subject, self.person(event.into))
            case events.PictureAssigned():
                self.assigned[event.picture] = subject
            case events.TwinSuspected():
                self._suspect(subject, self.person(event.twin_id))
            case events.SubjectsDiffer():
                pair = frozenset({subject, self.person(event.twin_id)})
                self.different.add(pair)
                self.suspected = {a: b for a, b in self.suspected.items() if {a, b} != pair}

    def withdraw(self, subject_id: str) -> None:
        subject = self.person(subject_id)
        self.withdrawn |= {subject, *self.former_ids(subject)}

    def split_leader(self, subject_id: str) -> str:
        """The subject whose split this one takes: their suspected twin, or themselves."""
        while subject_id in self.suspected:
            subject_id = self.suspected[subject_id]
        return subject_id

    def original(self, record: OriginalRecord) -> OriginalRecord:
        return record.model_copy(
            update={"subject_id": self._owner(record.subject_id, record.original_id)}
        )

    def picture(self, record: PictureRecord) -> PictureRecord:
        pictured = tuple(dict.fromkeys(map(self.person, record.pictured)))
        changes = {"subject_id": self.person(record.subject_id), "pictured": pictured}
        return record.model_copy(update=changes)

    def card(self, record: CardRecord) -> CardRecord:
        def owner(subject_id: str) -> str:
            is_claimed = subject_id == record.subject_id
            return self._owner(subject_id, record.original_id if is_claimed else record.donor_id)

        pictured = tuple(dict.fromkeys(map(owner, record.pictured)))
        changes = {"subject_id": owner(record.subject_id), "pictured": pictured}
        return record.model_copy(update=changes)

    def source(self, record: SourceRecord) -> SourceRecord:
        if record.identity in self.assigned:
            changes = {"subject_id": self.assigned[record.identity], "original_id": None}
        else:
            changes = {
                "subject_id": record.subject_id
                and self._owner(record.subject_id, record.original_id)
            }
        return record.model_copy(update=changes)

    def _owner(self, subject_id: str, picture: str | None) -> str:
        return self.assigned.get(picture or "") or self.person(subject_id)

    def _merge(self, former: str, into: str) -> None:
        if former == into:
            return
        self.merged[former] = into
        for owners in (self.merged, self.aliases, self.assigned):
            owners |= {key: into for key, owner in owners.items() if owner == former}
        self.different = {frozenset(map(self.person, pair)) for pair in self.different}
        suspected, self.suspected = self.suspected, {}
        for newcomer, twin in suspected.items():
            self._suspect(self.person(newcomer), self.person(twin))
        if self.withdrawn & {former, into}:
            self.withdraw(into)

    def _suspect(self, newcomer: str, twin: str) -> None:
        is_answered = frozenset({newcomer, twin}) in self.different
        if not is_answered and self.split_leader(twin) != self.split_leader(newcomer):
            self.suspected.setdefault(newcomer, twin)


class SubjectShelf(Shelf[SubjectRecord]):
    """A record for each person, under their present name and with the split that they take."""

    def __init__(self, precious: Path, people: Callable[[], People]) -> None:
        super().__init__(precious / "subjects", SubjectRecord)
        self.later_names = Shelf(precious / "names", NameRecord)
        self._people = people

    def __contains__(self, key: str) -> bool:
        return any(map(super().__contains__, [key, *self._people().former_ids(key)]))

    def __getitem__(self, key: str) -> SubjectRecord:
        return self._present(self._people(), key)

    def all(self) -> dict[str, SubjectRecord]:
        people = self._people()
        return {key: self._present(people, key) for key in self.keys()}

    def keys(self) -> list[str]:
        return sorted(set(map(self._people().person, super().keys())))

    def names_of(self, key: str) -> list[str]:
        """Every name that a subject has had, the present one first."""
        people = self._people()
        first = [record.name for record in self._records(people, key)]
        later = [self.later_names[each].name for each in self._name_ids(people, key)]
        if len(first) == 1 and not later and key not in people.merged:
            return first
        return list(dict.fromkeys([self[key].name, *first, *later]))

    def next_position(self) -> int:
        """In the order of joining. A merge frees no position, so that nobody's split moves."""
        records = map(super().__getitem__, super().keys())
        return max((record.position for record in records), default=-1) + 1

    def erase(self, key: str) -> None:
        for name_id in self._name_ids(self._people(), key):
            self.later_names.erase(name_id)
        for each in (*self._people().former_ids(key), key):
            super().erase(each)

    def _present(self, people: People, key: str) -> SubjectRecord:
        key = people.person(key)
        record, leader = self._first(people, key), people.split_leader(key)
        changes: dict[str, object] = {"subject_id": key}
        if key in people.names and people.names[key] in self.later_names:
            changes["name"] = self.later_names[people.names[key]].name
        if leader != key and leader in self:
            changes |= self._first(people, leader).model_dump(include={"position", "given_split"})
        if leader in people.splits:
            changes["given_split"] = people.splits[leader]
        return record.model_copy(update=changes)

    def _records(self, people: People, key: str) -> list[SubjectRecord]:
        ids = [key, *people.former_ids(key)]
        return [self._read(each, found[0]) for each in ids if (found := self._versions(each))]

    def _first(self, people: People, key: str) -> SubjectRecord:
        """Their own record, or a former one if a withdrawal in another copy has erased that."""
        return next(iter(self._records(people, key)), None) or super().__getitem__(key)

    def _name_ids(self, people: People, key: str) -> list[str]:
        aliases = people.aliases.items()
        return [name_id for name_id, own in aliases if own == key and name_id in self.later_names]
