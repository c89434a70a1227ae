"""`import`: store portraits that were rectified elsewhere, with the originals that they show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

from pcdata.biometrics.landmarks import find_faces, portrait_landmarks
from pcdata.biometrics.same_picture import face_chip, is_same_picture
from pcdata.imaging.decode import read_image
from pcdata.lab.ingestion.batches import batch_settings
from pcdata.lab.ingestion.sources import BatchWriter, open_batch, plain_name
from pcdata.lab.issuing.grouping import PICTURE_SUFFIXES, group_pictures
from pcdata.lab.issuing.new_dataset import recipe_text
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.twins import Doubt, find_twins, namesake, original_chips, suspect_twins
from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.model.recipe import Recipe
from pcdata.model.terms import Origin, Point, Split
from pcdata.store.originals import add_original, original_id_of
from pcdata.store.store import Store, subject_key
from pcdata.store.subject_table import facts_by_name
from pcdata.workers import map_tasks, workers_for

# The split, the folder of originals and the folder of captures. The first two are the authors'.
_LAYOUTS: tuple[tuple[Split | None, str, str], ...] = (
    ("train", "trainoriginalfaces", "traininputfaces"),
    ("test", "testoriginalfaces", "testinputfaces"),
    ("train", "train/originals", "train/captures"),
    ("test", "test/originals", "test/captures"),
    (None, "originals", "captures"),
)
_Face: TypeAlias = tuple[list[Point], Image]  # landmarks, and the chip that tells one picture


@dataclass(frozen=True)
class FiledSubject:
    """The files that a folder lays to one person's name."""

    name: str
    split: Split | None
    originals: list[Path] = field(default_factory=list)
    captures: list[Path] = field(default_factory=list)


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
    left_out: dict[str, str]
    """Files or subjects, and why."""
    doubts: list[Doubt]
    """Subjects who may be one person."""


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
    jobs: int | None = None,
    progress: Progress = silent,
) -> Imported:
    """Make the dataset if it is new, take in the folder, and check each capture's pixels.

    Args:
        name: The dataset's folder.
        folder: The authors' layout, or `originals/SUBJECT/` and `captures/SUBJECT/`.
        originals: The originals, if `folder` holds only captures, in a folder for each subject.
        simulated: The captures are not real.
        device, lighting, presentation, instrument: As for `ingest`.
        jobs: Worker processes; by default one a core.
        progress: Hears of the work.

    Example:
        >>> pcdata.import_portraits("aberdeen", "print-capture").accepted
    """
    folder = Path(folder)
    if Path(name).resolve().is_relative_to(folder.resolve()) and originals:
        raise PcdataError(f"{name} lies inside the folder of captures. Put the dataset elsewhere.")
    subjects = filed_subjects(folder, Path(originals) if originals else None)
    if not Store.exists(name):
        Store.create(name, recipe_text(Recipe()))
    origin: Origin = "simulated" if simulated else "imported"
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        given = {"device": device, "lighting": lighting}
        given |= {"presentation": presentation, "instrument": instrument}
        settings = batch_settings(store, given)
        request = digest("import", plain_name(str(folder.resolve())), origin, settings)
        with open_batch(store, request, settings, progress=progress) as batch:
            left_out = _store_portraits(
                store, batch, subjects, origin, jobs=jobs, progress=progress
            )
        doubts = find_twins(store, jobs, progress)
        refresh(store, jobs=jobs, progress=progress)
        counts = store.index.count_by("status", role="portrait")
        return Imported(
            new=batch.counts["new"],
            subjects=len(store.subjects.keys()),
            **{status: counts[status] for status in ("accepted", "review", "rejected")},
            misfiled=_misfiled(store),
            doubts=doubts,
            left_out={plain_name(what): why for what, why in left_out.items()},
        )


def filed_subjects(folder: Path, originals: Path | None = None) -> list[FiledSubject]:
    """List a folder's subjects. With `originals`, the folder itself holds only the captures."""
    for given in filter(None, (folder, originals)):
        if not given.is_dir():
            raise PcdataError(f"There is no folder {given}. Check the path.")
    parts = [(split, folder / first, folder / second) for split, first, second in _LAYOUTS]
    subjects: dict[str, FiledSubject] = {}
    for split, *folders in [(None, originals, folder)] if originals else parts:
        for place, role in zip(folders, ("originals", "captures"), strict=True):
            for name, paths in _pictures_by_subject(Path(str(place))).items():
                subject = subjects.setdefault(subject_key(name), FiledSubject(name, split))
                if subject.split != split:
                    raise PcdataError(f"{name} is in two splits of {folder}. Keep them in one.")
                getattr(subject, role).extend(paths)
    if not any(subject.originals and subject.captures for subject in subjects.values()):
        raise PcdataError(
            f"{folder} has no subject with both an original and a capture. Lay it out as "
            "originals/SUBJECT/ and captures/SUBJECT/, or as the authors do, or name the "
            "originals' folder with --originals."
        )
    return list(subjects.values())


def _pictures_by_subject(folder: Path) -> dict[str, list[Path]]:
    if not any(path.suffix.lower() in PICTURE_SUFFIXES for path in folder.rglob("[!.]*")):
        return {}
    files = group_pictures(folder, Recipe()).files
    return {subject: [folder / name for name in names] for subject, names in files.items()}


def _store_portraits(
    store: Store,
    batch: BatchWriter,
    subjects: Sequence[FiledSubject],
    origin: Origin,
    *,
    jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """Store originals, then captures. Returns what was left out, a file or a subject, and why."""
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
    try:
        image = read_image(path)
    except UnreadableFile as error:
        return f"it cannot be read ({error.reason})"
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
