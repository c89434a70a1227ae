"""`subjects`: list the people of a dataset, and correct who is who."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pcdata.lab.demo import update_contact_sheet
from pcdata.lab.erasure.finish import carry_out_withdrawal
from pcdata.lab.erasure.listing import find_subject, list_withdrawal
from pcdata.lab.issuing.print_folder import update_print_folder
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.selfies import misfiled_selfies
from pcdata.lab.people.twins import Doubt, command, find_twins
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import PictureAssigned, SubjectsDiffer, SubjectsMerged
from pcdata.model.progress import Progress, silent
from pcdata.model.terms import Split
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts, subject_table

MAX_NAME = 200


class NeedsConfirming(PcdataError):
    """Nothing was changed, because the change would erase something or turn a no into a yes."""


class Subject(Frozen):
    subject_id: str
    name: str
    other_names: list[str]
    split: Split
    consent: bool
    publish: bool
    originals: dict[str, str]
    """Each one's file name, by id."""
    cards: list[int]
    samples: int
    selfies: int


class Subjects(Frozen):
    subjects: list[Subject]
    doubts: list[Doubt]


class Corrected(Frozen):
    subject_id: str | None
    """Of the subject who has the name or the pictures now, if there is just one."""
    done: str
    notes: list[str]
    """What else follows from it."""


def list_subjects(
    name: str | Path, *, jobs: int | None = None, progress: Progress = silent
) -> Subjects:
    """List the subjects, and the twins and misfiled selfies that wait for an answer.

    Args:
        name: The dataset's folder.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> [doubt.text for doubt in pcdata.list_subjects("lab").doubts]
    """
    with open_dataset(name, "stored", exclusive=True, reading=True, progress=progress) as store:
        doubts = find_twins(store, jobs, progress)
        refresh(store, jobs=jobs, progress=progress)
        doubts += misfiled_selfies(store, jobs=jobs, progress=progress)
        subjects, facts = store.subjects.all(), subject_facts(store)
        originals, cards = defaultdict[str, dict[str, str]](dict), defaultdict[str, list[int]](list)
        for original in store.originals.all().values():
            originals[original.subject_id][original.original_id] = original.name
        for card in store.cards.all().values():
            cards[card.subject_id].append(card.number)
        rows = Counter((row.subject, row.role == "selfie") for row in store.index.rows())
        listed = [
            Subject(
                subject_id=key,
                name=subject.name,
                other_names=store.names_of(key)[1:],
                split=subject.split(store.recipe.split),
                consent=facts[key].consent,
                publish=facts[key].publish,
                originals=originals[key],
                cards=sorted(cards[key]),
                samples=rows[subject.name, False],
                selfies=rows[subject.name, True],
            )
            for key, subject in subjects.items()
        ]
        return Subjects(subjects=sorted(listed, key=lambda each: each.name), doubts=doubts)


