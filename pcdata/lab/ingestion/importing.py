"""Storing portraits that were rectified elsewhere, with the originals that they show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

from pcdata.biometrics.same_picture import face_chip, is_same_picture
from pcdata.lab.ingestion.sources import BatchWriter, plain_name
from pcdata.lab.people.twins import namesake, original_chips, suspect_twins
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.model.terms import Origin, Point, Split
from pcdata.store.originals import add_original, original_id_of
from pcdata.store.store import Store, subject_key
from pcdata.store.subject_table import facts_by_name
from pcdata.workers import map_tasks, workers_for

_Face: TypeAlias = tuple[list[Point], Image]  # landmarks, and the chip that tells one picture


@dataclass(frozen=True)
class FiledSubject:
    """The files that a folder lays to one person's name."""

    name: str
    split: Split | None
    originals: list[Path] = field(default_factory=list)
    captures: list[Path] = field(default_factory=list)


def store_portraits(
    store: Store,
    batch: BatchWriter,
    subjects: Sequence[FiledSubject],
    origin: Origin,
    *,
    jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """Returns what was left out, a file or a subject, and why."""
    left_out: dict[str, str] = {}
    ids = {path: original_id_of(path) for subject in subjects for path in subject.originals}
    stored = set(store.originals.keys())
    new = [path for path, original_id in ids.items() if original_id not in stored]
    looks = map_tasks(_face, new, jobs=workers_for(len(new) // 4, jobs))
    faces = dict(track(looks, "Finding faces", len(new), progress))
    names = _names_in_dataset(store, subjects, ids, faces, jobs, progress)
    subjects = _admitted(store, [replace(s, name=names[s.name]) for s in subjects], left_out)
    _store_originals(store, subjects, ids, faces, left_out)
    for filed_as, name in names.items():
        pair = {store.subject_id(filed_as), store.subject_id(name)}
        if len(pair) == 2 and all(subject_id in store.subjects for subject_id in pair):
            suspect_twins(store, pair)
    originals_of: dict[str, list[str]] = {}
    for original in store.originals.all().values():
        originals_of.setdefault(original.subject_id, []).append(original.original_id)
    captures = []
    for subject in subjects:
        if (subject_id := store.subject_id(subject.name)) in originals_of:
            captures += [(subject_id, path) for path in subject.captures]
        elif subject.captures:
            left_out[f"the captures of {subject.name}"] = (
                "there is no original to check them by; a twin needs merging first"
            )
    for subject_id, path in track(captures, "Copying captures", len(captures), progress):
        # With several originals, the build finds from the pixels which one was printed.
        own = originals_of[subject_id]
        claim = {"subject_id": subject_id, "original_id": None if own[1:] else own[0]}
        added = batch.add_file(path, role="portrait", origin=origin, **claim)
        if added.outcome == "known" and store.sources[added.sha256].subject_id != subject_id:
            left_out[str(path)] = "already filed under another subject; check it in `pcdata view`"
        elif added.outcome in ("erased", "forgotten"):
            left_out[str(path)] = "it was removed from this dataset on purpose"
    return left_out


def _names_in_dataset(
    store: Store,
    subjects: Sequence[FiledSubject],
    ids: Mapping[Path, str],
    faces: Mapping[Path, _Face | str],
    jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """A folder's subject is the dataset's of that name only if they have a picture in common."""
    originals, withdrawn = store.originals.all(), store.journal.ledger().withdrawn_subjects
    chips = original_chips(store, originals, jobs, progress)
    chips_of: dict[str, list[Image]] = {}
    for original_id, chip in chips.items():
        chips_of.setdefault(originals[original_id].subject_id, []).append(chip)

    def name_of(subject: FiledSubject) -> str:
        came = [chips[ids[path]] for path in subject.originals if ids[path] in chips]
        came += [face[1] for face in map(faces.get, subject.originals) if isinstance(face, tuple)]
        may_have_withdrawn = None
        for number in count(1):
            name = namesake(subject.name, number)
            subject_id = store.subject_id(name)
            if subject_id in withdrawn:  # their pictures are gone, so nothing says it is not they
                may_have_withdrawn = name
            elif subject_id not in chips_of or not came:
                break
            elif any(is_same_picture(own, new) for own in chips_of[subject_id] for new in came):
                return name
        return may_have_withdrawn or name

    return {subject.name: name_of(subject) for subject in subjects}


def _admitted(
    store: Store, subjects: Sequence[FiledSubject], left_out: dict[str, str]
) -> list[FiledSubject]:
    facts = facts_by_name(store, [subject.name for subject in subjects])
    withdrawn, known = store.journal.ledger().withdrawn_subjects, store.subjects.all()
    admitted = []
    for subject in subjects:
        subject_id = store.subject_id(subject.name)
        split = known[subject_id].split(store.recipe.split) if subject_id in known else None
        # One who was merged, or who follows a suspected twin, has left their folder's split.
        has_moved = subject_id in store.people().suspected or (
            subject_id in known and subject_key(known[subject_id].name) != subject_key(subject.name)
        )
        if subject.split and split not in (None, subject.split) and not has_moved:
            raise PcdataError(
                f"{subject.name} is a {split} subject in {store.root.name}, and a {subject.split} "
                "subject in the folder. Import the folder into a new dataset."
            )
        if subject_id in withdrawn or not facts[subject.name].consent:
            left_out[subject.name] = (
                "this subject has withdrawn, or the subject table gives no consent under this name"
            )
        else:
            admitted.append(subject)
    return admitted


def _store_originals(
    store: Store,
    subjects: Sequence[FiledSubject],
    ids: Mapping[Path, str],
    faces: Mapping[Path, _Face | str],
    left_out: dict[str, str],
) -> None:
    known = store.originals.all()
    files = [(subject, path) for subject in subjects for path in subject.originals]
    left_out |= {str(path): face for _, path in files if isinstance(face := faces.get(path), str)}
    people = store.people()
    for _, path in files:
        if people.assigned.get(ids[path]) in people.withdrawn:
            left_out[str(path)] = "it shows somebody who has withdrawn"
    usable = [(subject, path) for subject, path in files if str(path) not in left_out]
    records = store.add_subjects({subject.name: subject.split for subject, _ in usable})
    for subject, path in usable:
        subject_id, key, face = records[subject.name].subject_id, ids[path], faces.get(path)
        if key not in known and isinstance(face, tuple):
            name = plain_name(f"{subject.name}/{path.name}")
            known[key] = add_original(store, key, path, name, subject_id, face[0])
        elif known[key].subject_id != subject_id and key not in people.assigned:
            left_out[str(path)] = f"the same picture as {known[key].name}"
            suspect_twins(store, {subject_id, known[key].subject_id})


def _face(path: Path) -> _Face | str:
    """The original's face, or what is wrong with the file."""
    from pcdata.biometrics.landmarks import find_faces, portrait_landmarks
    from pcdata.imaging.decode import read_image

    try:
        image = read_image(path)
    except UnreadableFile as error:
        return f"it cannot be read ({error.reason})"
    if (landmarks := portrait_landmarks(image)) is None:
        landmarks = next(iter(find_faces(image)), None)
    if landmarks is None:
        return "no face was found"
    return landmarks.round(2).tolist(), face_chip(image, landmarks)
