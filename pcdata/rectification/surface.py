"""Following paper that is not flat: a smooth surface, which may hold one crease.

The surface is a shift of each point within a plane, and then that plane's homography. The shift
is a polynomial, plus a hinge along the crease. Records store its weights, so the terms and their
order must never change.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pcdata.imaging.geometry import Warper, grey, halved, mesh, pixels_to_mm, project
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.model.terms import Rect
from pcdata.rectification.align import (
    INLIER_MM,
    MIN_SUPPORT,
    Alignment,
    Guide,
    texture,
    track_points,
)

_DEGREE = 5
_POWERS = np.array([(i, n - i) for n in range(_DEGREE + 1) for i in range(n + 1)])
# How unlikely each weight is, against a point's error: by degree, and then for the hinge.
_STIFFNESS = np.r_[
    np.array([1e-6, 1e-6, 0.0005, 0.002, 0.01, 0.03])[_POWERS.sum(axis=1)], 0.0005, 0.01, 0.01
]
_FLAT_SUPPORT = 0.97
_LEAST_GAIN = 0.03  # the share of the points that only a bend explains, for it to be believed
_LEAST_POINTS = 20
_UNLIKE = 8  # in a texture's grey levels, over what the better points show
_MOST_ROUNDS = 10
_TOLERANCES_MM = np.geomspace(1, 0.15, 6)
_CREASE_GAIN = 0.8  # a crease must leave no more than this share of the error


@dataclass(frozen=True)
class Surface:
    plane_to_photo: Homography  # from millimetres
    card_mm: Rect
    weights: Array  # (terms, 2), in millimetres across and down
    crease: tuple[float, float] | None = None  # its normal's angle; millimetres from the centre

    @classmethod
    def flat(cls, card_to_photo: Homography, card_mm: Rect) -> "Surface":
        return cls(card_to_photo, card_mm, np.zeros((len(_POWERS), 2)))

    def shifted(self, points_mm: Points) -> Points:
        """Give the places of a card's points within the plane."""
        return points_mm + self._terms(points_mm) @ self.weights

    def to_photo(self, points_mm: Points) -> Points:
        return project(self.plane_to_photo, self.shifted(points_mm))

    def warp(
        self, photo: Warper, rect_mm: Rect, size: tuple[int, int], *, cubic: bool = False
    ) -> Image:
        """Resample part of the card, as it would look if it lay flat."""
        to_mm = pixels_to_mm(rect_mm, size)
        return photo.remap(lambda pixels: self.to_photo(project(to_mm, pixels)), size, cubic=cubic)

    def homography(self, rect_mm: Rect) -> Homography:
        """Fit a homography to this part of the card."""
        points = mesh(rect_mm, (6, 6)).reshape(-1, 2)
        return self.plane_to_photo @ cv2.findHomography(points, self.shifted(points))[0]

    def furthest_from(self, card_to_photo: Homography) -> float:
        """Measure how far any print lies from where a homography puts it, in millimetres."""
        points = mesh(self.card_mm, (24, 16))
        seen = project(np.linalg.inv(card_to_photo), self.to_photo(points))
        return float(np.linalg.norm(seen - points, axis=-1).max())

    def fitted(self, source: Points, target: Points, trust: Array | float = 1) -> "Surface":
        """Fit the weights that shift `source` to `target`, by least squares."""
        terms = self._terms(source)
        trusted, stiffness = terms.T * trust, np.diag(_STIFFNESS[: terms.shape[1]])
        weights = np.linalg.solve(trusted @ terms + stiffness, trusted @ (target - source))
        return replace(self, weights=weights)

    def _terms(self, points_mm: Points) -> Array:
        half = max(self.card_mm[2:]) / 2
        centred = (np.reshape(points_mm, (-1, 2)) - np.divide(self.card_mm[2:], 2)) / half
        x, y = (np.vander(each, _DEGREE + 1, increasing=True) for each in centred.T)
        terms = x[:, _POWERS[:, 0]] * y[:, _POWERS[:, 1]]
        if self.crease:
            angle, offset_mm = self.crease
            hinge = abs(centred @ [np.cos(angle), np.sin(angle)] - offset_mm / half)
            terms = np.c_[terms, hinge[:, None] * terms[:, :3]]
        return terms.reshape(*np.shape(points_mm)[:-1], -1)


