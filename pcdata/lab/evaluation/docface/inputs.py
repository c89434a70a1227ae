"""Faces as the networks take them, worked out once and kept on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pcdata.biometrics.landmarks import Framing, aligned_face, portrait_landmarks
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.errors import UnreadableFile
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, track
from pcdata.store.files import atomic_path, sha256_of
from pcdata.workers import map_in_order, workers_for

Picture: TypeAlias = tuple[Path, Points | None]
"""With no landmarks, the picture is searched for its face, and may be unreadable."""

_VERSION = 1
_AT_ONCE = 32


@dataclass(frozen=True)
class FaceTable:
    """A row for each picture."""

    keys: Array
    found: Array
    values: Array


def face_table(
    path: Path,
    pictures: Sequence[Picture],
    framing: Framing,
    encode: Callable[[Array], Array],
    blank: Array,
    *,
    jobs: int | None,
    progress: Progress,
) -> FaceTable:
    """`encode` turns chips into rows like `blank`; another `encode` needs another path. Rows that
    the file holds already are not worked out again.
    """
    keys = np.array(
        [_key(picture) for picture in track(pictures, "Checking faces", len(pictures), progress)],
        "S16",
    )
    form = np.dtype([("key", "S16"), ("found", bool), ("value", blank.dtype, blank.shape)], True)
    if not np.array_equal(_stored(path, form)["key"], keys):
        with atomic_path(path) as scratch:
            table = np.lib.format.open_memmap(scratch, "w+", form, keys.shape)
            table["key"] = keys
            missing = _copy_known(_stored(path, form), table)
            chips = _chips(missing, pictures, framing, jobs, progress)
            while batch := dict(islice(chips, _AT_ONCE)):
                table["value"][list(batch)] = encode(np.stack(list(batch.values())))
                table["found"][list(batch)] = True
            del table  # Windows cannot rename a file that is mapped
    stored = _stored(path, form)
    return FaceTable(keys, np.array(stored["found"]), stored["value"])


def _key(picture: Picture) -> str:
    path, landmarks = picture
    return digest(_VERSION, sha256_of(path), None if landmarks is None else landmarks.tolist())


def _stored(path: Path, form: np.dtype) -> Array:
    try:
        table = np.load(path, mmap_mode="r")
    except (FileNotFoundError, ValueError, EOFError):
        return np.zeros(0, form)
    return table if table.dtype == form else np.zeros(0, form)


def _copy_known(old: Array, new: Array) -> list[int]:
    """Returns the rows that are left to fill."""
    row_of = {key: row for row, key in enumerate(old["key"].tolist())}
    missing = []
    for row, key in enumerate(new["key"].tolist()):
        if key in row_of:
            new[row] = old[row_of[key]]
        else:
            missing.append(row)
    return missing


def _chips(
    rows: Sequence[int],
    pictures: Sequence[Picture],
    framing: Framing,
    jobs: int | None,
    progress: Progress,
) -> Iterator[tuple[int, Image]]:
    # In order, since a network's last digits may depend on what shares a batch.
    work = (pictures[row] for row in rows)
    done = map_in_order(partial(_chip, framing), work, jobs=workers_for(len(rows) // 10, jobs))
    for row, (_, chip) in zip(
        rows, track(done, "Aligning faces", len(rows), progress), strict=True
    ):
        if chip is not None:
            yield row, chip


def _chip(framing: Framing, item: Picture) -> Image | None:
    path, landmarks = item
    try:
        picture = read_image(path)
    except UnreadableFile:
        if landmarks is not None:
            raise
        return None
    landmarks = portrait_landmarks(picture) if landmarks is None else landmarks
    return None if landmarks is None else aligned_face(picture, landmarks, framing)
