"""The pictures that cannot simply be copied. Each is encoded from pixels, with no metadata."""

from pathlib import Path

from pcdata.card.reading.reader import Reading
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.frames import read_frame
from pcdata.imaging.geometry import overlap, project
from pcdata.lab.erasure.masks import BEND_MM, blank, mask_of, place
from pcdata.lab.pipeline.catalogue import catalogue_of
from pcdata.lab.pipeline.job import Stage
from pcdata.lab.release.covers import card_of, photo_to_crop
from pcdata.lab.release.selection import Scene
from pcdata.model.arrays import Image, Points
from pcdata.model.terms import Rect

_CODE_MARGIN_MM = 2.0  # a strip of the code tells nothing, and the QR code lies this near


def original_png(path: Path) -> bytes:
    return png_bytes(read_image(path))


def card_jpeg(stage: Stage, scene: Scene, crop: str) -> bytes:
    """The rectified card, without its personal text or anything that is not its artwork."""
    card, picture = card_of(stage, scene), read_image(Path(stage.root, crop))
    picture = _blanked(picture, card, card.layout.rect_mm, _hidden(scene, card))
    return jpeg_bytes(picture, simulated=scene.simulated)


def face_pixels(stage: Stage, scene: Scene | None, crop: str) -> Image:
    """The rectified portrait, without anything that lies on it."""
    picture = read_image(Path(stage.root, crop))
    if not (scene and scene.covers):
        return picture
    card = card_of(stage, scene)
    return _blanked(picture, card, card.layout.portrait_mm, list(scene.covers))


def face_png(stage: Stage, scene: Scene, crop: str) -> bytes:
    card = card_of(stage, scene)
    portrait = place(card.part_to_photo(card.layout.portrait_mm), card.layout.portrait_mm, 1)
    if not any(overlap(portrait, cover) for cover in scene.covers):
        return Path(stage.root, crop).read_bytes()
    return png_bytes(face_pixels(stage, scene, crop), simulated=scene.simulated)


def frame_jpeg(stage: Stage, scene: Scene) -> bytes:
    """The whole upright photo, grey but for what `card_jpeg` would show."""
    store, card = catalogue_of(stage.root, stage.cards_key).store, card_of(stage, scene)
    picture = read_frame(store.source_path(store.sources[scene.source]), scene.frame).upright()
    shown = mask_of(picture, [card.corners], _hidden(scene, card))
    return jpeg_bytes(blank(picture, ~shown), simulated=scene.simulated)


def _blanked(crop: Image, card: Reading, rect_mm: Rect, hidden: list[Points]) -> Image:
    to_crop = photo_to_crop(card, rect_mm, crop)
    return blank(crop, mask_of(crop, (project(to_crop, outline) for outline in hidden)))


def _hidden(scene: Scene, card: Reading) -> list[Points]:
    """Outlines in the photo."""
    hidden, layout = list(scene.covers), card.layout
    astray_mm = max(card.bend_mm, scene.astray_mm)
    if scene.has_text:
        hidden.append(place(card.card_to_photo, layout.code.rect_mm, _CODE_MARGIN_MM + astray_mm))
    if scene.has_text and layout.text_mm:
        hidden.append(place(card.card_to_photo, layout.text_mm, BEND_MM + astray_mm))
    return hidden
