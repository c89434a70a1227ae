"""Refining a rough homography by tracking a reference's distinctive points in the photo.

Cards and the references of `rectify` share this. `rect` is always what the reference covers, in
the units that the homography maps from: millimetres for a card, and else pixels.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.filters import blur
from pcdata.imaging.geometry import (
    Warper,
    area,
    grey,
    pixels_to_mm,
    project,
    rectangle,
    resized,
    size_at,
)
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.model.terms import Rect

GUIDE_PX_PER_MM = 5
INLIER_MM = 0.15
MIN_SUPPORT = 0.3  # with less, a card's outline is unsure
_INLIER_PX = INLIER_MM * GUIDE_PX_PER_MM
_SETTLED_PX = 1.25
_WINDOW_PX = 15
_CARD_POINTS = 160
_LEAST_POINTS = 8
_MOST_ROUNDS, _REWEIGHTINGS = 4, 4


@dataclass(frozen=True)
class Guide:
    """A reference with its light and contrast taken out, and the points of it that track well."""

    texture: Image
    points: Points

    @classmethod
    def of(cls, picture: Image, mask: Image, count: int) -> "Guide":
        """Choose up to `count` points of a grey picture, spread over where `mask` is not 0."""
        spacing = np.sqrt(np.count_nonzero(mask) / count) * 0.75
        found = cv2.goodFeaturesToTrack(blur(picture, 1), count, 0.01, spacing, None, mask, 7)
        points = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
        return cls(texture(picture), points)


class Tracks(NamedTuple):
    """The points of a guide that could be followed, in the units of its rect."""

    source: Points
    found: Points
    unlike: Array  # the mean difference of the two textures around each


@dataclass(frozen=True)
class Alignment:
    to_photo: Homography
    support: float = 0
    """The share of the guide's points that agree with it."""
    doubt: float = np.inf
    """The standard error of the least sure corner, as a share of the diagonal."""
    tracked: Tracks | None = None
    """On the plane of `to_photo`."""


def align(
    photo: Warper,
    rough: Homography,
    guide: Guide,
    rect: Rect,
    inlier_px: float = _INLIER_PX,
    *,
    reach: float = 0.25,
) -> Alignment:
    """Refine `rough`. Points under a thumb or a glare spot are simply outvoted.

    A point agrees if it lies within `inlier_px` of the guide's pixels. `reach` is how far
    `rough` may be out, as a share of the reference's width.
    """
    size, best = guide.texture.shape[::-1], Alignment(rough)
    pixel, outline = rect[2] / size[0], rectangle(*rect)
    for _ in range(_MOST_ROUNDS if len(guide.points) >= _LEAST_POINTS else 0):
        seen = flatten(photo, best.to_photo, rect, size)
        source, target, unlike = track_points(guide, texture(seen), rect)
        if len(source) < _LEAST_POINTS:
            break
        step, agree = cv2.findHomography(source, target, cv2.RANSAC, inlier_px * pixel, None, 300)
        if step is None or agree.sum() < _LEAST_POINTS:
            break
        step = _reweighted(step, source, target, inlier_px * pixel)
        moved = project(step, source)
        kept = np.linalg.norm(moved - target, axis=1) < inlier_px * pixel
        support, furthest = float(kept.sum() / len(guide.points)), abs(moved - source).max()
        if support <= 0.9 * best.support or furthest > reach * rect[2]:
            break
        if not is_plausible(best.to_photo @ step, outline):
            break
        error = max(np.std((moved - target)[kept]), 0.2 * pixel)
        doubt, on_plane = _doubt(source[kept], error, outline), project(np.linalg.inv(step), target)
        best = Alignment(best.to_photo @ step, support, doubt, Tracks(source, on_plane, unlike))
        if furthest < _SETTLED_PX * pixel:
            break
    return best


def card_guide(artwork: Image, card_mm: Rect, changing: Iterable[Rect] = ()) -> Guide:
    """Make a card's guide. `changing` names the places that differ from this artwork on paper."""
    size = size_at(card_mm, GUIDE_PX_PER_MM)
    small = resized(grey(artwork), size)
    return Guide.of(small, steady_part(size, card_mm, changing, margin_mm=1.5), _CARD_POINTS)


