"""The pictures that cannot simply be copied. Each is encoded from pixels, with no metadata.

A card's crops lie flat on its millimetres, so all that must be hidden is outlined in those.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np

from pcdata.card.reading.covering import Covering, covering
from pcdata.card.reading.photo import Reading, reading_at
from pcdata.imaging.decode import read_frames, read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.geometry import Warper, overlap, pixels_to_mm, project, rectangle
from pcdata.lab.erasure.copies import BEND_MM, blank, mask_of
from pcdata.lab.erasure.copies import place as outline_on
from pcdata.lab.pipeline.catalogue import catalogue_of
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.release.selection import CardInPhoto, Item
from pcdata.lab.training_pairs import Printed
from pcdata.model.arrays import Image, Points
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.layout import Layout
from pcdata.model.progress import Progress, track
from pcdata.model.terms import Rect
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

_COVERS = "what covers each card"  # the index's note
_VERSION = 2  # raise it when the same crop would give other covers
_CARDS_A_TASK = 8  # one takes little longer than sending it to a worker
_CODE_MARGIN_MM = 2.0  # a strip of the code tells nothing, and the QR code lies this near
_EDGE_MM = 0.2  # resampling a portrait reads a little of what is around it
_POINTS_A_SIDE = 32  # of an outline that follows a bent card


def with_covers(
    store: Store, items: list[Item], jobs: int | None, progress: Progress
) -> list[Item]:
    """Give the items, each knowing which parts of its card are not its own artwork.

    The index keeps the answers, by the checksum of the crops that were compared.
    """
    settings, sources = AnalysisSettings.of(store), store.index.sources()

    def key(place: CardInPhoto, crop: str) -> str:
        return digest(_VERSION, place.card_id, crop, sources[place.source].crops_checksum)

    cards = {key(i.place, i.card): (i.place, i.card) for i in items if i.place and i.card}
    known = store.index.note(_COVERS) or {}
    if new := [(name, *card) for name, card in cards.items() if name not in known]:
        tasks = [
            (settings, new[at : at + _CARDS_A_TASK]) for at in range(0, len(new), _CARDS_A_TASK)
        ]
        done = map_tasks(_compare, tasks, jobs=workers_for(len(tasks), jobs))
        found = (each for _, some in done for each in some.items())
        known.update(track(found, "Comparing cards with their artwork", len(new), progress))
        with store.index.transaction():
            store.index.set_note(_COVERS, {name: known[name] for name in cards})
    return [
        _covered(i, Covering(*known[key(i.place, i.card)])) if i.place and i.card else i
        for i in items
    ]


def _compare(
    task: tuple[AnalysisSettings, list[tuple[str, CardInPhoto, str]]],
) -> dict[str, list[object]]:
    """A `Covering` for each card, in millimetres and as plain lists."""
    settings, cards = task
    catalogue, covers = catalogue_of(settings), {}
    for key, place, path in cards:
        layout, reference = _layout(settings, place), catalogue.reference(place.card_id)
        assert reference
        # The build's own JPEG, of which only the grey is decoded.
        crop = cv2.imdecode(np.fromfile(Path(settings.root, path), np.uint8), cv2.IMREAD_GRAYSCALE)
        if crop is None:
            raise PcdataError(f"{path} is damaged. Run `pcdata fsck {catalogue.store.argument}`.")
        to_mm = pixels_to_mm(layout.rect_mm, crop.shape[::-1])
        *outlines, astray_mm = covering(
            Warper(crop), Reading(layout, np.linalg.inv(to_mm)), reference
        )
        in_mm = [[project(to_mm, each).round(2).tolist() for each in some] for some in outlines]
        covers[key] = [*in_mm, round(float(astray_mm), 2)]
    return covers


def _covered(item: Item, cover: Covering) -> Item:
    assert item.place
    covers = tuple(map(np.array, cover.outlines))
    place = item.place._replace(covers=covers, astray_mm=cover.astray_mm)
    return replace(item, place=place, row=item.row | {"covered": bool(cover.on_card)})


def original_png(path: Path) -> bytes:
    return png_bytes(read_image(path))


def printed_png(settings: AnalysisSettings, printed: Printed, item: Item) -> bytes:
    """Encode what was printed, on the pixel grid of the item's portrait."""
    if not printed.face_to_file:
        return printed.path.read_bytes()
    return png_bytes(printed.beside(read_image(Path(settings.root, item.face))))


