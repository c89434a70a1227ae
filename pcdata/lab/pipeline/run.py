"""Bringing a dataset's index, crops and manifest up to date, doing only what has changed."""

import os
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from pcdata.lab.issuing.card_files import restore_references
from pcdata.lab.pipeline.job import AnalysisSettings, Job, failed
from pcdata.lab.pipeline.manifest import (
    is_manifest_current,
    outdate_manifest,
    places_of,
    write_manifest,
)
from pcdata.lab.pipeline.rows import RowMaker, mark_near_duplicates
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Analysis
from pcdata.store.index import crops_of
from pcdata.store.ledger import Ledger
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS, Crashed, run_tasks

# The index's notes
_FILLED = "has been updated"
_APPLIED = "journal applied up to"
_ADDED_AGAIN = "sources added again"
_UNMARKED = "cards to search for duplicates"
_COMMIT_EVERY_S = 2
_SOURCES_A_COMMIT, _MOST_COMMITS = 5000, 6
_LONG_CLIP_BYTES = 16 << 20


class Update(NamedTuple):
    analysed: int
    """How many sources were looked at."""
    changed: list[str]
    """The sources whose rows were made again or removed."""
    erased: int = 0
    """How many sources were then erased or blanked, for showing a withdrawn person."""


def update(
    store: Store,
    *,
    only: Collection[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Update:
    """Read the sources that are new or changed, make their rows, and write the manifest.

    `only` limits the reading to those sources and the ones that people corrected. An interrupted
    update goes on where it stopped.
    """
    with store.exclusive(progress):
        if not store.index.note(_FILLED) and store.manifest_path.exists():
            only = None  # the index is new, and a manifest of just those would lose the rest
        ledger, maker = store.journal.ledger(), RowMaker(store)
        mark = _mark(ledger, maker)
        touched = None if only is None or only else _decided_since(store, mark)
        can_patch = touched is not None and is_manifest_current(store)
        places = places_of(store, source_sha256=touched or ())
        removed = _drop_removed(store, touched)
        _invalidate_added_again(store)
        if only is not None:
            jobs = jobs if only else IN_PROCESS
            corrected = map(ledger.present, ledger.history.corrected)
            only = {*only, *(corrected if touched is None else touched)}
        if todo := _jobs(store, only):
            _analyse(store, todo, jobs, scheduler, progress)
        changed = _make_rows(store, maker, touched, progress)
        twinned = _mark_duplicates(store)
        if can_patch:
            places |= places_of(store, source_sha256=changed) | places_of(store, sample_id=twinned)
        if not is_manifest_current(store):
            write_manifest(store, places if can_patch else None)
        if only is None:
            _delete_stray_crops(store)
        if store.index.note(_APPLIED) != mark:
            with store.index.transaction():
                store.index.set_note(_FILLED, True)
                store.index.set_note(_APPLIED, mark)
        return Update(len(todo), removed + changed)


def is_filled(store: Store) -> bool:
    """Whether the index has rows to go by. It is disposable, so it may have lost them."""
    has_rows = store.index.note(_FILLED) and any(store.index.rows())
    return bool(has_rows or not store.journal.ledger().sources)


def rows_are_current(store: Store) -> bool:
    """Whether the manifest says what the findings, the recipe and the journal now add up to."""
    ledger, maker = store.journal.ledger(), RowMaker(store)
    is_applied = store.index.note(_APPLIED) == _mark(ledger, maker)
    return is_manifest_current(store) and (is_applied or not _stale_rows(store, maker, None))


def _mark(ledger: Ledger, maker: RowMaker) -> list[Any]:
    """How far the journal has come, and with which recipe and subject table."""
    last = ledger.history[-1].step if ledger.history else None
    return [maker.key, ledger.changes, len(ledger.history), last]


def _decided_since(store: Store, now: list[Any]) -> set[str] | None:
    """The sources decided on since the last update, or None if more than that has happened."""
    *then, decisions, last = store.index.note(_APPLIED) or [0, None]
    ledger = store.journal.ledger()
    steps = [decision.step for decision in ledger.history[max(decisions - 1, 0) : decisions]]
    if then != now[:2] or decisions > now[2] or steps != [last][:decisions]:
        return None
    return {ledger.present(decision.source) for decision in ledger.history[decisions:]}


def discard_damaged_crops(store: Store, progress: Progress = silent) -> None:
    """Have the next update make again every crop that is not as it was written."""
    known = store.index.sources()
    damaged = [
        key
        for key, source in track(known.items(), "Checking crops", len(known), progress)
        if source.crops and _crops_checksum(store, source.crops) != source.crops_checksum
    ]
    with store.index.transaction():
        store.index.invalidate(damaged)


def _crops_checksum(store: Store, crops: Sequence[str]) -> int | None:
    checksum = 0
    for crop in crops:
        try:
            checksum = zlib.crc32((store.root / crop).read_bytes(), checksum)
        except FileNotFoundError:
            return None
    return checksum


def pending_sources(store: Store) -> int:
    """Count the sources that the next build has to look at."""
    return len(_jobs(store, None, check_crops=False))


def detached_decisions(store: Store) -> list[str]:
    """List the samples that people decided on, and that the build no longer finds."""
    ledger = store.journal.ledger()
    missing = map(ledger.history.latest, store.index.lacking(ledger.history.sample_ids()))
    held = [decision for decision in missing if decision and decision.after != Curation()]
    built = store.index.sources(ledger.present(decision.source) for decision in held)
    return sorted(d.sample_id for d in held if ledger.present(d.source) in built)


def _drop_removed(store: Store, only: Collection[str] | None) -> list[str]:
    index, live = store.index, store.journal.ledger().sources
    gone = {source: entry for source, entry in index.each_source(only) if source not in live}
    for entry in gone.values():
        for crop in entry.crops:
            (store.root / crop).unlink(missing_ok=True)
    with index.transaction():
        _note_change(store, index.count_by("card_id", source_sha256=list(gone)))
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
    ledger, settings = store.journal.ledger(), AnalysisSettings.of(store)
    on_disk = set(_crops_on_disk(store)) if check_crops and only is None else None
    is_current, history = cache(partial(settings.is_current, corrections=())), ledger.history

    def corrections(source: str) -> tuple[Decision, ...]:
        identity = ledger.identity(source)
        made = history.latest_on(identity) if identity in history.corrected else ()
        return tuple(d for d in made if d.after.is_correction)

    def job(source: str) -> Job:
        decisions = tuple(history.latest_on(ledger.identity(source)))
        return Job(settings, source, corrections(source), decisions)

    todo = dict.fromkeys(
        ledger.sources if only is None else filter(ledger.sources.__contains__, only)
    )
    for source, indexed in store.index.each_source(only):
        key, fixes = indexed.result_key, corrections(source)
        has_crops = on_disk is None or on_disk.issuperset(indexed.crops)
        if has_crops and (settings.is_current(key, fixes) if fixes else is_current(key)):
            todo.pop(source, None)
    return list(map(job, todo))


def _analyse(
    store: Store, todo: list[Job], jobs: int | None, scheduler: str | None, progress: Progress
) -> None:
    index, todo = store.index, [_with_earlier(store, job) for job in todo]
    with index.transaction():  # their crops are about to be overwritten
        index.invalidate(job.source for job in todo)
        outdate_manifest(store)
        index.set_note(_APPLIED, None)
    restore_references(store, jobs, progress)
    run = partial(run_tasks, jobs=jobs, scheduler=scheduler, shared=[store.root])
    results = _results(store, todo, run, progress)
    for batch in _every_few_seconds(track(results, "Reading sources", len(todo), progress)):
        with index.transaction():
            for job, result in batch:
                if isinstance(result, Crashed):
                    source = store.sources[job.source]
                    result = Analysis(source=source, findings=(failed(source, "crashed"),))
                key = job.settings.key_of(result, job.corrections)
                index.put_analysis(result, key, _crops_checksum(store, crops_of(result)))


def _with_earlier(store: Store, job: Job) -> Job:
    """A clip that was only corrected goes on from its last result, if its crops are intact."""
    if any(decision.frame is not None for decision in job.decisions):
        for _, indexed in store.index.each_source([job.source]):
            is_same = job.settings.is_current_but_for_corrections(indexed.result_key)
            if is_same and _crops_checksum(store, indexed.crops) == indexed.crops_checksum:
                return replace(job, earlier=store.index.analysis(job.source))
    return job


def _results(
    store: Store, todo: list[Job], run: Callable[..., Iterator[Any]], progress: Progress
) -> Iterator[tuple[Job, Analysis | Crashed]]:
    """A worker takes a whole source, but all of them share each long clip."""
    from pcdata.imaging.formats import is_video
    from pcdata.lab.pipeline.analysis import analyse  # OpenCV and dlib

    def is_long_clip(source: SourceRecord) -> bool:
        path = store.source_path(source)
        return source.size_bytes > _LONG_CLIP_BYTES and path.exists() and is_video(path)

    def spread(name: str, function: Callable[[Any], Any], tasks: list[Any]) -> list[Any]:
        done = track(run(function, tasks), f"Reading {name}", len(tasks), progress) if tasks else ()
        results = {id(task): result for task, result in done}
        if Crashed() in results.values():
            raise RuntimeError("a worker died")
        return [results[id(task)] for task in tasks]

    clips = {job.source: job for job in todo if is_long_clip(store.sources[job.source])}
    yield from run(analyse, [job for job in todo if job.source not in clips])
    for source, job in clips.items():
        yield job, analyse(job, partial(spread, store.sources[source].name))


def _every_few_seconds(items: Iterable[Any]) -> Iterator[list[Any]]:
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
    batch_keys = {n: digest(maker.key, n, batch.settings) for n, batch in ledger.batches.items()}
    stale = {}
    for source, indexed in store.index.each_source(only):
        key = batch_keys.get(ledger.sources.get(source, 0), "removed")
        if made := ledger.history.texts_on(ledger.identity(source)):
            key = digest(key, *made)
        if key != indexed.rows_key:
            stale[source] = key
    return stale


def _make_rows(
    store: Store, maker: RowMaker, only: Collection[str] | None, progress: Progress
) -> list[str]:
    index, ledger = store.index, store.journal.ledger()
    stale = _stale_rows(store, maker, only)
    waiting = track(stale, "Labelling", len(stale), progress if len(stale) > 1000 else silent)
    # Each commit writes most pages of SQLite's indexes again, so their number must not grow.
    while chunk := list(islice(waiting, max(_SOURCES_A_COMMIT, len(stale) // _MOST_COMMITS))):
        with index.transaction():
            cards: set[str | None] = set()
            for source in chunk:
                batch = ledger.batches[ledger.sources[source]]
                decisions = ledger.history.latest_on(ledger.identity(source))
                rows = maker.rows(index.analysis(source), batch, decisions)
                cards |= index.put_rows(source, stale[source], rows)
            _note_change(store, cards)
    return list(stale)


def _mark_duplicates(store: Store) -> list[str]:
    """Search the cards whose rows have changed, and list the samples whose marks did."""
    index, samples = store.index, list[str]()
    if unmarked := index.note(_UNMARKED):
        with index.transaction():
            for card_id in unmarked:
                samples += mark_near_duplicates(index, card_id)
            index.set_note(_UNMARKED, [])
    return samples


def _note_change(store: Store, cards: Collection[str | None]) -> None:
    """In the change's own transaction, so that a kill cannot leave the rest undone unnoticed.

    `cards` are those of the rows that change, with None for a row that has none.
    """
    if cards:
        index = store.index
        index.set_note(_UNMARKED, sorted({*(index.note(_UNMARKED) or ()), *filter(None, cards)}))
        outdate_manifest(store)


def _crops_on_disk(store: Store) -> Iterator[str]:
    for folder, _, names in os.walk(store.crops):
        prefix = os.path.relpath(folder, store.root).replace(os.sep, "/")
        yield from (f"{prefix}/{name}" for name in names)


def _delete_stray_crops(store: Store) -> None:
    strays = set(_crops_on_disk(store))
    for _, source in store.index.each_source():
        strays.difference_update(source.crops)
    for crop in strays:
        (store.root / crop).unlink(missing_ok=True)
