"""Deleting the sources that the journal calls forgotten. Every step can be taken again."""

from pcdata.lab.erasure.files import erase_contact_sheet, erase_previews, erase_results
from pcdata.lab.erasure.holders import erase_from_holders
from pcdata.lab.pipeline.run import update
from pcdata.model.events import Decision, Event
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store


def half_forgotten(store: Store) -> set[str]:
    """Forgotten sources that are still stored, after a kill or a copy from another store."""
    removed = store.journal.ledger().removed
    return {s for s, why in removed.items() if why == "forgotten" and s in store.sources}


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
        erase_previews(store, gone)
        erase_contact_sheet(store)
        _drop_decisions(store, gone)
        if may_hold_faces(store, gone):
            erase_results(store)
        update(store, only=gone, jobs=jobs)
        store.index.compact()
        erase_from_holders(store, "forgetting")
        # The records go last: while any is there, the next call knows that there is work to do.
        for source in gone:
            store.sources.erase(source)


def may_hold_faces(store: Store, sources: set[str]) -> bool:
    """Whether a crop may have been made of any. The index knows nothing of an undone batch."""
    known = store.index.sources(sources)
    return len(known) < len(sources) or any(source.crops for source in known.values())


def _drop_decisions(store: Store, sources: set[str]) -> None:
    """A note may say who is in the picture."""
    ledger = store.journal.ledger()
    identities = set(map(ledger.identity, sources))

    def scrub(event: Event) -> Event | None:
        return None if isinstance(event, Decision) and event.source in identities else event

    if any(decision.source in identities for decision in ledger.history):
        store.journal.erase(scrub)
