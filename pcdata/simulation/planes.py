"""The simulator's working picture: float32 (3, height, width), sRGB-encoded, 0 to 1.

Planes keep NumPy's loops long and contiguous, which interleaved channels do not.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcdata.model.arrays import Array, Image

Planes: TypeAlias = Array

GAMMA = 2.2
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_NORMAL_QUANTILES = np.array(
    [NormalDist().inv_cdf((n + 0.5) / 256) for n in range(256)], np.float32
)
_VISIBLE_SIGMA_PX = 0.25

# glibc hands freed blocks back to the system, to be faulted in again by the next stage, until it
# has seen a larger one freed. This one is never touched, and it halves the time of a picture.
np.empty(30 << 20, np.uint8)


def to_planes(image: Image) -> Planes:
    channels = cv2.split(image) if image.ndim == 3 else [image] * 3
    return np.multiply(channels, 1 / 255, dtype=np.float32)


def to_image(planes: Planes) -> Image:
    return cv2.merge([cv2.addWeighted(p, 255, p, 0, 0, dtype=cv2.CV_8U) for p in planes])


def per_channel(values: ArrayLike) -> Array:
    return np.asarray(values, np.float32).reshape(3, 1, 1)


def mix(matrix: ArrayLike, planes: Planes) -> Planes:
    """Each output plane is a weighted sum of the input planes."""
    weights = np.asarray(matrix, np.float32)
    mixed = weights @ planes.reshape(len(planes), -1)
    return mixed.reshape(*weights.shape[:-1], *planes.shape[1:])


def luma(planes: Planes) -> Array:
    return mix(LUMA, planes)


def each_plane(function: Callable[..., Array], planes: Planes) -> Planes:
    """Apply an OpenCV function of (plane, dst=) that keeps the size."""
    result = np.empty(planes.shape, np.float32)
    for plane, target in zip(planes, result, strict=True):
        function(plane, dst=target)
    return result


def resized(planes: Planes, size: tuple[int, int], interpolation: int) -> Planes:
    return np.stack([cv2.resize(plane, size, interpolation=interpolation) for plane in planes])


def blur(picture: Array, sigma_px: float) -> Array:
    """A Gaussian blur of one plane or of several."""
    if sigma_px < _VISIBLE_SIGMA_PX:
        return picture
    size = (2 * int(np.ceil(2.5 * sigma_px)) + 1,) * 2
    if picture.ndim == 2:
        return cv2.GaussianBlur(picture, size, sigma_px)
    return each_plane(lambda plane, dst: cv2.GaussianBlur(plane, size, sigma_px, dst=dst), picture)


def white_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Unit Gaussian noise from a table of quantiles: ten times as fast as `rng.normal`."""
    count = int(np.prod(shape))
    random_bytes = rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count]
    return cv2.LUT(random_bytes.reshape(-1, shape[-1]), _NORMAL_QUANTILES).reshape(shape)


def blotches(rng: np.random.Generator, shape: tuple[int, ...], size_px: float) -> Array:
    """Unit noise with grains of this size. Grains smaller than a pixel average out."""
    height, width = shape[-2:]
    if size_px <= 1:
        return white_noise(rng, (height, width)) * size_px
    coarse = white_noise(rng, (round(height / size_px) + 2, round(width / size_px) + 2))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
