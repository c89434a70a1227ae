"""Resampling part of a photo by a homography, without aliasing."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from pcdata.imaging.geometry import project, rectangle, scaling
from pcdata.model.arrays import Homography, Image

_MAX_STEP = 1.9  # source pixels for each target pixel, past which detail would fold back


class Warper:
    """Keeps the halved copies that it makes, for the next warp."""

    def __init__(self, image: Image, to_image: Homography | None = None) -> None:
        """`to_image` maps the coordinates that callers use to this image's pixels."""
        self._levels = [image]
        self._to_image = np.eye(3) if to_image is None else to_image

    def coarse_to_fine(self, longest: int) -> Iterator[tuple[Image, Homography]]:
        """Halved copies from the first within `longest` pixels, each with its map to the source."""
        first = max(0, math.ceil(math.log2(max(self._levels[0].shape[:2]) / longest)))
        first = min(first, int(math.log2(min(self._levels[0].shape[:2]))))
        for level in range(first, -1, -1):
            yield self._level(level), np.linalg.inv(scaling(0.5**level) @ self._to_image)

    def warp(self, to_source: Homography, size: tuple[int, int], *, cubic: bool = False) -> Image:
        """`to_source` maps the result's pixels to the source. Edges are repeated outward."""
        matrix = self._to_image @ to_source
        steps = project(matrix, rectangle(size[0] / 2, size[1] / 2, 1, 1))
        step = math.sqrt(math.dist(steps[0], steps[1]) * math.dist(steps[0], steps[3]))
        level = 0
        while step > _MAX_STEP and min(self._level(level).shape[:2]) >= 4:
            level, step, matrix = level + 1, step / 2, scaling(0.5) @ matrix
        flags = (cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            self._level(level), matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def _level(self, level: int) -> Image:
        while len(self._levels) <= level:
            self._levels.append(halved(self._levels[-1]))
        return self._levels[level]


def halved(image: Image) -> Image:
    """Each 2×2 block's mean; an odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(
        image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
    )
