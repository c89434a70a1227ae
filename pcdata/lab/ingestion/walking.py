"""Listing the user's files, less what phones and operating systems leave among them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePath

from pcdata.lab.ingestion.sources import plain_name
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store

MAX_FILES = 500_000

_JUNK_NAMES = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin",
    "system volume information",
}  # fmt: skip
# Edits, thumbnails and proxies kept beside a photo, and transfers that are under way.
_JUNK_SUFFIXES = {
    ".aae", ".xmp", ".thm", ".lrv", ".part", ".partial", ".crdownload", ".download", ".tmp",
}  # fmt: skip


@dataclass(frozen=True)
class Found:
    """A file on disk, or a member of the zip archive at `path`."""

    path: Path
    within: PurePath
    """Its place under the path that was given, ending in its own name."""
    size_bytes: int
    modified: float
    member: int | None = None

    @property
    def label(self) -> str:
        return plain_name(str(self.path if self.member is None else self.path / self.within))

    @property
    def modified_at(self) -> str:
        return datetime.fromtimestamp(max(self.modified, 86_400)).isoformat(timespec="seconds")


@dataclass
class Listing:
    files: list[Found] = field(default_factory=list)
    junk: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    """What cannot be taken, and why."""

    def add(self, found: Found) -> None:
        if len(self.files) >= MAX_FILES:
            raise PcdataError(f"There are more than {MAX_FILES:,} files. Ingest fewer at a time.")
        self.files.append(found)


def is_junk(name: str) -> bool:
    lower = name.lower()
    return lower.startswith(".") or lower in _JUNK_NAMES or PurePath(lower).suffix in _JUNK_SUFFIXES


def list_files(paths: Sequence[Path]) -> Listing:
    """In the order given, and by name within a folder. Datasets among them are passed over."""
    listing, visited = Listing(), set[Path]()
    for path in paths:
        if not path.exists():
            raise PcdataError(f"There is no file or folder {path}. Check the path.")
        if Store.exists(path):
            raise PcdataError(f"{path} is a dataset. Give the folder that holds the photos.")
        if path.is_dir():
            for file in _walk(path, listing, visited):
                _note(file, file.relative_to(path), listing)
        else:
            _note(path, PurePath(path.name), listing)
    return listing


def _walk(folder: Path, listing: Listing, visited: set[Path]) -> Iterator[Path]:
    def refused(error: OSError) -> None:
        listing.left_out[plain_name(error.filename)] = f"it cannot be opened ({error.strerror})"

    for parent, folders, names in os.walk(folder, onerror=refused, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited or Store.exists(here):
            folders.clear()
            continue
        visited.add(here.resolve())
        listing.junk += sum(map(is_junk, folders))
        folders[:] = sorted(name for name in folders if not is_junk(name))
        yield from (here / name for name in sorted(names))


def _note(path: Path, within: PurePath, listing: Listing) -> None:
    if is_junk(path.name):
        listing.junk += 1
        return
    try:
        status = path.stat()
    except OSError as error:
        listing.left_out[plain_name(str(path))] = f"it cannot be opened ({error.strerror})"
        return
    if path.is_file():
        listing.add(Found(path, within, status.st_size, status.st_mtime))
    else:
        listing.left_out[plain_name(str(path))] = "it is not a plain file"
