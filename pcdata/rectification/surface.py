"""Following a card that is not flat."""

from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.imaging.geometry import Warper, pixels_to_mm, project, size_at
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.model.terms import Rect
from pcdata.rectification.align import (
    GUIDE_PX_PER_MM,
    INLIER_MM,
    MIN_SUPPORT,
    Alignment,
    Guide,
    align,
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
_MEETING_MM = 0.7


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
    seen = seen_texture(photo, flat.to_photo, around, size)
    mm_to_seen = np.linalg.inv(pixels_to_mm(around, size))
    bend, support = Bend.flat(flat.to_photo, card_mm), 0.0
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


@dataclass(frozen=True)
class Crease(Bend):
    flap_to_plane: Homography  # in millimetres
    line: Array  # a x + b y + c, which is positive on the flap

    def shifted(self, points_mm: Points) -> Points:
        on_flap = points_mm @ self.line[:2] + self.line[2] > 0
        return np.where(on_flap[..., None], project(self.flap_to_plane, points_mm), points_mm)


def follow_fold(photo: Warper, flat: Alignment, guide: Guide, card_mm: Rect) -> Crease | None:
    """The fold, if what does not fit the flat part fits a second plane that is hinged on it."""
    size = guide.texture.shape[::-1]
    seen = seen_texture(photo, flat.to_photo, card_mm, size)
    source, found = track_points(guide, seen, card_mm)
    fitting = source[np.linalg.norm(found - source, axis=1) < INLIER_MM]
    points_mm = project(pixels_to_mm(card_mm, size), guide.points)
    astray = ~np.isclose(points_mm[:, None], fitting).all(axis=2).any(axis=1)
    flap = align(photo, flat.to_photo, Guide(guide.texture, guide.points[astray]), card_mm)
    if flap.support < MIN_SUPPORT:
        return None
    flap_to_plane = np.linalg.inv(flat.to_photo) @ flap.to_photo
    # The flap moves one way, by more with each millimetre from the crease.
    on_flap = points_mm[astray]
    shifts = project(flap_to_plane, on_flap) - on_flap
    along = shifts @ shifts.mean(axis=0)
    line = np.linalg.lstsq(np.c_[on_flap, np.ones(len(on_flap))], along, rcond=None)[0]
    # Another card that lies on this one is a second plane too, but no line of it stays in place.
    grid = mesh(card_mm, (round(card_mm[2]), round(card_mm[3]))).reshape(-1, 2)
    crease = grid[abs(grid @ line[:2] + line[2]) < np.linalg.norm(line[:2])]
    gaps = np.linalg.norm(project(flap_to_plane, crease) - crease, axis=1)
    if not len(crease) or np.median(gaps) > _MEETING_MM:
        return None
    return Crease(**vars(Bend.flat(flat.to_photo, card_mm)), flap_to_plane=flap_to_plane, line=line)