def card_jpeg(settings: AnalysisSettings, place: CardInPhoto, crop: str) -> bytes:
    """Encode the rectified card, without its personal text or anything that is not its artwork."""
    layout, picture = _layout(settings, place), read_image(Path(settings.root, crop))
    picture = _blanked(picture, layout.rect_mm, _hidden(place, layout))
    return jpeg_bytes(picture, simulated=place.simulated)


def face_pixels(settings: AnalysisSettings, item: Item) -> Image:
    """Read the rectified portrait, without anything that lies on it."""
    picture = read_image(Path(settings.root, item.face))
    if not item.place:
        return picture
    layout = _layout(settings, item.place)
    return _blanked(picture, layout.portrait_mm, _on_portrait(item.place, layout))


def face_png(settings: AnalysisSettings, item: Item) -> bytes:
    assert item.place
    if not _on_portrait(item.place, _layout(settings, item.place)):
        return Path(settings.root, item.face).read_bytes()
    return png_bytes(face_pixels(settings, item), simulated=item.place.simulated)


def frame_jpegs(settings: AnalysisSettings, places: Sequence[CardInPhoto]) -> Iterator[bytes]:
    """Encode each one's whole upright photo, grey but for what `card_jpeg` would show.

    The places are of one source and in the order of its frames, which are decoded once.
    """
    store = catalogue_of(settings).store
    of_frame = {number: list(some) for number, some in groupby(places, attrgetter("frame"))}
    path, numbers = store.source_path(store.sources[places[0].source]), [n or 0 for n in of_frame]
    with closing(read_frames(path, None if None in of_frame else numbers)) as frames:
        for some, frame in zip(of_frame.values(), frames, strict=False):
            picture = frame.upright()
            yield from (_frame_jpeg(picture.copy(), p, _layout(settings, p)) for p in some)


def _frame_jpeg(picture: Image, place: CardInPhoto, layout: Layout) -> bytes:
    card = reading_at(layout, place.corners, place.bend)

    def in_photo(outline: Points) -> Points:
        sides = np.linspace(outline, np.roll(outline, -1, axis=0), _POINTS_A_SIDE, axis=1)
        return card.to_photo(sides.reshape(-1, 2))

    whole, hidden = in_photo(rectangle(*layout.rect_mm)), map(in_photo, _hidden(place, layout))
    shown = mask_of(picture, [whole], hidden)
    return jpeg_bytes(blank(picture, ~shown), simulated=place.simulated)


def _layout(settings: AnalysisSettings, place: CardInPhoto) -> Layout:
    return catalogue_of(settings).reader.layouts[place.layout_id]


def _blanked(crop: Image, rect_mm: Rect, hidden: list[Points]) -> Image:
    to_crop = np.linalg.inv(pixels_to_mm(rect_mm, (crop.shape[1], crop.shape[0])))
    return blank(crop, mask_of(crop, (project(to_crop, outline) for outline in hidden)))


def _hidden(place: CardInPhoto, layout: Layout) -> list[Points]:
    hidden = list(place.covers)
    if place.has_text:
        texts = (_with_margin(text, layout.portrait_mm) for text in layout.texts_mm)
        hidden += [_grown(text, place.astray_mm) for text in texts]
    if place.has_text and layout.code:  # it holds the text too
        hidden.append(_grown(layout.code.rect_mm, _CODE_MARGIN_MM + place.astray_mm))
    return hidden


def _on_portrait(place: CardInPhoto, layout: Layout) -> list[Points]:
    """What must be hidden in the portrait's own crop. Text gets there only by going astray."""
    texts = [_grown(text, place.astray_mm) for text in layout.texts_mm if place.has_text]
    near = _grown(layout.portrait_mm, _EDGE_MM)
    return [outline for outline in (*place.covers, *texts) if overlap(near, outline)]


def _with_margin(text_mm: Rect, portrait_mm: Rect) -> Rect:
    """The margin stops at the portrait, which may lie nearer."""
    text, portrait = (rectangle(*rect)[::2] for rect in (text_mm, portrait_mm))
    gaps = np.array([text[0] - portrait[1], portrait[0] - text[1]])  # before it, and after it
    margins = np.where(gaps == gaps.max(), gaps.clip(0, BEND_MM), BEND_MM)
    (x, y), (width, height) = text[0] - margins[0], text_mm[2:] + margins.sum(axis=0)
    return x, y, width, height


def _grown(rect_mm: Rect, margin_mm: float) -> Points:
    return outline_on(np.eye(3), rect_mm, margin_mm)
