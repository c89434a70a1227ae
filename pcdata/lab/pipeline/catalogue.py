"""What a worker keeps warm about a dataset's cards."""

from collections import defaultdict
from functools import cached_property, lru_cache, partial

import numpy as np

from pcdata.card.reading.portrait_check import PrintedPortrait, appearance
from pcdata.card.reading.reader import CardReader
from pcdata.card.reading.strays import PortraitFinder
from pcdata.lab.issuing.card_files import load_reference, public_key
from pcdata.model.arrays import Array, Image
from pcdata.store.store import Store

_WARM_REFERENCES = 128
_CANDIDATES = 5


class Catalogue:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.reference = lru_cache(_WARM_REFERENCES)(partial(load_reference, store))
        self.reader = CardReader(store.layouts.all().values(), self.reference)

    @cached_property
    def public_key(self) -> bytes:
        return public_key(self.store)

    @cached_property
    def withdrawn(self) -> set[str]:
        return self.store.journal.ledger().withdrawn_cards

    @cached_property
    def portrait_finders(self) -> list[PortraitFinder]:
        """One for each design. A swapped face counts as that of the card that it came from."""
        designs = defaultdict(list)
        for card in self.store.cards.all().values():
            if card.kind != "swap":
                designs[self.reader.layouts[card.layout_id].blank_png].append(card)
        layouts = self.reader.layouts
        return [
            PortraitFinder(layouts[cards[0].layout_id], [c.card_id for c in cards], self._portrait)
            for cards in designs.values()
        ]

    def _portrait(self, card_id: str) -> PrintedPortrait:
        reference = self.reference(card_id)
        assert reference
        return reference.portrait

    def likeliest(self, portrait: Image) -> tuple[str, ...]:
        """The cards that a grey portrait looks most like. A hint for a curator, never a label."""
        card_ids, looks = self._appearances
        if not card_ids:
            return ()
        order = np.argsort(-(looks @ appearance(portrait)).round(4), kind="stable")
        return tuple(card_ids[at] for at in order[:_CANDIDATES])

    @cached_property
    def _appearances(self) -> tuple[list[str], Array]:
        card_ids = self.store.cards.keys()
        references = filter(None, (load_reference(self.store, card_id) for card_id in card_ids))
        return card_ids, np.array([appearance(each.portrait.pixels) for each in references])


@lru_cache(maxsize=1)
def catalogue_of(root: str, cards_key: str) -> Catalogue:
    """`cards_key` changes whenever the cards do."""
    return Catalogue(Store(root))
