"""Bringing a dataset's index, crops and manifest up to date, doing only what has changed."""

import os
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from pcdata.lab.pipeline.job import Job, Stage, analyse, failed
from pcdata.lab.pipeline.manifest import WRITTEN, is_manifest_current, write_manifest
from pcdata.lab.pipeline.near_duplicates import mark_near_duplicates
from pcdata.lab.pipeline.rows import RowMaker
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.model.sample import Analysis
from pcdata.store.index import crops_of
from pcdata.store.ledger import Ledger
from pcdata.store.store import Store
from pcdata.workers import Crashed, run_tasks

Item = TypeVar("Item")
_FILLED = "has been updated"
_ADDED_AGAIN = "sources added again"
_UNMARKED = "cards to search for duplicates"
_COMMIT_EVERY_S = 2
_ROWS_A_COMMIT = 5000


@dataclass(frozen=True)
class Update:
    analysed: int
    """How many sources were looked at."""
    changed: list[str]
    """The sources whose rows were made again or removed."""
    detached: list[str]
    """Ids of samples that people decided on, whose place holds no card any more."""


def update(
    store: Store,
    *,
    only: Collection[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Update:
    """`only` limits the work to those sources. An interrupted update goes on where it stopped."""
    with store.exclusive(progress):
        if not store.index.note(_FILLED) and store.manifest_path.exists():
            only = None  # the index is new, and a manifest of just those would lose the rest
        removed = _drop_removed(store, only)
        _invalidate_added_again(store)
        todo = _jobs(store, only)
        if todo:
            _analyse(store, todo, jobs, scheduler, progress)
        changed = _make_rows(store, only, progress)
        if not is_manifest_current(store):
            write_manifest(store)
        if only is None:
            _delete_stray_crops(store)
        with store.index.transaction():
            store.index.set_note(_FILLED, True)
        return Update(len(todo), removed + changed, detached_decisions(store))


def discard_damaged_crops(store: Store, progress: Progress = silent) -> None:
    """Have the next update make again every crop that is not as it was written."""
    expected = store.index.crop_checksums()
    checked = track(expected, "Checking crops", len(expected), progress)
    damaged = [s for s, crops, checksum in checked if _crops_checksum(store, crops) != checksum]
    with store.index.transaction():
        store.index.invalidate(damaged)


def _crops_checksum(store: Store, crops: list[str]) -> int | None:
    checksum = 0
    for crop in crops:
        try:
            checksum = zlib.crc32((store.root / crop).read_bytes(), checksum)
        except FileNotFoundError:
            return None
    return checksum


def pending_sources(store: Store) -> int:
    """How many sources the next build has to look at."""
    return len(_jobs(store, None, check_crops=False))


def is_up_to_date(store: Store) -> bool:
    """Whether the manifest says what the findings, the recipe and the journal now add up to."""
    if not store.journal.ledger().batches:
        return True
    return is_manifest_current(store) and not _stale_rows(store, RowMaker(store), None)


def detached_decisions(store: Store) -> list[str]:
    ledger = store.journal.ledger()
    if not ledger.decisions:
        return []
    live = set(map(ledger.identity, store.index.sources()))
    decided = {k for k, d in ledger.decisions.items() if d.source in live and d.after != Curation()}
    return sorted(
        decided - {row[0] for row in store.index.select(["sample_id"], sample_id=decided)}
    )


def _decisions_by_source(ledger: Ledger) -> dict[str, list[Decision]]:
    by_source = defaultdict(list)
    for decision in ledger.decisions.values():
        by_source[decision.source].append(decision)
    return by_source


def _drop_removed(store: Store, only: Collection[str] | None) -> list[str]:
    index, live = store.index, store.journal.ledger().sources
    gone = {source: entry for source, entry in index.sources(only).items() if source not in live}
    for _, _, crops in gone.values():
        for crop in crops.split():
            (store.root / crop).unlink(missing_ok=True)
    with index.transaction():
        _note_change(store, gone)
        for source in gone:
            index.drop(source)
    return list(gone)


def _invalidate_added_again(store: Store) -> None:
    """A file that was ingested again, here or in another copy, may have another name or role."""
    index, counts = store.index, store.journal.ledger().added_again
    if counts != (known := index.note(_ADDED_AGAIN) or {}):
        with index.transaction():
            index.invalidate(source for source in counts if counts[source] != known.get(source))
            index.set_note(_ADDED_AGAIN, counts)


def _jobs(store: Store, only: Collection[str] | None, *, check_crops: bool = True) -> list[Job]:
    ledger, stage, known = store.journal.ledger(), Stage.of(store), store.index.sources(only)
    decisions = _decisions_by_source(ledger)
    on_disk = set(_crops_on_disk(store)) if check_crops and only is None else None
    plain_keys: dict[str | None, bool] = {}
    todo = []
    for source in ledger.sources if only is None else filter(ledger.sources.__contains__, only):
        key, _, crops = known.get(source, (None, None, ""))
        fixes = tuple(
            d for d in decisions.get(ledger.identity(source), ()) if d.after.is_correction
        )
        if key not in plain_keys:
            plain_keys[key] = stage.is_current(key, ())
        is_current = stage.is_current(key, fixes) if fixes else plain_keys[key]
        if not is_current or (on_disk is not None and not on_disk.issuperset(crops.split())):
            todo.append(Job(stage, source, fixes))
    return todo


def _analyse(
    store: Store, todo: list[Job], jobs: int | None, scheduler: str | None, progress: Progress
) -> None:
    index = store.index
    with index.transaction():  # their crops are about to be overwritten
        index.invalidate(job.source for job in todo)
        index.set_note(WRITTEN, None)
    results = run_tasks(analyse, todo, jobs=jobs, scheduler=scheduler, shared=[store.root])
    for batch in _every_few_seconds(track(results, "Reading sources", len(todo), progress)):
        with index.transaction():
            for job, result in batch:
                if isinstance(result, Crashed):
                    source = store.sources[job.source]
                    result = Analysis(source=source, findings=(failed(source, "crashed"),))
                key = job.stage.key_of(result, job.corrections)
                index.put_analysis(result, key, _crops_checksum(store, crops_of(result)))


def _every_few_seconds(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch, started = [], time.monotonic()
    for item in items:
        batch.append(item)
        if time.monotonic() - started > _COMMIT_EVERY_S:
            yield batch
            batch, started = [], time.monotonic()
    yield batch


def _stale_rows(store: Store, maker: RowMaker, only: Collection[str] | None) -> dict[str, str]:
    """The sources whose rows are out of date, each with the key that they should have."""
    ledger = store.journal.ledger()
    decisions = _decisions_by_source(ledger)
    batch_keys = {n: digest(maker.key, n, batch.settings) for n, batch in ledger.batches.items()}
    stale = {}
    for source, (_, rows_key, _) in store.index.sources(only).items():
        key = batch_keys.get(ledger.sources.get(source, 0), "removed")
        if made := decisions.get(ledger.identity(source)):
            key = digest(key, *(decision.model_dump_json() for decision in made))
        if key != rows_key:
            stale[source] = key
    return stale


def _make_rows(store: Store, only: Collection[str] | None, progress: Progress) -> list[str]:
    index, ledger, maker = store.index, store.journal.ledger(), RowMaker(store)
    decisions, stale = _decisions_by_source(ledger), _stale_rows(store, maker, only)
    waiting = track(stale, "Labelling", len(stale), progress if len(stale) > 1000 else silent)
    while chunk := list(islice(waiting, _ROWS_A_COMMIT)):
        with index.transaction():
            _note_change(store, chunk)
            for source in chunk:
                batch, made = (
                    ledger.batches[ledger.sources[source]],
                    decisions[ledger.identity(source)],
                )
                index.put_rows(
                    source, stale[source], maker.rows(index.analysis(source), batch, made)
                )
            _note_change(store, chunk)
    if unmarked := index.note(_UNMARKED):
        with index.transaction():
            for card_id in unmarked:
                mark_near_duplicates(index, card_id)
            index.set_note(_UNMARKED, [])
    return list(stale)


def _note_change(store: Store, sources: Collection[str]) -> None:
    """In the change's own transaction, so that a kill cannot leave the rest undone unnoticed."""
    if sources:
        index = store.index
        cards = {card_id for (card_id,) in index.count_by(["card_id"], source_sha256=list(sources))}
        index.set_note(_UNMARKED, sorted({*(index.note(_UNMARKED) or ()), *filter(None, cards)}))
        index.set_note(WRITTEN, None)


def _crops_on_disk(store: Store) -> Iterator[str]:
    for folder, _, names in os.walk(store.crops):
        prefix = os.path.relpath(folder, store.root).replace(os.sep, "/")
        yield from (f"{prefix}/{name}" for name in names)


def _delete_stray_crops(store: Store) -> None:
    wanted = {crop for _, _, crops in store.index.sources().values() for crop in crops.split()}
    for crop in set(_crops_on_disk(store)) - wanted:
        (store.root / crop).unlink(missing_ok=True)
