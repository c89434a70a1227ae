"""Listing the files in folders and zip archives, less what phones and systems leave among them."""

import lzma
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePath

from pcdata.lab.ingestion.sources import NotTaken, plain_name
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, track
from pcdata.store.files import PARTIAL_SUFFIX
from pcdata.store.store import Store

MAX_FILES = 500_000
MAX_MEMBERS = 100_000
MAX_EXPANSION = 100
_ANY_EXPANSION_BYTES = 200 << 20  # a blank scan packs very well, and does no harm
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)
_ENCRYPTED = 1
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)

_JUNK_NAMES = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin",
    "system volume information",
}  # fmt: skip
# Edits, thumbnails, proxies and notes kept beside a photo, and transfers that are under way.
_JUNK_SUFFIXES = {
    ".aae", ".xmp", ".thm", ".lrv", ".lrf", ".json", ".xml", ".srt", ".cpi", ".mpl", ".bdm",
    ".part", ".partial", ".crdownload", ".download", ".tmp",
}  # fmt: skip


@dataclass(frozen=True)
class FoundFile:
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
    files: list[FoundFile] = field(default_factory=list)
    junk: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    """What cannot be taken, and why."""

    def add(self, found: FoundFile) -> None:
        if len(self.files) >= MAX_FILES:
            raise PcdataError(f"There are more than {MAX_FILES:,} files. Ingest fewer at a time.")
        self.files.append(found)

    def refuse(self, error: OSError) -> None:
        self.left_out[plain_name(error.filename)] = f"it cannot be opened ({error.strerror})"


def _is_junk(name: str) -> bool:
    lower = name.lower()
    return lower.startswith(".") or lower in _JUNK_NAMES or PurePath(lower).suffix in _JUNK_SUFFIXES


def list_files(paths: Sequence[Path]) -> Listing:
    """List files in the order given, and by name within a folder. Datasets are passed over."""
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
    for parent, folders, names in os.walk(folder, onerror=listing.refuse, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited or Store.exists(here):
            folders.clear()
            continue
        visited.add(here.resolve())
        listing.junk += sum(map(_is_junk, folders))
        folders[:] = sorted(name for name in folders if not _is_junk(name))
        yield from (here / name for name in sorted(names))


def _note(path: Path, within: PurePath, listing: Listing) -> None:
    if _is_junk(path.name):
        listing.junk += 1
        return
    try:
        status = path.stat()
    except OSError as error:
        return listing.refuse(error)
    if path.is_file():
        listing.add(FoundFile(path, within, status.st_size, status.st_mtime))
    else:
        listing.left_out[plain_name(str(path))] = "it is not a plain file"


def is_archive(name: PurePath) -> bool:
    return name.suffix.lower() == ".zip"


def with_members(listing: Listing) -> Listing:
    """Replace each archive of the listing by what it holds."""
    opened = Listing(junk=listing.junk, left_out=dict(listing.left_out))
    for found in listing.files:
        if not is_archive(found.within):
            opened.add(found)
            continue
        try:
            _add_members(found, _members(found), opened)
        except NotTaken as error:
            opened.left_out[found.label] = str(error)
        except OSError as error:
            opened.left_out[found.label] = f"it cannot be opened ({error.strerror})"
    return opened


def unpack(archive: Path, folder: Path, progress: Progress) -> None:
    """Unpack a zip archive, within the limits that `ingest` keeps to, and less its junk."""
    listing = with_members(list_files([archive]))
    with closing(Unpacker(folder)) as unpacker:
        for found in track(listing.files, "Unpacking", len(listing.files), progress):
            try:
                with unpacker.on_disk(found) as path:
                    (target := folder / found.within).parent.mkdir(parents=True, exist_ok=True)
                    path.replace(target)
            except NotTaken as error:
                raise PcdataError(f"{found.label}: {error}.") from error
    if why := listing.left_out.get(plain_name(str(archive))):
        raise PcdataError(f"{archive}: {why}.")


class Unpacker:
    """Gives each file as one on disk. It keeps an archive open from one member to the next."""

    def __init__(self, scratch_folder: Path) -> None:
        self._folder = scratch_folder
        self._archive: zipfile.ZipFile | None = None

    @contextmanager
    def on_disk(self, found: FoundFile) -> Iterator[Path]:
        if found.member is None:
            yield found.path
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        scratch = self._folder / f".member{PARTIAL_SUFFIX}"
        try:
            self._extract(found.path, found.member, scratch)
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def _extract(self, path: Path, member: int, target: Path) -> None:
        try:
            if self._archive is None or self._archive.filename != str(path):
                self.close()
                self._archive = zipfile.ZipFile(path)
            # zipfile stops at the size that the archive declares, and checks the CRC.
            entry = self._archive.filelist[member]
            with self._archive.open(entry) as packed, target.open("wb") as file:
                shutil.copyfileobj(packed, file)
        except _DAMAGE as error:
            raise NotTaken(
                "it is damaged in the archive; copy or make the archive again"
            ) from error


def _members(archive: FoundFile) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(archive.path) as file:
            members = file.infolist()
    except _DAMAGE as error:
        raise NotTaken("the archive is damaged or cut short; copy it again") from error
    if len(members) > MAX_MEMBERS:
        raise NotTaken(f"the archive has more than {MAX_MEMBERS:,} files; split it")
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(_ANY_EXPANSION_BYTES, MAX_EXPANSION * archive.size_bytes):
        raise NotTaken(
            f"the archive unpacks to more than {MAX_EXPANSION} times its size; unpack it yourself"
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise NotTaken("the archive has a password; unpack it first")
    if any(member.compress_type not in _METHODS for member in members):
        raise NotTaken("the archive is packed in a way that pcdata cannot read; unpack it first")
    return members


def _add_members(archive: FoundFile, members: list[zipfile.ZipInfo], listing: Listing) -> None:
    for position, member in sorted(enumerate(members), key=lambda pair: pair[1].filename):
        steps = member.filename.replace("\\", "/").split("/")
        # A colon would name a drive on Windows.
        parts = [step.replace(":", "_") for step in steps if step not in ("", ".", "..")]
        if steps[-1] in ("", ".", ".."):  # a folder
            continue
        modified = time.mktime((*member.date_time, 0, 0, -1))
        found = FoundFile(archive.path, PurePath(*parts), member.file_size, modified, position)
        if any(map(_is_junk, parts)):
            listing.junk += 1
        elif is_archive(found.within):
            listing.left_out[found.label] = "it is an archive in an archive; unpack the outer one"
        else:
            listing.add(found)
