"""Pictures as spatial frequencies, in lightness and two opponent colours.

The cosine transform mirrors a picture at its edges, so nothing wraps around.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, TypeAlias

import cv2
import numpy as np
from scipy import fft

from pcdata.model.arrays import Array
from pcdata.simulation.planes import LUMA
from pcdata.simulation.stage import Within

Frequency: TypeAlias = Annotated[float, Within(0.001, 100)]  # cycles per millimetre

CHANNELS = ("lightness", "red_green", "yellow_blue")
TO_OPPONENT = np.array([LUMA, [1, -1, 0], [0.5, 0.5, -1]], np.float32)
FROM_OPPONENT = np.linalg.inv(TO_OPPONENT)
RING_FREQUENCIES = np.geomspace(0.01, 100, 256)


def to_spectrum(planes: Array, kept: tuple[int, int] | None = None) -> Array:
    """With `kept`, only that many of the lowest frequencies down and across."""
    rows, columns = kept or planes.shape[-2:]
    across = fft.dct(planes, axis=-1, norm="ortho")[..., :columns]
    return fft.dct(across, axis=-2, norm="ortho", overwrite_x=True)[..., :rows, :]


def from_spectrum(spectrum: Array, shape: tuple[int, int] | None = None) -> Array:
    """With `shape`, the frequencies that `spectrum` lacks are zero."""
    height, width = shape or spectrum.shape[-2:]
    down = fft.idct(spectrum, n=height, axis=-2, norm="ortho")
    return fft.idct(down, n=width, axis=-1, norm="ortho", overwrite_x=True)


def up_to(cycles_per_mm: float, shape: tuple[int, int], px_per_mm: float) -> tuple[int, int]:
    """How many coefficients down and across hold the frequencies up to this one."""
    share = min(2 * cycles_per_mm / px_per_mm, 1)
    return math.ceil(share * shape[0]), math.ceil(share * shape[1])


def quick_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """The smallest shape from this one up whose transform is quick."""
    return fft.next_fast_len(shape[-2], real=True), fft.next_fast_len(shape[-1], real=True)


@lru_cache(maxsize=4)
def rings(shape: tuple[int, int], px_per_mm: float) -> Array:
    """For each coefficient, the index of the nearest of RING_FREQUENCIES."""
    down, across = (np.arange(side, dtype=np.float32) * px_per_mm / (2 * side) for side in shape)
    squared = np.maximum(down[:, None] ** 2 + across**2, np.float32(RING_FREQUENCIES[0] ** 2))
    first, second = np.log(RING_FREQUENCIES[:2]).tolist()
    return ((np.log(squared) / 2 - first) / (second - first) + 0.5).clip(0, 255).astype(np.uint8)


def along_rings(curve: Mapping[float, float]) -> Array:
    """A curve that is given at a few frequencies, at all of RING_FREQUENCIES."""
    knots, values = np.transpose(sorted(curve.items()))
    return np.interp(np.log(RING_FREQUENCIES), np.log(knots), values)


def over_spectrum(ring_values: Array, of_rings: Array) -> Array:
    return cv2.LUT(of_rings, ring_values.astype(np.float32))
