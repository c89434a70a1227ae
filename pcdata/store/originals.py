"""Putting an original on its shelf, as it was when it was hashed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pcdata.model.errors import PcdataError
from pcdata.model.records import OriginalRecord
from pcdata.model.terms import Point
from pcdata.store.files import sha256_of
from pcdata.store.store import Store


def original_id_of(path: Path) -> str:
    return sha256_of(path)[:16]


def content_of(path: Path, hash_start: str) -> bytes:
    """Read a file that was hashed earlier."""
    content = path.read_bytes()
    if not hashlib.sha256(content).hexdigest().startswith(hash_start):
        raise PcdataError(f"{path} changed while it was read. Run the command again.")
    return content


def add_original(
    store: Store, original_id: str, path: Path, name: str, subject_id: str, face: Iterable[Point]
) -> OriginalRecord:
    """Store an original that the dataset does not have yet."""
    content = content_of(path, original_id)
    record = OriginalRecord(
        original_id=original_id,
        sha256=hashlib.sha256(content).hexdigest(),
        suffix=path.suffix.lower(),
        name=name,
        subject_id=subject_id,
        landmarks=tuple(face),
    )
    store.originals.add(original_id, record, {record.suffix: content})
    return record