def rename_subject(
    name: str | Path,
    subject: str,
    new_name: str,
    *,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Correct a subject's name. The old one still leads to them, in folders and in the table.

    Args:
        name: The dataset's folder.
        subject: Their present name, or their pseudonym.
        new_name: A name that no other subject has had.
        confirmed: Go ahead if that turns a no into a yes. Otherwise it raises `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.rename_subject("lab", "ana", "anna")
    """
    with _correcting(name, confirmed, jobs, progress) as work:
        store, who = work.store, work.find(subject)
        if who.has_withdrawn:
            raise PcdataError(f"{who.name} has withdrawn, and is erased. Name another subject.")
        new = work.find(new_name, may_be_new=True)
        if not new.is_new and new.subject_id != who.subject_id:
            merge = command(store, "merge", subject, new_name)
            raise PcdataError(
                f"Another subject has or had the name '{new_name}'. Choose another, or if they "
                f"are one person, run `{merge}`."
            )
        work.check_consent([(who.name, who.names, [*who.names, new_name])])
        work.ask()
        store.rename_subject(who.subject_id, _checked(new_name))
        if any(c.has_text and c.subject_id == who.subject_id for c in store.cards.all().values()):
            work.notes.append("The text on their printed cards stays as it is.")
        return work.finish(who.subject_id, f"{who.name} is now called {new_name.strip()}.")


def merge_subjects(
    name: str | Path,
    subject: str,
    into: str,
    *,
    new: bool = False,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Make two subjects one person, for good. If either has withdrawn, the other is erased too.

    Args:
        name: The dataset's folder.
        subject: The name that goes.
        into: The subject whose name and split stay.
        new: `subject` may be a name that is no subject yet.
        confirmed: Go ahead if that erases something or turns a no into a yes. Otherwise it raises
            `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.merge_subjects("lab", "anna-2", "anna")
    """
    with _correcting(name, confirmed, jobs, progress) as work:
        former, kept = work.find(subject, may_be_new=new), work.find(into)
        if former.subject_id == kept.subject_id:
            return work.finish(kept.subject_id, f"{subject} and {into} are one subject already.")
        gone, here = sorted((former, kept), key=lambda who: not who.has_withdrawn)
        erases = gone.has_withdrawn and not here.has_withdrawn
        if erases:
            work.questions.append(
                f"{gone.name} has withdrawn, so {here.name} is withdrawn too and erased for good."
            )
        elif not gone.has_withdrawn:
            names = [*former.names, *kept.names]
            work.check_consent((who.name, who.names, names) for who in (former, kept))
        work.ask()
        work.record(former)
        work.note_move(former, kept)
        if erases:
            work.erase(here.subject_id)
        work.store.journal.append(
            SubjectsMerged(subject_id=former.subject_id, into=kept.subject_id)
        )
        done = f"{former.name} and {kept.name} are one subject"
        return work.finish(
            kept.subject_id, done + (", and erased." if erases else f": {kept.name}.")
        )


def merge_twins(
    name: str | Path,
    *,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Merge every unanswered twin into the subject who came first with their picture.

    Args:
        name: The dataset's folder.
        confirmed: Go ahead if that turns a no into a yes. Otherwise it raises `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.merge_twins("lab").done
    """
    with _correcting(name, confirmed, jobs, progress) as work:
        store, into = work.store, {}
        for doubt in find_twins(store, jobs, progress):
            newcomer, twin = store.subject_id(doubt.subject), store.subject_id(str(doubt.other))
            if doubt.kind == "twin" and store.people().suspected.get(newcomer) == twin:
                into[newcomer] = twin
        groups = defaultdict(list)
        for subject_id in sorted({*into, *into.values()}):
            first = subject_id
            while first in into:
                first = into[first]
            groups[first].append(_Who(subject_id, store.names_of(subject_id)))
        work.check_consent(
            (who.name, who.names, [name for each in group for name in each.names])
            for group in groups.values()
            for who in group
        )
        work.ask()
        if into:
            store.journal.append(*(SubjectsMerged(subject_id=a, into=b) for a, b in into.items()))
        return work.finish(None, f"Twins merged: {len(into):,}.")


def give_picture(
    name: str | Path,
    picture: str,
    subject: str,
    *,
    new: bool = False,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Say whom an original, a selfie or an imported portrait shows.

    Args:
        name: The dataset's folder.
        picture: Its file name or id. An original takes its cards and their samples along.
        subject: Whom it shows. If they have withdrawn, the picture is erased.
        new: `subject` may be somebody who is no subject yet.
        confirmed: Go ahead if that erases something or turns a no into a yes. Otherwise it raises
            `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.give_picture("lab", "IMG_0412.jpg", "anna")
    """
    with _correcting(name, confirmed, jobs, progress) as work:
        store, to = work.store, work.find(subject, may_be_new=new)
        found = _find_picture(store, picture)
        owner = work.find(found.subject_id)
        if to.has_withdrawn:
            work.questions.append(
                f"{to.name} has withdrawn, so {found.name} and all that was made from it is "
                "erased for good."
            )
        elif found.is_portrait and all(
            original.subject_id != to.subject_id for original in store.originals.all().values()
        ):
            raise PcdataError(f"{to.name} has no original to check it by. Give them one first.")
        else:
            work.check_consent([(found.name, owner.names, to.names)])
        work.ask()
        # A subject of the picture's own can be withdrawn like any other.
        holder = work.find(f"picture {found.keys[0]}", may_be_new=True) if to.has_withdrawn else to
        work.record(holder)
        work.note_move(owner, to)
        shared = work.sharing_pictures()
        store.journal.append(
            *(PictureAssigned(picture=key, subject_id=holder.subject_id) for key in found.keys)
        )
        for first, second in shared - work.sharing_pictures():  # it was all that made them twins
            store.journal.append(SubjectsDiffer(subject_id=first, twin_id=second))
        if to.has_withdrawn:
            work.erase(holder.subject_id)
            store.journal.append(SubjectsMerged(subject_id=holder.subject_id, into=to.subject_id))
            return work.finish(to.subject_id, f"{found.name} showed {to.name}, and is erased.")
        cards = [c for c in store.cards.all().values() if c.original_id == found.keys[0]]
        if owner != to and (worded := sorted(card.number for card in cards if card.has_text)):
            work.notes.append(
                f"These cards still bear {owner.name}'s text: {', '.join(map(str, worded))}."
            )
        pictures = (store.pictures[card.picture_id].name for card in cards if card.picture_id)
        if owner != to and (claiming := sorted(set(pictures))):
            work.notes.append(
                f"These pictures were printed in its place: {', '.join(claiming)}. If they show "
                f"{to.name}, correct their rows in the table of pictures."
            )
        along = ", with its cards and their samples" if cards else ""
        return work.finish(to.subject_id, f"{found.name} belongs to {to.name}{along}.")


def tell_apart(
    name: str | Path,
    subject: str,
    other: str,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Say that two subjects are different people, so that each goes back to their own split.

    Args:
        name: The dataset's folder.
        subject: One subject's name or pseudonym.
        other: The other's.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.tell_apart("lab", "anna", "hanna")
    """
    with _correcting(name, False, jobs, progress) as work:
        first, second = work.find(subject), work.find(other)
        if first.subject_id == second.subject_id:
            raise PcdataError(
                f"{subject} and {other} are one subject. Move the other person's pictures with "
                f"`{command(work.store, 'give', 'PICTURE', 'WHO', '--new')}`."
            )
        event = SubjectsDiffer(subject_id=first.subject_id, twin_id=second.subject_id)
        work.store.journal.append(event)
        return work.finish(first.subject_id, f"{first.name} and {second.name} are two people.")


@dataclass(frozen=True)
class _Who:
    subject_id: str
    names: list[str]
    is_new: bool = False
    has_withdrawn: bool = False

    @property
    def name(self) -> str:
        return self.names[0]


@dataclass(frozen=True)
class _Picture:
    name: str
    subject_id: str
    keys: list[str]
    """Its own, and then those of the imported portraits that were made from it."""
    is_portrait: bool = False


class _Correction:
    """The steps that all corrections share."""

    def __init__(self, store: Store, confirmed: bool, jobs: int | None, progress: Progress) -> None:
        self.store, self._confirmed, self._jobs, self._progress = store, confirmed, jobs, progress
        self.questions: list[str] = []
        self.notes: list[str] = []
        self._splits = self._splits_now()

    def find(self, name: str, *, may_be_new: bool = False) -> _Who:
        store, withdrawn = self.store, self.store.people().withdrawn
        subject_id = store.subject_id(name)
        if may_be_new and subject_id not in store.subjects and subject_id not in withdrawn:
            return _Who(subject_id, [_checked(name)], is_new=True)
        subject_id = store.people().person(find_subject(store, name))
        if subject_id in withdrawn:
            return _Who(subject_id, [name], has_withdrawn=True)
        return _Who(subject_id, store.names_of(subject_id))

    def sharing_pictures(self) -> set[frozenset[str]]:
        store = self.store
        return {
            frozenset({store.subject_id(doubt.subject), store.subject_id(str(doubt.other))})
            for doubt in find_twins(store, self._jobs, self._progress)
            if doubt.pictures
        }

    def record(self, who: _Who) -> None:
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

    def note_move(self, former: _Who, to: _Who) -> None:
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
def _correcting(
    name: str | Path, confirmed: bool, jobs: int | None, progress: Progress
) -> Iterator[_Correction]:
    with open_dataset(name, "built", jobs=jobs, progress=progress) as store:
        yield _Correction(store, confirmed, jobs, progress)


def _checked(name: str) -> str:
    """A subject's name must be able to name a folder."""
    name = name.strip()
    if not name.strip(".") or len(name) > MAX_NAME or not name.isprintable() or {*name} & {*"/\\"}:
        raise PcdataError(
            f"{name[:MAX_NAME]!r} cannot be a name. Use one line of at most {MAX_NAME} "
            "characters, with no slash."
        )
    return name


def _find_picture(store: Store, given: str) -> _Picture:
    """By its id, or by its file's name with or without the folders that it lay in."""
    ledger, path, found = store.journal.ledger(), given.replace("\\", "/"), {}

    def is_named(name: str) -> bool:
        return f"/{path}".endswith(f"/{name}") or f"/{name}".endswith(f"/{path}")

    for key, original in store.originals.all().items():
        if key == given or is_named(original.name):
            rows = store.index.rows(role="portrait", original_id=key)
            made = [row.source_sha256 for row in rows if row.reason not in ("misfiled", "no-face")]
            keys = [key, *map(ledger.identity, made)]
            found[key] = _Picture(original.name, original.subject_id, keys)
    for row in store.index.rows(role=["selfie", "portrait"]):
        sample_id, source, name = row.sample_id, row.source_sha256, row.source
        if given in (sample_id, source[:16]) or is_named(name):
            owner, keys = str(store.sources[source].subject_id), [ledger.identity(source)]
            found[sample_id] = _Picture(name, owner, keys, row.role == "portrait")
    if len(found) == 1:
        key, picture = found.popitem()
        if key in ledger.decisions and ledger.decisions[key].after.original_id:
            raise PcdataError(
                f"A curator has relabelled {picture.name}, which stands over its folder. Relabel "
                f"it again in `pcdata view {store.argument}`."
            )
        return picture
    if not found:
        raise PcdataError(
            f"{store.root.name} has no original, selfie or imported portrait '{given}'. Give its "
            "file name or id. A photo of a card follows the card's original, or can be "
            f"relabelled in `pcdata view {store.argument}`."
        )
    choices = [f"{key} ({store.subjects[each.subject_id].name})" for key, each in found.items()]
    raise PcdataError(
        f"{len(found):,} pictures are called {given}. Give one's id: {', '.join(choices[:20])}."
    )
