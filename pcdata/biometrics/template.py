"""The 296-value face template of Medvedev et al. (2021, section 3.1).

Printed cards carry templates, so a version freezes the landmarks, the mean shape, the regions
and the quantisers.
"""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdata.biometrics.landmarks import (
    MIRRORED,
    aligned_shape,
    inner_face_alignment,
    mean_shape,
    portrait_landmarks,
    resample,
    shape_at,
)
from pcdata.imaging.filters import band_pass
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array, Image, Points

TEMPLATE_VERSION = 1
BINS = 8
_CHIP_SIZE, _FACE_RADIUS_PX, _FACE_CENTRE = (96, 96), 28.5, (47.5, 41.0)
# Finer detail than the first is the printer's screen, and coarser than the second is the lighting.
_FINE_PX, _COARSE_PX = 1.0, 6.0
_REGION_EDGE_PX = 1.5
_LBP_AXES = ((4, 0), (3, 3), (0, 4), (-3, 3))

# Outlines as landmark numbers: nose and upper lip, then eye, cheek, chin and brow on each side.
_MIDDLE_REGIONS = ([31, 32, 33, 34, 35, 22, 21], [31, 35, 54, 48])
_SIDE_REGIONS = (
    [36, 37, 38, 39, 40, 41],
    [1, 36, 41, 40, 39, 28, 29, 30, 31, 49, 48, 4, 3, 2],
    [2, 3, 4, 5, 6, 7, 8, 31],
    [17, 18, 19, 20, 21, 39, 38, 37, 36],
)


def extract_template(image: Image, landmarks: Points | None = None) -> Array | None:
    """Describe a portrait by 136 geometric, 80 HOG and 80 LBP values (float32).

    Args:
        image: An upright portrait, RGB or grey. With no face in it, the result is None.
        landmarks: Its 68 landmarks in pixels, (68, 2). By default they are searched for.

    Example:
        >>> extract_template(pcdata.read_image("portrait.jpg")).shape
        (296,)
    """
    image = grey(image)
    if landmarks is None:
        landmarks = portrait_landmarks(image)
    if landmarks is None:
        return None
    landmarks = np.asarray(landmarks, float)
    geometry = (aligned_shape(landmarks) - mean_shape()).ravel()
    return np.concatenate([geometry, _texture_values(image, landmarks)]).astype(np.float32)


def _texture_values(image: Image, landmarks: Points) -> Array:
    """80 HOG values, then 80 LBP values: the square root of each bin's share of its region."""
    chip = resample(image, inner_face_alignment(landmarks, _shape_on_chip()), _CHIP_SIZE)
    detail = band_pass(chip.astype(np.float32), _FINE_PX, _COARSE_PX)
    hog = _region_weights() @ _gradient_votes(detail)
    lbp = _region_weights() @ _pattern_votes(detail).T
    hog /= hog.sum(axis=1, keepdims=True) + 1e-9
    return np.sqrt(np.concatenate([hog, lbp / len(_LBP_AXES)])).ravel()


def _gradient_votes(detail: Array) -> Array:
    """Each pixel shares its gradient's size between the two nearest of eight directions."""
    size, angle = cv2.cartToPolar(cv2.Sobel(detail, -1, 1, 0), cv2.Sobel(detail, -1, 0, 1))
    position, size = angle.ravel() * np.float32(BINS / (2 * np.pi)), size.ravel()
    lower = position.astype(np.int32)
    upper_share = size * (position - lower.astype(np.float32))
    votes = np.zeros(size.size * BINS, np.float32)
    rows = np.arange(0, votes.size, BINS)
    votes[rows + lower % BINS] = size - upper_share
    votes[rows + (lower + 1) % BINS] = upper_share
    return votes.reshape(-1, BINS)


def _pattern_votes(detail: Array) -> Array:
    """An 8-neighbour binary pattern votes for each axis along which it is a valley or a ridge.

    Such bins survive print and capture better than the usual counts of set bits.
    """
    flat, width = detail.ravel(), detail.shape[1]
    steps = np.array([x + y * width for x, y in _LBP_AXES])
    shifted = sliding_window_view(np.tile(flat, 3), flat.size)  # row n starts n pixels further on
    ahead, behind = shifted[flat.size + steps] > flat, shifted[flat.size - steps] > flat
    return np.concatenate([ahead & behind, ~(ahead | behind)]).astype(np.float32)


@cache
def _shape_on_chip() -> Points:
    return shape_at(_FACE_RADIUS_PX, _FACE_CENTRE)


@cache
def _region_weights() -> Array:
    """One row of pixel weights for each region. Regions are drawn on the mean shape, with soft
    edges, so that one stray landmark does not change what they cover.
    """
    sides = [outline for left in _SIDE_REGIONS for outline in (left, MIRRORED[left])]
    rows = []
    for outline in [*_MIDDLE_REGIONS, *sides]:
        corners = _shape_on_chip()[outline].round().astype(np.int32)
        mask = cv2.fillPoly(np.zeros(_CHIP_SIZE, np.float32), [corners], 1)
        rows.append(cv2.GaussianBlur(mask, (0, 0), _REGION_EDGE_PX).ravel() / mask.sum())
    return np.array(rows)
