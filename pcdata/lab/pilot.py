"""`pilot`: whether a printer and a phone resolve the cards, before all of them are printed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import cv2

from pcdata.card.design.drawing import region
from pcdata.card.reading.digital_copy import card_traces
from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.portrait_check import pose_measures
from pcdata.card.reading.print_quality import colour_kept, dots_lost, grain
from pcdata.imaging.decode import read_frame, read_image
from pcdata.imaging.geometry import MM_PER_INCH
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.layout import CELL_DOTS
from pcdata.model.shell import quoted
from pcdata.model.terms import Rect
from pcdata.store.store import Store

_LEAST_PX_PER_DOT = 2.6
_LEAST_COLOUR = 0.2
_MOST_GRAIN = 0.03
_MOST_DOTS_LOST = 0.2
_DPI = 10 * MM_PER_INCH
ADVICE = {
    "no-card": "No card could be read. Move closer, focus, and check that the print is crisp.",
    "foreign-card": "These cards belong to another dataset. Print this dataset's sheets.",
    "digital-copy": "This is a digital copy of the sheet. Print it, and photograph the paper.",
    "too-far": "The phone is too far away. Move closer, until a card spans a third of the frame.",
    "grey-print": "The print is grey. Print in colour, and turn off toner saving.",
    "coarse-print": "The print is too coarse for the code. Print at 600 dpi or more, at best "
    "quality and 100%. If it looks crisp to the eye, the photo is out of focus: take it again.",
    "code-unreadable": "The Graphic Code cannot be read. Check for glare, streaks and low toner.",
}


class PilotCard(Frozen):
    number: int
    graphic_code_read: bool
    px_per_dot: float
    dots_lost: float
    """The share of the code's lone dots that do not stand out."""
    grain: float
    colour_kept: float | None
    is_digital_copy: bool


class Pilot(Frozen):
    passed: bool
    problems: dict[str, str]
    """What is wrong, and what to change."""
    cards: list[PilotCard]


def pilot(name: str | Path, photos: str | Path | Sequence[str | Path]) -> Pilot:
    """Judge a printer and a phone by photos of one printed sheet, before the rest are printed.

    Args:
        name: The dataset's folder.
        photos: One photo of a sheet or card, or several. They are not added to the dataset.

    Returns:
        Whether they pass, what to change if not, and each card's figures.

    Example:
        >>> pcdata.pilot("lab", "sheet-1.jpg").problems
    """
    with open_dataset(name, "stored", reading=True) as store:
        catalogue = Catalogue(store)
        if not catalogue.reader.layouts:
            raise PcdataError(
                f"{name} has no cards yet. Run `pcdata cards {quoted(name)}` and print a sheet."
            )
        cards, unknown = [], []
        for path in map(Path, [photos] if isinstance(photos, str | Path) else photos):
            if not path.is_file():
                raise PcdataError(f"There is no file {path}. Name a photo of the printed sheet.")
            photo = Photo(read_frame(path))
            for reading in catalogue.reader.read_all(photo.warper):
                if reading.card_ids and catalogue.reference(reading.card_ids[0]):
                    cards.append(_judge(catalogue.store, photo, reading))
                else:
                    unknown.append(reading)
    problems = {key: ADVICE[key] for key in (_problems(cards) if cards else [_why_none(unknown)])}
    return Pilot(
        passed=not problems, problems=problems, cards=sorted(cards, key=lambda c: c.number)
    )


def _judge(store: Store, photo: Photo, reading: Reading) -> PilotCard:
    card, layout = store.cards[reading.card_ids[0]], reading.layout
    artwork = read_image(store.artwork_path(card.card_id))

    def pair(rect_mm: Rect) -> tuple[Image, Image]:
        seen = photo.rectified(reading, rect_mm, _DPI, cubic=True)
        size = seen.shape[1::-1]
        return seen, cv2.resize(region(artwork, rect_mm), size, interpolation=cv2.INTER_AREA)

    columns, rows = layout.code.cells
    return PilotCard(
        number=card.number,
        graphic_code_read=reading.code is not None,
        px_per_dot=_px_per_dot(reading),
        dots_lost=dots_lost(*pair(layout.code.rect_mm), (columns * CELL_DOTS, rows * CELL_DOTS)),
        grain=grain(*pair(layout.portrait_mm)),
        colour_kept=colour_kept(*pair(layout.rect_mm)),
        is_digital_copy=card_traces(photo, reading, artwork).are_absent(),
    )


def _problems(cards: list[PilotCard]) -> Iterator[str]:
    """By the middle card, as those at a photo's edge are often softer."""
    if any(card.is_digital_copy for card in cards):
        yield "digital-copy"
        return
    colours = [card.colour_kept for card in cards if card.colour_kept is not None]
    if colours and median(colours) < _LEAST_COLOUR:
        yield "grey-print"
    if median(card.px_per_dot for card in cards) < _LEAST_PX_PER_DOT:
        yield "too-far"
    elif (
        median(card.grain for card in cards) > _MOST_GRAIN
        or median(card.dots_lost for card in cards) > _MOST_DOTS_LOST
    ):
        yield "coarse-print"
    elif median(card.graphic_code_read for card in cards) < 1:
        yield "code-unreadable"


def _why_none(unknown: list[Reading]) -> str:
    if not unknown:
        return "no-card"
    if any(reading.card_ids for reading in unknown):
        return "foreign-card"
    return "too-far" if median(map(_px_per_dot, unknown)) < _LEAST_PX_PER_DOT else "coarse-print"


def _px_per_dot(reading: Reading) -> float:
    code = reading.layout.code
    return (pose_measures(reading).px_per_mm or 0) * code.rect_mm[2] / (code.cells[0] * CELL_DOTS)
