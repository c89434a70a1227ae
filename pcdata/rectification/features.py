"""Finding copies of a flat reference in a photo: features propose, and the aligner checks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import (
    Warper,
    area,
    outline_of,
    overlap,
    project,
    scaling,
    shrunk,
    translation,
)
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.rectification.align import Alignment, Guide, align, is_plausible

MIN_AGREEMENT, CONVINCING_AGREEMENT = 0.25, 0.5
_REFERENCE_PX, _ALIGNED_PX = 640, 1000  # the longest side, for features and for aligning
_LOOKS = ((900, 5000), (1900, 14_000))  # the photo's size and features: quickly, then closely
_SMALL_COPY = 0.32  # of the photo's length; beside a copy this small, others are easily missed
_TILTS = (2**0.5, 2.0, 2**1.5, 4.0)
_MAX_FAILURES = 6
_FRONTAL_FEATURES, _TILTED_FEATURES = 1500, 700
_CONTRAST = 0.015  # under half of SIFT's default, for pale artwork in dim light
_CELLS = 12
_DEGREES_AT_NO_TILT = 72  # between the directions of a tilt, as in ASIFT (Morel and Yu 2009)
_MAX_RATIO = 0.85
_MAX_MATCHES = 2500
_SEEDS = 400
_MIN_SUPPORT = 7
_TOLERANCE_PX = 3.0
_MAX_MISSES = 4
_PX_PER_POINT, _LEAST_AGREEING, _INLIER_PX = 300, 15, 1.5


class _Features(NamedTuple):
    points: Points
    axes: Array
    """(n, 2, 2): as columns, the feature's direction and its normal, as long as it is large."""
    descriptors: Array
    """Of unit length, so that their products measure likeness."""

    def mapped(self, affine: Homography) -> "_Features":
        return _Features(project(affine, self.points), affine[:2, :2] @ self.axes, self.descriptors)

    def mirrored(self) -> "_Features":
        """Mirrored about its own direction, a descriptor only has its bins in another order."""
        bins = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
        return _Features(self.points, self.axes * [1, -1], bins.reshape(-1, 128))


class _Matches(NamedTuple):
    """The most distinctive first."""

    reference: Points
    photo: Points
    local: Array
    """(n, 2, 2): each match's own estimate of the map from reference to photo around it."""

    def take(self, chosen: Array) -> "_Matches":
        return _Matches(*(values[chosen] for values in self))


class _Copy(NamedTuple):
    to_photo: Homography
    support: int


