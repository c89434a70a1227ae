"""Refining a card's homography against its artwork, patch by patch."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.imaging.geometry import grey, pixels_to_mm, project, size_at
from pcdata.imaging.warp import Warper, halved
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.terms import Rect

GUIDE_PX_PER_MM = 5
_WINDOW = 15
_POINTS = 160
INLIER_MM = 0.15
_SETTLED_MM = 0.25
_LEAST_POINTS = 8


@dataclass(frozen=True)
class Guide:
    """Artwork with its light and contrast taken out, and the points of it that track well."""

    texture: Image
    points: Points


@dataclass(frozen=True)
class Alignment:
    card_to_photo: Homography  # from millimetres
    support: float  # the share of the guide's points that agree with it


def flatten(
    photo: Warper, card_to_photo: Homography, rect_mm: Rect, size: tuple[int, int]
) -> Image:
    """Part of the card, head-on and grey."""
    return grey(photo.warp(card_to_photo @ pixels_to_mm(rect_mm, size), size))


def make_guide(artwork: Image, card_mm: Rect, changing: Iterable[Rect] = ()) -> Guide:
    """`changing` names the places that differ from this artwork on a real card."""
    size = size_at(card_mm, GUIDE_PX_PER_MM)
    small = cv2.resize(grey(artwork), size, interpolation=cv2.INTER_AREA)
    mask = steady_part(size, card_mm, changing, margin_mm=1.5)
    spacing = np.sqrt(np.count_nonzero(mask) / _POINTS) * 0.6
    smooth = cv2.GaussianBlur(small, (0, 0), 1)
    corners = cv2.goodFeaturesToTrack(smooth, _POINTS, 0.01, spacing, mask=mask, blockSize=7)
    points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
    return Guide(_texture(small), points)


def steady_part(
    size: tuple[int, int], card_mm: Rect, changing: Iterable[Rect], margin_mm: float
) -> Image:
    """A mask of what lies well inside the card and well outside the changing places."""
    scale = size[0] / card_mm[2]
    margin, mask = round(margin_mm * scale), np.zeros(size[::-1], np.uint8)
    mask[margin:-margin, margin:-margin] = 255
    for x, y, width, height in (np.round(np.multiply(r, scale)).astype(int) for r in changing):
        mask[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin] = 0
    return mask


def align(photo: Warper, rough: Homography, guide: Guide, card_mm: Rect) -> Alignment:
    """Robust to a thumb or a glare spot, as the points under it are simply outvoted."""
    size, best = guide.texture.shape[::-1], Alignment(rough, 0)
    for _ in range(4 if len(guide.points) >= _LEAST_POINTS else 0):
        seen = seen_texture(photo, best.card_to_photo, card_mm, size)
        source, target = track_points(guide, seen, card_mm)
        if len(source) < _LEAST_POINTS:
            break
        correction, inliers = cv2.findHomography(
            source, target, cv2.RANSAC, INLIER_MM, maxIters=300
        )
        if correction is None or inliers.sum() < _LEAST_POINTS:
            break
        support = float(inliers.sum() / len(guide.points))
        moved_mm = abs(project(correction, source) - source).max()
        if support < best.support or moved_mm > 0.25 * card_mm[2]:
            break
        best = Alignment(best.card_to_photo @ correction, support)
        if moved_mm < _SETTLED_MM:
            break
    return best


def seen_texture(
    photo: Warper, card_to_photo: Homography, rect_mm: Rect, size: tuple[int, int]
) -> Image:
    """Part of the card as a guide's texture would be."""
    return _texture(halved(flatten(photo, card_to_photo, rect_mm, (2 * size[0], 2 * size[1]))))


def track_points(guide: Guide, seen: Image, card_mm: Rect) -> tuple[Points, Points]:
    """In millimetres: the guide's points that can be followed, and where they are in `seen`."""
    found, tracked, _ = cv2.calcOpticalFlowPyrLK(
        guide.texture, seen, guide.points, None, winSize=(_WINDOW,) * 2, maxLevel=2
    )
    to_mm, kept = pixels_to_mm(card_mm, seen.shape[::-1]), tracked.ravel() > 0
    return project(to_mm, guide.points[kept]), project(to_mm, found[kept])


def _texture(image: Image) -> Image:
    smooth = cv2.GaussianBlur(image.astype(np.float32), (5, 5), 0.9)
    mean = cv2.blur(smooth, (11, 11))
    detail = smooth - mean
    contrast = cv2.sqrt(cv2.max(cv2.blur(detail * detail, (11, 11)), 0)) + 0.03 * mean + 0.5
    return cv2.convertScaleAbs(cv2.max(detail / contrast, -2.5), alpha=50, beta=128)
