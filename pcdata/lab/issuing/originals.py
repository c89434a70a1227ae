"""Taking the pictures of a folder of faces into the store."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pcdata.lab.issuing.grouping import group_pictures
from pcdata.lab.people.twins import (
    Doubt,
    find_twins,
    moved_original,
    replaced_originals,
    same_originals,
)
from pcdata.model.errors import UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.model.records import OriginalRecord
from pcdata.model.terms import Point
from pcdata.store.originals import add_original, original_id_of
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name
from pcdata.workers import map_tasks, workers_for

_SEEN = "originals seen"


@dataclass
class TakenOriginals:
    problems: dict[str, str] = field(default_factory=dict)  # file -> why it was left out
    doubts: list[Doubt] = field(default_factory=list)
    without_consent: list[str] = field(default_factory=list)
    not_in_table: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _FaceFile:
    subject: str
    name: str
    path: Path
    stamp: str


def take_originals(store: Store, jobs: int | None, progress: Progress) -> TakenOriginals:
    """Store each picture that shows one face. A file is looked at again only if it changes."""
    taken = TakenOriginals()
    folder = store.resolve(store.recipe.originals) if store.recipe.originals else None
    if folder is None or (not folder.exists() and store.originals.keys()):
        return TakenOriginals(doubts=find_twins(store, jobs, progress))  # the store has copies
    files = group_pictures(folder, store.recipe).files
    facts, withdrawn = facts_by_name(store, files), store.journal.ledger().withdrawn_subjects
    for name in (name for name in files if not facts[name].consent):
        (taken.without_consent if facts[name].has_row else taken.not_in_table).append(name)
    pictures = [
        _FaceFile(subject, name, folder / name, _stamp(folder / name))
        for subject, names in files.items()
        if facts[subject].consent and store.subject_id(subject) not in withdrawn
        for name in preferred(names, store.recipe.prefer)
    ]
    known, seen = store.originals.all(), store.index.note(_SEEN) or {}
    ids = {p: seen[p.stamp][0] if p.stamp in seen else original_id_of(p.path) for p in pictures}
    assigned = store.people().assigned
    ids = {p: key for p, key in ids.items() if assigned.get(key) not in withdrawn}  # it was erased
    faults = {original_id: fault for original_id, fault in seen.values() if fault}
    new = {key: p for p, key in reversed(ids.items()) if key not in known and key not in faults}
    faults |= _store_new(store, new, known, jobs, progress)
    subject_ids = {name: store.subject_id(name) for name in files}
    in_folder = set(subject_ids.values())
    for picture, key in ids.items():
        if key in faults:
            taken.problems[picture.name] = faults[key]
        elif known[key].subject_id != subject_ids[picture.subject] and key not in assigned:
            taken.problems[picture.name] = f"stored already as another subject's {known[key].name}"
            doubt = moved_original(store, known[key], picture.name, picture.subject, in_folder)
            taken.doubts.append(doubt)
    copies = same_originals(store, known, jobs, progress)
    taken.doubts += replaced_originals(store, known, set(ids.values()), copies)
    taken.doubts += find_twins(store, jobs, progress)
    with store.index.transaction():
        store.index.set_note(_SEEN, {p.stamp: (key, faults.get(key)) for p, key in ids.items()})
    return taken


def preferred(names: list[str], pattern: str | None) -> list[str]:
    """The names that the recipe prefers, or all if it prefers none of them."""
    liked = [n for n in names if pattern and re.search(pattern, PurePosixPath(n).stem, re.I)]
    return liked or names


def _store_new(
    store: Store,
    new: dict[str, _FaceFile],
    known: dict[str, OriginalRecord],
    jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """Add the usable pictures to the store and to `known`; return what is wrong with the rest."""
    work = map_tasks(_one_face, [p.path for p in new.values()], jobs=workers_for(len(new), jobs))
    by_path = dict(track(work, "Finding faces", len(new), progress))
    looks = {key: by_path[picture.path] for key, picture in new.items()}
    usable = {key: look for key, look in looks.items() if not isinstance(look, str)}
    subjects = store.add_subjects({new[key].subject: None for key in usable})
    for key, landmarks in usable.items():
        picture, subject_id = new[key], subjects[new[key].subject].subject_id
        known[key] = add_original(store, key, picture.path, picture.name, subject_id, landmarks)
    return {key: look for key, look in looks.items() if isinstance(look, str)}


def _stamp(path: Path) -> str:
    status = path.stat()
    parts = f"{path}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"
    return hashlib.sha256(parts.encode(errors="replace")).hexdigest()[:24]


def _one_face(path: Path) -> tuple[Point, ...] | str:
    """The face's landmarks, or what is wrong with the picture."""
    from pcdata.biometrics.landmarks import find_faces
    from pcdata.imaging.decode import read_image

    try:
        faces = find_faces(read_image(path))
    except UnreadableFile as error:
        return f"cannot be read ({error.reason})"
    if len(faces) != 1:
        return f"shows {len(faces)} faces; crop it to one" if faces else "no face was found"
    return tuple((round(x, 2), round(y, 2)) for x, y in faces[0].tolist())