class FeatureFinder:
    """Made once from a grey reference. `mask` is non-zero where all its copies are alike."""

    def __init__(self, reference: Image, mask: Image | None = None) -> None:
        self._small, self._to_small = shrunk(reference, _REFERENCE_PX)
        self._outline = outline_of(self._small)
        self._mask = np.ones_like(self._small)
        if mask is not None:
            kept = shrunk(np.where(mask, 255, 0).astype(np.uint8), _REFERENCE_PX)[0]
            self._mask = (kept == 255).astype(np.uint8)
        self._frontal = _describe_views(self._small, self._mask, (1.0,))

    @property
    def feature_count(self) -> int:
        """Places in the reference that can be matched. Under about 40, it is hard to find."""
        return _count_places(self._frontal.points)

    def find_all(self, photo: Image) -> list[Homography]:
        """A map from the reference to the grey photo for each copy. It may mirror."""
        found: list[Alignment] = []
        for searched, found in enumerate(self.searches(photo)):
            is_sure = found and found[0].support >= CONVINCING_AGREEMENT
            if is_sure and (searched or not self._may_hide_others(found, photo)):
                break
        return [copy.to_photo for copy in found]

    def searches(self, photo: Image) -> Iterator[list[Alignment]]:
        """The copies known after each of ever more thorough searches, the most alike first."""
        found: list[Alignment] = []
        for proposals in self._proposals(photo):
            self._check(proposals, photo, found)
            yield [
                replace(copy, to_photo=copy.to_photo @ self._to_small)
                for copy in sorted(found, key=lambda copy: -copy.support)
                if not self._is_echo(copy, found)
            ]

    def _proposals(self, photo: Image) -> Iterator[list[Homography]]:
        looks = []
        for longest, count in _LOOKS[: 1 if max(photo.shape) <= _LOOKS[0][0] else None]:
            small, to_small = shrunk(photo, longest)
            looks.append((_describe(small, count), np.linalg.inv(to_small)))
            yield self._propose(self._frontal, *looks[-1])
        for look in looks:
            yield self._propose(self._tilted, *look)

    def _propose(self, views: _Features, seen: _Features, to_photo: Homography) -> list[Homography]:
        return [to_photo @ rough for rough in _propose(views, seen, self._outline)]

    @cached_property
    def _tilted(self) -> _Features:
        return _describe_views(self._small, self._mask, (1.0, *_TILTS))

    def _check(self, proposals: list[Homography], photo: Image, found: list[Alignment]) -> None:
        """Add what the pixels bear out. Of two copies in one place, the more alike stays."""
        failures, warper = 0, Warper(photo)
        for rough in proposals:
            if any(copy.support > 0.8 for copy in self._at(rough, found)):
                continue
            copy = align_picture(warper, photo.shape[::-1], rough, self._small, self._mask)
            rivals = self._at(copy.to_photo, found)
            if copy.support > max([MIN_AGREEMENT, *(r.support for r in rivals)]):
                found[:] = [*(old for old in found if all(old is not r for r in rivals)), copy]
            elif not rivals and (failures := failures + 1) == _MAX_FAILURES:
                return

    def _is_echo(self, copy: Alignment, found: list[Alignment]) -> bool:
        """A symmetric part, such as a banner, also fits a mirror image beside the true copy."""
        touching = self._at(copy.to_photo, found, 0.03)
        return any(copy.support < 0.7 * other.support for other in touching)

    def _at(
        self, to_photo: Homography, found: list[Alignment], share: float = 0.4
    ) -> list[Alignment]:
        corners = project(to_photo, self._outline)
        return [
            copy
            for copy in found
            if overlap(corners, project(copy.to_photo, self._outline)) > share
        ]

    def _may_hide_others(self, found: list[Alignment], photo: Image) -> bool:
        corners = project(found[0].to_photo @ np.linalg.inv(self._to_small), self._outline)
        length = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).max()
        return max(photo.shape) > _LOOKS[0][0] and bool(length < _SMALL_COPY * max(photo.shape))


def align_picture(
    photo: Warper, photo_size: tuple[int, ...], rough: Homography, reference: Image, mask: Image
) -> Alignment:
    """Align a grey reference by what this photo can show of it, where `mask` is not 0."""
    scale = np.sqrt(abs(area(project(rough, outline_of(reference)))) / reference.size)
    longest = min(_ALIGNED_PX, max(reference.shape) * min(1, 1.2 * scale))
    model, to_model = shrunk(reference, round(longest))
    to_photo, size = rough @ np.linalg.inv(to_model), model.shape[::-1]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    shown = cv2.warpPerspective(np.ones(photo_size[::-1], np.uint8), to_photo, size, flags=flags)
    shown = cv2.erode(shown & cv2.resize(mask, size), np.ones((11, 11), np.uint8), borderValue=0)
    count = int(np.count_nonzero(shown)) // _PX_PER_POINT + _LEAST_AGREEING
    guide = Guide.of(_as_seen(model, to_photo), shown, count)
    # Features often match in one part alone, and then place the far side very roughly.
    found = align(photo, to_photo, guide, (-0.5, -0.5, size[0], size[1]), _INLIER_PX, reach=1)
    if found.support * len(guide.points) < _LEAST_AGREEING:
        return Alignment(rough)
    return replace(found, to_photo=found.to_photo @ to_model / (found.to_photo @ to_model)[2, 2])


def _as_seen(model: Image, to_photo: Homography) -> Image:
    """The model less the detail that the photo's pixels cannot hold, in whichever direction."""
    around = project(translation(*np.divide(model.shape[::-1], 2)), [[0, 0], [1, 0], [0, 1]])
    centre, *steps = project(to_photo, around)
    pixel = np.linalg.inv((steps - centre).T)
    variances, directions = np.linalg.eigh(pixel @ pixel.T)
    variances = 0.5 * np.maximum(variances - 1, 0) + 0.3
    radius = int(3 * np.sqrt(variances.max())) + 1
    offsets = np.mgrid[-radius : radius + 1, -radius : radius + 1][::-1].transpose(1, 2, 0)
    kernel = np.exp(-0.5 * np.sum((offsets @ directions) ** 2 / variances, axis=2))
    return cv2.filter2D(model, -1, kernel / kernel.sum())


