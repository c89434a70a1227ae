"""A surface to paint soft shapes on.

Its unit is half the face's width, and its origin lies between the eyes.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcdata.model.arrays import Array, Points

WIDTH, HEIGHT = 600, 750
UNIT_PX = 138
ORIGIN_PX = (300, 318)
_SUBPIXEL_BITS = 4

Patch = tuple[tuple[slice, slice], Array]  # a window of the canvas, and the opacity in it


def curve(*points: ArrayLike, closed: bool = False) -> Points:
    """A smooth line that follows the points, by corner cutting. Open lines keep their ends."""
    line = np.array(points, float)
    for _ in range(4):
        start, end = (line, np.roll(line, -1, axis=0)) if closed else (line[:-1], line[1:])
        cut = np.stack([0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end], 1).reshape(-1, 2)
        line = cut if closed else np.vstack([line[:1], cut, line[-1:]])
    return line


def oval(x: float, y: float, radius_x: float, radius_y: float) -> Points:
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.stack([x + radius_x * np.cos(turn), y + radius_y * np.sin(turn)], axis=1)


def symmetric(*right_half: tuple[float, float]) -> Points:
    """A closed curve from its right half, given from top to bottom."""
    return curve(*right_half, *((-x, y) for x, y in reversed(right_half)), closed=True)


class Canvas:
    def __init__(self, colour: ArrayLike) -> None:
        self.pixels = np.full((HEIGHT, WIDTH, 3), colour, np.float32)
        self.clip: Array | None = None

    def mask(self, outline: Points, soft: float = 0.004) -> Array:
        """The shape's opacity over the whole canvas, to use as `clip`."""
        window, opacity = _patch(outline, soft, _filled)
        whole = np.zeros((HEIGHT, WIDTH), np.float32)
        whole[window] = opacity
        return whole

    def fill(
        self, outline: Points, colour: ArrayLike, opacity: float = 1, soft: float = 0.004
    ) -> None:
        self._blend(_patch(outline, soft, _filled), colour, opacity)

    def stroke(
        self, lines: ArrayLike, colour: ArrayLike, width: float, opacity: float, soft: float = 0.005
    ) -> None:
        """Draw one line, or a stack of lines of equal length."""
        thickness = max(1, round(width * UNIT_PX))

        def draw(sheet: Array, points: Array) -> None:
            stack = points.reshape(-1, *points.shape[-2:])
            cv2.polylines(sheet, stack, False, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

        self._blend(_patch(np.asarray(lines), soft, draw, thickness), colour, opacity)

    def _blend(self, patch: Patch, colour: ArrayLike, opacity: float) -> None:
        window, cover = patch
        cover = cover * opacity * (1 if self.clip is None else self.clip[window])
        below = self.pixels[window]
        for channel, value in enumerate(np.asarray(colour, np.float32)):
            below[..., channel] += cover * (value - below[..., channel])


def _filled(sheet: Array, points: Array) -> None:
    cv2.fillPoly(sheet, [points], 255, cv2.LINE_AA, _SUBPIXEL_BITS)


def _patch(
    points: Points, soft: float, draw: Callable[[Array, Array], None], margin_px: int = 0
) -> Patch:
    pixels = points * UNIT_PX + ORIGIN_PX
    reach = 3 * soft * UNIT_PX + margin_px + 2
    flat = pixels.reshape(-1, 2)
    left, top = np.clip(flat.min(axis=0) - reach, 0, (WIDTH - 1, HEIGHT - 1)).astype(int)
    right, bottom = np.clip(flat.max(axis=0) + reach, 1, (WIDTH, HEIGHT)).astype(int)
    sheet = np.zeros((bottom - top, right - left), np.uint8)
    draw(sheet, np.round((pixels - (left, top)) * 2**_SUBPIXEL_BITS).astype(np.int32))
    opacity = cv2.GaussianBlur(sheet.astype(np.float32) / 255, (0, 0), soft * UNIT_PX)
    return (slice(top, bottom), slice(left, right)), opacity
