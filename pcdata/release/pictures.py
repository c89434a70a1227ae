"""The pictures that cannot simply be copied. Each is encoded from pixels, with no metadata."""

from pathlib import Path

import numpy as np

from pcdata.erasure.copies import other_cards_in
from pcdata.erasure.masks import (
    BEND_MM,
    blank,
    is_uncovered,
    lying_on_top,
    mask_of,
    outline,
    place,
)
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.frames import is_video, read_frame
from pcdata.imaging.geometry import pixels_to_mm, project
from pcdata.imaging.warp import Warper
from pcdata.labelling.photo import Photo
from pcdata.labelling.reader import Reading
from pcdata.model.arrays import Image, Points
from pcdata.pipeline.card_finding import reading_at
from pcdata.pipeline.catalogue import Catalogue, catalogue_of
from pcdata.pipeline.job import Stage
from pcdata.release.selection import Scene

_CODE_MARGIN_MM = 2.0  # a strip of the code tells nothing, and the QR code lies this near


def original_png(path: Path) -> bytes:
    return png_bytes(read_image(path))


def card_jpeg(stage: Stage, scene: Scene, crop: str) -> bytes:
    """The rectified card, without its personal text or another card that lies on it."""
    catalogue, path = catalogue_of(stage.root, stage.cards_key), Path(stage.root, crop)
    card, others = _cards(catalogue, scene)
    picture = read_image(path)
    mm_to_crop = np.linalg.inv(pixels_to_mm(card.layout.rect_mm, picture.shape[1::-1]))
    photo_to_crop = mm_to_crop @ np.linalg.inv(card.card_to_photo)
    seen = Warper(picture, photo_to_crop)
    if scene.needs_search and _may_be_covered(catalogue, scene, seen, card):
        photo = Photo(read_frame(_source_path(catalogue, scene), scene.frame))
        others += other_cards_in(catalogue, photo, [card])
    hidden = _hidden(catalogue, scene, seen, card, others)
    if not hidden:
        return path.read_bytes()
    return jpeg_bytes(blank(picture, mask_of(picture, (project(photo_to_crop, p) for p in hidden))))


def frame_jpeg(stage: Stage, scene: Scene) -> bytes:
    """The whole upright photo, grey but for what `card_jpeg` would show."""
    catalogue = catalogue_of(stage.root, stage.cards_key)
    source = _source_path(catalogue, scene)
    photo, (card, others) = Photo(read_frame(source, scene.frame)), _cards(catalogue, scene)
    if _may_be_covered(catalogue, scene, photo.warper, card):
        others += other_cards_in(catalogue, photo, [card])
    hidden = _hidden(catalogue, scene, photo.warper, card, others)
    picture: Image = photo.frame.upright()
    return jpeg_bytes(blank(picture, ~mask_of(picture, [card.corners], hidden)))


def _may_be_covered(catalogue: Catalogue, scene: Scene, photo: Warper, card: Reading) -> bool:
    """By a card that is no sample: those of a clip's frame are only the ones it was chosen for."""
    is_clip = is_video(_source_path(catalogue, scene))
    return is_clip and not is_uncovered(catalogue.store, photo, card, scene.card_id)


def _hidden(
    catalogue: Catalogue, scene: Scene, photo: Warper, card: Reading, others: list[Reading]
) -> list[Points]:
    """Outlines in the photo."""
    on_top = lying_on_top(catalogue.store, photo, card, scene.card_id, others)
    hidden, layout = [outline(other, BEND_MM / 3 + other.bend_mm) for other in on_top], card.layout
    if scene.has_text:
        hidden.append(
            place(card.card_to_photo, layout.code.rect_mm, _CODE_MARGIN_MM + card.bend_mm)
        )
    if scene.has_text and layout.text_mm:
        hidden.append(place(card.card_to_photo, layout.text_mm, BEND_MM + card.bend_mm))
    return hidden


def _cards(catalogue: Catalogue, scene: Scene) -> tuple[Reading, list[Reading]]:
    layouts, places = catalogue.reader.layouts, [scene.place, *scene.overlapping]
    own, *others = (reading_at(layouts[p.layout_id], p.corners, p.bend) for p in places)
    return own, others


def _source_path(catalogue: Catalogue, scene: Scene) -> Path:
    return catalogue.store.source_path(catalogue.store.sources[scene.source])
