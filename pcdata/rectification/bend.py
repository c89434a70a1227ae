"""Following a card that does not lie flat, as paper seldom does."""

from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.imaging.geometry import pixels_to_mm, project, size_at
from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.model.terms import Rect
from pcdata.rectification.guide import (
    GUIDE_PX_PER_MM,
    INLIER_MM,
    Alignment,
    Guide,
    flatten,
    seen_texture,
    track_points,
)

_FLAT_SUPPORT = 0.95
_LEAST_GAIN = 0.05  # in support, which a bend must bring to be believed
_REACH_MM = 10
_POWERS = np.array([(i, n - i) for n in range(4) for i in range(n + 1)])
_STIFFNESS = np.array([0, 0, 0.002, 0.02])[_POWERS.sum(axis=1)]
_MOST_ROUNDS = 7
_TOLERANCES_MM = np.geomspace(1, 0.2, 8)
_MESH = (24, 16)


@dataclass(frozen=True)
class Bend:
    """A homography, after a smooth shift of each point within the card's plane."""

    plane_to_photo: Homography
    card_mm: Rect
    weights: Array  # of a cubic in x and y, for each direction

    @classmethod
    def flat(cls, card_to_photo: Homography, card_mm: Rect) -> "Bend":
        return cls(card_to_photo, card_mm, np.zeros((len(_POWERS), 2)))

    def shifted(self, points_mm: Points) -> Points:
        return points_mm + _terms(points_mm, self.card_mm) @ self.weights

    def to_photo(self, points_mm: Points) -> Points:
        return project(self.plane_to_photo, self.shifted(points_mm))

    def homography(self, rect_mm: Rect) -> Homography:
        """The one that fits this part of the card best."""
        points = mesh(rect_mm, (6, 6)).reshape(-1, 2)
        return self.plane_to_photo @ cv2.findHomography(points, self.shifted(points))[0]

    def flattened(self, photo: Warper, size: tuple[int, int]) -> Image:
        """The whole card, grey, as it would look if it lay flat."""
        around = _around(self.card_mm)
        larger = size_at(around, size[0] / self.card_mm[2])
        seen = flatten(photo, self.plane_to_photo, around, larger)
        return _unbent(seen, np.linalg.inv(pixels_to_mm(around, larger)), self, size)

    def furthest_from(self, card_to_photo: Homography) -> float:
        """In millimetres."""
        points = mesh(self.card_mm, _MESH)
        seen = project(np.linalg.inv(card_to_photo), self.to_photo(points))
        return float(np.linalg.norm(seen - points, axis=-1).max())


def follow_bend(
    photo: Warper, flat: Alignment, guide: Guide, card_mm: Rect
) -> tuple[Bend, float] | None:
    """The bend and its support, grown from the part that lies flat. None for a flat card."""
    if flat.support >= _FLAT_SUPPORT:
        return None
    around = _around(card_mm)
    size = size_at(around, GUIDE_PX_PER_MM)
    seen = seen_texture(photo, flat.card_to_photo, around, size)
    mm_to_seen = np.linalg.inv(pixels_to_mm(around, size))
    bend, support = Bend.flat(flat.card_to_photo, card_mm), 0.0
    for _ in range(_MOST_ROUNDS):
        unbent = _unbent(seen, mm_to_seen, bend, guide.texture.shape[::-1])
        source, found = track_points(guide, unbent, card_mm)
        if len(source) < 2 * len(_POWERS):
            return None
        before, target = bend.shifted(source), bend.shifted(found)
        bend = _refitted(bend, source, target)
        misses = np.linalg.norm(bend.shifted(source) - target, axis=1)
        support = float((misses < INLIER_MM).sum() / len(guide.points))
        if abs(bend.shifted(source) - before).max() < INLIER_MM:
            break
    return (bend, support) if support >= flat.support + _LEAST_GAIN else None


def _around(card_mm: Rect) -> Rect:
    return -_REACH_MM, -_REACH_MM, card_mm[2] + 2 * _REACH_MM, card_mm[3] + 2 * _REACH_MM


def _unbent(seen: Image, mm_to_seen: Homography, bend: Bend, size: tuple[int, int]) -> Image:
    grid = mesh(bend.card_mm, _MESH)
    shift = cv2.resize((bend.shifted(grid) - grid).astype(np.float32), size)
    places = cv2.transform(mesh(bend.card_mm, size).astype(np.float32) + shift, mm_to_seen[:2])
    return cv2.remap(seen, places, None, cv2.INTER_LINEAR)


def _refitted(bend: Bend, source: Points, target: Points) -> Bend:
    """By reweighted least squares, so that points under a thumb or glare count for nothing."""
    terms, weights = _terms(source, bend.card_mm), bend.weights
    for tolerance_mm in _TOLERANCES_MM:
        misses = np.linalg.norm(source + terms @ weights - target, axis=1)
        trusted = terms.T / (1 + (misses / tolerance_mm) ** 2) ** 2
        weights = np.linalg.solve(
            trusted @ terms + np.diag(_STIFFNESS), trusted @ (target - source)
        )
    return Bend(bend.plane_to_photo, bend.card_mm, weights)


def _terms(points_mm: Points, card_mm: Rect) -> Array:
    centred = 2 * points_mm / card_mm[2:] - 1
    return np.prod(centred[..., None, :] ** _POWERS, axis=-1)


def mesh(rect_mm: Rect, size: tuple[int, int]) -> Array:
    """The centres of the cells of a grid over the rectangle, as (rows, columns, 2)."""
    x, y, width, height = rect_mm
    across, down = ((np.arange(count) + 0.5) / count for count in size)
    return np.dstack(np.meshgrid(x + width * across, y + height * down))
