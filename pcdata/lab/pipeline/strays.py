"""Noting the printed portraits in a frame that no code names, so that erasure reads no photo."""

from collections.abc import Iterator, Sequence

from pcdata.card.reading.photo import Photo, Reading, reading_at, rounded
from pcdata.card.reading.reader import MIN_SUPPORT
from pcdata.card.reading.strays import portrait_outline
from pcdata.imaging.geometry import overlap
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.model.sample import Finding, Stray

_SAME_PORTRAIT = 0.6


def read_cards(catalogue: Catalogue, photo: Photo) -> list[Reading]:
    """Read a photo's cards. Where fanned cards' marks mislead the reader, portraits guide it."""
    cards = catalogue.reader.read_all(photo.warper)
    if not cards or any(card.card_ids or card.support >= MIN_SUPPORT for card in cards):
        return cards
    again = (
        catalogue.reader.read(photo.warper, Reading(finder.layout, sighting.card_to_photo))
        for finder in catalogue.portrait_finders
        for sighting in finder.find(photo.warper, photo.frame.size, [])
    )
    return [card for card in again if card.card_ids] or cards


def strays_in(
    catalogue: Catalogue,
    photo: Photo,
    cards: list[Reading],
    findings: Sequence[Finding] = (),
    *,
    slanted: bool = False,
) -> Iterator[Stray]:
    """Find the frame's strays. A card that a curator has named is none."""
    places = [
        (finding, portrait_outline(reading_at(catalogue.reader.layouts[design], finding.corners)))
        for finding in findings
        if (design := finding.layout_id) and finding.corners
    ]
    for finder in catalogue.portrait_finders:
        for sighting in finder.find(photo.warper, photo.frame.size, cards, slanted=slanted):
            card = Reading(finder.layout, sighting.card_to_photo)
            outline = portrait_outline(card)
            own = next((f for f, place in places if overlap(place, outline) > _SAME_PORTRAIT), None)
            if not (own and own.card_id):
                yield Stray(
                    frame=photo.frame.number,
                    layout_id=finder.layout.layout_id,
                    corners=rounded(card.corners),
                    card_id=sighting.card_id,
                    sample_id=own.sample_id if own else None,
                )
