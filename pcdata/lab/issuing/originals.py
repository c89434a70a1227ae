"""Taking the pictures of a folder of faces into the store."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pcdata.lab.issuing.faces import face_in_each, hashes_of
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.lab.issuing.picture_table import no_originals
from pcdata.lab.issuing.pictures import picture_rows
from pcdata.lab.issuing.splits import add_subjects
from pcdata.lab.people.twins import (
    Doubt,
    find_twins,
    moved_original,
    replaced_originals,
    same_originals,
)
from pcdata.model.progress import Progress
from pcdata.model.records import OriginalRecord
from pcdata.store.originals import add_original
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name

_HASHES = "hashes of originals"


@dataclass
class TakenOriginals:
    problems: dict[str, str] = field(default_factory=dict)  # file -> why it was left out
    passed_over: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    without_consent: list[str] = field(default_factory=list)
    not_in_table: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _FaceFile:
    subject: str
    name: str
    path: Path


def take_originals(store: Store, jobs: int | None, progress: Progress) -> TakenOriginals:
    """Store each picture that shows one face. A file is looked at again only if it changes."""
    folder = store.resolve(store.recipe.originals) if store.recipe.originals else None
    if folder is None or (not folder.exists() and store.originals.keys()):
        return TakenOriginals(doubts=find_twins(store, jobs, progress))  # the store has copies
    grouping = group_pictures(folder, store.recipe, but=no_originals(picture_rows(store)))
    files, taken = grouping.files, TakenOriginals(passed_over=grouping.passed_over)
    facts, withdrawn = facts_by_name(store, files), store.journal.ledger().withdrawn_subjects
    subject_ids = {name: store.subject_id(name) for name in files}
    for name in (name for name in files if not facts[name].consent):
        (taken.without_consent if facts[name].has_row else taken.not_in_table).append(name)
    pictures = [
        _FaceFile(subject, name, folder / name)
        for subject, names in files.items()
        if facts[subject].consent and subject_ids[subject] not in withdrawn
        for name in preferred(names, store.recipe.prefer)
    ]
    hashes = hashes_of(store, _HASHES, [picture.path for picture in pictures])
    known, assigned = store.originals.all(), store.people().assigned
    ids = {picture: hashes[picture.path][:16] for picture in pictures}
    ids = {p: key for p, key in ids.items() if assigned.get(key) not in withdrawn}  # it was erased
    new = {key: picture for picture, key in reversed(ids.items()) if key not in known}
    faults = _store_new(store, new, known, jobs, progress)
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
    return taken


def preferred(names: list[str], pattern: str | None) -> list[str]:
    """Pick the names that the recipe prefers, or all if it prefers none of them."""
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
    if not new:
        return {}
    faces = face_in_each(store, {key: picture.path for key, picture in new.items()}, jobs, progress)
    usable = {key: face for key, face in faces.items() if not isinstance(face, str)}
    subjects = add_subjects(store, {new[key].subject for key in usable})
    for key, landmarks in usable.items():
        picture, subject_id = new[key], subjects[new[key].subject].subject_id
        known[key] = add_original(store, key, picture.path, picture.name, subject_id, landmarks)
    return {key: face for key, face in faces.items() if isinstance(face, str)}
