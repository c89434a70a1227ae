"""Small upright JPEGs of sources and originals: a browser shows neither HEIC nor 48 MP quickly.

A name starts with the hash or id of its source, original or card, by which erasure finds the file.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Lock

import numpy as np

from pcdata.card.design.drawing import region
from pcdata.imaging.decode import read_frames, read_preview
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.issuing.card_files import read_artwork
from pcdata.lab.opening import open_dataset
from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

_LONGEST_PX = 1600
_QUALITY = 85
_PRINTED = ".printed.jpg"
_FRAMES_AHEAD = 15
_A_TASK = 40
_MAKING: dict[str, Lock] = defaultdict(Lock)  # by source
_NAME = re.compile(r"(?P<key>\w+)(?:-(?P<frame>\d+))?\.jpg")


def preview_folder(root: Path) -> Path:
    return Derived.PREVIEWS.within(root)


def preview_name(key: str, frame: int | None = None) -> str:
    return f"{key}.jpg" if frame is None else f"{key}-{frame}.jpg"


def printed_path(root: Path, card_id: str) -> Path:
    """Name the preview of the portrait that a card was printed with."""
    return Derived.PRINTED.within(root) / f"{card_id}{_PRINTED}"


def make_preview(store: Store, path: Path) -> None:
    """Make the preview that this path names, unless it exists or the dataset has no such file."""
    if path.name.endswith(_PRINTED) and not path.exists():
        _make_printed(store, path)
    if path.exists() or not (name := _NAME.fullmatch(path.name)):
        return
    with _MAKING[name["key"]]:
        if path.exists() or not (picture := _picture(store, name["key"])):
            return
        with suppress(UnreadableFile):
            if name["frame"]:
                _make_frames(store, picture, name["key"], int(name["frame"]))
            else:
                _save(path, read_preview(picture, _LONGEST_PX))
        if not path.exists():
            _save(path, np.full((300, 400, 3), 96, np.uint8))  # its row says what is wrong with it


def make_previews(root: Path, names: Iterable[str | Path], progress: Progress = silent) -> None:
    """Make the missing ones of these previews, each given by its name or its whole path."""
    folder = preview_folder(root)
    missing = [
        folder / name for name in sorted(set(map(str, names))) if not (folder / name).exists()
    ]
    tasks = [missing[at : at + _A_TASK] for at in range(0, len(missing), _A_TASK)]
    done = map_tasks(partial(_make_some, root), tasks, jobs=workers_for(len(missing) // 4, None))
    made = chain.from_iterable(paths for paths, _ in done)
    for _ in track(made, "Making previews", len(missing), progress):
        pass


def _make_some(root: Path, paths: list[Path]) -> None:
    """Opening a large dataset takes longer than a preview does."""
    with open_dataset(root, "stored") as store:
        for path in paths:
            make_preview(store, path)


def _picture(store: Store, key: str) -> Path | None:
    if key in store.sources:
        return store.source_path(store.sources[key])
    return store.original_path(store.originals[key]) if key in store.originals else None


def _make_printed(store: Store, path: Path) -> None:
    if (card_id := path.name.removesuffix(_PRINTED)) in store.cards:
        layout = store.layouts[store.cards[card_id].layout_id]
        _save(path, region(read_artwork(store, card_id), layout.portrait_mm))


def _make_frames(store: Store, source: Path, key: str, first: int) -> None:
    """The next samples' too: the grid is about to ask, and a clip is slow to seek in."""
    folder = preview_folder(store.root)
    frames = {row.frame or 0 for row in store.index.rows(source_sha256=key)}
    later = sorted(n for n in frames if n > first and not (folder / preview_name(key, n)).exists())
    for frame in read_frames(source, [first, *later[:_FRAMES_AHEAD]]):
        _save(folder / preview_name(key, frame.number), frame.preview(_LONGEST_PX))


def _save(path: Path, pixels: Image) -> None:
    write_atomic(path, jpeg_bytes(pixels, _QUALITY), durable=False)
