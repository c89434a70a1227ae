"""A release's folder, which appears whole or not at all, and the checksums of its files."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, track
from pcdata.store.files import PARTIAL_SUFFIX, sha256_of
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

CHECKSUMS = "SHA256SUMS"
Picture: TypeAlias = str | Callable[[], bytes]  # a file in the dataset, or a task for a worker
Series: TypeAlias = Callable[[], Iterable[bytes]]  # a task that gives several pictures


class ReleaseFolder:
    """Names are paths within the release, with forward slashes."""

    def __init__(self, root: Path, dataset: Path) -> None:
        self._root, self._dataset = root, dataset
        self._pictures: dict[str, Picture] = {}
        self._series: list[tuple[Sequence[str], Series]] = []
        self._folders: set[str] = set()
        self.checksums: dict[str, str] = {}

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        self.checksums[name] = _write(self._path(name), chunks)

    def add_picture(self, name: str, picture: Picture) -> None:
        """It is written when the release is finished."""
        self._pictures[name] = picture

    def add_series(self, names: Sequence[str], series: Series) -> None:
        """Likewise for pictures that cost less when they are drawn together."""
        self._series.append((names, series))

    def finish(self, jobs: int | None, progress: Progress) -> str:
        """Write the pictures and the list of checksums, and return that list's own."""
        copies = {name: file for name, file in self._pictures.items() if isinstance(file, str)}
        for name, file in track(copies.items(), "Copying pictures", len(copies), progress):
            self.write(name, [Path(f"{self._dataset}/{file}").read_bytes()])
        series = list(self._series)
        series += [([n], partial(_alone, p)) for n, p in self._pictures.items() if callable(p)]
        tasks = [({n: self._path(n) for n in names}, each) for names, each in series]
        count = sum(len(paths) for paths, _ in tasks)
        done = map_tasks(_draw, tasks, jobs=workers_for(count, jobs))
        drawn = (each for _, checksums in done for each in checksums.items())
        self.checksums.update(track(drawn, "Drawing pictures", count, progress))
        lines = (f"{self.checksums[name]}  {name}\n".encode() for name in sorted(self.checksums))
        _write(self._path(CHECKSUMS), lines)
        return sha256_of(self._root / CHECKSUMS)

    def _path(self, name: str) -> str:
        if (folder := name.rpartition("/")[0]) not in self._folders:
            (self._root / folder).mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        return f"{self._root}/{name}"


def _alone(picture: Callable[[], bytes]) -> list[bytes]:
    return [picture()]


def _draw(task: tuple[dict[str, str], Series]) -> dict[str, str]:
    """Write a series to its names' paths, and give each name's checksum."""
    paths, series = task
    return {name: _write(paths[name], [made]) for name, made in zip(paths, series(), strict=True)}


def _write(path: str, chunks: Iterable[bytes]) -> str:
    checksum = hashlib.sha256()
    with open(path, "wb") as file:  # noqa: PTH123
        for chunk in chunks:
            file.write(chunk)
            checksum.update(chunk)
    return checksum.hexdigest()


def check_destination(store: Store, out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PcdataError(
            f"{out} exists, and a release is never written over. Choose a new folder."
        )
    if out == Path.cwd():
        raise PcdataError("A release cannot take the place of the current folder. Name a new one.")
    managed = [store.cache, store.crops, store.print_folder, store.journal.folder.parent]
    managed += [store.resolve(store.recipe.originals).resolve()] if store.recipe.originals else []
    for folder in (*managed, store.evaluations):
        if out.is_relative_to(folder):
            raise PcdataError(f"pcdata reads or clears {folder}. Put the release elsewhere.")


@contextmanager
def new_folder(store: Store, out: Path) -> Iterator[ReleaseFolder]:
    """A hidden folder that becomes `out` if the block ends well. The caller holds the dataset."""
    scratch = out.with_name(f".{store.record.dataset_id}{PARTIAL_SUFFIX}")
    shutil.rmtree(scratch, ignore_errors=True)  # of an export that was killed
    store.remember_results(scratch)
    try:
        scratch.mkdir(parents=True)
        yield ReleaseFolder(scratch, store.root)
        if out.exists():
            out.rmdir()  # fails unless it is still empty
        scratch.rename(out)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
