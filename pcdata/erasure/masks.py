"""Blanking parts of a photo: a card, what lies on top of a card, or all but some cards."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import grey, pixels_to_mm, project, rectangle, size_at
from pcdata.imaging.warp import Warper
from pcdata.labelling.reader import Reading
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.model.terms import Rect
from pcdata.store.store import Store

BLANK = (128, 128, 128)
BEND_MM = 3.0  # how far print may lie from where the card's known shape would have it
_SUBPIXEL_BITS = 4
_FAR_PX = 1e6
_COMPARED_PX_PER_MM = 3
_SAME_PRINT = 0.6
_TOUCHING_MM2 = 10
_TILE_MM = 9
_PLAIN = 8  # the variance of grey below which a part of a card has no detail to compare


def place(mm_to_pixels: Homography, rect_mm: Rect, margin_mm: float = 0) -> Points:
    """The outline in a picture of a place on a card. The homography may mirror."""
    x, y, width, height = rect_mm
    grown = rectangle(x - margin_mm, y - margin_mm, width + 2 * margin_mm, height + 2 * margin_mm)
    return project(mm_to_pixels, grown)


def outline(card: Reading, margin_mm: float = 0) -> Points:
    return place(card.card_to_photo, card.layout.rect_mm, margin_mm)


def mask_of(picture: Image, inside: Iterable[Points], outside: Iterable[Points] = ()) -> Image:
    """255 in any of the `inside` polygons, unless in one of the `outside` ones."""
    mask = np.zeros(picture.shape[:2], np.uint8)
    for polygons, value in ((inside, 255), (outside, 0)):
        for polygon in polygons:
            points = (polygon.clip(-_FAR_PX, _FAR_PX) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
            cv2.fillPoly(mask, [points], value, shift=_SUBPIXEL_BITS)
    return mask


def blank(picture: Image, mask: Image) -> Image:
    """Grey where the mask is set. Changes the picture, and returns it."""
    cv2.subtract(picture, (255, 255, 255), picture, mask)
    return cv2.add(picture, BLANK, picture, mask)


def lying_on_top(
    store: Store, picture: Warper, card: Reading, card_id: str | None, others: Sequence[Reading]
) -> list[Reading]:
    """The other cards that overlap this one, less those that its own print is seen to cover."""
    to_mm, own = np.linalg.inv(card.card_to_photo), card.corners.astype(np.float32)
    on_top = []
    for other in others:
        hulls = (cv2.convexHull(corners) for corners in (own, other.corners.astype(np.float32)))
        area, shared = cv2.intersectConvexConvex(*hulls)
        if area <= 0:
            continue
        shared_mm = project(to_mm, shared.reshape(-1, 2))
        if cv2.contourArea(shared_mm.astype(np.float32)) > _TOUCHING_MM2 and not (
            card_id and _shows_own_print(store, picture, card, card_id, shared_mm)
        ):
            on_top.append(other)
    return on_top


def is_uncovered(store: Store, picture: Warper, card: Reading, card_id: str) -> bool:
    """Whether every part of the card shows its own print, so that nothing can be lying on it."""
    seen, printed = _details(store, picture, card, card_id)
    tiles = size_at(card.layout.rect_mm, 1 / _TILE_MM)
    both, first, second = (
        cv2.resize(product, tiles, interpolation=cv2.INTER_AREA) + _PLAIN
        for product in (seen * printed, seen * seen, printed * printed)
    )
    return bool((both > _SAME_PRINT * np.sqrt(first * second)).all())


def _shows_own_print(
    store: Store, picture: Warper, card: Reading, card_id: str, polygon_mm: Points
) -> bool:
    details = _details(store, picture, card, card_id)
    to_mm = pixels_to_mm(card.layout.rect_mm, details[0].shape[::-1])
    within = mask_of(details[0], [project(np.linalg.inv(to_mm), polygon_mm)]) > 0
    first, second = (detail[within] for detail in details)
    return bool(first @ second > _SAME_PRINT * np.linalg.norm(first) * np.linalg.norm(second))


def _details(store: Store, picture: Warper, card: Reading, card_id: str) -> tuple[Array, Array]:
    """Of the card as it is seen, and as it was printed."""
    rect_mm = card.layout.rect_mm
    size, fine = (size_at(rect_mm, n * _COMPARED_PX_PER_MM) for n in (1, 3))
    seen = picture.warp(card.card_to_photo @ pixels_to_mm(rect_mm, fine), fine)
    return _detail(seen, size), _printed_detail(store.artwork_path(card_id), size)


@lru_cache(maxsize=4)
def _printed_detail(artwork: Path, size: tuple[int, int]) -> Array:
    return _detail(read_image(artwork), size)


def _detail(card: Image, size: tuple[int, int]) -> Array:
    small = cv2.resize(grey(card), size, interpolation=cv2.INTER_AREA).astype(np.float32)
    return cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 3)
