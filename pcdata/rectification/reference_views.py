"""SIFT features of a picture, also as it would look from the side or in a mirror."""

from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import outline_of, project, scaling, shrink_to, translation
from pcdata.imaging.warp import halved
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
