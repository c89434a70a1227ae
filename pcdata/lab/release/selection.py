"""Which samples go into a release, in which part, and what must be hidden in their pictures."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import orjson

from pcdata.lab.release.rows import Row, RowWriter
from pcdata.lab.release_reader import NO_SPLIT
from pcdata.model.arrays import Points
from pcdata.model.reasons import REASONS
from pcdata.model.records import CardBend
from pcdata.model.terms import Corners
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

GENUINE_PARTS = ("real", "imported", "simulated")
_ATTACK_PARTS = ("forged", "simulated-forged", "recaptured", "simulated-recaptured")
_PARTS = (*GENUINE_PARTS, *_ATTACK_PARTS, "selfies")
_SPLITS = ("train", "test", NO_SPLIT)
OWN_WORDS = "a curator's own words"


class CardInPhoto(NamedTuple):
    """Where a card lies in its photo."""

    source: str
    frame: int | None
    card_id: str
    layout_id: str
    corners: Corners
    bend: CardBend | None
    has_text: bool
    simulated: bool
    covers: tuple[Points, ...] = ()
    """Outlines in millimetres of what is not the card's artwork, once `with_covers` has looked."""
    astray_mm: float = 0
    """How far a crease or rough corners put the print from its place in the crop."""


@dataclass(frozen=True, slots=True)
class Item:
    """A sample to be released. Only `row` and `part` are public."""

    part: str
    row: Row
    face: str
    card: str | None
    place: CardInPhoto | None

    @property
    def people(self) -> set[str]:
        return {self.row["subject"], *self.row["pictured"]}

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
    publishing: set[str] = field(default_factory=set)
    """The ids of the subjects who may be published."""
    withheld: list[str] = field(default_factory=list)


def select(store: Store, reveal: Collection[str]) -> Selection:
    """The accepted samples of those who consent, in an order that owes nothing to file names."""
    selector, selection = _Selector(store, reveal), Selection()
    for line in store.index.lines():
        sample = orjson.loads(line.json)
        if sample["status"] != "accepted":
            reason = sample["reason"] if sample["reason"] in REASONS else OWN_WORDS
            selection.not_accepted[sample["status"], reason, sample["decided"]] += 1
        elif item := selector.item(sample):
            selection.items.append(item)
        else:
            selection.without_consent += 1
    selection.items.sort(key=_order)
    selection.publishing = selector.publishing
    selection.withheld = sorted(selector.rows.withheld)
    return selection


def _order(item: Item) -> tuple[int, int, str, str]:
    row = item.row
    return _PARTS.index(item.part), _SPLITS.index(row["split"]), row["subject"], row["sample_id"]


class _Selector:
    def __init__(self, store: Store, reveal: Collection[str]) -> None:
        facts = subject_facts(store)
        self.rows = RowWriter(store, facts, reveal)
        self._subject_id = cache(store.subject_id)
        self.publishing = {key for key, each in facts.items() if each.publish}
        cards = store.cards.all().values()
        self._with_text = {card.card_id for card in cards if card.has_text}

    def item(self, sample: Row) -> Item | None:
        subject_id, *pictured = map(self._subject_id, [sample["subject"], *sample["pictured"]])
        if not self.publishing.issuperset([subject_id, *pictured]):
            return None
        place = self._scene(sample) if sample["card"] else None
        row = self.rows.row(sample, subject_id, pictured, masked=bool(place and place.has_text))
        return Item(_part(sample), row, sample["face"], sample["card"], place)

    def _scene(self, sample: Row) -> CardInPhoto:
        # A person may have named the card wrongly, so its record does not settle what is on it.
        may_have_text = sample["decided"] and bool(self._with_text)
        return CardInPhoto(
            source=sample["source_sha256"],
            frame=sample["frame"],
            card_id=sample["card_id"],
            layout_id=sample["layout_id"],
            corners=sample["corners"],
            bend=sample["bend"] and CardBend(**sample["bend"]),
            has_text=sample["card_id"] in self._with_text or may_have_text,
            simulated=sample["origin"] == "simulated",
        )


def _part(sample: Row) -> str:
    if sample["role"] == "selfie":
        return "selfies"
    is_direct = sample["presentation"] == "direct"
    if is_direct and sample["kind"] == "genuine":
        return str(sample["origin"])
    attack = "forged" if is_direct else "recaptured"
    return f"simulated-{attack}" if sample["origin"] == "simulated" else attack
