"""Storing portraits that were rectified elsewhere, with the originals that they show."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pcdata.ingestion.sources import BatchWriter, plain_name
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.model.terms import Origin, Point, Split
from pcdata.store.originals import add_original, original_id_of
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name
from pcdata.workers.tasks import map_tasks, workers_for

_SAYS_SIMULATED = re.compile(r"(^|-)simulated-")  # as `simulate` and `export` name their files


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
    subjects = _admitted(store, subjects, left_out)
    _store_originals(store, subjects, left_out, jobs, progress)
    originals_of: dict[str, list[str]] = {}
    for original in store.originals.all().values():
        originals_of.setdefault(original.subject_id, []).append(original.original_id)
    captures = []
    for subject in subjects:
        if (subject_id := store.subject_id(subject.name)) in originals_of:
            captures += [(subject_id, path) for path in subject.captures]
        elif subject.captures:
            left_out[f"the captures of {subject.name}"] = "there is no original to check them by"
    for subject_id, path in track(captures, "Copying captures", len(captures), progress):
        # With several originals, the build finds from the pixels which one was printed.
        own = originals_of[subject_id]
        claim = {"subject_id": subject_id, "original_id": None if own[1:] else own[0]}
        its_origin = "simulated" if _SAYS_SIMULATED.search(path.name) else origin
        added = batch.add_file(path, role="portrait", origin=its_origin, **claim)
        if added.outcome == "known" and store.sources[added.sha256].subject_id != subject_id:
            left_out[str(path)] = "already filed under another subject; check it in `pcdata view`"
        elif added.outcome in ("erased", "forgotten"):
            left_out[str(path)] = "it was removed from this dataset on purpose"
    return left_out


def _admitted(
    store: Store, subjects: Sequence[FiledSubject], left_out: dict[str, str]
) -> list[FiledSubject]:
    facts = facts_by_name(store, [subject.name for subject in subjects])
    withdrawn, known = store.journal.ledger().withdrawn_subjects, store.subjects.all()
    admitted = []
    for subject in subjects:
        subject_id = store.subject_id(subject.name)
        split = known[subject_id].split(store.recipe.split) if subject_id in known else None
        if subject.split and split not in (None, subject.split):
            raise PcdataError(
                f"{subject.name} is a {split} subject in {store.root.name}, and a {subject.split} "
                "subject in the folder. Import the folder into a new dataset."
            )
        if subject_id in withdrawn or not facts[subject.name].consent:
            left_out[subject.name] = "this subject has withdrawn or gives no consent"
        else:
            admitted.append(subject)
    return admitted


def _store_originals(
    store: Store,
    subjects: Sequence[FiledSubject],
    left_out: dict[str, str],
    jobs: int | None,
    progress: Progress,
) -> None:
    known = store.originals.all()
    files = [
        (subject, path, original_id_of(path)) for subject in subjects for path in subject.originals
    ]
    new = [path for _, path, original_id in files if original_id not in known]
    looks = map_tasks(_landmarks, new, jobs=workers_for(len(new) // 4, jobs))
    faces = dict(track(looks, "Finding faces", len(new), progress))
    left_out |= {str(path): face for path, face in faces.items() if isinstance(face, str)}
    usable = [file for file in files if str(file[1]) not in left_out]
    records = store.add_subjects({subject.name: subject.split for subject, _, _ in usable})
    for subject, path, original_id in usable:
        subject_id, face = records[subject.name].subject_id, faces.get(path, "")
        if original_id not in known and not isinstance(face, str):
            name = plain_name(f"{subject.name}/{path.name}")
            known[original_id] = add_original(store, original_id, path, name, subject_id, face)
        elif known[original_id].subject_id != subject_id:
            left_out[str(path)] = f"the same picture as {known[original_id].name}"


def _landmarks(path: Path) -> Iterable[Point] | str:
    """Of the original's face, or what is wrong with the file."""
    from pcdata.biometrics.landmarks import find_faces, portrait_landmarks
    from pcdata.imaging.decode import read_image

    try:
        image = read_image(path)
    except UnreadableFile as error:
        return f"it cannot be read ({error.reason})"
    if (landmarks := portrait_landmarks(image)) is None:
        landmarks = next(iter(find_faces(image)), None)
    return "no face was found" if landmarks is None else landmarks.round(2).tolist()
