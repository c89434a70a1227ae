"""The pictures that cannot simply be copied. Each is encoded from pixels, with no metadata."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pcdata.card.reading.covering import Covering, covering
from pcdata.card.reading.photo import Reading, reading_at
from pcdata.imaging.decode import read_frame, read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.geometry import Warper, pixels_to_mm, project
from pcdata.lab.erasure.copies import BEND_MM, blank, mask_of
from pcdata.lab.erasure.copies import place as outline_of
from pcdata.lab.pipeline.catalogue import catalogue_of
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.release.selection import CardInPhoto, Item
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, track
from pcdata.model.terms import Rect
from pcdata.workers import map_in_order, workers_for

_CARDS_A_TASK = 8  # one takes little longer than sending it to a worker
_CODE_MARGIN_MM = 2.0  # a strip of the code tells nothing, and the QR code lies this near


def with_covers(
    settings: AnalysisSettings, items: list[Item], jobs: int | None, progress: Progress
) -> list[Item]:
    """The items, each knowing which parts of its card are not its own artwork."""
    cards = [(item.place, item.card) for item in items if item.place and item.card]
    tasks = [
        (settings, cards[at : at + _CARDS_A_TASK]) for at in range(0, len(cards), _CARDS_A_TASK)
    ]
    done = map_in_order(_compare, tasks, jobs=workers_for(len(tasks), jobs))
    found = (each for _, some in done for each in some)
    covers = iter(list(track(found, "Comparing cards with their artwork", len(cards), progress)))
    return [_covered(item, next(covers)) if item.card else item for item in items]


def _reading(settings: AnalysisSettings, place: CardInPhoto) -> Reading:
    layouts = catalogue_of(settings.root, settings.cards_key).reader.layouts
    return reading_at(layouts[place.layout_id], place.corners, place.bend)


def _photo_to_crop(card: Reading, rect_mm: Rect, crop: Image) -> Homography:
    """For a rectified picture of that part of the card."""
    return np.linalg.inv(card.part_to_photo(rect_mm) @ pixels_to_mm(rect_mm, crop.shape[1::-1]))


def _covered(item: Item, cover: Covering) -> Item:
    assert item.place
    place = item.place._replace(covers=tuple(cover.outlines), astray_mm=cover.astray_mm)
    row = item.row | {"covered": True} if cover.on_card else item.row
    return replace(item, place=place, row=row)


def _compare(task: tuple[AnalysisSettings, list[tuple[CardInPhoto, str]]]) -> list[Covering]:
    settings, cards = task
    catalogue, covers = catalogue_of(settings.root, settings.cards_key), []
    for place, path in cards:
        card, reference = _reading(settings, place), catalogue.reference(place.card_id)
        assert reference
        # The build's own JPEG, of which only the grey is decoded.
        crop = cv2.imdecode(np.fromfile(Path(settings.root, path), np.uint8), cv2.IMREAD_GRAYSCALE)
        if crop is None:
            raise PcdataError(f"{path} is damaged. Run `pcdata fsck {catalogue.store.argument}`.")
        seen = Warper(crop, _photo_to_crop(card, card.layout.rect_mm, crop))
        covers.append(covering(seen, card, reference))
    return covers


def original_png(path: Path) -> bytes:
    return png_bytes(read_image(path))


def card_jpeg(settings: AnalysisSettings, place: CardInPhoto, crop: str) -> bytes:
    """The rectified card, without its personal text or anything that is not its artwork."""
    card, picture = _reading(settings, place), read_image(Path(settings.root, crop))
    picture = _blanked(picture, card, card.layout.rect_mm, _hidden(place, card))
    return jpeg_bytes(picture, simulated=place.simulated)


def face_pixels(settings: AnalysisSettings, item: Item) -> Image:
    """The rectified portrait, without anything that lies on it."""
    picture = read_image(Path(settings.root, item.face))
    if not item.place:
        return picture
    card = _reading(settings, item.place)
    return _blanked(picture, card, card.layout.portrait_mm, list(item.place.covers))


def face_png(settings: AnalysisSettings, item: Item) -> bytes:
    return png_bytes(face_pixels(settings, item), simulated=item.row["origin"] == "simulated")


def frame_jpeg(settings: AnalysisSettings, place: CardInPhoto) -> bytes:
    """The whole upright photo, grey but for what `card_jpeg` would show."""
    store, card = catalogue_of(settings.root, settings.cards_key).store, _reading(settings, place)
    picture = read_frame(store.source_path(store.sources[place.source]), place.frame).upright()
    shown = mask_of(picture, [card.corners], _hidden(place, card))
    return jpeg_bytes(blank(picture, ~shown), simulated=place.simulated)


def _blanked(crop: Image, card: Reading, rect_mm: Rect, hidden: list[Points]) -> Image:
    to_crop = _photo_to_crop(card, rect_mm, crop)
    return blank(crop, mask_of(crop, (project(to_crop, outline) for outline in hidden)))


def _hidden(place: CardInPhoto, card: Reading) -> list[Points]:
    """Outlines in the photo."""
    hidden, layout = list(place.covers), card.layout
    astray_mm = max(card.bend_mm, place.astray_mm)
    if place.has_text:
        hidden.append(
            outline_of(card.card_to_photo, layout.code.rect_mm, _CODE_MARGIN_MM + astray_mm)
        )
    if place.has_text and layout.text_mm:
        hidden.append(outline_of(card.card_to_photo, layout.text_mm, BEND_MM + astray_mm))
    return hidden
