"""Zip archives, read as if they were folders. No member's name is ever used as a path."""

import lzma
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from pcdata.lab.ingestion.walking import Found, Listing, is_junk
from pcdata.model.errors import UnreadableFile
from pcdata.store.files import PARTIAL_SUFFIX

MAX_MEMBERS = 100_000
MAX_EXPANSION = 100
_ANY_EXPANSION_BYTES = 200 << 20  # a blank scan packs very well, and does no harm
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    NotImplementedError,
)
_ENCRYPTED = 1


def is_archive(name: PurePath) -> bool:
    return name.suffix.lower() == ".zip"


def with_members(listing: Listing) -> Listing:
    """The listing with each archive replaced by what it holds."""
    opened = Listing(junk=listing.junk, left_out=dict(listing.left_out))
    for found in listing.files:
        if not is_archive(found.within):
            opened.add(found)
            continue
        try:
            _add_members(found, _members(found), opened)
        except UnreadableFile as error:
            opened.left_out[found.label] = str(error)
    return opened


class Unpacker:
    """Gives each file as one on disk. It keeps an archive open from one member to the next."""

    def __init__(self, scratch_folder: Path) -> None:
        self._folder = scratch_folder
        self._archive: zipfile.ZipFile | None = None

    @contextmanager
    def on_disk(self, found: Found) -> Iterator[Path]:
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
            raise UnreadableFile("it cannot be unpacked; make the archive again") from error


def _members(archive: Found) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(archive.path) as file:
            members = file.infolist()
    except _DAMAGE as error:
        raise UnreadableFile("the archive is damaged or cut short; copy it again") from error
    except OSError as error:
        raise UnreadableFile(f"it cannot be opened ({error.strerror})") from error
    if len(members) > MAX_MEMBERS:
        raise UnreadableFile(f"the archive has more than {MAX_MEMBERS:,} files; split it")
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(_ANY_EXPANSION_BYTES, MAX_EXPANSION * archive.size_bytes):
        raise UnreadableFile(
            f"the archive unpacks to more than {MAX_EXPANSION} times its size; unpack it yourself"
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise UnreadableFile("the archive has a password; unpack it first")
    return members


def _add_members(archive: Found, members: list[zipfile.ZipInfo], listing: Listing) -> None:
    for position, member in sorted(enumerate(members), key=lambda pair: pair[1].filename):
        steps = member.filename.replace("\\", "/").split("/")
        parts = [step for step in steps if step not in ("", ".", "..")]
        if steps[-1] not in parts:  # a folder
            continue
        modified = time.mktime((*member.date_time, 0, 0, -1))
        found = Found(archive.path, PurePath(*parts), member.file_size, modified, position)
        if any(map(is_junk, parts)):
            listing.junk += 1
        elif is_archive(found.within):
            listing.left_out[found.label] = "it is an archive in an archive; unpack the outer one"
        else:
            listing.add(found)
