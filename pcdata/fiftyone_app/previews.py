"""Small upright JPEGs of sources and originals: a browser shows neither HEIC nor 48 MP quickly.

A name starts with the source's hash or the original's id, by which erasure finds the file.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.frames import read_preview
from pcdata.model.errors import UnreadableFile
from pcdata.model.progress import Progress, track
from pcdata.store.files import write_atomic
from pcdata.store.store import Store
from pcdata.workers.tasks import map_tasks, workers_for

_LONGEST_PX = 1600
_QUALITY = 85
_NAME = re.compile(r"(?P<key>\w+)(?:-(?P<frame>\d+))?\.jpg")


def preview_folder(root: Path) -> Path:
    return root / "cache" / "previews"


def preview_name(key: str, frame: int | None = None) -> str:
    return f"{key}.jpg" if frame is None else f"{key}-{frame}.jpg"


def make_preview(path: Path) -> None:
    """Make the preview that this path names, unless it exists or the dataset has no such file."""
    if path.exists() or not (name := _NAME.fullmatch(path.name)):
        return
    store, key = Store(path.parents[2]), name["key"]
    if key in store.sources:
        picture = store.source_path(store.sources[key])
    elif key in store.originals:
        picture = store.original_path(store.originals[key])
    else:
        return
    try:
        pixels = read_preview(picture, _LONGEST_PX, int(name["frame"]) if name["frame"] else None)
    except UnreadableFile:
        pixels = np.full((300, 400, 3), 96, np.uint8)  # its row says what is wrong with it
    write_atomic(path, jpeg_bytes(pixels, _QUALITY), durable=False)


def make_previews(root: Path, names: Iterable[str], progress: Progress) -> None:
    folder = preview_folder(root)
    missing = [folder / name for name in sorted(set(names)) if not (folder / name).exists()]
    made = map_tasks(make_preview, missing, jobs=workers_for(len(missing) // 4, None))
    for _ in track(made, "Making previews", len(missing), progress):
        pass
