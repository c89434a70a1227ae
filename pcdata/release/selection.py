"""Which samples go into a release, in which part, and what must be hidden in their pictures."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import orjson

from pcdata.model.reasons import REASONS
from pcdata.model.records import CardBend
from pcdata.model.terms import Corners
from pcdata.release.rows import Row, RowWriter
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

PARTS = ("real", "imported", "simulated", "forged", "simulated-forged", "selfies")
GENUINE_PARTS = PARTS[:3]
_SPLITS = ("train", "test", "mixed")
OWN_WORDS = "a curator's own words"


class Place(NamedTuple):
    layout_id: str
    corners: Corners
    bend: CardBend | None

    @classmethod
    def of(cls, sample: Row) -> "Place":
        bend = sample["bend"] and CardBend(**sample["bend"])
        return cls(sample["layout_id"], sample["corners"], bend)


class Scene(NamedTuple):
    """Where a card lies in its photo."""

    source: str
    frame: int | None
    card_id: str
    place: Place
    has_text: bool
    overlapping: tuple[Place, ...]
    """Other cards, which may lie on it."""
    needs_search: bool
    """For such cards, which a clip's samples do not list."""


@dataclass(frozen=True, slots=True)
class Item:
    """A sample to be released. Only `row` and `part` are public."""

    part: str
    row: Row
    face: str
    card: str | None
    scene: Scene | None

    @property
    def stem(self) -> str:
        """A file that is copied out of its folder still says if it is no real, genuine capture."""
        mark = "" if self.part in ("real", "imported", "selfies") else f"{self.part}-"
        return f"{mark}{self.row['sample_id']}"


@dataclass
class Selection:
    items: list[Item] = field(default_factory=list)
    not_accepted: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    """By status, reason, and whether a person decided."""
    without_consent: int = 0
    withheld: list[str] = field(default_factory=list)


def select(store: Store, reveal: Collection[str]) -> Selection:
    """The accepted samples of those who consent, in an order that owes nothing to file names."""
    selector, selection = _Selector(store, reveal), Selection()
    for samples in _by_source(store):
        shows_private_card = samples[0]["frame"] is not None and selector.any_private(samples)
        frames = {frame: list(same) for frame, same in groupby(samples, itemgetter("frame"))}
        for sample in samples:
            if sample["status"] != "accepted":
                reason = sample["reason"] if sample["reason"] in REASONS else OWN_WORDS
                selection.not_accepted[sample["status"], reason, sample["decided"]] += 1
            elif item := selector.item(sample, frames[sample["frame"]], shows_private_card):
                selection.items.append(item)
            else:
                selection.without_consent += 1
    selection.items.sort(key=_order)
    selection.withheld = sorted(selector.rows.withheld)
    return selection


def _order(item: Item) -> tuple[int, int, str, str]:
    row = item.row
    return PARTS.index(item.part), _SPLITS.index(row["split"]), row["subject"], row["sample_id"]


def _by_source(store: Store) -> Iterator[list[Row]]:
    samples = (orjson.loads(row) for (row,) in store.index.select(["row"]))
    return (list(same) for _, same in groupby(samples, itemgetter("source_sha256")))


class _Selector:
    def __init__(self, store: Store, reveal: Collection[str]) -> None:
        facts = subject_facts(store)
        self.rows = RowWriter(store, facts, reveal)
        self._subject_id = cache(store.subject_id)
        self._publishing = {key for key, each in facts.items() if each.publish}
        cards = store.cards.all().values()
        self._with_text = {card.card_id for card in cards if card.has_text}
        self._public = {c.card_id for c in cards if c.people <= self._publishing} - self._with_text

    def any_private(self, samples: list[Row]) -> bool:
        """Whether one of them is a card that must not show on another, or is unnamed."""
        return any(each["corners"] and each["card_id"] not in self._public for each in samples)

    def item(self, sample: Row, same_frame: list[Row], needs_search: bool) -> Item | None:
        subject_id, *pictured = map(self._subject_id, [sample["subject"], *sample["pictured"]])
        if not self._publishing.issuperset([subject_id, *pictured]):
            return None
        scene = self._scene(sample, same_frame, needs_search) if sample["card"] else None
        row = self.rows.row(sample, subject_id, pictured, masked=bool(scene and scene.has_text))
        return Item(_part(sample), row, sample["face"], sample["card"], scene)

    def _scene(self, sample: Row, same_frame: list[Row], needs_search: bool) -> Scene:
        others = [other for other in same_frame if other is not sample and other["corners"]]
        # A person may have named the card wrongly, so its record does not settle what is on it.
        may_have_text = sample["decided"] and bool(self._with_text)
        return Scene(
            source=sample["source_sha256"],
            frame=sample["frame"],
            card_id=sample["card_id"],
            place=Place.of(sample),
            has_text=sample["card_id"] in self._with_text or may_have_text,
            overlapping=tuple(Place.of(other) for other in others if _meet(sample, other)),
            needs_search=needs_search,
        )


def _meet(first: Row, second: Row) -> bool:
    from pcdata.imaging.geometry import overlap

    return overlap(first["corners"], second["corners"]) > 0


def _part(sample: Row) -> str:
    if sample["role"] == "selfie":
        return "selfies"
    if sample["kind"] == "genuine":
        return str(sample["origin"])
    return "simulated-forged" if sample["origin"] == "simulated" else "forged"
