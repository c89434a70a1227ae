"""`status`: how far a dataset has come, and what is left to shoot."""

import shutil
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

from pcdata.lab.coverage import Coverage, Reshoot, coverage
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.run import detached_decisions, pending_sources, rows_are_current
from pcdata.lab.reshoot_list import write_reshoot_list
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store

_TYPICAL_CAPTURE_BYTES = 4_000_000  # a 12 MP photo and its crops
_SOURCES_WEIGHED = 100


class Counts(Frozen):
    samples: int
    accepted: int
    review: int
    rejected: int
    reasons: dict[str, int]
    origins: dict[str, int]
    near_duplicates: int
    selfies: dict[str, int]
    """By `accepted`, or the reason."""


class Disk(Frozen):
    needed_bytes: int
    """For the captures still missing, at the size of those so far."""
    free_bytes: int


class Status(Frozen):
    subjects: int
    cards: int
    sources: int
    up_to_date: bool
    unbuilt_sources: int
    unfinished_batches: list[int]
    """Ingests that were interrupted. Run the same `ingest` again to finish one."""
    counts: Counts
    coverage: Coverage
    reshoot: list[Reshoot]
    reshoot_list: Path | None
    disk: Disk
    detached_decisions: list[str]


def status(name: str | Path, *, progress: Progress = silent) -> Status:
    """Count a dataset's samples, and list what is left to shoot in `print/reshoot.html`."""
    manifest = Path(name, "manifest.jsonl")  # before the first build, there is no index to restore
    was_built = manifest.is_file() and manifest.stat().st_size
    with open_dataset(
        name, "indexed" if was_built else "stored", reading=True, progress=progress
    ) as store:
        return _status(store)


def _status(store: Store) -> Status:
    ledger, (covered, reshoots) = store.journal.ledger(), coverage(store)
    unbuilt, in_use = pending_sources(store), set(ledger.sources.values())
    return Status(
        subjects=len(store.subjects.keys()),
        cards=len(store.cards.keys()),
        sources=len(ledger.sources),
        up_to_date=not unbuilt and (not ledger.batches or rows_are_current(store)),
        unbuilt_sources=unbuilt,
        unfinished_batches=[n for n, b in ledger.batches.items() if not b.closed and n in in_use],
        counts=count_samples(store),
        coverage=covered,
        reshoot=reshoots,
        reshoot_list=write_reshoot_list(store, reshoots),
        disk=Disk(
            needed_bytes=covered.missing * _bytes_per_capture(store),
            free_bytes=shutil.disk_usage(store.root).free,
        ),
        detached_decisions=detached_decisions(store),
    )


def count_samples(store: Store) -> Counts:
    by: dict[str, Counter[str]] = defaultdict(Counter)
    for group in store.index.groups():
        if group.role == "selfie":
            by["selfies"][group.reason or group.status] += group.samples
            continue
        by["status"][group.status] += group.samples
        by["status"]["duplicate"] += group.samples * group.is_duplicate
        by["origins"][group.origin] += group.samples
        by["reasons"].update({group.reason: group.samples} if group.reason else {})
    return Counts(
        samples=by["origins"].total(),
        **{state: by["status"][state] for state in ("accepted", "review", "rejected")},
        reasons=dict(by["reasons"].most_common()),
        origins=by["origins"],
        near_duplicates=by["status"]["duplicate"],
        selfies=by["selfies"],
    )


def _bytes_per_capture(store: Store) -> int:
    latest = islice(reversed(store.journal.ledger().sources), _SOURCES_WEIGHED)
    samples = list(store.index.samples(source_sha256=list(latest), origin="real", role="capture"))
    if not (counted := sum(s.status == "accepted" and not s.near_duplicate_of for s in samples)):
        return _TYPICAL_CAPTURE_BYTES
    crops = [store.root / path for sample in samples for path in (sample.card, sample.face) if path]
    sources = sum(
        store.index.analysis(key).source.size_bytes for key in {s.source_sha256 for s in samples}
    )
    return (sources + sum(path.stat().st_size for path in crops if path.exists())) // counted
