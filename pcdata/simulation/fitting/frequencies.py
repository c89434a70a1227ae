"""What a capture keeps and what it adds at each spatial frequency."""

from functools import cache

import cv2
import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.spectrum import RING_FREQUENCIES, along_rings, over_spectrum, rings
from pcdata.simulation.stages.detail import COARSEST
from pcdata.simulation.stages.grain import busyness

DETAIL_KNOTS = (0.15, 0.3, 0.6, 1.1, 1.8, 2.8, 4.5)
GRAIN_KNOTS = (0.05, *DETAIL_KNOTS)
_QUIETEST = 1e-12


class Bands:
    """Sums over the rings of one spectrum, and curves fitted to such sums."""

    def __init__(self, shape: tuple[int, int], px_per_mm: float) -> None:
        self._rings = rings(shape, px_per_mm)
        self._bins = self._rings.ravel().astype(np.intp)
        self._px_per_mm = px_per_mm

    def total(self, values: Array) -> Array:
        return np.bincount(self._bins, values.ravel(), len(RING_FREQUENCIES))

    def leak(self, curve: dict[float, float]) -> Array:
        return over_spectrum(along_rings({COARSEST: 0.0} | curve), self._rings)

    def gains(self, inputs: list[Array], output: Array) -> tuple[Array, Array]:
        """The gain at DETAIL_KNOTS from each input to the output, and what is left unexplained.

        At the coarsest scale the first input passes unchanged and the others not at all.
        """
        hats = _hats((COARSEST, *DETAIL_KNOTS))[1:]
        weight = np.maximum(RING_FREQUENCIES, 0.1) ** 2  # evens out the fall of the noise
        change = output - inputs[0]
        gram = np.block(
            [[hats * (weight * self.total(a * b)) @ hats.T for b in inputs] for a in inputs]
        )
        products = np.concatenate([hats @ (weight * self.total(a * change)) for a in inputs])
        ridge = 1e-6 * np.eye(len(gram))
        changes = np.linalg.solve(gram + ridge, products).reshape(len(inputs), -1)
        left = change - sum(
            over_spectrum(c @ hats, self._rings) * a for c, a in zip(changes, inputs, strict=True)
        )
        changes[0] += 1
        return changes, left

    def decibels(self, noise: Array, counted: Array) -> Array:
        """The power at GRAIN_KNOTS under which the counted coefficients are likeliest."""
        hats, counts = _hats(GRAIN_KNOTS), self.total(counted)
        powers = self.total(counted * noise**2) / self._px_per_mm**2 + _QUIETEST * counts
        roughness = 0.1 * np.diff(np.eye(len(hats)), axis=0)
        roughness = roughness.T @ roughness
        logs = np.log((hats @ powers + _QUIETEST) / (hats @ counts + 1))
        for _ in range(12):  # Fisher scoring
            surprise = powers * np.exp(-logs @ hats) - counts
            step = np.linalg.solve(
                hats * counts @ hats.T + roughness, hats @ surprise - roughness @ logs
            )
            logs += step.clip(-1, 1)
            if np.abs(step).max() < 0.01:
                break
        return 10 * logs / np.log(10)

    def correlations(self, noises: list[Array]) -> Array:
        """Between noises, with each octave of the visible frequencies counting alike."""
        visible = (RING_FREQUENCIES > 0.15) & (RING_FREQUENCIES < 1.5)
        weight = over_spectrum(visible / RING_FREQUENCIES, self._rings)
        weighted = np.array([(weight * noise).ravel() for noise in noises])
        unit = weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-9)
        return (unit @ unit.T).clip(-0.99, 0.99)  # grey captures have no colour noise at all

    def amplitude(self, decibels: Array) -> Array:
        """The root of the expected square of each coefficient."""
        by_ring = 10 ** (decibels @ _hats(GRAIN_KNOTS) / 20) * self._px_per_mm
        return over_spectrum(by_ring, self._rings)


def noise_growth(face: Array, power: Array, px_per_mm: float) -> Array:
    """How the size of the noise depends on each plane of `busyness`, by gamma regression."""
    causes = busyness(face, px_per_mm)
    local = cv2.resize(power, causes.shape[:0:-1], interpolation=cv2.INTER_AREA).ravel() + _QUIETEST
    design = np.column_stack([np.ones(len(local)), *causes.reshape(2, -1)])
    solver = np.linalg.pinv(design)
    weights = solver @ np.log(local)
    for _ in range(8):
        weights += solver @ np.minimum(local * np.exp(-design @ weights) - 1, 20)
    return weights[1:] / 2


@cache
def _hats(knots: tuple[float, ...]) -> Array:
    """For each knot, its share in every ring."""
    return np.array([along_rings(dict(zip(knots, row, strict=True))) for row in np.eye(len(knots))])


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
