"""The captures that a dataset has, against those that its recipe asks for."""

from collections import Counter, defaultdict
from itertools import islice
from math import dist
from statistics import fmean, median

from pcdata.model.base import Frozen
from pcdata.model.events import BatchSettings
from pcdata.store.index import CardView
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

_UNKNOWN, _ANY_RIG = "unknown", "any"
_TYPICAL_CARDS = 32  # so many stand for all; cards' ids put them in a random order
_NARROW = {"tilt": 10, "distance": 1.2, "light": 1.2}  # a smaller range is hardly a change


class Counts(Frozen):
    samples: int
    accepted: int
    review: int
    rejected: int
    reasons: dict[str, int]
    origins: dict[str, int]
    recaptures: dict[str, int]
    """How many of the samples show a screen or a copy, by presentation."""
    near_duplicates: int
    selfies: dict[str, int]
    """By `accepted`, or the reason."""


class Reshoot(Frozen):
    number: int
    card_id: str
    missing: dict[str, int]
    """Direct captures still wanted, by rig; `any` if the recipe names no rigs."""
    recaptures: dict[str, int]
    """Recaptures still wanted, by presentation."""
    reasons: dict[str, int]
    """Why this card's other captures did not count."""


class Recaptures(Frozen):
    captures: int
    wanted: int
    missing: int


class Coverage(Frozen):
    """Only real, accepted captures that are not near duplicates count. Recaptures count apart."""

    wanted: int
    missing: int
    by_card: dict[int, int]
    by_rig: dict[str, int]
    by_device: dict[str, int]
    by_lighting: dict[str, int]
    recaptures: dict[str, Recaptures]
    """By presentation."""
    unplanned_batches: dict[int, int]
    """How many captures of each batch would count, if it named one of the recipe's rigs."""


class Variety(Frozen):
    """How far a typical card's direct captures range: the median over cards that have several."""

    tilt_deg: float
    """The most tilted less the least."""
    distance: float
    """The furthest over the nearest."""
    light: float
    """The brightest over the dimmest."""
    narrow: list[str]
    """Those of `tilt`, `distance` and `light` that hardly change."""


def count_samples(store: Store) -> Counts:
    """Count the rows by status, reason and origin."""
    by: dict[str, Counter[str]] = defaultdict(Counter)
    for group in store.index.groups():
        if group.role == "selfie":
            by["selfies"][group.reason or group.status] += group.samples
            continue
        by["status"][group.status] += group.samples
        by["status"]["duplicate"] += group.samples * group.is_duplicate
        by["origins"][group.origin] += group.samples
        by["presentations"][group.presentation] += group.samples
        by["reasons"].update({group.reason: group.samples} if group.reason else {})
    return Counts(
        samples=by["origins"].total(),
        **{state: by["status"][state] for state in ("accepted", "review", "rejected")},
        reasons=dict(by["reasons"].most_common()),
        origins=by["origins"],
        recaptures={kind: n for kind, n in by["presentations"].items() if kind != "direct"},
        near_duplicates=by["status"]["duplicate"],
        selfies=by["selfies"],
    )


def coverage(store: Store) -> tuple[Coverage, list[Reshoot]]:
    """Count the captures against the plan, and list the cards that lack some."""
    tally, recipe = _Tally(store), store.recipe
    rigs, each = recipe.rigs or (None,), recipe.captures_per_card
    reshoots = []
    for first, card in tally.cards.items():
        direct = {rig or _ANY_RIG: each - tally.count(first, "direct", rig) for rig in rigs}
        others = {kind: n - tally.count(first, kind) for kind, n in recipe.recaptures.items()}
        missing, recaptures = (+Counter(lacking) for lacking in (direct, others))
        if missing or recaptures:
            known = {
                "number": card.number,
                "card_id": card.card_id,
                "reasons": tally.reasons[first],
            }
            reshoots.append(Reshoot(**known, missing=missing, recaptures=recaptures))
    wanted = {str(kind): count for kind, count in recipe.recaptures.items()}
    planned = {rig.casefold() for rig in recipe.rigs}
    other_rigs = [rig for rig in tally.rigs if planned and (rig or "").casefold() not in planned]
    counting: dict[str, str | None] = {"origin": "real", "role": "capture", "status": "accepted"}
    counting |= {"presentation": "direct", "near_duplicate_of": None}
    unplanned = (store.index.count_by("batch", rig=rig, **counting) for rig in other_rigs)
    return Coverage(
        wanted=len(tally.cards) * len(rigs) * each,
        missing=sum(sum(reshoot.missing.values()) for reshoot in reshoots),
        by_card={card.number: tally.count(first, "direct") for first, card in tally.cards.items()},
        by_rig=tally.by["rig"],
        by_device=tally.by["device"],
        by_lighting=tally.by["lighting"],
        recaptures={
            kind: Recaptures(
                captures=tally.by["presentation"][kind],
                wanted=len(tally.cards) * wanted.get(kind, 0),
                missing=sum(reshoot.recaptures.get(kind, 0) for reshoot in reshoots),
            )
            for kind in {**wanted, **tally.by["presentation"]}
        },
        unplanned_batches=dict(sorted(sum(unplanned, Counter()).items())),
    ), sorted(reshoots, key=lambda reshoot: reshoot.number)


