"""A dataset's cards, kept warm in each worker, and finding them in a photo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from pcdata.card.reading.photo import Photo, Reading, reading_at, rounded
from pcdata.card.reading.portrait_check import (
    PrintedPortrait,
    appearance,
    compare,
    in_view,
    small_portrait,
)
from pcdata.card.reading.reader import MIN_SUPPORT, CardReader
from pcdata.card.reading.strays import PortraitFinder, portrait_outline
from pcdata.imaging.geometry import overlap
from pcdata.lab.issuing.card_files import load_reference, public_key
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.model.arrays import Array, Image
from pcdata.model.reasons import fault_in
from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Finding, Stray
from pcdata.store.store import Store

_WARM_REFERENCES = 128
_CANDIDATES = 5
_SAME_PORTRAIT = 0.6
_FAIRLY_ALIKE, _CLOSER = (0.85, 0.95), 0.04
_SPOILED = ("portrait-covered", "portrait-blurred")  # such a face may still be the card's own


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
            if card.kind != "swap" or card.picture_id:
                designs[self.reader.layouts[card.layout_id].blank_png].append(card)
        layouts = self.reader.layouts
        return [
            PortraitFinder(layouts[cards[0].layout_id], [c.card_id for c in cards], self._portrait)
            for cards in designs.values()
        ]

    def _portrait(self, card_id: str) -> PrintedPortrait:
        """Past the warm references, since a search goes through every card."""
        reference = load_reference(self.store, card_id)
        assert reference
        return reference.portrait

    def read_cards(self, photo: Photo) -> list[Reading]:
        """Read a photo's cards. Where marks are lacking, trimmed or mislead, portraits guide."""
        cards = self.reader.read_all(photo.warper)
        sure = [card for card in cards if card.card_ids or card.support >= MIN_SUPPORT]
        again = (
            self.reader.read(photo.warper, Reading(finder.layout, sighting.card_to_photo))
            for finder in self.portrait_finders
            if not (sure and finder.layout.marks_mm)
            for sighting in finder.find(photo.warper, photo.frame.size, sure, slanted=True)
        )
        more = [
            card
            for card in again
            if card.card_ids
            and all(overlap(card.corners, other.corners) < _SAME_PORTRAIT for other in sure)
        ]
        return sure + more if more else cards

    def strays_in(
        self,
        photo: Photo,
        cards: list[Reading],
        findings: Sequence[Finding] = (),
        *,
        slanted: bool = False,
    ) -> Iterator[Stray]:
        """Find the printed portraits that no code or curator names, so erasure reads no photo.

        A card's name does not stand for a portrait that fails its check: another may lie on it.
        """
        places = [
            (finding, portrait_outline(reading_at(self.reader.layouts[design], finding.corners)))
            for finding in findings
            if (design := finding.layout_id) and finding.corners
        ]

        def finding_at(card: Reading) -> Finding | None:
            outline = portrait_outline(card)
            return next((f for f, at in places if overlap(at, outline) > _SAME_PORTRAIT), None)

        if any(map(may_be_another, findings)):
            cards = [
                replace(card, qr_id=None, code=None) if may_be_another(finding_at(card)) else card
                for card in cards
            ]
        for finder in self.portrait_finders:
            for sighting in finder.find(photo.warper, photo.frame.size, cards, slanted=slanted):
                card = Reading(finder.layout, sighting.card_to_photo)
                own, seems = finding_at(card), sighting.card_id or sighting.likeliest
                if not (own and own.card_id) or (may_be_another(own) and seems != own.card_id):
                    yield Stray(
                        frame=photo.frame.number,
                        layout_id=finder.layout.layout_id,
                        corners=rounded(card.corners),
                        card_id=sighting.card_id,
                        sample_id=own.sample_id if own else None,
                        likeliest=sighting.likeliest,
                        is_foreign=sighting.is_foreign and _fault(own) not in _SPOILED,
                    )

    def likeliest(self, portrait: Image) -> tuple[str, ...]:
        """List the cards that a grey portrait looks most like: a hint, never a label."""
        card_ids, looks = self._appearances
        if not card_ids:
            return ()
        order = np.argsort(-(looks @ appearance(portrait)).round(4), kind="stable")
        return tuple(card_ids[at] for at in order[:_CANDIDATES])

    def is_lookalike(self, photo: Photo, card: Reading, likeness: float | None) -> bool:
        """Whether a portrait that is only fairly like its card's is more like another card's.

        The faces of one studio come as close to each other as a poor print does to its own.
        """
        if likeness is None or not _FAIRLY_ALIKE[0] <= likeness < _FAIRLY_ALIKE[1]:
            return False
        seen, shown = small_portrait(photo.warper, card), in_view(card, photo.frame.size)
        rivals = (self._portrait(card_id) for card_id in self.likeliest(seen)[:2])
        measures = (compare(seen, r, shown) for r in rivals if r.pixels.shape == seen.shape)
        return any(
            (each.likeness or 0) >= max(likeness + _CLOSER, _FAIRLY_ALIKE[1]) for each in measures
        )

    @cached_property
    def _appearances(self) -> tuple[list[str], Array]:
        card_ids = self.store.cards.keys()
        references = filter(None, (load_reference(self.store, card_id) for card_id in card_ids))
        return card_ids, np.array([appearance(each.portrait.pixels) for each in references])


def may_be_another(finding: Finding | None) -> bool:
    """Whether a named card's portrait is not known to be the one that was printed on it."""
    return _fault(finding) in ("portrait-differs", *_SPOILED)


def _fault(finding: Finding | None) -> str | None:
    if not (finding and finding.card_id):
        return None
    return fault_in(finding.measures, Thresholds()) or finding.problem


def catalogue_of(settings: AnalysisSettings) -> Catalogue:
    """Open a dataset's catalogue, once in each process until its cards change."""
    return _warm(settings.root, settings.cards_key)


def catalogue_for(store: Store) -> Catalogue:
    """Give the catalogue of a dataset's cards as they are now."""
    return catalogue_of(AnalysisSettings.of(store))


@lru_cache(maxsize=1)
def _warm(root: str, cards_key: str) -> Catalogue:
    return Catalogue(Store(root))
