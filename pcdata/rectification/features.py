"""Finding copies of a flat reference in a photo: matching features, then checking pixels."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import (
    area,
    halved,
    outline_of,
    overlap,
    project,
    scaling,
    shrink_to,
    translation,
)
from pcdata.model.arrays import Array, Homography, Image, Points

_FRONTAL_FEATURES, _TILTED_FEATURES = 1500, 700
_CONTRAST = 0.015  # under half of SIFT's default, for pale artwork in dim light
_CELLS = 12
_DEGREES_AT_NO_TILT = 72  # between the directions of a tilt, as in ASIFT (Morel and Yu 2009)


class Features(NamedTuple):
    points: Points
    axes: Array
    """(n, 2, 2): as columns, the feature's direction and its normal, as long as it is large."""
    descriptors: Array
    """Of unit length, so that their products measure likeness."""

    def mapped(self, affine: Homography) -> "Features":
        return Features(project(affine, self.points), affine[:2, :2] @ self.axes, self.descriptors)

    def mirrored(self) -> "Features":
        """Mirrored about its own direction, a descriptor only has its bins in another order."""
        bins = self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
        return Features(self.points, self.axes * [1, -1], bins.reshape(-1, 128))


def shrunk(image: Image, longest: int) -> tuple[Image, Homography]:
    """The image with no side longer than `longest`, and the map to it."""
    small = image
    while max(small.shape[:2]) >= 2 * longest and min(small.shape[:2]) >= 2:
        small = halved(small)  # far quicker
    reduction = 2 ** -round(np.log2(image.shape[1] / small.shape[1]))
    result = shrink_to(small, longest)
    factors = np.divide(result.shape[:2], small.shape[:2])[::-1] * reduction
    return result, scaling(*factors)


