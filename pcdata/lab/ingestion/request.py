"""What an ingest was asked for, and what came of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pydantic import Field

from pcdata.lab.ingestion.batches import batch_settings, rig_warnings
from pcdata.lab.ingestion.selection import Period
from pcdata.lab.ingestion.walking import Found
from pcdata.model.base import Frozen
from pcdata.model.events import BatchSettings
from pcdata.model.ids import digest
from pcdata.store.store import Store


class Ingested(Frozen):
    """Counts of files. After a dry run, what they would be."""

    dry_run: bool = False
    batch: int | None = None
    """Null if nothing was new."""
    new: int = 0
    new_bytes: int = 0
    known: int = 0
    """In the dataset already, under this name or another."""
    junk: int = 0
    live_clips: int = 0
    out_of_range: int = 0
    forgotten: int = 0
    """Deleted by `forget` before, and not taken again."""
    erased: int = 0
    """Erased by a withdrawal, and never taken again."""
    new_files: list[str] = Field(default_factory=list)
    """Listed by a dry run only."""
    unsupported: list[str] = Field(default_factory=list)
    """Stored, though empty or of no format that pcdata reads."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """Files that were not stored, and why."""
    warnings: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Request:
    """What an ingest was asked for."""

    paths: tuple[Path, ...]
    settings: BatchSettings
    period: Period
    selfies: bool = False
    with_forgotten: bool = False

    @classmethod
    def of(
        cls,
        store: Store,
        paths: str | Path | Iterable[str | Path],
        *,
        since: str | date | None = None,
        until: str | date | None = None,
        selfies: bool = False,
        with_forgotten: bool = False,
        **settings: str | None,
    ) -> "Request":
        given = tuple(map(Path, [paths] if isinstance(paths, str | Path) else paths))
        return cls(
            given, batch_settings(store, settings), Period.of(since, until), selfies, with_forgotten
        )

    def warnings(self, store: Store) -> list[str]:
        return [] if self.selfies else rig_warnings(store, self.settings)

    @property
    def key(self) -> str:
        places = [ascii(str(path.resolve())) for path in self.paths]
        return digest(places, self.settings, self.period, self.selfies)


@dataclass
class Tally:
    """What became of the files so far."""

    batch: int | None = None
    counts: Counter[str] = field(default_factory=Counter)
    new: dict[str, Found] = field(default_factory=dict)
    known_batches: set[int] = field(default_factory=set)
    unsupported: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def new_bytes(self) -> int:
        return sum(found.size_bytes for found in self.new.values())

    def report(self, store: Store, request: Request, *, dry_run: bool = False) -> Ingested:
        batches, warnings = store.journal.ledger().batches, request.warnings(store)
        for number in sorted(self.known_batches):
            if request.settings not in (BatchSettings(), batches[number].settings):
                warnings.append(
                    f"Files that are in batch {number} already keep its settings. To change "
                    f"them, use `pcdata batches {store.argument} --amend {number}`."
                )
        return Ingested(
            **self.counts,
            dry_run=dry_run,
            batch=self.batch,
            new_bytes=self.new_bytes,
            new_files=[found.label for found in self.new.values()] if dry_run else [],
            unsupported=self.unsupported,
            left_out=self.left_out,
            warnings=warnings,
        )
