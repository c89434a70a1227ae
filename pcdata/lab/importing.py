"""`import`: store portraits that were rectified elsewhere, with the originals that they show."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

from pydantic import Field

from pcdata.lab.ingestion.batches import batch_settings
from pcdata.lab.ingestion.import_folders import (
    FiledSubject,
    authors_folder,
    filed_subjects,
    unpacked,
)
from pcdata.lab.ingestion.sources import BatchWriter, open_batch, plain_name
from pcdata.lab.issuing.new_dataset import recipe_text
from pcdata.lab.issuing.originals import take_originals
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.twins import Doubt, find_twins, namesake, original_chips, suspect_twins
from pcdata.lab.people.withdrawn import WITHDRAWN_PICTURE, withdrawn_among
from pcdata.lab.release_reader import is_release
from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.model.recipe import Recipe
from pcdata.model.terms import Origin, Point
from pcdata.store.originals import add_original, original_id_of
from pcdata.store.store import Store, subject_key
from pcdata.store.subject_table import facts_by_name, subject_table
from pcdata.workers import map_tasks, workers_for

_Face: TypeAlias = tuple[list[Point], Image]  # landmarks, and the chip that tells one picture


class Misfiled(Frozen):
    sample_id: str
    source: str
    subject: str | None
    """The one that it is filed under."""
    likely_subject: str | None
    """Null if it is like none of the originals."""


class Imported(Frozen):
    """The counts by status are of all the dataset's imported portraits."""

    new: int
    subjects: int
    accepted: int
    review: int
    rejected: int
    misfiled: tuple[Misfiled, ...]
    may_be_copies: list[str]
    """Files that wait in review, as each may be its original with edited tones."""
    left_out: dict[str, str]
    """Files or subjects, and why."""
    doubts: list[Doubt]
    """Subjects who may be one person."""
    joined: dict[str, str] = Field(default_factory=dict)
    """Folders that show a picture which the dataset had, each with the subject whom it joined."""
    other_split: list[str] = Field(default_factory=list)
    """Subjects who keep their split in the dataset, though the folder gives them the other."""


