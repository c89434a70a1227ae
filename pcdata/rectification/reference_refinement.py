"""Refining a homography against a reference's pixels, and judging whether it is right."""

from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import area, outline_of, project, translation
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.rectification.reference_matching import is_plausible
from pcdata.rectification.reference_views import shrunk

_WORKING_PX = 1000
_MAX_ROUNDS, _REWEIGHTINGS = 5, 10
_SETTLED_PX = 0.7
_WINDOW_PX = 21
_MIN_PLACES = 15
_MIN_CORRELATION = 0.6
_TOLERANCE_PX = 1.5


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
        fitted = _fit(places[alike], found[alike])
        if fitted is None or not is_plausible(model_to_scene @ fitted, outline_of(model)):
            return None
        correction, model_to_scene = fitted, model_to_scene @ fitted
        if np.abs(project(correction, outline_of(model)) - outline_of(model)).max() < _SETTLED_PX:
            break
    errors = project(correction, places) - found
    kept = alike & (np.linalg.norm(errors, axis=1) < _TOLERANCE_PX)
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


def _fit(places: Points, found: Points) -> Homography | None:
    """RANSAC, then reweighted least squares, which settles on the one main plane."""
    fitted = cv2.findHomography(places, found, cv2.RANSAC, _TOLERANCE_PX)[0]
    if fitted is None:
        return None
    for _ in range(_REWEIGHTINGS):
        moved = project(fitted, places)
        distances = np.linalg.norm(found - moved, axis=1)
        typical = max(0.1, np.median(np.minimum(distances, _TOLERANCE_PX)))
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
