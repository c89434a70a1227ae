"""Writing files whole or not at all, and naming them by content."""

import hashlib
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
_RENAME_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1, 3) if sys.platform == "win32" else ()


@contextmanager
def atomic_path(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends well.

    `durable` waits for the disk, so that a power cut cannot lose the file or leave it empty.
    """
    make_folder(path.parent, durable=durable)
    scratch = path.with_name(f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if durable:
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        _replace(scratch, path)
        if durable:
            sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def _replace(scratch: Path, path: Path) -> None:
    """Windows refuses while a virus scanner, an indexer or a viewer has either file open."""
    for wait_s in _RENAME_WAITS_S:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(wait_s)
    scratch.replace(path)


def write_atomic(path: Path, content: bytes, *, durable: bool = True) -> None:
    with atomic_path(path, durable=durable) as scratch:
        scratch.write_bytes(content)


def make_folder(folder: Path, *, durable: bool = True) -> None:
    if not folder.is_dir():
        make_folder(folder.parent, durable=durable)
        folder.mkdir(exist_ok=True)
        if durable:
            sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Wait until the folder's names are on the disk, as a rename is not until then."""
    with suppress(OSError):  # Windows and some shares cannot open or sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def names_in(folder: Path) -> list[str]:
    """List a folder that may not exist, less hidden files such as macOS leaves on a share."""
    try:
        return [name for name in os.listdir(folder) if name[0] != "."]  # noqa: PTH208
    except FileNotFoundError:
        return []


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
