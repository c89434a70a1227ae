"""Comparing each card of a release with its artwork, so that all its pictures hide the same."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pcdata.card.reading.covering import Covering, covering
from pcdata.card.reading.reader import Reading
from pcdata.imaging.geometry import pixels_to_mm
from pcdata.imaging.warp import Warper
from pcdata.lab.pipeline.card_finding import reading_at
from pcdata.lab.pipeline.catalogue import catalogue_of
from pcdata.lab.pipeline.job import Stage
from pcdata.lab.release.selection import Item, Scene
from pcdata.model.arrays import Homography, Image
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, track
from pcdata.model.terms import Rect
from pcdata.workers import map_in_order, workers_for

_CARDS_A_TASK = 8  # one takes little longer than sending it to a worker


def with_covers(
    stage: Stage, items: list[Item], jobs: int | None, progress: Progress
) -> list[Item]:
    """The items, each knowing which parts of its card are not its own artwork."""
    cards = [(item.scene, item.card) for item in items if item.scene and item.card]
    tasks = [(stage, cards[at : at + _CARDS_A_TASK]) for at in range(0, len(cards), _CARDS_A_TASK)]
    done = map_in_order(_compare, tasks, jobs=workers_for(len(tasks), jobs))
    found = (each for _, some in done for each in some)
    covers = iter(list(track(found, "Comparing cards with their artwork", len(cards), progress)))
    return [_covered(item, next(covers)) if item.card else item for item in items]


def card_of(stage: Stage, scene: Scene) -> Reading:
    layouts = catalogue_of(stage.root, stage.cards_key).reader.layouts
    return reading_at(layouts[scene.layout_id], scene.corners, scene.bend)


def photo_to_crop(card: Reading, rect_mm: Rect, crop: Image) -> Homography:
    """For a rectified picture of that part of the card."""
    return np.linalg.inv(card.part_to_photo(rect_mm) @ pixels_to_mm(rect_mm, crop.shape[1::-1]))


def _covered(item: Item, cover: Covering) -> Item:
    assert item.scene
    scene = item.scene._replace(covers=tuple(cover.outlines), astray_mm=cover.astray_mm)
    row = item.row | {"covered": True} if cover.on_card else item.row
    return replace(item, scene=scene, row=row)


def _compare(task: tuple[Stage, list[tuple[Scene, str]]]) -> list[Covering]:
    stage, cards = task
    catalogue, covers = catalogue_of(stage.root, stage.cards_key), []
    for scene, path in cards:
        card, reference = card_of(stage, scene), catalogue.reference(scene.card_id)
        assert reference
        # The build's own JPEG, of which only the grey is decoded.
        crop = cv2.imdecode(np.fromfile(Path(stage.root, path), np.uint8), cv2.IMREAD_GRAYSCALE)
        if crop is None:
            raise PcdataError(f"{path} is damaged. Run `pcdata fsck {catalogue.store.argument}`.")
        seen = Warper(crop, photo_to_crop(card, card.layout.rect_mm, crop))
        covers.append(covering(seen, card, reference))
    return covers
