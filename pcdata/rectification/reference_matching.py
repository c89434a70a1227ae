"""From two sets of features to rough homographies, one for each copy of the reference."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import area, project
from pcdata.model.arrays import Array, Homography, Points
from pcdata.rectification.reference_views import Features

_MAX_RATIO = 0.85
_MAX_MATCHES = 2500
_SEEDS = 400
_MIN_SUPPORT = 7
_TOLERANCE_PX = 3.0
_MAX_MISSES = 4


class _Matches(NamedTuple):
    """The most distinctive first."""

    reference: Points
    photo: Points
    local: Array
    """(n, 2, 2): each match's own estimate of the map from reference to photo around it."""

    def take(self, chosen: Array) -> "_Matches":
        return _Matches(*(values[chosen] for values in self))


class _Copy(NamedTuple):
    reference_to_photo: Homography
    support: int


def propose(views: Features, seen: Features, outline: Points) -> list[Homography]:
    """Maps from the reference to the photo, plain or mirrored, the best supported first."""
    apart = 0.015 * float(np.ptp(outline))
    sides = (_match(side, seen, apart) for side in (views, views.mirrored()))
    copies = [copy for matches in sides for copy in _group(matches, outline)]
    return [copy.reference_to_photo for copy in sorted(copies, key=lambda copy: -copy.support)]


def _match(views: Features, seen: Features, apart: float) -> _Matches:
    """Each feature of the photo with its nearest, if no other place is nearly as near."""
    if len(views.points) < _MIN_SUPPORT or len(seen.points) < _MIN_SUPPORT:
        return _Matches(np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 2, 2)))
    blocks = np.array_split(seen.descriptors, len(seen.points) // 256 + 1)
    nearest, ratio = np.hstack([_nearest(views, block, apart) for block in blocks])
    order = np.argsort(ratio, kind="stable")[: min(_MAX_MATCHES, np.sum(ratio < _MAX_RATIO))]
    nearest = nearest[order].astype(int)
    local = seen.axes[order] @ np.linalg.inv(views.axes[nearest])
    return _Matches(views.points[nearest], seen.points[order], local)


def _nearest(views: Features, descriptors: Array, apart: float) -> Array:
    likeness, rows = descriptors @ views.descriptors.T, np.arange(len(descriptors))
    nearest = likeness.argmax(axis=1)
    best, rival = likeness[rows, nearest], nearest.copy()
    while len(rows):  # one place appears in several views, and is no rival to itself
        likeness[rows, rival[rows]] = -1
        rival[rows] = likeness[rows].argmax(axis=1)
        gap = np.abs(views.points[rival[rows]] - views.points[nearest[rows]]).max(axis=1)
        rows = rows[(gap < apart) & (likeness[rows, rival[rows]] > -1)]
    second = likeness[np.arange(len(descriptors)), rival]
    return np.stack([nearest, np.sqrt((1.001 - best) / (1.001 - second))])


def _group(matches: _Matches, outline: Points) -> Iterator[_Copy]:
    """Grow a homography from the match that most others agree with, and again with the rest."""
    if len(matches.photo) < _MIN_SUPPORT:
        return
    agrees = _agreement(matches)
    free, misses = np.ones(len(matches.photo), bool), 0
    while misses < _MAX_MISSES:
        group = agrees[(np.count_nonzero(agrees & free, axis=1) * free[: len(agrees)]).argmax()]
        if np.count_nonzero(group & free) < _MIN_SUPPORT - 2:
            return
        fitted = _fit(matches, group & free, free)
        support = count_places(matches.reference[fitted[1]]) if fitted else 0
        if fitted and support >= _MIN_SUPPORT and is_plausible(fitted[0], outline):
            yield _Copy(fitted[0], support)
            free &= ~fitted[1]
        else:
            free &= ~group
            misses += 1


def _agreement(matches: _Matches) -> Array:
    """(seeds, n): whether a match lies, and is turned, about as a seed predicts."""
    reference, photo, local = (values.astype(np.float32) for values in matches)
    seeds = min(_SEEDS, len(photo))
    predicted = (reference - reference[:seeds, None]) @ local[:seeds].transpose(0, 2, 1)
    error = predicted - (photo - photo[:seeds, None])
    near = _squared(error) < 0.3**2 * _squared(predicted) + _TOLERANCE_PX**2
    flat = local.reshape(-1, 4)
    norms = _squared(flat)
    return near & (flat[:seeds] @ flat.T > 0.4 * (norms[:seeds, None] + norms))


def _fit(matches: _Matches, group: Array, free: Array) -> tuple[Homography, Array] | None:
    for tolerance in (3, 2, 1):
        if np.count_nonzero(group) < 5:
            return None
        reference, photo, _ = matches.take(group)
        fitted = cv2.findHomography(reference, photo, cv2.RANSAC, _TOLERANCE_PX, maxIters=500)[0]
        if fitted is None:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            error = _squared(project(fitted, matches.reference) - matches.photo)
        group = free & (error < (tolerance * _TOLERANCE_PX) ** 2)
    return fitted, group


def is_plausible(reference_to_photo: Homography, outline: Points) -> bool:
    """Whether a camera could see the whole outline like this."""
    depths = outline @ reference_to_photo[2, :2] + reference_to_photo[2, 2]
    if not (np.all(depths * depths[0] > 0) and np.abs(depths).max() < 6 * np.abs(depths).min()):
        return False
    corners = project(reference_to_photo, outline)
    linear = np.linalg.lstsq(outline - outline.mean(axis=0), corners - corners.mean(axis=0))[0]
    return bool(abs(area(corners)) > 30**2 and np.linalg.cond(linear) < 8)


def count_places(points: Points) -> int:
    """SIFT reports one place several times, with different directions and in different views."""
    return len(np.unique(np.rint(points / 4), axis=0))


def _squared(vectors: Array) -> Array:
    return np.einsum("...i,...i", vectors, vectors)
