"""The shot plan against what has been captured."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from pcdata.model.base import Frozen
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

UNKNOWN = "unknown"
_ANY_RIG = {"any": None}


class Reshoot(Frozen):
    number: int
    card_id: str
    missing: dict[str, int]
    """Captures still wanted, by rig; `any` if the recipe names no rigs."""
    reasons: dict[str, int]
    """Why this card's other captures did not count."""


class Coverage(Frozen):
    """Only real, accepted captures that are not near duplicates count."""

    wanted: int
    missing: int
    by_card: dict[int, int]
    by_rig: dict[str, int]
    by_device: dict[str, int]
    by_lighting: dict[str, int]


def coverage(store: Store) -> tuple[Coverage, list[Reshoot]]:
    """A reprint takes over the captures of the card that it replaces."""
    cards, facts = store.cards.all(), subject_facts(store)
    in_order = sorted(cards.values(), key=lambda card: card.number)
    standing = {card.replaces or card.card_id: card for card in in_order}
    counted: Counter[tuple[str, str | None]] = Counter()
    by: dict[str, Counter[str]] = defaultdict(Counter)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for group in store.index.groups(origin="real", role="capture"):
        if group.card_id not in cards:
            continue
        first, count = cards[group.card_id].replaces or group.card_id, group.samples
        if group.reason or group.is_duplicate:
            reasons[first][group.reason or "near-duplicate"] += count
            continue
        counted.update({(first, None): count, (first, (group.rig or UNKNOWN).casefold()): count})
        for name in ("rig", "device", "lighting"):
            by[name][getattr(group, name) or UNKNOWN] += count
    standing = {
        k: card for k, card in standing.items() if all(facts[p].consent for p in card.people)
    }
    each, rigs = store.recipe.captures_per_card, {rig: rig.casefold() for rig in store.recipe.rigs}
    plan: Mapping[str, str | None] = rigs or _ANY_RIG
    reshoots = [
        Reshoot(number=card.number, card_id=card.card_id, missing=missing, reasons=reasons[key])
        for key, card in standing.items()
        if (
            missing := {
                n: each - counted[key, r] for n, r in plan.items() if counted[key, r] < each
            }
        )
    ]
    return Coverage(
        wanted=len(standing) * len(plan) * each,
        missing=sum(sum(reshoot.missing.values()) for reshoot in reshoots),
        by_card={card.number: counted[key, None] for key, card in standing.items()},
        by_rig=by["rig"],
        by_device=by["device"],
        by_lighting=by["lighting"],
    ), sorted(reshoots, key=lambda reshoot: reshoot.number)
