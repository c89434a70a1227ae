"""Finding the waves of a halftone screen in what captures add to their originals."""

import cv2
import numpy as np

from pcdata.model.arrays import Array

Direction = tuple[float, float]  # cycles per millimetre, and degrees clockwise from the right

_FREQUENCIES = np.geomspace(1, 12, 64, dtype=np.float32)
_ANGLES_DEG = np.arange(-90, 90, 2, dtype=np.float32)
_MOST_WAVES = 3
_PROMINENCE = 2.5
_REACH = 0.17  # a wave's power lies within this share of its frequency, as prints differ in scale
_REACH_DEG = 5


def prominence(noise: Array, px_per_mm: float) -> Array:
    """The power at each frequency and direction, over the median power at that frequency."""
    taper = cv2.createHanningWindow(noise.shape[::-1], cv2.CV_32F)
    power = np.abs(np.fft.fftshift(np.fft.fft2(noise * taper))).astype(np.float32) ** 2
    (height, width), angles = noise.shape, np.radians(_ANGLES_DEG)
    per_px = _FREQUENCIES[:, None] / np.float32(px_per_mm)
    x, y = (
        width // 2 + width * per_px * np.cos(angles),
        height // 2 + height * per_px * np.sin(angles),
    )
    polar = cv2.remap(cv2.blur(power, (3, 3)), x, y, cv2.INTER_LINEAR)
    return np.where(per_px < 0.48, polar / (np.median(polar, axis=1, keepdims=True) + 1e-12), 1)


def find_waves(prominences: list[Array]) -> list[Direction]:
    """The strongest peaks that most prints show."""
    near = np.ones((3, 3), np.uint8)
    common = cv2.blur(np.median([cv2.dilate(p, near) for p in prominences], axis=0), (3, 3))
    common /= np.median(common, axis=1, keepdims=True) + 1e-12
    found: list[Direction] = []
    while len(found) < _MOST_WAVES and common.max() > _PROMINENCE:
        row, column = np.unravel_index(common.argmax(), common.shape)
        found.append((round(float(_FREQUENCIES[row]), 2), float(_ANGLES_DEG[column])))
        common[max(row - 7, 0) : row + 8, np.arange(column - 5, column + 6) % len(_ANGLES_DEG)] = 0
    return found


def coefficients_of(wave: Direction, shape: tuple[int, int], px_per_mm: float) -> Array:
    """Which coefficients of a cosine transform hold this wave."""
    down, across = (np.arange(side) * px_per_mm / (2 * side) for side in shape)
    frequency, angle = np.hypot(down[:, None], across), np.arctan2(down[:, None], across)
    in_ring = np.abs(frequency / wave[0] - 1) < _REACH
    return in_ring & (np.abs(np.degrees(angle) - abs(wave[1])) < _REACH_DEG)