def _describe(image: Image, count: int, mask: Image | None = None) -> _Features:
    """RootSIFT features: the strongest of each part, so that a busy desk crowds out no card."""
    sift = cv2.SIFT_create(0, 3, _CONTRAST, 10, 1.6, True)
    keypoints, descriptors = sift.detectAndCompute(image, mask)
    if not keypoints:
        return _Features(np.empty((0, 2)), np.empty((0, 2, 2)), np.empty((0, 128), np.float32))
    table = np.array([(-key.response, *key.pt, key.size, key.angle) for key in keypoints])
    order = np.lexsort(table.T[::-1])
    cells = (table[order, 1:3] * _CELLS // max(image.shape)).astype(int) @ [1, _CELLS]
    order = order[np.argsort(_rank_within(cells), kind="stable")[:count]]
    table, descriptors = table[order], descriptors[order]
    cos, sin = (table[:, 3] * part(np.radians(table[:, 4])) for part in (np.cos, np.sin))
    axes = np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
    return _Features(table[:, 1:3], axes, np.sqrt(descriptors / descriptors.sum(1, keepdims=True)))


def _describe_views(image: Image, mask: Image, tilts: tuple[float, ...]) -> _Features:
    """Features of the image squeezed by each tilt in every direction, in its own pixels."""
    views = []
    for tilt in tilts:
        directions = 1 if tilt == 1 else round(180 * tilt / _DEGREES_AT_NO_TILT)
        count = _FRONTAL_FEATURES if tilt == 1 else int(_TILTED_FEATURES / tilt)
        for degrees in np.arange(directions) * 180 / directions:
            view, view_mask, to_view = _view(image, mask, tilt, degrees)
            views.append(_describe(view, count, view_mask).mapped(np.linalg.inv(to_view)))
    return _Features(*map(np.concatenate, zip(*views, strict=True)))


def _rank_within(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _view(
    image: Image, mask: Image, tilt: float, degrees: float
) -> tuple[Image, Image, Homography]:
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])
    corners = project(turn, outline_of(image))
    turn = translation(*(-0.5 - corners.min(axis=0))) @ turn
    width, height = np.rint(np.ptp(corners, axis=0)).astype(int).tolist()
    size = max(1, round(width / tilt)), height
    turned = cv2.warpAffine(image, turn[:2], (width, height), borderMode=cv2.BORDER_REPLICATE)
    to_view = scaling(size[0] / width, 1) @ turn
    view_mask = cv2.warpAffine(mask, to_view[:2], size, flags=cv2.INTER_NEAREST)
    return cv2.resize(turned, size, interpolation=cv2.INTER_AREA), view_mask, to_view


def _propose(views: _Features, seen: _Features, outline: Points) -> list[Homography]:
    """Maps from the reference to the photo, plain or mirrored, the best supported first."""
    apart = 0.015 * float(np.ptp(outline))
    sides = (_match(side, seen, apart) for side in (views, views.mirrored()))
    copies = [copy for matches in sides for copy in _group(matches, outline)]
    return [copy.to_photo for copy in sorted(copies, key=lambda copy: -copy.support)]


def _match(views: _Features, seen: _Features, apart: float) -> _Matches:
    """Each feature of the photo with its nearest, if no other place is nearly as near."""
    if len(views.points) < _MIN_SUPPORT or len(seen.points) < _MIN_SUPPORT:
        return _Matches(np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 2, 2)))
    blocks = np.array_split(seen.descriptors, len(seen.points) // 256 + 1)
    nearest, ratio = np.hstack([_nearest(views, block, apart) for block in blocks])
    order = np.argsort(ratio, kind="stable")[: min(_MAX_MATCHES, np.sum(ratio < _MAX_RATIO))]
    nearest = nearest[order].astype(int)
    local = seen.axes[order] @ np.linalg.inv(views.axes[nearest])
    return _Matches(views.points[nearest], seen.points[order], local)


def _nearest(views: _Features, descriptors: Array, apart: float) -> Array:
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
        support = _count_places(matches.reference[fitted[1]]) if fitted else 0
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


def _count_places(points: Points) -> int:
    """SIFT reports one place several times, with different directions and in different views."""
    return len(np.unique(np.rint(points / 4), axis=0))


def _squared(vectors: Array) -> Array:
    return np.einsum("...i,...i", vectors, vectors)
