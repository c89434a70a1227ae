"""The journal: numbered entries that are written once, and the state that they add up to."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from pcdata.model import events
from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchSettings, Decision, Event, JournalEntry
from pcdata.store.files import write_atomic
from pcdata.store.shelf import read_record


@dataclass(frozen=True)
class Batch:
    number: int
    when: str
    settings: BatchSettings
    request: str
    closed: bool = False


@dataclass
class Ledger:
    """The state that the journal's events add up to."""

    batches: dict[int, Batch] = field(default_factory=dict)
    sources: dict[str, int] = field(default_factory=dict)  # hash -> batch
    removed: dict[str, str] = field(default_factory=dict)  # hash -> why, or "replaced"
    history: list[Decision] = field(default_factory=list)
    decisions: dict[str, Decision] = field(default_factory=dict)  # the latest of each sample
    identities: dict[str, str] = field(default_factory=dict)  # blanked copy -> ingested file
    withdrawn_subjects: set[str] = field(default_factory=set)
    withdrawn_cards: set[str] = field(default_factory=set)
    releases: list[events.Release] = field(default_factory=list)
    results: set[str] = field(default_factory=set)  # paths

    def apply(self, event: Event) -> None:
        match event:
            case events.BatchOpened():
                batch = Batch(event.batch, event.when, event.settings, event.request)
                self.batches[event.batch] = batch
            case events.BatchClosed():
                self.batches[event.batch] = replace(self.batches[event.batch], closed=True)
            case events.BatchAmended():
                batch = replace(self.batches[event.batch], settings=event.settings)
                self.batches[event.batch] = batch
            case events.SourcesAdded():
                for source in event.sources:
                    self.sources.setdefault(source, event.batch)
                    self.removed.pop(source, None)
            case events.SourcesRemoved():
                for source in event.sources:
                    self.sources.pop(source, None)
                    self.removed[source] = event.why
            case events.SourceReplaced():
                self.sources[event.new] = self.sources.pop(event.old)
                self.identities[event.new] = self.identity(event.old)
                self.removed[event.old] = "replaced"
            case Decision():
                self.history.append(event)
                self.decisions[event.sample_id] = event
            case events.Withdrawal():
                self.withdrawn_subjects.add(event.subject_id)
                self.withdrawn_cards.update(event.card_ids)
            case events.Release():
                self.releases.append(event)
            case events.ResultsSaved():
                self.results.add(event.path)

    def identity(self, source: str) -> str:
        return self.identities.get(source, source)


class Journal:
    def __init__(self, folder: Path, lock: FileLock) -> None:
        self.folder = folder
        self.lock = lock
        """Hold it from reading the ledger to appending, where the one depends on the other."""
        self._ledger = Ledger()
        self._last = 0

    def ledger(self) -> Ledger:
        """The present state, with whatever other processes have appended. Do not change it."""
        with self.lock:
            fresh = self.entries() if self._last == 0 else self._following()
            for path in fresh:
                if int(path.stem) != self._last + 1:
                    missing = self._path(self._last + 1)
                    raise PcdataError(f"{missing} is missing. Restore it from a backup.")
                for event in read_record(path, JournalEntry).events:
                    self._ledger.apply(event)
                self._last = int(path.stem)
            return self._ledger

    def append(self, *happened: Event) -> None:
        """On the disk when this returns."""
        with self.lock:
            self.ledger()
            _write(self._path(self._last + 1), JournalEntry(events=happened))

    def erase(self, scrub: Callable[[Event], Event | None]) -> None:
        """Rewrite or drop events. For erasure alone: a curator's note may name a person."""
        with self.lock:
            for path in self.entries():
                old = read_record(path, JournalEntry).events
                new = tuple(filter(None, map(scrub, old)))
                if new != old:
                    _write(path, JournalEntry(events=new))
            self._ledger, self._last = Ledger(), 0

    def entries(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 8 + ".json"))

    def _following(self) -> list[Path]:
        paths: list[Path] = []
        while (path := self._path(self._last + len(paths) + 1)).exists():
            paths.append(path)
        return paths

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:08d}.json"


def _write(path: Path, entry: JournalEntry) -> None:
    write_atomic(path, entry.model_dump_json().encode())