def describe(image: Image, count: int, mask: Image | None = None) -> Features:
    """RootSIFT features: the strongest of each part, so that a busy desk crowds out no card."""
    sift = cv2.SIFT_create(0, 3, _CONTRAST, 10, 1.6, True)
    keypoints, descriptors = sift.detectAndCompute(image, mask)
    if not keypoints:
        return Features(np.empty((0, 2)), np.empty((0, 2, 2)), np.empty((0, 128), np.float32))
    table = np.array([(-key.response, *key.pt, key.size, key.angle) for key in keypoints])
    order = np.lexsort(table.T[::-1])
    cells = (table[order, 1:3] * _CELLS // max(image.shape)).astype(int) @ [1, _CELLS]
    order = order[np.argsort(_rank_within(cells), kind="stable")[:count]]
    table, descriptors = table[order], descriptors[order]
    cos, sin = (table[:, 3] * part(np.radians(table[:, 4])) for part in (np.cos, np.sin))
    axes = np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
    return Features(table[:, 1:3], axes, np.sqrt(descriptors / descriptors.sum(1, keepdims=True)))


def describe_views(image: Image, mask: Image, tilts: tuple[float, ...]) -> Features:
    """Features of the image squeezed by each tilt in every direction, in its own pixels."""
    views = []
    for tilt in tilts:
        directions = 1 if tilt == 1 else round(180 * tilt / _DEGREES_AT_NO_TILT)
        count = _FRONTAL_FEATURES if tilt == 1 else int(_TILTED_FEATURES / tilt)
        for degrees in np.arange(directions) * 180 / directions:
            view, view_mask, to_view = _view(image, mask, tilt, degrees)
            views.append(describe(view, count, view_mask).mapped(np.linalg.inv(to_view)))
    return Features(*map(np.concatenate, zip(*views, strict=True)))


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


_WORKING_PX = 1000
_MAX_ROUNDS, _REWEIGHTINGS = 5, 10
_SETTLED_PX = 0.7
_WINDOW_PX = 21
_MIN_PLACES = 15
_MIN_CORRELATION = 0.6
_TOLERANCE_PX_REFERENCE_REFINEMENT = 1.5


class Alignment(NamedTuple):
    reference_to_photo: Homography
    agreement: float
    """The share of the reference's distinctive places in view that look alike in the photo."""
    places: int
    """How many those are."""
    doubt: float
    """The standard error of the least sure corner, as a share of the reference's diagonal."""


def align(
    reference: Image, photo: Image, rough: Homography, mask: Image | None = None
) -> Alignment | None:
    """Track the reference's distinctive places in the rectified photo, and fit to them."""
    magnification = np.sqrt(abs(area(project(rough, outline_of(reference)))) / reference.size)
    longest = min(_WORKING_PX, max(reference.shape) * min(1, 1.2 * magnification))
    model, to_model = shrunk(reference, round(longest))
    constant = np.ones_like(model) if mask is None else cv2.resize(mask, model.shape[::-1])
    excess = max(1, magnification / to_model[0, 0] / 1.3)
    scene, to_scene = _surroundings(photo, project(rough, outline_of(reference)), excess)
    model_to_scene = to_scene @ rough @ np.linalg.inv(to_model)
    for _ in range(_MAX_ROUNDS):
        places, found, alike = _track(model, constant, scene, model_to_scene)
        if np.count_nonzero(alike) < _MIN_PLACES:
            return None
        fitted = _fit_reference_refinement(places[alike], found[alike])
        if fitted is None or not is_plausible(model_to_scene @ fitted, outline_of(model)):
            return None
        correction, model_to_scene = fitted, model_to_scene @ fitted
        if np.abs(project(correction, outline_of(model)) - outline_of(model)).max() < _SETTLED_PX:
            break
    errors = project(correction, places) - found
    kept = alike & (np.linalg.norm(errors, axis=1) < _TOLERANCE_PX_REFERENCE_REFINEMENT)
    if np.count_nonzero(kept) < _MIN_PLACES:
        return None
    refined = np.linalg.inv(to_scene) @ model_to_scene @ to_model
    doubt = _doubt(places[kept], errors[kept], outline_of(model))
    return Alignment(refined / refined[2, 2], float(kept.mean()), int(kept.sum()), doubt)


def _surroundings(photo: Image, corners: Points, reduction: float) -> tuple[Image, Homography]:
    margin, size = 0.2 * np.ptp(corners, axis=0).max(), np.array(photo.shape[::-1])
    left, top = np.clip(corners.min(axis=0) - margin, 0, size - 1).astype(int)
    right, bottom = np.clip(corners.max(axis=0) + margin, 0, size - 1).astype(int)
    part = photo[top : bottom + 1, left : right + 1]
    scene, to_scene = shrunk(part, max(1, round(max(part.shape) / reduction)))
    return scene, to_scene @ translation(-left, -top)


def _fit_reference_refinement(places: Points, found: Points) -> Homography | None:
    """RANSAC, then reweighted least squares, which settles on the one main plane."""
    fitted = cv2.findHomography(places, found, cv2.RANSAC, _TOLERANCE_PX_REFERENCE_REFINEMENT)[0]
    if fitted is None:
        return None
    for _ in range(_REWEIGHTINGS):
        moved = project(fitted, places)
        distances = np.linalg.norm(found - moved, axis=1)
        typical = max(0.1, np.median(np.minimum(distances, _TOLERANCE_PX_REFERENCE_REFINEMENT)))
        weights = np.tile(1 / (1 + (distances / (2 * typical)) ** 2), 2)
        step = np.linalg.lstsq(
            _jacobian(moved) * weights[:, None], (found - moved).T.ravel() * weights
        )[0]
        fitted = (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ fitted
    return fitted


def _track(
    model: Image, mask: Image, scene: Image, model_to_scene: Homography
) -> tuple[Points, Points, Array]:
    """Places in view, where the rectified scene has them, and whether they look alike there."""
    size, flags = model.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(scene, model_to_scene, size, None, flags, cv2.BORDER_REPLICATE)
    in_view = cv2.warpPerspective(np.ones_like(scene), model_to_scene, size, None, flags)
    in_view &= mask
    window = (_WINDOW_PX, _WINDOW_PX)
    inner = cv2.erode(in_view, np.ones((11, 11), np.uint8), borderValue=0)
    expected = _as_seen(model, model_to_scene)
    places = cv2.goodFeaturesToTrack(expected, 1500, 0.005, max(size) / 70, mask=inner, blockSize=7)
    if places is None:
        return np.empty((0, 2)), np.empty((0, 2)), np.empty(0, bool)
    expected, seen = _detail(expected, in_view), _detail(seen, in_view)
    found, tracked, _ = cv2.calcOpticalFlowPyrLK(expected, seen, places, None, winSize=window)
    places, found = places[:, 0], found[:, 0]
    found = np.where(tracked > 0, found, places)
    correlation = np.sum(_patches(expected, places) * _patches(seen, found), axis=1)
    return places, found, (tracked.ravel() > 0) & (correlation > _MIN_CORRELATION)


def _as_seen(model: Image, model_to_scene: Homography) -> Image:
    """The model less the detail that the scene's pixels cannot hold, in whichever direction."""
    around = project(translation(*np.divide(model.shape[::-1], 2)), [[0, 0], [1, 0], [0, 1]])
    centre, *steps = project(model_to_scene, around)
    pixel = np.linalg.inv((steps - centre).T)
    variances, directions = np.linalg.eigh(pixel @ pixel.T)
    variances = 0.5 * np.maximum(variances - 1, 0) + 0.3
    radius = int(3 * np.sqrt(variances.max())) + 1
    offsets = np.mgrid[-radius : radius + 1, -radius : radius + 1][::-1].transpose(1, 2, 0)
    kernel = np.exp(-0.5 * np.sum((offsets @ directions) ** 2 / variances, axis=2))
    return cv2.filter2D(model, -1, kernel / kernel.sum())


def _detail(image: Image, mask: Image) -> Image:
    """Local contrast made even, so that light and shade do not count; flat outside the mask."""
    weights, box = mask.astype(np.float32), (_WINDOW_PX, _WINDOW_PX)
    cover = cv2.blur(weights, box) + 1e-3
    values = cv2.GaussianBlur(image.astype(np.float32), (5, 5), 0.8)
    values = (values - cv2.blur(values * weights, box) / cover) * weights
    spread = np.sqrt(cv2.blur(values * values, box) / cover + 4)
    return np.clip(128 + 45 * values / spread, 0, 255).astype(np.uint8)


def _patches(image: Image, centres: Points) -> Array:
    window = (_WINDOW_PX, _WINDOW_PX)
    rows = np.array([cv2.getRectSubPix(image, window, c).ravel() for c in centres.tolist()], float)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _doubt(places: Points, errors: Points, outline: Points) -> float:
    diagonal = np.linalg.norm(outline[2] - outline[0])
    fitted, corners = (_jacobian(points / diagonal) for points in (places, outline))
    covariance = np.linalg.inv(fitted.T @ fitted + 1e-12 * np.eye(8)) * max(np.var(errors), 0.05)
    return float(np.sqrt(np.diag(corners @ covariance @ corners.T).max()) / diagonal)


def _jacobian(points: Points) -> Array:
    """Of the points' coordinates by the eight terms of a homography near the identity."""
    x, y = points.T
    one, zero = np.ones_like(x), np.zeros_like(x)
    across = np.stack([x, y, one, zero, zero, zero, -x * x, -x * y], axis=1)
    return np.vstack([across, np.stack([zero, zero, zero, x, y, one, -x * y, -y * y], axis=1)])


REFERENCE_PX = 640
_LOOKS = ((900, 5000), (1900, 14_000))  # the photo's size and features: quickly, then closely
_SMALL_COPY = 0.32  # of the photo's length; beside a copy this small, others are easily missed
_TILTS = (2**0.5, 2.0, 2**1.5, 4.0)
MIN_AGREEMENT, CONVINCING_AGREEMENT = 0.25, 0.5
_MAX_FAILURES = 6


class FeatureFinder:
    """Made once from a grey reference. `mask` is non-zero where all its copies are alike."""

    def __init__(self, reference: Image, mask: Image | None = None) -> None:
        self._small, self._to_small = shrunk(reference, REFERENCE_PX)
        self._outline = outline_of(self._small)
        self._mask = np.ones_like(self._small)
        if mask is not None:
            kept = shrunk(np.where(mask, 255, 0).astype(np.uint8), REFERENCE_PX)[0]
            self._mask = (kept == 255).astype(np.uint8)
        self._frontal = describe_views(self._small, self._mask, (1.0,))

    @property
    def feature_count(self) -> int:
        """Places in the reference that can be matched. Under about 40, it is hard to find."""
        return count_places(self._frontal.points)

    def find_all(self, photo: Image) -> list[Homography]:
        """A map from the reference to the grey photo for each copy. It may mirror."""
        found: list[Alignment] = []
        for searched, found in enumerate(self.searches(photo)):
            is_sure = found and found[0].agreement >= CONVINCING_AGREEMENT
            if is_sure and (searched or not self._may_hide_others(found, photo)):
                break
        return [copy.reference_to_photo for copy in found]

    def searches(self, photo: Image) -> Iterator[list[Alignment]]:
        """The copies known after each of ever more thorough searches, the most alike first."""
        found: list[Alignment] = []
        for proposals in self._proposals(photo):
            self._check(proposals, photo, found)
            yield [
                copy._replace(reference_to_photo=copy.reference_to_photo @ self._to_small)
                for copy in sorted(found, key=lambda copy: -copy.agreement)
                if not self._is_echo(copy, found)
            ]

    def _proposals(self, photo: Image) -> Iterator[list[Homography]]:
        looks = []
        for longest, count in _LOOKS[: 1 if max(photo.shape) <= _LOOKS[0][0] else None]:
            small, to_small = shrunk(photo, longest)
            looks.append((describe(small, count), np.linalg.inv(to_small)))
            yield self._propose(self._frontal, *looks[-1])
        for look in looks:
            yield self._propose(self._tilted, *look)

    def _propose(self, views: Features, seen: Features, to_photo: Homography) -> list[Homography]:
        return [to_photo @ rough for rough in propose(views, seen, self._outline)]

    @cached_property
    def _tilted(self) -> Features:
        return describe_views(self._small, self._mask, (1.0, *_TILTS))

    def _check(self, proposals: list[Homography], photo: Image, found: list[Alignment]) -> None:
        """Add what the pixels bear out. Of two copies in one place, the more alike stays."""
        failures = 0
        for rough in proposals:
            if any(copy.agreement > 0.8 for copy in self._at(rough, found)):
                continue
            copy = align(self._small, photo, rough, self._mask)
            rivals = self._at(copy.reference_to_photo, found) if copy else []
            if copy and copy.agreement > max([MIN_AGREEMENT, *(r.agreement for r in rivals)]):
                found[:] = [*(old for old in found if all(old is not r for r in rivals)), copy]
            elif not rivals and (failures := failures + 1) == _MAX_FAILURES:
                return

    def _is_echo(self, copy: Alignment, found: list[Alignment]) -> bool:
        """A symmetric part, such as a banner, also fits a mirror image beside the true copy."""
        touching = self._at(copy.reference_to_photo, found, 0.03)
        return any(copy.agreement < 0.7 * other.agreement for other in touching)

    def _at(
        self, to_photo: Homography, found: list[Alignment], share: float = 0.4
    ) -> list[Alignment]:
        corners = project(to_photo, self._outline)
        return [
            copy
            for copy in found
            if overlap(corners, project(copy.reference_to_photo, self._outline)) > share
        ]

    def _may_hide_others(self, found: list[Alignment], photo: Image) -> bool:
        corners = project(
            found[0].reference_to_photo @ np.linalg.inv(self._to_small), self._outline
        )
        length = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).max()
        return max(photo.shape) > _LOOKS[0][0] and bool(length < _SMALL_COPY * max(photo.shape))