def still_wanted(store: Store, settings: BatchSettings) -> dict[str, int]:
    """Say for each card's id how many more captures the plan wants under these settings.

    Settings that the plan does not mention are given `captures_per_card` of their own.
    """
    tally, recipe, kind = _Tally(store), store.recipe, settings.presentation or "direct"
    each = recipe.captures_per_card
    each = each if kind == "direct" else recipe.recaptures.get(kind, each)
    rig = (settings.rig or _UNKNOWN) if recipe.rigs and kind == "direct" else None
    return {
        card.card_id: max(0, each - tally.count(first, kind, rig))
        for first, card in tally.cards.items()
    }


def variety(store: Store) -> Variety | None:
    """Measure how varied the captures are. None until some card has two."""
    ranges = (_ranges(store.index.views(key)) for key in store.cards.keys())  # noqa: SIM118
    if not (known := list(islice(filter(None, ranges), _TYPICAL_CARDS))):
        return None
    typical = {name: round(median(each[name] for each in known), 2) for name in _NARROW}
    narrow = [name for name, least in _NARROW.items() if typical[name] < least]
    return Variety(tilt_deg=typical.pop("tilt"), **typical, narrow=narrow)


def _ranges(views: list[CardView]) -> dict[str, float] | None:
    views = [v for v in views if v.status == "accepted" and v.presentation == "direct"]
    if len(views) < 2:
        return None
    tilts, lights = [v.tilt_deg or 0 for v in views], [fmean(v.colours) + 1 for v in views]
    sizes = [sum(map(dist, v.corners[:2], v.corners[2:])) / max(v.source_size) for v in views]
    return {
        "tilt": max(tilts) - min(tilts),
        "distance": max(sizes) / min(sizes),
        "light": max(lights) / min(lights),
    }


class _Tally:
    """A reprint takes over the captures of the card that it replaces, which is its `first`."""

    def __init__(self, store: Store) -> None:
        cards, facts = store.cards.all(), subject_facts(store)
        in_order = sorted(cards.values(), key=lambda card: card.number)
        latest = {card.replaces or card.card_id: card for card in in_order}
        self.cards = {k: c for k, c in latest.items() if all(facts[p].consent for p in c.people)}
        self.by: dict[str, Counter[str]] = defaultdict(Counter)
        self.reasons: dict[str, Counter[str]] = defaultdict(Counter)
        self.rigs: set[str | None] = set()
        self._counts: Counter[tuple[str, str, str | None]] = Counter()
        for group in store.index.groups(origin="real", role="capture"):
            if group.card_id not in cards:
                continue
            first, kind = cards[group.card_id].replaces or group.card_id, group.presentation
            if group.reason or group.is_duplicate:
                self.reasons[first][group.reason or "near-duplicate"] += group.samples
                continue
            for rig in (None, (group.rig or _UNKNOWN).casefold()):
                self._counts[first, kind, rig] += group.samples
            self.rigs.add(group.rig)
            for name in ("rig", "device", "lighting") if kind == "direct" else ("presentation",):
                self.by[name][getattr(group, name) or _UNKNOWN] += group.samples

    def count(self, first: str, presentation: str, rig: str | None = None) -> int:
        return self._counts[first, presentation, rig and rig.casefold()]
