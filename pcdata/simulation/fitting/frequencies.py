"""What a capture keeps and what it adds at each spatial frequency."""

from functools import cache

import cv2
import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.spectrum import RING_FREQUENCIES, along_rings, rings
from pcdata.simulation.stages.detail import COARSEST
from pcdata.simulation.stages.grain import busyness

DETAIL_KNOTS = (0.15, 0.3, 0.6, 1.1, 1.8, 2.8, 4.5)
GRAIN_KNOTS = (0.05, *DETAIL_KNOTS)
_QUIETEST = 1e-12


class Bands:
    """Sums over the rings of one spectrum, and curves fitted to such sums."""

    def __init__(self, shape: tuple[int, int], px_per_mm: float) -> None:
        self._rings = rings(shape, px_per_mm).astype(np.intp)
        self._px_per_mm = px_per_mm

    def total(self, values: Array) -> Array:
        return np.bincount(self._rings.ravel(), values.ravel(), len(RING_FREQUENCIES))

    def spread(self, knots: tuple[float, ...], values: Array) -> Array:
        return (values @ _hats(knots))[self._rings]

    def leak(self, curve: dict[float, float]) -> Array:
        return along_rings({COARSEST: 0.0} | curve)[self._rings]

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
            (c @ hats)[self._rings] * a for c, a in zip(changes, inputs, strict=True)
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
        return 10 * logs / np.log(10)

    def correlations(self, noises: list[Array]) -> Array:
        """Between noises, with each octave of the visible frequencies counting alike."""
        visible = (RING_FREQUENCIES > 0.15) & (RING_FREQUENCIES < 1.5)
        weight = visible * RING_FREQUENCIES**-2.0
        weighted = np.array([(np.sqrt(weight)[self._rings] * noise).ravel() for noise in noises])
        unit = weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-9)
        return (unit @ unit.T).clip(-0.99, 0.99)  # grey captures have no colour noise at all

    def power(self, decibels: Array) -> Array:
        """The expected square of each coefficient."""
        return 10 ** (self.spread(GRAIN_KNOTS, decibels) / 10) * self._px_per_mm**2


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
