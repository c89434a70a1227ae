"""The journal: entries that are written once, under names that no other copy can give.

An entry's name starts with a clock that runs ahead of every entry that its writer knew, so sorting
the names orders the entries of any number of joined copies. Each entry names those that it follows,
and `store/heads` names the last, so the loss of any one is noticed.
"""

import re
import secrets
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import orjson
from filelock import FileLock
from pydantic import ValidationError

from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchEvent, BatchOpened, Event, JournalEntry, SourcesAdded
from pcdata.model.ids import digest
from pcdata.model.version import __version__
from pcdata.store.files import names_in, write_atomic
from pcdata.store.ledger import DecisionLog, Ledger
from pcdata.store.personal_data import Derived
from pcdata.store.shelf import checksum, damaged

_NAME = re.compile(r"[0-9]{16}-[0-9a-f]{12}")
_ENTRY = re.compile(rf"/({_NAME.pattern})\.json(?=/)")  # one search is quicker than thousands
_WORTH_A_SNAPSHOT = 200  # events
_SNAPSHOT_VERSION = f"{__version__}/3"  # raise it when the same entries give another ledger
_SEAL = b'{"checksum":"%s","entry":%s}'
_CONTENT_AT = len(_SEAL % (checksum(b"").encode(), b"")) - 1


