"""Blanking parts of a photo: a card, a place on it, or all but some cards."""

from collections.abc import Iterable

import cv2
import numpy as np

from pcdata.card.reading.reader import Reading
from pcdata.imaging.geometry import project, rectangle
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.terms import Rect

BLANK = (128, 128, 128)
BEND_MM = 3.0  # how far print may lie from where the card's known shape would have it
_SUBPIXEL_BITS = 4
_FAR_PX = 1e6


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
