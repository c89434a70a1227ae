"""Writing `manifest.jsonl` and `selfies.jsonl` from the index."""

from pathlib import Path

from pcdata.store.files import atomic_path
from pcdata.store.store import Store

WRITTEN = "manifest written"


def is_manifest_current(store: Store) -> bool:
    return bool(store.index.note(WRITTEN) == _stamp(store))


def write_manifest(store: Store) -> None:
    _write(store, store.manifest_path, ["capture", "portrait"])
    if store.index.count(role="selfie"):
        _write(store, store.selfies_path, ["selfie"])
    else:
        store.selfies_path.unlink(missing_ok=True)
    with store.index.transaction():
        store.index.set_note(WRITTEN, _stamp(store))


def _write(store: Store, path: Path, roles: list[str]) -> None:
    with atomic_path(path, durable=False) as scratch, scratch.open("wb", 1 << 20) as file:
        file.writelines(f"{line.json}\n".encode() for line in store.index.lines(role=roles))


def _stamp(store: Store) -> list[list[int] | None]:
    paths = store.manifest_path, store.selfies_path
    return [[p.stat().st_size, p.stat().st_mtime_ns] if p.exists() else None for p in paths]
