"""Homographies, rectangles and resampling. (0, 0) is the centre of the first pixel."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcdata.model.arrays import Array, Homography, Image, Points

MM_PER_INCH = 25.4
_MAX_STEP = 1.9  # source pixels for each target pixel, past which detail would fold back
_MANY_PIXELS = 60_000  # from here OpenCV's linear remap is worth its map: twice as fast as its warp
_NODE_PX = 8  # a smooth map is worked out this far apart, and interpolated between


def rectangle(x: float, y: float, width: float, height: float) -> Points:
    """Top left, top right, bottom right, bottom left."""
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)


def outline_of(image: Image) -> Points:
    """The outer edge of an image's pixels."""
    return rectangle(-0.5, -0.5, image.shape[1], image.shape[0])


def mesh(rect: Sequence[float], size: tuple[int, int]) -> Array:
    """The centres of the cells of a grid over a rectangle, as (rows, columns, 2)."""
    x, y, width, height = rect
    points = np.empty((size[1], size[0], 2))
    points[..., 0] = x + width * ((np.arange(size[0]) + 0.5) / size[0])
    points[..., 1] = y + height * ((np.arange(size[1])[:, None] + 0.5) / size[1])
    return points


def project(homography: Homography, points: ArrayLike) -> Points:
    points = np.asarray(points, float)
    mapped = (
        cv2.perspectiveTransform(points.reshape(-1, 1, 2), homography) if points.size else points
    )
    return mapped.reshape(points.shape)


def homography_between(source: ArrayLike, target: ArrayLike) -> Homography:
    """The exact map of four points to four points."""
    source, target = np.asarray(source, np.float32), np.asarray(target, np.float32)
    return cv2.getPerspectiveTransform(source, target)


def scaling(factor_x: float, factor_y: float | None = None) -> Homography:
    """From an image's pixels to those of the image resized by these factors."""
    x, y = factor_x, factor_x if factor_y is None else factor_y
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def translation(x: float, y: float) -> Homography:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def pixels_to_mm(rect_mm: Sequence[float], size: tuple[int, int]) -> Homography:
    """From the pixels of an image that covers `rect_mm` exactly to millimetres."""
    x, y, width, height = rect_mm
    step_x, step_y = width / size[0], height / size[1]
    return np.array([[step_x, 0, x + step_x / 2], [0, step_y, y + step_y / 2], [0, 0, 1]])


def size_at(rect_mm: Sequence[float], px_per_mm: float) -> tuple[int, int]:
    """Width and height in pixels of a rectangle, or of a (width, height) in millimetres."""
    return round(rect_mm[-2] * px_per_mm), round(rect_mm[-1] * px_per_mm)


def area(polygon: ArrayLike) -> float:
    """Positive for points that run clockwise on a screen, negative for their mirror image."""
    return float(cv2.contourArea(np.asarray(polygon, np.float32), oriented=True))


def overlap(first: ArrayLike, second: ArrayLike) -> float:
    """Intersection over union of two convex polygons."""
    hulls = [cv2.convexHull(np.asarray(polygon, np.float32)) for polygon in (first, second)]
    shared = cv2.intersectConvexConvex(*hulls)[0]
    return float(shared / max(sum(map(cv2.contourArea, hulls)) - shared, 1e-9))


def grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def resized(image: Array, size: Sequence[int]) -> Array:
    """The image at this width and height, each pixel being the mean of those that it covers."""
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def shrink_to(image: Image, longest: int) -> Image:
    """The image with no side longer than `longest`."""
    factor = longest / max(image.shape[:2])
    if factor >= 1:
        return image
    size = max(1, round(image.shape[1] * factor)), max(1, round(image.shape[0] * factor))
    return resized(image, size)


def shrunk(image: Image, longest: int) -> tuple[Image, Homography]:
    """Shrink as `shrink_to` does but faster, and also give the map to the result."""
    small = image
    while max(small.shape[:2]) >= 2 * longest and min(small.shape[:2]) >= 2:
        small = halved(small)  # far quicker
    reduction = 2 ** -round(np.log2(image.shape[1] / small.shape[1]))
    result = shrink_to(small, longest)
    factors = np.divide(result.shape[:2], small.shape[:2])[::-1] * reduction
    return result, scaling(*factors)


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
        if not cubic and size[0] * size[1] > _MANY_PIXELS:
            return self.remap(partial(project, to_source), size)
        level, to_level = self._level_for(partial(project, to_source), size)
        flags = (cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            level, to_level @ to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def remap(
        self, to_source: Callable[[Points], Points], size: tuple[int, int], *, cubic: bool = False
    ) -> Image:
        """Resample as `warp` does, through any smooth function of the result's pixels."""
        level, to_level = self._level_for(to_source, size)
        columns, rows = (side // _NODE_PX + 3 for side in size)
        start = -0.5 - _NODE_PX
        nodes = mesh((start, start, columns * _NODE_PX, rows * _NODE_PX), (columns, rows))
        coarse = np.moveaxis(project(to_level, to_source(nodes)), -1, 0).astype("f4", order="C")
        fine = (cv2.resize(each, None, None, _NODE_PX, _NODE_PX) for each in coarse)
        x, y = (each[_NODE_PX:, _NODE_PX:][: size[1], : size[0]] for each in fine)
        method = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        return cv2.remap(level, x, y, method, None, cv2.BORDER_REPLICATE)

    def holds(self, points: Points) -> Array:
        """Say which of these points lie within the image."""
        where = project(self._to_image, points)
        return np.asarray(((where > -1) & (where < self._levels[0].shape[1::-1])).all(axis=-1))

    def _level_for(
        self, to_source: Callable[[Points], Points], size: tuple[int, int]
    ) -> tuple[Image, Homography]:
        """The halved copy that suits a map, and the map from the source to that copy."""
        steps = project(self._to_image, to_source(rectangle(size[0] / 2, size[1] / 2, 1, 1)))
        step = math.sqrt(math.dist(steps[0], steps[1]) * math.dist(steps[0], steps[3]))
        level = 0
        while step > _MAX_STEP and min(self._level(level).shape[:2]) >= 4:
            level, step = level + 1, step / 2
        return self._level(level), scaling(0.5**level) @ self._to_image

    def _level(self, level: int) -> Image:
        while len(self._levels) <= level:
            self._levels.append(halved(self._levels[-1]))
        return self._levels[level]


def halved(image: Image) -> Image:
    """Each 2×2 block's mean; an odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return resized(image[: 2 * height, : 2 * width], (width, height))
