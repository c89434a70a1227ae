"""`pilot`: whether a printer and a phone resolve the cards, before all of them are printed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import cv2

from pcdata.card.design.drawing import region
from pcdata.card.reading.digital_copy import card_traces
from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.portrait_check import (
    PrintedPortrait,
    contrast_kept,
    in_view,
    pose_measures,
    small_portrait,
    tone_curve,
)
from pcdata.card.reading.print_quality import colour_kept, dots_lost, grain
from pcdata.card.reading.reader import QR_MODULES
from pcdata.imaging.decode import read_frame
from pcdata.imaging.geometry import MM_PER_INCH
from pcdata.lab.issuing.card_files import read_artwork
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.layout import CELL_DOTS, Layout
from pcdata.model.shell import quoted
from pcdata.model.terms import Rect

_LEAST_PX_PER_DOT = 2.6
_LEAST_COLOUR = 0.2
_LEAST_CONTRAST = 0.25
_MOST_GRAIN = 0.03
_MOST_DOTS_LOST = 0.2
_DPI = 10 * MM_PER_INCH
ADVICE = {
    "no-card": "No card could be read. Move closer, focus, and check that the print is crisp.",
    "foreign-card": "These cards belong to another dataset. Print this dataset's sheets.",
    "digital-copy": "This is a digital copy of the sheet. Print it, and photograph the paper.",
    "too-far": "The phone is too far away. Move closer, until a card spans a third of the frame.",
    "grey-print": "The print is grey. Print in colour, and turn off toner saving.",
    "dark-print": "The print is so dark that the darkest face in this dataset would lose its "
    "features. Lower the toner density or raise the brightness in the printer's settings, or use "
    "another printer. Check also that no lamp is mirrored in the paper.",
    "coarse-print": "The print is too coarse for the code. Print at 600 dpi or more, at best "
    "quality and 100%. If it looks crisp to the eye, the photo is out of focus: take it again.",
    "code-unreadable": "The Graphic Code cannot be read. Check for glare, streaks and low toner.",
}


class PilotCard(Frozen):
    number: int
    graphic_code_read: bool | None
    """Null if the design has none. Its QR code's modules are then the dots."""
    px_per_dot: float
    dots_lost: float
    """The share of the code's lone dots that do not stand out."""
    grain: float
    colour_kept: float | None
    darkest_face_contrast: float
    """The share of its contrast that the dataset's darkest face would keep in this print."""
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
        if not store.cards.keys():
            raise PcdataError(
                f"{name} has no cards yet. Run `pcdata cards {quoted(name)}` and print a sheet."
            )
        cards, unknown, darkest = [], [], _darkest_face(catalogue)
        for path in map(Path, [photos] if isinstance(photos, str | Path) else photos):
            if not path.is_file():
                raise PcdataError(f"There is no file {path}. Name a photo of the printed sheet.")
            photo = Photo(read_frame(path))
            for reading in catalogue.reader.read_all(photo.warper):
                if reading.card_ids and catalogue.reference(reading.card_ids[0]):
                    cards.append(_judge(catalogue, photo, reading, darkest))
                else:
                    unknown.append(reading)
    problems = {key: ADVICE[key] for key in (_problems(cards) if cards else [_why_none(unknown)])}
    return Pilot(
        passed=not problems, problems=problems, cards=sorted(cards, key=lambda c: c.number)
    )


def _darkest_face(catalogue: Catalogue) -> PrintedPortrait:
    references = filter(None, map(catalogue.reference, catalogue.store.cards.keys()))
    return min((each.portrait for each in references), key=lambda p: p.pixels[p.face].mean())


def _judge(
    catalogue: Catalogue, photo: Photo, reading: Reading, darkest: PrintedPortrait
) -> PilotCard:
    card, layout = catalogue.store.cards[reading.card_ids[0]], reading.layout
    artwork = read_artwork(catalogue.store, card.card_id)
    reference = catalogue.reference(card.card_id)
    assert reference
    seen, shown = small_portrait(photo.warper, reading), in_view(reading, photo.frame.size)
    curve = tone_curve(seen, reference.portrait.pixels, shown)

    def pair(rect_mm: Rect) -> tuple[Image, Image]:
        seen = photo.rectified(reading, rect_mm, _DPI, cubic=True)
        size = seen.shape[1::-1]
        return seen, cv2.resize(region(artwork, rect_mm), size, interpolation=cv2.INTER_AREA)

    code_mm, dots = _finest_code(layout)
    return PilotCard(
        number=card.number,
        graphic_code_read=reading.code is not None if layout.code else None,
        px_per_dot=_px_per_dot(reading),
        dots_lost=dots_lost(*pair(code_mm), dots),
        grain=grain(*pair(layout.portrait_mm)),
        colour_kept=colour_kept(*pair(layout.rect_mm)),
        darkest_face_contrast=round(contrast_kept(curve, darkest), 3),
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
    if median(card.darkest_face_contrast for card in cards) < _LEAST_CONTRAST:
        yield "dark-print"
    if median(card.px_per_dot for card in cards) < _LEAST_PX_PER_DOT:
        yield "too-far"
    elif (
        median(card.grain for card in cards) > _MOST_GRAIN
        or median(card.dots_lost for card in cards) > _MOST_DOTS_LOST
    ):
        yield "coarse-print"
    elif median(card.graphic_code_read is not False for card in cards) < 1:
        yield "code-unreadable"


def _why_none(unknown: list[Reading]) -> str:
    if not unknown:
        return "no-card"
    if any(reading.card_ids for reading in unknown):
        return "foreign-card"
    return "too-far" if median(map(_px_per_dot, unknown)) < _LEAST_PX_PER_DOT else "coarse-print"


def _px_per_dot(reading: Reading) -> float:
    code_mm, (columns, _) = _finest_code(reading.layout)
    return (pose_measures(reading).px_per_mm or 0) * code_mm[2] / columns


def _finest_code(layout: Layout) -> tuple[Rect, tuple[int, int]]:
    """Its place, and its dots across and down."""
    if not layout.code:
        return layout.qr_mm, (QR_MODULES, QR_MODULES)
    columns, rows = layout.code.cells
    return layout.code.rect_mm, (columns * CELL_DOTS, rows * CELL_DOTS)