def steady_part(
    size: tuple[int, int], card_mm: Rect, changing: Iterable[Rect], margin_mm: float
) -> Image:
    """Mask what lies well inside the card and well outside the changing places."""
    scale = size[0] / card_mm[2]
    margin, mask = round(margin_mm * scale), np.zeros(size[::-1], np.uint8)
    mask[margin:-margin, margin:-margin] = 255
    for x, y, width, height in (np.round(np.multiply(r, scale)).astype(int) for r in changing):
        mask[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin] = 0
    return mask


def is_plausible(to_photo: Homography, outline: Points) -> bool:
    """Say whether a camera could see the whole outline like this, large enough to show anything."""
    depths = outline @ to_photo[2, :2] + to_photo[2, 2]
    if not (np.all(depths * depths[0] > 0) and abs(depths).max() < 6 * abs(depths).min()):
        return False
    corners = project(to_photo, outline)
    # Its mean stretch along each side of the outline, which is a rectangle.
    sides = corners[[1, 3]] - corners[0] + corners[2] - corners[[3, 1]]
    most, least = cv2.SVDecomp(sides / (outline[2] - outline[0])[:, None])[0].ravel()
    return bool(abs(area(corners)) > 20**2 and most < 8 * least)


def flatten(photo: Warper, to_photo: Homography, rect: Rect, size: tuple[int, int]) -> Image:
    """Resample part of the reference's plane, head-on and grey."""
    return grey(photo.warp(to_photo @ pixels_to_mm(rect, size), size))


def track_points(guide: Guide, seen: Image, rect: Rect) -> Tracks:
    """Follow the guide's points into the texture of a rectified photo."""
    found, tracked, unlike = cv2.calcOpticalFlowPyrLK(
        guide.texture, seen, guide.points, None, winSize=(_WINDOW_PX,) * 2, maxLevel=2
    )
    to_rect, kept = pixels_to_mm(rect, seen.shape[::-1]), tracked.ravel() > 0
    return Tracks(
        project(to_rect, guide.points[kept]), project(to_rect, found[kept]), unlike[kept, 0]
    )


def texture(image: Image) -> Image:
    """Take the light and the contrast out of a grey picture, for tracking."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (5, 5), 0.9)
    mean = cv2.blur(smooth, (11, 11))
    detail = smooth - mean
    contrast = cv2.sqrt(cv2.max(cv2.blur(detail * detail, (11, 11)), 0)) + 0.03 * mean + 0.5
    return cv2.convertScaleAbs(cv2.max(detail / contrast, -2.5), alpha=50, beta=128)


def _reweighted(fitted: Homography, source: Points, target: Points, inlier: float) -> Homography:
    """Settle on the one main plane, which RANSAC alone leaves to chance among near equals."""
    moved = project(fitted, source)
    # The steps are so small that one linear model serves them all.
    terms, errors, step = _jacobian(moved), (target - moved).T.ravel(), np.zeros(8)
    ridge = 1 + 1e-9 * np.eye(8)  # so that points in a line still solve
    for _ in range(_REWEIGHTINGS):
        misses = np.hypot(*(errors - terms @ step).reshape(2, -1))
        typical = max(inlier / 15, min(inlier, np.sort(misses)[len(misses) // 2]))
        weights = (1 + (misses / (2 * typical)) ** 2) ** -2
        weighted = terms.T * np.concatenate([weights, weights])
        step = np.linalg.solve(weighted @ terms * ridge, weighted @ errors)
    return (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ fitted


def _doubt(points: Points, error: float, outline: Points) -> float:
    diagonal = np.linalg.norm(outline[2] - outline[0])
    fitted, corners = (_jacobian(each / diagonal) for each in (points, outline))
    covariance = np.linalg.inv(fitted.T @ fitted + 1e-12 * np.eye(8))
    return float(error * np.sqrt(np.diag(corners @ covariance @ corners.T).max()) / diagonal)


def _jacobian(points: Points) -> Array:
    """Of the points' coordinates by the eight terms of a homography near the identity."""
    terms = np.zeros((2, len(points), 8))
    terms[0, :, :2] = terms[1, :, 3:5] = points
    terms[0, :, 2] = terms[1, :, 5] = 1
    terms[..., 6:] = -points.T[..., None] * points
    return terms.reshape(-1, 8)
