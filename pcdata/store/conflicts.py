"""What two copies of a dataset disagree on after they were joined, which a person must settle."""

from collections import defaultdict
from collections.abc import Iterator

from pcdata.model.shell import quoted
from pcdata.store.store import Store, subject_key


def conflicts(store: Store) -> list[str]:
    """Name each conflict in a sentence, with its fix."""
    return [*_card_numbers(store), *_originals(store), *_sources(store), *_names(store)]


def _card_numbers(store: Store) -> Iterator[str]:
    cards, by_number = store.cards.all().values(), defaultdict(list)
    latest = {card.replaces or card.card_id: card for card in sorted(cards, key=lambda c: c.number)}
    for card in latest.values():
        by_number[card.number].append(card)
    for number, (*others, last) in sorted(by_number.items()):
        if others:
            named = (f"{c.card_id} ({store.subjects[c.subject_id].name})" for c in (*others, last))
            settings = {"--printer": last.printer, "--stock": last.stock}
            options = "".join(f" {flag} {quoted(text)}" for flag, text in settings.items() if text)
            yield (
                f"Cards {' and '.join(named)} have the same number, {number}. Their photos are "
                f"labelled rightly. Run `pcdata cards {store.argument} --reprint {last.card_id}"
                f"{options}`, and use the new card in place of that one."
            )


def _originals(store: Store) -> Iterator[str]:
    for key in store.originals.keys():  # noqa: SIM118
        rivals = store.originals.rivals(key)
        if len(owners := {original.subject_id for original in rivals}) > 1:
            yield _two_owners(store, rivals[0].name, key, owners)


def _sources(store: Store) -> Iterator[str]:
    ledger = store.journal.ledger()
    for key in filter(ledger.sources.__contains__, ledger.added_again):
        rivals = store.sources.rivals(key)
        if len(kinds := {f"{source.origin} {source.role}" for source in rivals}) > 1:
            yield (
                f"{rivals[0].name} was taken in as {' and as '.join(sorted(kinds))}. Run `pcdata "
                f"batches {store.argument} --undo {ledger.sources[key]}`, and take it in again."
            )
        elif len(owners := {s.subject_id for s in rivals if s.subject_id}) > 1:
            yield _two_owners(store, rivals[0].name, key[:16], owners)


def _two_owners(store: Store, picture: str, key: str, owners: set[str]) -> str:
    names = " and under ".join(sorted(store.subjects[owner].name for owner in owners))
    return (
        f"{picture} ({key}) was filed under {names}. Give it to the right person with "
        f"`pcdata subjects {store.argument}`."
    )


def _names(store: Store) -> Iterator[str]:
    by_name = defaultdict(list)
    for subject in store.subjects.all().values():
        by_name[subject_key(subject.name)].append(subject)
    for subjects in by_name.values():
        if subjects[1:]:
            ids = " and ".join(subject.subject_id for subject in subjects)
            yield (
                f"The subjects {ids} are both called {subjects[0].name}. Merge them or rename one "
                f"with `pcdata subjects {store.argument}`."
            )