def import_portraits(
    name: str | Path,
    folder: str | Path,
    *,
    originals: str | Path | None = None,
    simulated: bool = False,
    device: str | None = None,
    lighting: str | None = None,
    presentation: str | None = None,
    instrument: str | None = None,
    recipe: Recipe | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Imported:
    """Make the dataset if it is new, take in the folder, and check each capture's pixels.

    Args:
        name: The dataset's folder.
        folder: A folder or zip archive, in the authors' layout or with `originals/SUBJECT/` and
            `captures/SUBJECT/`.
        originals: The originals, if `folder` holds only captures, in a folder for each subject.
        simulated: The captures are not real.
        device, lighting, presentation, instrument: As for `ingest`.
        recipe: The recipe for a new dataset.
        jobs: Worker processes; by default one a core.
        progress: Hears of the work.

    Example:
        >>> pcdata.import_portraits("aberdeen", "print-capture").accepted
    """
    folder = Path(folder)
    if Path(name).resolve().is_relative_to(folder.resolve()) and originals:
        raise PcdataError(f"{name} lies inside the folder of captures. Put the dataset elsewhere.")
    origin: Origin = "simulated" if simulated else "imported"
    given = {"device": device, "lighting": lighting}
    given |= {"presentation": presentation, "instrument": instrument}
    with ExitStack() as stack:
        files = stack.enter_context(unpacked(folder, name, progress))
        published = None if originals else authors_folder(files)
        subjects = filed_subjects(published or files, Path(originals) if originals else None)
        if not Store.exists(name):
            Store.create(name, recipe_text(recipe or Recipe()))
        store = stack.enter_context(open_dataset(name, "stored", exclusive=True, progress=progress))
        settings = batch_settings(store, given)
        # An interrupted import finds its batch again, even if its archive is unpacked elsewhere.
        place = "authors" if published else plain_name(str(folder.resolve()))
        request = digest("import", place, origin, settings)
        with open_batch(store, request, settings, progress=progress) as batch:
            taken = _Import(store, subjects, jobs, progress)
            taken.store_originals(joins_by_pixels=bool(published))
            taken.store_captures(batch, origin, released=is_release(files))
        doubts = find_twins(store, jobs, progress)
        refresh(store, jobs=jobs, progress=progress)
        counts = store.index.count_by("status", role="portrait")
        left_out = {plain_name(what): why for what, why in taken.left_out.items()}
        if left_out and not batch.counts.total():
            (what, why), *others = left_out.items()
            more = f" ({len(others):,} more were left out)" if others else ""
            raise PcdataError(f"No capture was imported{more}. {what}: {why}.")
        return Imported(
            new=batch.counts["new"],
            subjects=len(store.subjects.keys()),
            **{status: counts[status] for status in ("accepted", "review", "rejected")},
            misfiled=_misfiled(store),
            may_be_copies=[
                sample.source
                for sample in store.index.samples(status="review", reason="may-be-copy")
            ],
            doubts=doubts,
            left_out=left_out,
            joined=taken.joined,
            other_split=taken.other_split,
        )


class _Import:
    """A folder's subjects on their way into a dataset: first the originals, then the captures."""

    def __init__(
        self, store: Store, subjects: Sequence[FiledSubject], jobs: int | None, progress: Progress
    ) -> None:
        self._store, self._subjects, self._jobs, self._progress = store, subjects, jobs, progress
        self.left_out: dict[str, str] = {}
        self.joined: dict[str, str] = {}
        self.other_split: list[str] = []
        has_faces = store.recipe.originals and store.resolve(store.recipe.originals).is_dir()
        if has_faces and not store.originals.keys() and not subject_table(store).questions:
            take_originals(store, jobs, progress)  # so that the captures can join them
        self._ids = {path: original_id_of(path) for s in subjects for path in s.originals}
        self._known = store.originals.all()
        new = [path for path, original_id in self._ids.items() if original_id not in self._known]
        looks = map_tasks(_face, new, jobs=workers_for(len(new) // 4, jobs))
        self._faces = dict(track(looks, "Finding faces", len(new), progress))
        self._faces |= dict.fromkeys(withdrawn_among(store, new), WITHDRAWN_PICTURE)

    def store_originals(self, *, joins_by_pixels: bool) -> None:
        store = self._store
        chips = original_chips(store, self._known, self._jobs, self._progress)
        owners = self._owners(chips, by_pixels=joins_by_pixels)
        names = {s.name: self._name_in_dataset(s, chips, owners) for s in self._subjects}
        self._subjects = self._admitted([replace(s, name=names[s.name]) for s in self._subjects])
        self._add_originals()
        for filed_as, name in names.items():
            for other in (filed_as, self._by_pattern(filed_as)):
                pair = {store.subject_id(other), store.subject_id(name)}
                if len(pair) == 2 and all(subject_id in store.subjects for subject_id in pair):
                    suspect_twins(store, pair)

    def store_captures(self, batch: BatchWriter, origin: Origin, *, released: bool) -> None:
        store, left_out = self._store, self.left_out
        originals_of: dict[str, list[str]] = {}
        for original in store.originals.all().values():
            originals_of.setdefault(original.subject_id, []).append(original.original_id)
        captures = []
        for subject in self._subjects:
            if (subject_id := store.subject_id(subject.name)) in originals_of:
                captures += [(subject_id, path) for path in subject.captures]
            elif subject.captures:
                left_out[f"the captures of {subject.name}"] = (
                    "there is no original to check them by; a twin needs merging first"
                )
        for subject_id, path in track(captures, "Copying captures", len(captures), self._progress):
            # With several originals, the build finds from the pixels which one was printed.
            own = originals_of[subject_id]
            claim = {"subject_id": subject_id, "original_id": None if own[1:] else own[0]}
            added = batch.add_file(path, role="portrait", origin=origin, released=released, **claim)
            if added.outcome == "known" and store.sources[added.sha256].subject_id != subject_id:
                left_out[str(path)] = (
                    "already filed under another subject; check it in `pcdata view`"
                )
            elif added.outcome in ("erased", "forgotten"):
                left_out[str(path)] = "it was removed from this dataset on purpose"

    def _owners(self, chips: Mapping[str, Image], *, by_pixels: bool) -> dict[Path, set[str]]:
        """For each of the folder's originals, the dataset's subjects who have that picture."""
        from pcdata.biometrics.same_picture import same_pictures

        known = self._known
        owners = {
            p: {known[key].subject_id} if key in known else set() for p, key in self._ids.items()
        }
        new = {path: face[1] for path, face in self._faces.items() if isinstance(face, tuple)}
        if by_pixels and chips and new:
            keys, paths = list(chips), list(new)
            places = range(len(keys), len(keys) + len(paths))
            for at, other in same_pictures([*chips.values(), *new.values()], places):
                if other < len(keys):
                    owners[paths[at - len(keys)]].add(known[keys[other]].subject_id)
        return owners

    def _name_in_dataset(
        self, subject: FiledSubject, chips: Mapping[str, Image], owners: Mapping[Path, set[str]]
    ) -> str:
        """A folder's subject is one of the dataset's only if they have a picture in common."""
        from pcdata.biometrics.same_picture import is_same_picture

        store, withdrawn = self._store, self._store.journal.ledger().withdrawn_subjects
        if (own_id := store.subject_id(subject.name)) not in store.subjects:
            owner, *others = {frozenset(owners[path]) for path in subject.originals} or [
                frozenset()
            ]
            if len(owner) == 1 and not others and own_id not in withdrawn:
                self.joined[subject.name] = store.subjects[min(owner)].name
                return self.joined[subject.name]
            if store.subject_id(short := self._by_pattern(subject.name)) in withdrawn:
                return short
        came = [chips[self._ids[path]] for path in subject.originals if self._ids[path] in chips]
        came += [f[1] for f in map(self._faces.get, subject.originals) if isinstance(f, tuple)]
        may_have_withdrawn = None
        for number in count(1):
            name = namesake(subject.name, number)
            subject_id = store.subject_id(name)
            theirs = [chips[key] for key in chips if self._known[key].subject_id == subject_id]
            if subject_id in withdrawn:  # their pictures are gone, so nothing says it is not they
                may_have_withdrawn = name
            elif not theirs or not came:
                break
            elif any(is_same_picture(own, new) for own in theirs for new in came):
                return name
        return may_have_withdrawn or name

    def _by_pattern(self, name: str) -> str:
        """The authors name a folder after its file, so `anna1` may be the recipe's `anna`."""
        pattern = self._store.recipe.subject_pattern
        match = pattern and re.fullmatch(pattern, name, re.IGNORECASE)
        return match["subject"] if match and match["subject"] else name

    def _admitted(self, subjects: Sequence[FiledSubject]) -> list[FiledSubject]:
        store = self._store
        facts = facts_by_name(store, [subject.name for subject in subjects])
        withdrawn, known = store.journal.ledger().withdrawn_subjects, store.subjects.all()
        admitted = []
        for subject in subjects:
            subject_id = store.subject_id(subject.name)
            if subject_id in withdrawn or not facts[subject.name].consent:
                self.left_out[subject.name] = (
                    "they have withdrawn, or the subject table gives no consent under this name"
                )
                continue
            admitted.append(subject)
            record = known.get(subject_id)
            if not record or subject.split in (None, split := record.split(store.recipe.split)):
                continue
            # One who was merged, or who follows a suspected twin, has left their folder's split.
            is_renamed = subject_key(record.name) != subject_key(subject.name)
            has_moved = is_renamed or subject_id in store.people().suspected
            if record.given_split and not has_moved and subject.name not in self.joined.values():
                raise PcdataError(
                    f"{subject.name} is a {split} subject in {store.root.name}, and a "
                    f"{subject.split} subject in the folder. Import the folder into a new dataset."
                )
            self.other_split.append(record.name)
        return admitted

    def _add_originals(self) -> None:
        store, left_out = self._store, self.left_out
        known, people = dict(self._known), store.people()
        files = [(subject, path) for subject in self._subjects for path in subject.originals]
        for _, path in files:
            if people.assigned.get(self._ids[path]) in people.withdrawn:
                left_out[str(path)] = WITHDRAWN_PICTURE
            elif isinstance(fault := self._faces.get(path), str):
                left_out[str(path)] = fault
        usable = [(subject, path) for subject, path in files if str(path) not in left_out]
        records = store.add_subjects({subject.name: subject.split for subject, _ in usable})
        for subject, path in usable:
            subject_id, key = records[subject.name].subject_id, self._ids[path]
            if key not in known and isinstance(face := self._faces.get(path), tuple):
                name = plain_name(f"{subject.name}/{path.name}")
                known[key] = add_original(store, key, path, name, subject_id, face[0])
            elif known[key].subject_id != subject_id and key not in people.assigned:
                left_out[str(path)] = f"the same picture as {known[key].name}"
                suspect_twins(store, {subject_id, known[key].subject_id})


def _face(path: Path) -> _Face | str:
    """The original's face, or what is wrong with the file."""
    from pcdata.biometrics.landmarks import find_faces, portrait_landmarks
    from pcdata.biometrics.same_picture import face_chip
    from pcdata.imaging.decode import read_image

    try:
        image = read_image(path)
    except UnreadableFile as error:
        return str(error).rstrip(".")
    if (landmarks := portrait_landmarks(image)) is None:
        landmarks = next(iter(find_faces(image)), None)
    if landmarks is None:
        return "no face was found"
    return landmarks.round(2).tolist(), face_chip(image, landmarks)


def _misfiled(store: Store) -> tuple[Misfiled, ...]:
    def owner(original_id: str) -> str:
        return store.subjects[store.originals[original_id].subject_id].name

    return tuple(
        Misfiled(
            sample_id=sample.sample_id,
            source=sample.source,
            subject=sample.subject,
            likely_subject=owner(sample.candidates[0]) if sample.candidates else None,
        )
        for sample in store.index.samples(status="review", reason="misfiled")
    )
