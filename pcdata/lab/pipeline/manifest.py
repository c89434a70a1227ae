"""Writing the manifest from the index: whole, or by replacing the lines of a few sources."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

import orjson

from pcdata.store.files import atomic_path
from pcdata.store.store import Store

Place: TypeAlias = tuple[str, str]  # a source's name and hash, by which the lines are sorted

_WRITTEN = "manifest written"
_MOST_PATCHES = 500  # past this, finding their places takes longer than writing everything
_BLOCK_BYTES = 1 << 18


def is_manifest_current(store: Store) -> bool:
    """Whether the files are as they were written, and no row has changed since."""
    return bool(store.index.note(_WRITTEN) == _stamp(store))


def outdate_manifest(store: Store) -> None:
    """Call it in the transaction that changes a row, so that a kill cannot hide the change."""
    store.index.set_note(_WRITTEN, None)


def places_of(store: Store, **filters: Collection[str]) -> set[Place]:
    return {(row.source, row.source_sha256) for row in store.index.rows(**filters)}


def write_manifest(store: Store, changed: Collection[Place] | None = None) -> None:
    """Replace both files. `changed` promises that they are current at every other place."""
    files = {store.manifest_path: ["capture", "portrait"], store.selfies_path: ["selfie"]}
    is_few = changed is not None and len(changed) <= _MOST_PATCHES
    # Where there were no selfies, only the changed sources need be asked.
    had_none = is_few and not store.selfies_path.exists()
    among = {"source_sha256": [sha256 for _, sha256 in changed or ()]} if had_none else {}
    if not store.index.count(role="selfie", **among):
        files.popitem()[0].unlink(missing_ok=True)
    for path, roles in files.items():
        is_patch = is_few and path.exists()
        with atomic_path(path, durable=False) as scratch, scratch.open("wb", _BLOCK_BYTES) as file:
            file.writelines(
                _patched(store, path, roles, changed or ()) if is_patch else _lines(store, roles)
            )
    with store.index.transaction():
        store.index.set_note(_WRITTEN, _stamp(store))


def _lines(store: Store, roles: list[str], **filters: str) -> Iterator[bytes]:
    return (f"{line.json}\n".encode() for line in store.index.lines(role=roles, **filters))


def _patched(
    store: Store, path: Path, roles: list[str], changed: Iterable[Place]
) -> Iterator[bytes]:
    size, done = path.stat().st_size, 0
    with path.open("rb") as old:
        place_at = partial(_place_from, old)
        for name, sha256 in sorted(changed):
            start, end = (
                _line_from(old, search(range(size), (False, name, sha256), key=place_at))
                for search in (bisect_left, bisect_right)
            )
            yield from _between(old, done, start)
            yield from _lines(store, roles, source=name, source_sha256=sha256)
            done = end
        yield from _between(old, done, size)


def _line_from(file: BinaryIO, offset: int) -> int:
    """Go to the first line that starts at this offset or later."""
    file.seek(max(offset - 1, 0))
    if offset:
        file.readline()
    return file.tell()


def _place_from(file: BinaryIO, offset: int) -> tuple[bool, str, str]:
    """That line's place, after whether it is the end of the file, which sorts last."""
    _line_from(file, offset)
    row = orjson.loads(file.readline() or b"{}")
    return not row, row.get("source"), row.get("source_sha256")


def _between(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    return (file.read(min(_BLOCK_BYTES, end - at)) for at in range(start, end, _BLOCK_BYTES))


def _stamp(store: Store) -> list[list[int] | None]:
    paths = store.manifest_path, store.selfies_path
    return [[p.stat().st_size, p.stat().st_mtime_ns] if p.exists() else None for p in paths]
