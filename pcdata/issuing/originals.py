"""Taking the pictures of a folder of faces into the store."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pcdata.issuing.grouping import group_pictures
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.model.records import OriginalRecord
from pcdata.model.terms import Point
from pcdata.store.files import sha256_of
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name
from pcdata.workers.tasks import map_tasks, workers_for

_SEEN = "originals seen"


@dataclass
class Intake:
    problems: dict[str, str] = field(default_factory=dict)  # file -> why it was left out
    without_consent: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Picture:
    subject: str
    name: str
    path: Path
    stamp: str


def take_originals(store: Store, jobs: int | None, progress: Progress) -> Intake:
    """Store each picture that shows one face. A file is looked at again only if it changes."""
    intake = Intake()
    folder = store.resolve(store.recipe.originals) if store.recipe.originals else None
    if folder is None or (not folder.exists() and store.originals.keys()):
        return intake  # the store has its own copies
    files = group_pictures(folder, store.recipe).files
    facts, withdrawn = facts_by_name(store, files), store.journal.ledger().withdrawn_subjects
    intake.without_consent = [name for name in files if not facts[name].consent]
    pictures = [
        _Picture(subject, name, folder / name, _stamp(folder / name))
        for subject, names in files.items()
        if facts[subject].consent and store.subject_id(subject) not in withdrawn
        for name in preferred(names, store.recipe.prefer)
    ]
    known, seen = store.originals.all(), store.index.note(_SEEN) or {}
    verdicts = {p: seen.get(p.stamp) for p in pictures}
    for picture, verdict in verdicts.items():
        if verdict is None or (verdict["problem"] is None and verdict["id"] not in known):
            verdicts[picture] = {"id": sha256_of(picture.path)[:16], "problem": None}
    new = [p for p, v in verdicts.items() if v["problem"] is None and v["id"] not in known]
    looks = map_tasks(_one_face, [p.path for p in new], jobs=workers_for(len(new), jobs))
    faces = dict(track(looks, "Finding faces", len(new), progress))
    _store_new(store, [(p, faces[p.path]) for p in new], verdicts, known)
    for picture, verdict in verdicts.items():
        if verdict["problem"]:
            intake.problems[picture.name] = verdict["problem"]
        elif (twin := known[verdict["id"]]).subject_id != store.subject_id(picture.subject):
            intake.problems[picture.name] = f"already stored as {twin.name}, of another subject"
    with store.index.transaction():
        store.index.set_note(_SEEN, {p.stamp: verdict for p, verdict in verdicts.items()})
    return intake


def preferred(names: list[str], pattern: str | None) -> list[str]:
    """The names that the recipe prefers, or all if it prefers none of them."""
    liked = [n for n in names if pattern and re.search(pattern, PurePosixPath(n).stem, re.I)]
    return liked or names


def _store_new(
    store: Store,
    looks: list[tuple[_Picture, tuple[Point, ...] | str]],
    verdicts: dict[_Picture, dict[str, str | None]],
    known: dict[str, OriginalRecord],
) -> None:
    usable: dict[str | None, tuple[_Picture, tuple[Point, ...]]] = {}
    for picture, look in looks:
        if isinstance(look, str):
            verdicts[picture]["problem"] = look
        else:
            usable.setdefault(verdicts[picture]["id"], (picture, look))
    subjects = store.add_subjects({picture.subject: None for picture, _ in usable.values()})
    for original_id, (picture, landmarks) in usable.items():
        content = picture.path.read_bytes()
        sha256 = hashlib.sha256(content).hexdigest()
        if sha256[:16] != original_id:
            raise PcdataError(f"{picture.path} changed while it was read. Run the command again.")
        known[sha256[:16]] = record = OriginalRecord(
            original_id=sha256[:16],
            sha256=sha256,
            suffix=picture.path.suffix.lower(),
            name=picture.name,
            subject_id=subjects[picture.subject].subject_id,
            landmarks=landmarks,
        )
        store.originals.put(record.original_id, record, {record.suffix: content})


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