class Journal:
    _marks: set[str] | None  # what `store/heads` held when it was last read

    def __init__(self, folder: Path, dataset_id: str, lock: FileLock) -> None:
        self.folder, self._heads_folder = folder, folder.with_name("heads")
        self.lock = lock
        """Hold it from reading the ledger to appending, where the one depends on the other."""
        self._dataset_id = dataset_id
        self._snapshot = Derived.LEDGER.within(folder.parent.parent) / "snapshot.json"
        self._start_again()

    def ledger(self) -> Ledger:
        """The present state, with whatever other processes have appended. Do not change it."""
        if self._marks != self._marked():
            with self.lock:
                self._catch_up()
        return self._ledger

    def append(self, *happened: Event) -> None:
        """Write the events as one entry, which is on the disk when this returns."""
        with self.lock:
            whole = completed(happened, self.ledger())
            clock = max(time.time_ns() // 1000, int(self._last[:16] or 0) + 1)
            name = entry_name(clock, secrets.token_hex(6))
            self.write(name, sorted(self._heads), whole)
            self.mark_head(name)
            for earlier in self._marks or ():
                (self._heads_folder / earlier).unlink(missing_ok=True)
            self._take(name, self._read(name))
            self._reach({name})

    def erase(self, scrub: Callable[[Event], Event | None]) -> None:
        """Rewrite or drop events. For erasure alone: a curator's note may name a person."""
        with self.lock:
            self._snapshot.unlink(missing_ok=True)
            for name in self._names():
                entry = self._read(name)
                if (kept := tuple(filter(None, map(scrub, entry.events)))) != entry.events:
                    self.write(name, entry.follows, kept)
            self._start_again()
            self.append()  # by which other processes know to read it all again

    def check(self) -> None:
        """Read every entry again, and raise if one is lost or changed."""
        with self.lock:
            self._read_all(self._marked(), self._names())

    def entries(self) -> list[Path]:
        return list(map(self.path, self._names()))

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def write(self, name: str, follows: Sequence[str], happened: Sequence[Event]) -> None:
        entry = JournalEntry(dataset_id=self._dataset_id, follows=follows, events=happened)
        content = entry.model_dump_json().encode()
        write_atomic(self.path(name), _SEAL % (checksum(content).encode(), content))

    def mark_head(self, name: str) -> None:
        write_atomic(self._heads_folder / name, b"")

    def _start_again(self) -> None:
        self._ledger, self._last = Ledger(), ""
        self._count = self._unsaved = 0  # entries taken; events taken since the snapshot
        self._heads: set[str] = set()  # the entries that no other follows
        self._marks = None

    def _catch_up(self) -> None:
        marks, names = self._marked(), self._names()
        if not self._count:
            self._load_snapshot()
        if not self._carry_on(marks, names):
            self._read_all(marks, names)

    def _carry_on(self, marks: set[str], names: list[str]) -> bool:
        """Take the new entries, if they only lengthen the chain that is known.

        After anything else, known entries may have changed: an erasure ends with an empty entry,
        and a copy that is laid over the store brings its own head.
        """
        fresh = names[self._count :]
        is_whole = names[self._count - 1 : self._count] == [self._last]
        if not is_whole or not marks <= {*fresh, *(self._marks or ())}:
            return False
        for name in fresh:
            entry = self._read(name)
            if not entry.events or set(entry.follows) != self._heads:
                return False
            self._take(name, entry)
        self._reach(marks)
        return True

    def _read_all(self, marks: set[str], names: list[str]) -> None:
        self._snapshot.unlink(missing_ok=True)  # it may hold a note that was erased since
        self._start_again()
        self._require(marks, present := set(names))
        for name in names:
            entry = self._read(name)
            self._require(entry.follows, present)
            self._take(name, entry)
        self._reach(marks)

    def _take(self, name: str, entry: JournalEntry) -> None:
        for event in entry.events:
            self._ledger.apply(event)
        self._heads, self._last = self._heads.difference(entry.follows) | {name}, name
        self._count, self._unsaved = self._count + 1, self._unsaved + len(entry.events)

    def _reach(self, marks: set[str]) -> None:
        self._marks = marks
        if self._unsaved >= _WORTH_A_SNAPSHOT:
            self._save_snapshot(marks)

    def _save_snapshot(self, marks: set[str]) -> None:
        ledger, self._unsaved = self._ledger, 0
        others = JournalEntry(dataset_id="", follows=sorted(self._heads), events=ledger.others)
        place = orjson.dumps([self._count, self._last, sorted(marks)])
        content = b"\n".join([place, others.model_dump_json().encode(), *ledger.history.kept()])
        with suppress(OSError):  # it only saves time
            write_atomic(self._snapshot, self._seal(content) + content, durable=False)

    def _load_snapshot(self) -> None:
        try:
            with self._snapshot.open("rb") as file:
                seal, content = file.readline(), file.read()
        except OSError:
            return
        if seal == self._seal(content):
            place, others, *decisions = content.split(b"\n")
            entry = JournalEntry.model_validate_json(others)
            self._ledger = Ledger(history=DecisionLog(decisions))
            for event in entry.events:
                self._ledger.apply(event)
            self._count, self._last, marks = orjson.loads(place)
            self._heads, self._marks = set(entry.follows), set(marks)

    def _seal(self, snapshot: bytes) -> bytes:
        return orjson.dumps([_SNAPSHOT_VERSION, self._dataset_id, zlib.crc32(snapshot)]) + b"\n"

    def _require(self, names: Iterable[str], present: set[str]) -> None:
        for name in names:
            if name not in present:
                fix = "Restore it from a backup or another copy, or let the copying finish"
                raise PcdataError(f"{self.path(name)} is missing. {fix}.")

    def _read(self, name: str) -> JournalEntry:
        path = self.path(name)
        sealed = path.read_bytes()
        content = sealed[_CONTENT_AT:-1]
        if sealed != _SEAL % (checksum(content).encode(), content):
            raise damaged(path)
        try:
            entry = JournalEntry.model_validate_json(content)
        except ValidationError as error:
            raise PcdataError(f"A newer pcdata wrote {path}. Upgrade pcdata.") from error
        if entry.dataset_id != self._dataset_id:
            raise PcdataError(
                f"{self.folder.parent} mixes two datasets that were made apart, and only copies of "
                "one dataset can be joined. Restore it from a backup."
            )
        return entry

    def _names(self) -> list[str]:
        return sorted(_ENTRY.findall("/".join(["", *names_in(self.folder), ""])))

    def _marked(self) -> set[str]:
        return set(filter(_NAME.fullmatch, names_in(self._heads_folder)))


def entry_name(clock: int, unique: str) -> str:
    return f"{clock:016d}-{unique}"


def completed(happened: Iterable[Event], ledger: Ledger) -> list[Event]:
    """Add to each event what its writer knew, so that it means the same in any other copy."""
    opened: dict[int, str] = {}
    done = []
    for event in happened:
        known: dict[str, object] = {}
        if isinstance(event, BatchOpened):
            opened[event.batch] = digest(event.batch, event.when, event.request)
        if isinstance(event, BatchEvent):
            known["batch_id"] = opened.get(event.batch) or ledger.batches[event.batch].batch_id
        if isinstance(event, SourcesAdded):
            known["despite_forgotten"] = tuple(
                source for source in event.sources if ledger.removed.get(source) == "forgotten"
            )
        done.append(event.model_copy(update=known))
    return done
