"""Adding sources to the store, by content, in batches that survive a kill."""

import hashlib
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple, TypeAlias

from pcdata.imaging.formats import read_camera
from pcdata.imaging.simulated_files import is_simulated, simulated_presentation
from pcdata.model import events
from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchSettings
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent
from pcdata.model.records import SourceRecord
from pcdata.store.files import PARTIAL_SUFFIX, atomic_path, sha256_of
from pcdata.store.ledger import Ledger
from pcdata.store.store import Store

# "known": in the dataset already. "erased": withdrawn or replaced, and never taken again.
Outcome: TypeAlias = Literal["new", "known", "erased", "forgotten"]

_CHUNK = 200
_IN_MEMORY_BYTES = 64 << 20


class Added(NamedTuple):
    sha256: str
    outcome: Outcome


class NotTaken(PcdataError):
    """One file cannot be stored. The message says why, and the ingest goes on without it."""


def outcome_for(sha256: str, ledger: Ledger, *, with_forgotten: bool = False) -> Outcome:
    if sha256 in ledger.sources:
        return "known"
    why = ledger.removed.get(sha256)
    if why in ("withdrawn", "replaced"):
        return "erased"
    return "forgotten" if why == "forgotten" and not with_forgotten else "new"


@contextmanager
def open_batch(
    store: Store,
    request: str,
    settings: BatchSettings | None = None,
    *,
    with_forgotten: bool = False,
    close: bool = True,
    progress: Progress = silent,
) -> Iterator["BatchWriter"]:
    """Hold the dataset and add sources to one batch, which exists only if any is new.

    `request` is a hash of what was asked for. If the block does not end well, or `close` is false,
    what was added is kept, and the next call with that `request` goes on with the batch.
    """
    with store.exclusive(progress):
        writer = BatchWriter(store, request, settings or BatchSettings(), with_forgotten)
        try:
            yield writer
        except BaseException:
            writer.flush()
            raise
        writer.flush(close=close)


def add_live_frames(
    store: Store,
    session: str,
    settings: BatchSettings,
    frames: Mapping[str, bytes],
    *,
    live: bool = True,
    close: bool = False,
) -> list[Added]:
    """Store JPEG frames by name, and return once they and the journal are on the disk.

    Calls with one `session` and `settings` fill one batch, until `close`. With `live` false, the
    files are a camera's own stills.
    """
    with open_batch(store, digest("live", session, settings), settings, close=close) as batch:
        return [batch.add_bytes(content, name, live=live) for name, content in frames.items()]


class BatchWriter:
    """`fields` are SourceRecord's: role, origin, subject_id, original_id, truth, camera.

    A file that pcdata simulated keeps that origin, whatever the caller says.
    """

    def __init__(
        self, store: Store, request: str, settings: BatchSettings, with_forgotten: bool
    ) -> None:
        self._store, self._request, self._settings = store, request, settings
        self._with_forgotten = with_forgotten
        self._ledger = store.journal.ledger()
        self._pending: dict[str, None] = {}
        batches = self._ledger.batches.values()
        self.number = next(
            (b.number for b in batches if b.request == request and not b.closed), None
        )
        """None until a source of this batch is in the journal."""
        self.counts: Counter[Outcome] = Counter()

    def add_file(self, path: Path, name: str | None = None, **fields: Any) -> Added:
        """Copy a file in and verify the copy. `name` is by default the file's own."""
        if path.stat().st_size <= _IN_MEMORY_BYTES:
            return self.add_bytes(path.read_bytes(), name or path.name, **fields)
        return self._add(sha256_of(path), path, name or path.name, fields)

    def add_bytes(self, content: bytes, name: str, **fields: Any) -> Added:
        return self._add(hashlib.sha256(content).hexdigest(), content, name, fields)

    def flush(self, *, close: bool = False) -> None:
        """Put what was added in the journal. Only then does it count."""
        happened: list[events.Event] = []
        number = self.number or max(self._ledger.batches, default=0) + 1
        if self._pending and self.number is None:
            happened.append(
                events.BatchOpened(batch=number, settings=self._settings, request=self._request)
            )
        if self._pending:
            happened.append(events.SourcesAdded(batch=number, sources=tuple(self._pending)))
        if close and (self._pending or self.number):
            happened.append(events.BatchClosed(batch=number))
        if happened:
            self._store.journal.append(*happened)
            self._ledger, self.number, self._pending = self._store.journal.ledger(), number, {}

    def _add(self, sha256: str, content: bytes | Path, name: str, fields: dict[str, Any]) -> Added:
        outcome = outcome_for(sha256, self._ledger, with_forgotten=self._with_forgotten)
        if sha256 in self._pending:
            outcome = "known"
        elif outcome == "new" or (outcome == "known" and sha256 not in self._store.sources):
            self._put(sha256, content, name, fields)
        elif outcome == "known":  # a copy that was lost or damaged is mended
            _copy(content, self._store.source_path(self._store.sources[sha256]), sha256)
        if outcome == "new":
            self._pending[sha256] = None
        if len(self._pending) >= _CHUNK:
            self.flush()
        self.counts[outcome] += 1
        return Added(sha256, outcome)

    def _put(self, sha256: str, content: bytes | Path, name: str, fields: dict[str, Any]) -> None:
        shelf, name = self._store.sources, plain_name(name)
        suffix = shelf[sha256].suffix if sha256 in shelf else _suffix(name)
        path = shelf.path(sha256, suffix)
        _copy(content, path, sha256)
        camera = read_camera(path)
        described = {"camera": camera, "size_bytes": path.stat().st_size} | fields
        if is_simulated(path, name, camera):
            described["origin"] = "simulated"
            if presentation := simulated_presentation(path):
                described["truth"] = {"presentation": presentation} | (fields.get("truth") or {})
        shelf.put(sha256, SourceRecord(sha256=sha256, suffix=suffix, name=name, **described))


def plain_name(name: str) -> str:
    """The same text on every system, and valid UTF-8 whatever bytes the name had."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _suffix(name: str) -> str:
    suffix = PurePath(name).suffix.lower()
    is_plain = re.fullmatch(r"\.[a-z0-9]{1,8}", suffix) and suffix != PARTIAL_SUFFIX
    return suffix if is_plain else ".bin"


def _copy(content: bytes | Path, target: Path, sha256: str) -> None:
    def holds_it(path: Path) -> bool:
        if isinstance(content, bytes):
            return path.read_bytes() == content
        return sha256_of(path) == sha256

    if target.exists() and holds_it(target):
        return
    with atomic_path(target) as scratch:
        if isinstance(content, bytes):
            scratch.write_bytes(content)
        else:
            shutil.copyfile(content, scratch)
        if holds_it(scratch):
            return
        if isinstance(content, Path) and sha256_of(content) != sha256:
            raise NotTaken(f"{content.name} changed while it was copied; ingest it again")
        raise PcdataError(f"A copy in {target.parent} did not read back whole. Check that disk.")
