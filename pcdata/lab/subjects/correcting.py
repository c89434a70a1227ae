"""What all corrections of who is who share: finding people, asking, and saying what follows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pcdata.lab.demo import update_contact_sheet
from pcdata.lab.erasure.finish import carry_out_withdrawal
from pcdata.lab.erasure.listing import find_subject, list_withdrawal
from pcdata.lab.issuing.print_folder import update_print_folder
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.twins import find_twins
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress
from pcdata.model.terms import Split
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_table

MAX_NAME = 200


class NeedsConfirming(PcdataError):
    """Nothing was changed, because the change would erase something or turn a no into a yes."""


class Corrected(Frozen):
    subject_id: str | None
    """Of the subject who has the name or the pictures now, if there is just one."""
    done: str
    notes: list[str]
    """What else follows from it."""


@dataclass(frozen=True)
class Who:
    subject_id: str
    names: list[str]
    is_new: bool = False
    has_withdrawn: bool = False

    @property
    def name(self) -> str:
        return self.names[0]


class Correction:
    """The steps that all corrections share."""

    def __init__(self, store: Store, confirmed: bool, jobs: int | None, progress: Progress) -> None:
        self.store, self._confirmed, self._jobs, self._progress = store, confirmed, jobs, progress
        self.questions: list[str] = []
        self.notes: list[str] = []
        self._splits = self._splits_now()

    def find(self, name: str, *, may_be_new: bool = False) -> Who:
        store, withdrawn = self.store, self.store.people().withdrawn
        subject_id = store.subject_id(name)
        if may_be_new and subject_id not in store.subjects and subject_id not in withdrawn:
            return Who(subject_id, [checked_name(name)], is_new=True)
        subject_id = store.people().person(find_subject(store, name))
        if subject_id in withdrawn:
            return Who(subject_id, [name], has_withdrawn=True)
        return Who(subject_id, store.names_of(subject_id))

    def sharing_pictures(self) -> set[frozenset[str]]:
        store = self.store
        return {
            frozenset({store.subject_id(doubt.subject), store.subject_id(str(doubt.other))})
            for doubt in find_twins(store, self._jobs, self._progress)
            if doubt.pictures
        }

    def record(self, who: Who) -> None:
        if who.is_new:
            self.store.add_subjects({who.name: None})

    def check_consent(self, changes: Iterable[tuple[str, list[str], list[str]]]) -> None:
        """For each person or picture, compare what is allowed under its names before and after."""
        store, table, changes = self.store, subject_table(self.store), list(changes)
        everybody = {key: store.names_of(key) for key in store.subjects.all()}

        def allowed(groups: list[list[str]]) -> list[dict[str, bool]]:
            asked = {store.subject_id(names[0]): names for names in groups}
            ids = {store.subject_id(name) for names in groups for name in names}
            facts = table.lookup({k: v for k, v in everybody.items() if k not in ids} | asked)
            found = (facts[store.subject_id(names[0])] for names in groups)
            return [{"printed": each.consent, "published": each.publish} for each in found]

        sides = (
            allowed([change[1] for change in changes]),
            allowed([change[2] for change in changes]),
        )
        for (what, names, names_after), before, after in zip(changes, *sides, strict=True):
            if gained := [use for use in after if after[use] and not before[use]]:
                other = " or ".join(name for name in names_after if name not in names)
                self.questions.append(
                    f"{what} may not be {' or '.join(gained)} now. The subject table allows it "
                    f"under the name {other}, so that no would become a yes."
                )
            if lost := " or ".join(use for use in after if before[use] and not after[use]):
                self.notes.append(f"By the subject table, {what} may no longer be {lost}.")

    def ask(self) -> None:
        if self.questions and not self._confirmed:
            raise NeedsConfirming(" ".join(self.questions))
        self.notes += self.questions

    def note_move(self, former: Who, to: Who) -> None:
        ids = {former.subject_id, *self.store.people().former_ids(former.subject_id)}
        releases = self.store.journal.ledger().releases
        if former != to and (held := [r.folder for r in releases if ids & {*r.subject_ids}]):
            self.notes.append(f"These releases still hold {former.name}: {', '.join(held)}.")

    def erase(self, subject_id: str) -> None:
        refresh(self.store, jobs=self._jobs, progress=self._progress)
        gone = list_withdrawal(self.store, subject_id, [], self._jobs, self._progress)
        carry_out_withdrawal(self.store, subject_id, jobs=self._jobs, progress=self._progress)
        update_contact_sheet(self.store, is_stale=False)
        if gone.cards:
            self.notes.append(f"Destroy the paper cards {', '.join(map(str, gone.cards))}.")
        self.notes += [f"Recall and replace the release {each.folder}." for each in gone.releases]
        self.notes += [f"Clear them from {path} yourself." for path in gone.yours_to_clear]

    def finish(self, subject_id: str | None, done: str) -> Corrected:
        store = self.store
        find_twins(store, self._jobs, self._progress)
        refresh(store, jobs=self._jobs, progress=self._progress)
        update_print_folder(store)
        for key, split in self._splits_now().items():
            if self._splits.get(key, split) != split:
                self.notes.append(f"{store.subjects[key].name} moves to the {split} split.")
        return Corrected(subject_id=subject_id, done=done, notes=self.notes)

    def _splits_now(self) -> dict[str, Split]:
        settings = self.store.recipe.split
        return {key: subject.split(settings) for key, subject in self.store.subjects.all().items()}


@contextmanager
def correcting(
    name: str | Path, confirmed: bool, jobs: int | None, progress: Progress
) -> Iterator[Correction]:
    with open_dataset(name, "built", jobs=jobs, progress=progress) as store:
        yield Correction(store, confirmed, jobs, progress)


def checked_name(name: str) -> str:
    """A subject's name must be able to name a folder."""
    name = name.strip()
    if not name.strip(".") or len(name) > MAX_NAME or not name.isprintable() or {*name} & {*"/\\"}:
        raise PcdataError(
            f"{name[:MAX_NAME]!r} cannot be a name. Use one line of at most {MAX_NAME} "
            "characters, with no slash."
        )
    return name