def follow_surface(
    photo: Warper, flat: Alignment, guide: Guide, card_mm: Rect, start: Surface | None = None
) -> tuple[Surface, float] | None:
    """Grow a surface from the part that lies flat, and give its support. None for a flat card.

    `start` is a surface to grow from instead, such as one through the card's marks.
    """
    if flat.support >= _FLAT_SUPPORT or len(guide.points) < _LEAST_POINTS:
        return None
    width, height = guide.texture.shape[::-1]
    surface = start or Surface.flat(flat.to_photo, card_mm)
    for turn in range(_MOST_ROUNDS):
        if turn or start or not flat.tracked:
            seen = halved(grey(surface.warp(photo, card_mm, (2 * width, 2 * height))))
            source, found, unlike = track_points(guide, texture(seen), card_mm)
        else:  # a flat card under a thumb goes no further than this, so it costs no more
            source, found, unlike = flat.tracked
        if len(source) < _LEAST_POINTS:
            return None
        before, target = surface.shifted(source), surface.shifted(found)
        # A point that has slipped onto other print looks less like the guide than most do.
        quality = 1 / (1 + (unlike / (np.percentile(unlike, 50) + _UNLIKE)) ** 8)
        surface = _refitted(surface, source, target, quality)
        misses = _misses(surface, source, target)
        agree = misses < INLIER_MM
        if abs(surface.shifted(source) - before)[agree].max(initial=0) < 2 * INLIER_MM:
            break
    # Points scatter under blur, and where the guide only resembles the print, so a surface takes
    # in a few by chance. They count only where the surface itself is well off the plane.
    noise_mm = np.median(misses[quality > 0.5])
    on_plane = project(np.linalg.inv(flat.to_photo), surface.to_photo(source))
    lifted = np.linalg.norm(on_plane - source, axis=1) > max(INLIER_MM, 4 * noise_mm)
    support, gain = (float(each.sum() / len(guide.points)) for each in (agree, agree & lifted))
    is_better = gain >= _LEAST_GAIN and support > max(flat.support, MIN_SUPPORT)
    return (surface, support) if is_better else None


def _refitted(surface: Surface, source: Points, target: Points, quality: Array) -> Surface:
    """By reweighted least squares, so that points under a thumb or glare count for nothing."""

    def trust(fit: Surface, tolerance_mm: float) -> Array:
        return quality / (1 + (_misses(fit, source, target) / tolerance_mm) ** 2) ** 2

    def refit(fit: Surface, tolerances_mm: Array) -> Surface:
        for mm in tolerances_mm:  # while wrong points still count, it is too stiff to reach them
            fit = fit.fitted(source, target, trust(fit, mm) * (INLIER_MM / mm) ** 2)
        return fit

    surface = refit(surface, _TOLERANCES_MM)
    near = trust(surface, 3 * INLIER_MM)
    if abs(surface.shifted(source) - source).max() < INLIER_MM:  # flat
        return surface
    smooth = replace(surface, crease=None).fitted(source, target, near)
    creased = replace(surface, crease=_likeliest_crease(smooth, source, target, near))
    fits = [
        refit(fit, _TOLERANCES_MM[-3:]) for fit in (smooth, creased.fitted(source, target, near))
    ]
    errors = [near @ np.minimum(_misses(fit, source, target), INLIER_MM) ** 2 for fit in fits]
    return fits[1] if errors[1] < _CREASE_GAIN * errors[0] else fits[0]


def _likeliest_crease(
    smooth: Surface, source: Points, target: Points, trust: Array
) -> tuple[float, float]:
    """The line whose hinge explains most of what a smooth surface leaves: coarsely, then finely."""
    terms, half = smooth._terms(source), max(smooth.card_mm[2:]) / 2
    trusted, left = terms.T * trust, target - smooth.shifted(source)
    solver = np.linalg.solve(trusted @ terms + np.diag(_STIFFNESS[: len(_POWERS)]), trusted)
    centred = source - np.divide(smooth.card_mm[2:], 2)
    best, reach = np.array([np.pi / 2, 0]), np.array([np.pi / 2, half])
    for count in (21, 9):
        steps = np.linspace(-1, 1, count)
        lines = best + reach * np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
        hinges = abs(centred @ [np.cos(lines[:, 0]), np.sin(lines[:, 0])] - lines[:, 1]) / half
        novel = trust @ (hinges * (hinges - terms @ (solver @ hinges))) + _STIFFNESS[len(_POWERS)]
        gains = (((left.T * trust) @ hinges) ** 2).sum(axis=0) / novel
        best, reach = lines[gains.argmax()], reach * 2 / count
    return float(best[0]), float(best[1])


def _misses(surface: Surface, source: Points, target: Points) -> Array:
    return np.linalg.norm(surface.shifted(source) - target, axis=1)
