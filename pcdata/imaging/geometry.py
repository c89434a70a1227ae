"""Homographies, rectangles and resampling. (0, 0) is the centre of the first pixel."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcdata.model.arrays import Homography, Image, Points

MM_PER_INCH = 25.4


def rectangle(x: float, y: float, width: float, height: float) -> Points:
    """Top left, top right, bottom right, bottom left."""
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)


def outline_of(image: Image) -> Points:
    """The outer edge of an image's pixels."""
    return rectangle(-0.5, -0.5, image.shape[1], image.shape[0])


def project(homography: Homography, points: ArrayLike) -> Points:
    rows = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    return rows[..., :2] / rows[..., 2:]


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


def shrink_to(image: Image, longest: int) -> Image:
    """The image with no side longer than `longest`."""
    factor = longest / max(image.shape[:2])
    if factor >= 1:
        return image
    size = max(1, round(image.shape[1] * factor)), max(1, round(image.shape[0] * factor))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
