"""Looking at the lab's picture files: each is hashed once, and searched for its face once."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from pcdata.lab.people.withdrawn import WITHDRAWN_PICTURE, withdrawn_among
from pcdata.model.errors import UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.model.terms import Point
from pcdata.model.version import __version__
from pcdata.store.files import sha256_of, write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

Landmarks = tuple[Point, ...]


def hashes_of(store: Store, note: str, paths: Iterable[Path]) -> dict[Path, str]:
    """Hash each file, unless that note of the index has it unchanged."""
    seen, stamps = store.index.note(note) or {}, {path: _stamp(path) for path in paths}
    now = {stamp: seen.get(stamp) or sha256_of(path) for path, stamp in stamps.items()}
    if now != seen:
        with store.index.transaction():
            store.index.set_note(note, now)
    return {path: now[stamp] for path, stamp in stamps.items()}


def face_in_each(
    store: Store, files: Mapping[str, Path], jobs: int | None, progress: Progress
) -> dict[str, Landmarks | str]:
    """Find each file's one face, or say what is wrong with it. The keys are the files' hashes.

    Each answer is kept at once, so that an interrupted search goes on where it stopped.
    """
    folder = Derived.LOOKS.within(store.root) / f"faces-{__version__}"  # a later one may read more
    kept = {key: folder / f"{key}.json" for key in files}
    found = {key: json.loads(path.read_bytes()) for key, path in kept.items() if path.exists()}
    erased = withdrawn_among(store, files.values())
    found |= {key: WITHDRAWN_PICTURE for key, path in files.items() if path in erased}
    new = {path: key for key, path in files.items() if key not in found}
    work = map_tasks(_one_face, new, jobs=workers_for(len(new), jobs))
    for path, face in track(work, "Finding faces", len(new), progress):
        found[new[path]] = face
        write_atomic(kept[new[path]], json.dumps(face).encode())
    return found


def _stamp(path: Path) -> str:
    status = path.stat()
    parts = f"{path}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}"
    return hashlib.sha256(parts.encode(errors="replace")).hexdigest()[:24]


def _one_face(path: Path) -> Landmarks | str:
    import numpy as np

    from pcdata.biometrics.landmarks import find_faces
    from pcdata.imaging.decode import read_image
    from pcdata.imaging.geometry import grey

    try:
        pixels = grey(read_image(path))
    except UnreadableFile as error:
        return f"cannot be read ({error.reason})"
    for turns in (0, 1, 3, 2):  # a scan or an edited photo has nothing that says which way is up
        turned = np.ascontiguousarray(np.rot90(pixels, turns))
        if faces := find_faces(turned):
            break
    if len(faces) != 1:
        return f"shows {len(faces)} faces; crop it to one" if faces else "no face was found"
    points, height = faces[0], turned.shape[0]
    for back in range(turns):
        points = np.c_[height - 1 - points[:, 1], points[:, 0]]
        height = turned.shape[1 - back % 2]
    return tuple((round(x, 2), round(y, 2)) for x, y in points.tolist())
