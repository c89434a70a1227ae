"""Noise with a measured spectrum: toner, paper and sensor in one."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from pcdata.model.arrays import Array
from pcdata.simulation.planes import Planes, blur, luma, mix, white_noise
from pcdata.simulation.spectrum import (
    CHANNELS,
    FROM_OPPONENT,
    RING_FREQUENCIES,
    Frequency,
    along_rings,
    from_spectrum,
    over_spectrum,
    quick_shape,
    rings,
    up_to,
)
from pcdata.simulation.stage import Scene, Stage, Within

_FINEST_COLOUR = 6  # cycles per millimetre, or half of what the picture holds if that is more
_GRID_PER_MM = 5
_GENTLE_SLOPE_PER_MM = 0.08

Decibels = dict[Frequency, Annotated[float, Within(-150, 20)]]
Correlation = Annotated[float, Within(-1, 1)]


class Grain(Stage):
    lightness: Decibels = Field({})
    """The power at each of some frequencies, in cycles per millimetre. 0 dB is the power of
    noise whose mean over a square millimetre has a standard deviation of 1."""
    red_green: Decibels = Field({})
    yellow_blue: Decibels = Field({})
    red_with_lightness: Correlation = 0
    """The correlation of the noise in these two channels."""
    yellow_with_lightness: Correlation = 0
    yellow_with_red: Correlation = 0
    """The same, for the parts that do not follow lightness."""
    in_shadows: Annotated[float, Within(-5, 5)] = 0
    """How fast the noise grows, in nepers, as the level falls."""
    at_edges: Annotated[float, Within(-1, 1)] = 0
    """How it grows with the local slope: 0 is not at all, 0.5 in proportion."""
    on_bare_paper: Annotated[float, Within(0, 1)] = 0.35
    """The share of the noise that is left where there is no ink."""
    fixed: Annotated[float, Within(0, 1)] = 0
    """The share of the power that belongs to the print, and is the same in all its frames."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        (height, width), shape = scene.shape, quick_shape(scene.shape)
        colour = up_to(max(_FINEST_COLOUR, scene.px_per_mm / 4), shape, scene.px_per_mm)
        lightness = self._white(shape, scene)
        others = [self._white(colour, scene) for _ in range(2)]
        colours = mix(
            self._colouring()[1:], np.stack([lightness[: colour[0], : colour[1]], *others])
        )
        noise = np.empty((3, height, width), np.float32)
        for plane, spectrum, channel in zip(noise, (lightness, *colours), CHANNELS, strict=True):
            of_rings = rings(shape, scene.px_per_mm)[: len(spectrum), : spectrum.shape[1]]
            amplitudes = _amplitudes(getattr(self, channel)) * scene.px_per_mm
            spectrum *= over_spectrum(amplitudes, of_rings)
            spectrum[0, 0] = 0
            plane[:] = from_spectrum(spectrum, shape)[:height, :width]
        envelope = cv2.resize(self.envelope(planes, scene.px_per_mm), (width, height))
        noise *= envelope * scene.inked(self.on_bare_paper)
        planes += mix(FROM_OPPONENT, noise)
        return planes

    def envelope(self, planes: Planes, px_per_mm: float) -> Array:
        """The noise's relative size, on the grid of `busyness`."""
        return np.exp(mix([self.in_shadows, self.at_edges], busyness(planes, px_per_mm)))

    def _white(self, shape: tuple[int, int], scene: Scene) -> Array:
        fixed = 0 if scene.whole_photo else self.fixed
        fresh, of_print = (white_noise(rng, shape) for rng in (scene.rng, scene.print_rng))
        return cv2.addWeighted(fresh, np.sqrt(1 - fixed), of_print, np.sqrt(fixed), 0, dst=fresh)

    def _colouring(self) -> Array:
        """From three independent noises to three correlated ones of the same power."""
        first = np.array([1, self.red_with_lightness, self.yellow_with_lightness])
        second = np.array(
            [[0, 0], [1, 0], [self.yellow_with_red, np.sqrt(1 - self.yellow_with_red**2)]]
        )
        return np.column_stack([first, np.sqrt(1 - first**2)[:, None] * second])


def busyness(planes: Planes, px_per_mm: float) -> Array:
    """How dark and how steep the picture is, as two planes on a coarse grid."""
    size = [max(2, round(side / px_per_mm * _GRID_PER_MM)) for side in planes.shape[:0:-1]]
    lightness = cv2.resize(blur(luma(planes), 0.5 * px_per_mm / _GRID_PER_MM), size)
    down, across = np.gradient(lightness * np.float32(_GRID_PER_MM / _GENTLE_SLOPE_PER_MM))
    return np.stack([0.5 - lightness, np.log1p(np.minimum(blur(down**2 + across**2, 1), 50))])


def _amplitudes(curve: Decibels) -> Array:
    """Past the finest measured frequency, the noise falls off as a lens makes it."""
    if not curve:
        return np.zeros_like(RING_FREQUENCIES)
    return 10 ** (along_rings(curve) / 20) * np.minimum(max(curve) / RING_FREQUENCIES, 1) ** 2
