"""Taking what curators wrote about withdrawn people out of the journal."""

import re
from collections.abc import Iterable

from pcdata.model.events import Curation, Decision, Event
from pcdata.store.store import Store

_IN_PLACE_OF_A_NAME = "withdrawn"


def without_names(text: str, names: Iterable[str]) -> str:
    """`Ann Lee` is found as `ann_lee` too. A number such as 001 could mean anything, and stays."""
    for name in names:
        if len(name) > 2 and re.search(r"[^\W\d_]", name):
            words = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", name)))
            whole = rf"(?<![^\W_]){words}(?![^\W_])"
            text = re.sub(whole, _IN_PLACE_OF_A_NAME, text, flags=re.IGNORECASE)
    return text


def scrub_journal(store: Store, names: list[str]) -> None:
    """Drop the decisions on erased samples, and take the names out of those on other samples."""
    ledger = store.journal.ledger()
    kept = _kept_samples(store)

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
    from pcdata.imaging.frames import read_frames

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
