"""Carrying out the withdrawals that the journal holds. Every step can be taken again."""

from pcdata.lab.erasure import files
from pcdata.lab.erasure.forgotten import finish_forgetting, half_forgotten
from pcdata.lab.erasure.holders import erase_from_holders, owed
from pcdata.lab.erasure.journal import scrub_journal, without_names
from pcdata.lab.erasure.search import Showing, Traces, left_on_shelf
from pcdata.lab.pipeline.job import Stage
from pcdata.lab.pipeline.run import update
from pcdata.model.events import SourceReplaced, SourcesRemoved, Withdrawal
from pcdata.model.progress import Progress, silent, track
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for


def has_unfinished_erasures(store: Store) -> bool:
    """Whether a kill, or a copy from another store, has left something that must go. Quick."""
    return bool(
        _is_withdrawing(store) or half_forgotten(store) or left_on_shelf(store) or owed(store)
    )


def _is_withdrawing(store: Store) -> bool:
    return any(key in store.subjects for key in store.journal.ledger().withdrawn_subjects)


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
        traces = Traces(store)
        names = [name for each in traces.subjects for name in store.names_of(each.subject_id)]
        _journal_further_cards(traces)
        showings = traces.showings(jobs, progress)
        _give_up_sources(store, showings, names, jobs, progress)
        sources = left_on_shelf(store)
        if not (sources or traces.subjects):
            return 0
        scrub_journal(store, names)
        if traces.subjects:
            files.erase_cards_and_originals(traces)
            files.erase_what_shows_everybody(store)
        update(store, jobs=jobs, progress=progress)
        if traces.subjects:
            store.index.compact()
        files.erase_contact_sheet(store)
        files.erase_previews(store, sources)
        # These go last: while any is there, the next call knows that there is work to do.
        for source in sources:
            store.sources.erase(source)
        for subject in traces.subjects:
            store.subjects.erase(subject.subject_id)
    return len(sources)


def _journal_further_cards(traces: Traces) -> None:
    """Another copy of the dataset may have issued cards that the withdrawal knew nothing of."""
    store = traces.store
    further = [store.cards[key] for key in traces.card_ids - store.journal.ledger().withdrawn_cards]
    for subject_id in sorted(traces.subject_ids):
        if card_ids := sorted(card.card_id for card in further if subject_id in card.people):
            store.journal.append(Withdrawal(subject_id=subject_id, card_ids=card_ids))


def _give_up_sources(
    store: Store, showings: list[Showing], names: list[str], jobs: int | None, progress: Progress
) -> None:
    """Have the journal remove each source, or replace it if it shows other cards too."""
    if not showings:
        return
    ledger = store.journal.ledger()
    held = {*ledger.sources, *ledger.undone}
    for showing in showings:
        if showing.source.sha256 not in held:  # of an ingest that never finished
            store.sources.erase(showing.source.sha256)
    showings = [showing for showing in showings if showing.source.sha256 in held]
    if alone := [showing.source.sha256 for showing in showings if not showing.stays]:
        store.journal.append(SourcesRemoved(why="withdrawn", sources=alone))
    stage = Stage.of(store)
    shared = [(stage, s, without_names(s.source.name, names)) for s in showings if s.stays]
    if shared:
        from pcdata.lab.erasure.copies import write_blanked_copy

        copies = map_tasks(write_blanked_copy, shared, jobs=workers_for(10 * len(shared), jobs))
        for (_, showing, _), new in track(copies, "Blanking their cards", len(shared), progress):
            store.journal.append(SourceReplaced(old=showing.source.sha256, new=new))
