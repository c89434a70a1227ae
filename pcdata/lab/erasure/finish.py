"""Carrying out the withdrawals and deletions in the journal. Each step can be repeated."""

import pkgutil
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pcdata.lab.erasure.holders import erase_from_holders, owed
from pcdata.lab.erasure.search import ERASED, AffectedSource, PersonalRecords
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.lab.issuing.pictures import picture_rows
from pcdata.lab.issuing.print_folder import update_print_folder
from pcdata.lab.people.withdrawn import fingerprints_of
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.pipeline.run import update
from pcdata.model.errors import PcdataError
from pcdata.model.events import (
    Curation,
    Decision,
    Event,
    PortraitsJudged,
    SourceReplaced,
    SourcesRemoved,
    Withdrawal,
)
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import PARTIAL_SUFFIX, sha256_of
from pcdata.store.personal_data import ERASERS, Derived, with_scope
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

_IN_PLACE_OF_A_NAME = "withdrawn"


def carry_out_withdrawal(
    store: Store,
    subject_id: str,
    answers: Sequence[PortraitsJudged] = (),
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> None:
    """Record that a subject has withdrawn, and erase them. The caller holds the store's lock."""
    # First, since a holder refuses while it shows the dataset, and may add notes to the journal.
    for eraser in reversed(ERASERS["withdrawal"].values()):
        pkgutil.resolve_name(eraser)(store)
    happened: list[Event] = [*answers]
    if subject_id not in store.journal.ledger().withdrawn_subjects:
        happened.insert(0, _withdrawal(store, subject_id))
    if happened:
        store.journal.append(*happened)
        finish_erasures(store, jobs=jobs, progress=progress)


def has_unfinished_erasures(store: Store) -> bool:
    """Whether a kill, or a copy from another store, has left something that must go. Quick."""
    return bool(_is_withdrawing(store) or _still_stored(store, "forgotten", *ERASED) or owed(store))


def finish_erasures(store: Store, *, jobs: int | None = None, progress: Progress = silent) -> int:
    """Erase what is left of withdrawn people, and count the sources that went or were replaced.

    Call it after an update, which is what finds later photos of their cards.
    """
    finish_forgetting(store, jobs=jobs, progress=progress)
    is_new = _is_withdrawing(store)
    if is_new:  # their cards must still be there while new sources are read
        update(store, jobs=jobs, progress=progress)
    erase_from_holders(store, "withdrawal" if is_new else None)  # first: it may add notes
    if not store.journal.ledger().withdrawn_subjects:
        return 0
    with store.exclusive(progress):
        records = PersonalRecords(store)
        names = [name for each in records.subjects for name in store.names_of(each.subject_id)]
        _journal_further_cards(records)
        found = records.affected_sources(jobs, progress)
        _give_up_sources(store, found, names, jobs, progress)
        sources = _still_stored(store, *ERASED)
        if not (sources or records.remain):
            return 0
        _scrub_journal(store, names)
        if records.remain:
            _erase_cards_and_originals(records)
        update(store, jobs=jobs, progress=progress)
        if records.remain:
            store.index.compact()
        _erase_previews(store, sources)
        # These go last: while any is there, the next call knows that there is work to do.
        for source in sources:
            store.sources.erase(source)
        for picture in records.pictures:
            store.pictures.erase(picture.picture_id)
        for subject in records.subjects:
            store.subjects.erase(subject.subject_id)
    return len(sources)


def finish_forgetting(
    store: Store, *, jobs: int | None = None, progress: Progress = silent
) -> None:
    """Delete what is left of forgotten sources. With nothing left, it is quick and never waits."""
    if not half_forgotten(store):
        return
    with store.exclusive(progress):
        if not (gone := half_forgotten(store)):  # the command that we waited for has done it
            return
        # The pixels go first, since a fault in the recipe would stop the update.
        for source in gone:
            store.source_path(store.sources[source]).unlink(missing_ok=True)
        _erase_previews(store, gone)
        ledger = store.journal.ledger()
        identities = set(map(ledger.identity, gone))
        if any(decision.source in identities for decision in ledger.history):  # a note may name one
            store.journal.erase(
                lambda e: None if isinstance(e, Decision) and e.source in identities else e
            )
        if may_hold_faces(store, gone):
            _erase_results(store)
        update(store, only=gone, jobs=jobs)
        store.index.compact()
        erase_from_holders(store, "forgetting")
        # The records go last: while any is there, the next call knows that there is work to do.
        for source in gone:
            store.sources.erase(source)


def half_forgotten(store: Store) -> set[str]:
    """List the forgotten sources that a kill, or a copy from another store, has left stored."""
    return _still_stored(store, "forgotten")


def may_hold_faces(store: Store, sources: set[str]) -> bool:
    """Whether a crop may have been made of any. The index knows nothing of an undone batch."""
    known = store.index.sources(sources)
    return len(known) < len(sources) or any(source.crops for source in known.values())


def evaluations(store: Store) -> list[Path]:
    """List the reports, scores and trained models, all of which rest on every subject."""
    return sorted(store.evaluations.glob("*"))


def faces_within(records: PersonalRecords) -> list[Path]:
    """List those of the lab's own files of them that lie in the dataset, as the demo's do."""
    store, recipe = records.store, records.store.recipe
    folder = store.resolve(recipe.originals or "").resolve()
    hashes = {p.sha256 for p in records.pictures}
    # Since it was taken, another picture may have been saved under its name.
    paths = [path for path in picture_files(records) if sha256_of(path) in hashes]
    if store.root in folder.parents:
        with suppress(PcdataError):  # it is gone or empty
            for subject, names in group_pictures(folder, recipe).files.items():
                if store.subject_id(subject) in records.subject_ids:
                    paths += [folder / name for name in names]
    return [path for path in paths if store.root in path.parents and path.is_file()]


def picture_files(records: PersonalRecords) -> list[Path]:
    """List the lab's own files of pictures of them, also those that were never printed."""
    store = records.store
    folder = store.resolve(store.recipe.pictures or "").parent
    paths = [folder / picture.name for picture in records.pictures]
    with suppress(PcdataError):  # a faulty table never stands in a withdrawal's way
        rows = (row for row in picture_rows(store) if row.people & records.subject_ids)
        paths += [row.path for row in rows if row.has_file]
    return sorted({path.resolve() for path in paths if path.is_file()})


def without_names(text: str, names: Iterable[str]) -> str:
    """Take names out of a text: `Ann Lee` as `ann_lee` too, but no bare number such as 001."""
    for name in names:
        if len(name) > 2 and re.search(r"[^\W\d_]", name):
            words = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", name)))
            whole = rf"(?<![^\W_]){words}(?![^\W_])"
            text = re.sub(whole, _IN_PLACE_OF_A_NAME, text, flags=re.IGNORECASE)
    return text


def _withdrawal(store: Store, subject_id: str) -> Withdrawal:
    records = PersonalRecords(store, [subject_id])
    shown = [picture for picture in records.pictures if subject_id in picture.pictured]
    files = [*map(store.original_path, records.originals), *map(store.picture_path, shown)]
    return Withdrawal(
        subject_id=subject_id,
        card_ids=sorted(key for key in records.card_ids if key in store.cards),
        fingerprints=fingerprints_of(files),
    )


def _is_withdrawing(store: Store) -> bool:
    return PersonalRecords(store).remain


def _still_stored(store: Store, *reasons: str) -> set[str]:
    removed = store.journal.ledger().removed
    return {source for source, why in removed.items() if why in reasons and source in store.sources}


def _journal_further_cards(records: PersonalRecords) -> None:
    """Another copy of the dataset may have issued cards that the withdrawal knew nothing of."""
    store = records.store
    further = [
        store.cards[key] for key in records.card_ids - store.journal.ledger().withdrawn_cards
    ]
    for subject_id in sorted(records.subject_ids):
        if card_ids := sorted(card.card_id for card in further if subject_id in card.people):
            store.journal.append(Withdrawal(subject_id=subject_id, card_ids=card_ids))


def _give_up_sources(
    store: Store,
    found: list[AffectedSource],
    names: list[str],
    jobs: int | None,
    progress: Progress,
) -> None:
    """Have the journal remove each source, or replace it if it shows other cards too."""
    if not found:
        return
    ledger = store.journal.ledger()
    held = {*ledger.sources, *ledger.undone}
    for affected in found:
        if affected.source.sha256 not in held:  # of an ingest that never finished
            store.sources.erase(affected.source.sha256)
    found = [affected for affected in found if affected.source.sha256 in held]
    if alone := [affected.source.sha256 for affected in found if not affected.stays]:
        store.journal.append(SourcesRemoved(why="withdrawn", sources=alone))
    settings = AnalysisSettings.of(store)
    shared = [(settings, s, without_names(s.source.name, names)) for s in found if s.stays]
    if shared:
        from pcdata.lab.erasure.copies import write_blanked_copy

        copies = map_tasks(write_blanked_copy, shared, jobs=workers_for(10 * len(shared), jobs))
        for (_, affected, _), new in track(copies, "Blanking their cards", len(shared), progress):
            store.journal.append(SourceReplaced(old=affected.source.sha256, new=new))


def _scrub_journal(store: Store, names: list[str]) -> None:
    """Drop the decisions on erased samples, and take the names out of those on other samples."""
    ledger, kept = store.journal.ledger(), _kept_samples(store)

    def cleaned(curation: Curation) -> Curation:
        texts = {"reason": curation.reason, "note": curation.note}
        changes = {field: text and without_names(text, names) for field, text in texts.items()}
        tags = tuple(dict.fromkeys(without_names(tag, names) for tag in curation.tags))
        return curation.model_copy(update={**changes, "tags": tags})

    def scrub(event: Event) -> Event | None:
        if not isinstance(event, Decision):
            return event
        is_gone = event.source in kept and event.sample_id not in kept[event.source]
        if is_gone and (event.outline or not _has_page(store, event)):
            return None
        changes = {"before": cleaned(event.before), "after": cleaned(event.after)}
        return event.model_copy(update=changes)

    if any(scrub(decision) != decision for decision in ledger.history):
        store.journal.erase(scrub)


def _has_page(store: Store, decision: Decision) -> bool:
    """Whether the page of a decision is still stored, in a blanked copy."""
    ledger = store.journal.ledger()
    copies = [copy for copy, first in ledger.identities.items() if first == decision.source]
    held = [store.sources[key] for key in copies if key in ledger.sources or key in ledger.undone]
    if not held or decision.frame is None or decision.after.corners:
        return False
    from pcdata.imaging.decode import read_frames

    return any(True for _ in read_frames(store.source_path(held[0]), [decision.frame]))


def _kept_samples(store: Store) -> dict[str, set[str]]:
    """For each ingested file that was deleted or replaced, the samples that remain of it."""
    ledger = store.journal.ledger()
    kept: dict[str, set[str]] = {
        ledger.identity(source): set()
        for source, why in ledger.removed.items()
        if why == "withdrawn"
    }
    for copy, identity in ledger.identities.items():
        if copy in ledger.sources or ledger.removed.get(copy) == "undone":
            kept[identity] = {card.sample_id for card in store.sources[copy].kept}
    return kept


def _erase_cards_and_originals(records: PersonalRecords) -> None:
    """With all that shows everybody. An original's record goes after what was made from it."""
    store = records.store
    for card_id in records.card_ids:
        store.cards.erase(card_id)
    issued = set(store.cards.keys())
    for derived in with_scope("card"):  # also those of cards that a killed run never issued
        _delete(
            *(p for p in derived.within(store.root).glob("*") if p.name.split(".")[0] not in issued)
        )
    picture_ids = [picture.picture_id for picture in records.pictures]
    _erase_previews(store, [*(each.original_id for each in records.originals), *picture_ids])
    _delete(*faces_within(records))
    for original in records.originals:
        store.originals.erase(original.original_id)
    _erase_results(store)
    halves = list(store.root.rglob(f".*{PARTIAL_SUFFIX}"))  # left by commands that were killed
    _delete(store.print_folder, *(path for path in halves if path.parent != store.journal.folder))
    update_print_folder(store)


def _erase_results(store: Store) -> None:
    """Delete all that rests on everybody, and whatever else lies unregistered in the cache."""
    apart = {derived.within(store.root) for derived in Derived if derived.scope != "everybody"}
    registered = [derived.within(store.root) for derived in with_scope("everybody")]
    _delete(*(set(store.cache.glob("*/")) - apart), *registered)


def _erase_previews(store: Store, keys: Collection[str]) -> None:
    """By the source's hash or the original's id, with which a preview's name begins.

    The contact sheet shows whole photos, so it goes too. The next build draws it again.
    """
    _delete(Derived.CONTACT_SHEET.within(store.root))
    wanted, lengths = set(keys), set(map(len, keys))
    folders = [derived.within(store.root) for derived in with_scope("picture")] if keys else []
    previews = [path for folder in folders for path in folder.rglob("*.*")]
    _delete(*(path for path in previews if any(path.name[:n] in wanted for n in lengths)))


def _delete(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
