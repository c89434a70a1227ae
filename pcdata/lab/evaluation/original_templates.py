"""The templates of a dataset's originals, kept in its cache."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcdata.biometrics.matcher import Faces, save_arrays
from pcdata.biometrics.template import TEMPLATE_SIZE, TEMPLATE_VERSION, extract_template
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Array
from pcdata.model.progress import Progress, track
from pcdata.model.records import OriginalRecord
from pcdata.model.terms import Point
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for


def original_faces(
    store: Store, originals: Sequence[OriginalRecord], jobs: int | None, progress: Progress
) -> Faces:
    landmarks = {original.original_id: original.landmarks for original in originals}
    return Faces(
        "reference",
        np.array(list(landmarks), object),
        np.array([store.original_path(original) for original in originals], object),
        _templates(store, originals, jobs, progress),
        lambda original_id: np.array(landmarks[original_id]),
    )


def _templates(
    store: Store, originals: Sequence[OriginalRecord], jobs: int | None, progress: Progress
) -> Array:
    path = Derived.FEATURES.within(store.root) / f"originals-v{TEMPLATE_VERSION}.npz"
    known = {}
    if path.exists():
        with np.load(path) as archive:
            known = dict(zip(archive["ids"], archive["templates"], strict=True))
    ids = [original.original_id for original in originals]
    work = [
        (original.original_id, store.original_path(original), original.landmarks)
        for original in originals
        if original.original_id not in known
    ]
    is_current = not work and len(known) == len(ids)
    done = map_tasks(_extract, work, jobs=workers_for(len(work) // 4, jobs))
    known |= {item[0]: made for item, made in track(done, "Reading originals", len(work), progress)}
    templates = np.array([known[i] for i in ids], np.float32).reshape(-1, TEMPLATE_SIZE)
    if not is_current:
        save_arrays(path, {"ids": np.array(ids, str), "templates": templates})
    return templates


def _extract(item: tuple[str, Path, tuple[Point, ...]]) -> Array | None:
    _, path, landmarks = item
    return extract_template(read_image(path), np.array(landmarks))
