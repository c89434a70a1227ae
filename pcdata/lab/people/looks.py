"""Describing a dataset's faces for comparison, once each."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pcdata.biometrics.matcher import save_arrays
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.errors import UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.model.records import OriginalRecord
from pcdata.model.terms import Point
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

Face: TypeAlias = tuple[Path, tuple[Point, ...]]
Describe: TypeAlias = Callable[[Image, Points], Array]


def described(
    store: Store,
    name: str,
    describe: Describe,
    faces: Mapping[str, Face],
    jobs: int | None,
    progress: Progress,
) -> dict[str, Array]:
    """Describe each face that can be read. The cache of that name keeps just these."""
    path, known = Derived.LOOKS.within(store.root) / f"{name}.npz", {}
    if path.exists():
        with np.load(path) as archive:
            known = dict(zip(archive["keys"].tolist(), archive["values"], strict=True))
    work = [(key, describe, face) for key, face in faces.items() if key not in known]
    done = map_tasks(_describe, work, jobs=workers_for(len(work) // 4, jobs))
    made = {item[0]: value for item, value in track(done, "Comparing faces", len(work), progress)}
    wanted = {k: value for k, value in (known | made).items() if k in faces and value is not None}
    if wanted.keys() != known.keys():
        save_arrays(
            path, {"keys": np.array([*wanted], str), "values": np.array([*wanted.values()])}
        )
    return wanted


def faces_of(store: Store, originals: Iterable[OriginalRecord]) -> dict[str, Face]:
    return {each.original_id: (store.original_path(each), each.landmarks) for each in originals}


def _describe(item: tuple[str, Describe, Face]) -> Array | None:
    _, describe, (path, landmarks) = item
    try:
        return describe(read_image(path), np.array(landmarks))
    except (UnreadableFile, FileNotFoundError):  # `fsck` names it
        return None
