"""Putting an original on its shelf."""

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


def add_original(
    store: Store, original_id: str, path: Path, name: str, subject_id: str, face: Iterable[Point]
) -> OriginalRecord:
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if not sha256.startswith(original_id):
        raise PcdataError(f"{path} changed while it was read. Run the command again.")
    record = OriginalRecord(
        original_id=original_id,
        sha256=sha256,
        suffix=path.suffix.lower(),
        name=name,
        subject_id=subject_id,
        landmarks=tuple(face),
    )
    store.originals.put(original_id, record, {record.suffix: content})
    return record
