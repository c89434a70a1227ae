"""The parameters under which the simulator would have made one capture."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.fitting.colour import RenderingFit
from pcdata.simulation.fitting.frequencies import (
    DETAIL_KNOTS,
    GRAIN_KNOTS,
    Bands,
    Direction,
    coefficients_of,
)
from pcdata.simulation.planes import Planes, mix
from pcdata.simulation.spectrum import CHANNELS, TO_OPPONENT, to_spectrum
from pcdata.simulation.stages.colour_mixing import ColourMixing
from pcdata.simulation.stages.grain import Grain

Path: TypeAlias = tuple[Any, ...]  # to a parameter within a rig's `capture` section
Parameters: TypeAlias = dict[Path, float]


@dataclass(frozen=True)
class Habits:
    """What all captures of a rig have in common."""

    mixing: ColourMixing
    waves: tuple[Direction, ...] = ()
    grain: Grain = field(default_factory=Grain)
    """Only where the noise lies: `in_shadows` and `at_edges`."""
    leaks: dict[str, dict[float, float]] = field(default_factory=dict)
    """Those of the detail stage's leaks that are known, and so are not measured in each capture."""


@dataclass(frozen=True)
class Measurement:
    parameters: Parameters
    noise: Array
    """The spectrum of the lightness that the original does not explain."""


class Reference:
    """The face of one original, ready to be compared with its captures."""

    def __init__(
        self, original: Planes, centre_px: Array, px_per_mm: float, habits: Habits
    ) -> None:
        """`centre_px` is the middle of the whole picture, in the pixels of `original`."""
        shape = original.shape[1:]
        self._printed, self._px_per_mm = habits.mixing.printed(original), px_per_mm
        position_px = np.indices(shape)[::-1] - centre_px[:, None, None]
        self._position_cm = (position_px / px_per_mm / 10).astype(np.float32)
        self._rendering = RenderingFit(self._printed, self._position_cm, px_per_mm)
        self._bands = Bands(shape, px_per_mm)
        self._waves = [coefficients_of(wave, shape, px_per_mm) for wave in habits.waves]
        self._plain = np.ones(shape, bool) & ~np.any(self._waves, axis=0)
        self._plain[0, 0] = False
        self._grain = habits.grain
        self._leaks = {name: self._bands.leak(curve) for name, curve in habits.leaks.items()}

    def measure(self, capture: Planes) -> Measurement:
        rendering, light = self._rendering.of(capture)
        found: Parameters = {("rendering", name): value for name, value in rendering}
        found["uneven_light", "across_per_cm"] = light.across_per_cm
        found["uneven_light", "down_per_cm"] = light.down_per_cm
        lit = 1 + mix([light.across_per_cm, light.down_per_cm], self._position_cm)
        expected = rendering.rendered(self._printed.copy()) * lit
        before, after = (to_spectrum(mix(TO_OPPONENT, planes)) for planes in (expected, capture))
        envelope_db = 10 * np.log10(np.mean(self._grain.envelope(capture, self._px_per_mm) ** 2))
        noises = [self._channel(index, before, after, envelope_db, found) for index in range(3)]
        (_, red, yellow), (*_, both), _ = self._bands.correlations([n[1] for n in noises]).tolist()
        found["grain", "red_with_lightness"], found["grain", "yellow_with_lightness"] = red, yellow
        found["grain", "yellow_with_red"] = (both - red * yellow) / np.sqrt(
            (1 - red**2) * (1 - yellow**2)
        )
        return Measurement(found, noises[0][0])

    def _channel(
        self, index: int, before: Array, after: Array, envelope_db: float, found: Parameters
    ) -> tuple[Array, Array]:
        """Add to `found`. Return the noise, as it is and in units of its expected size."""
        channel = CHANNELS[index]
        paths: dict[int, Path] = {index: ("detail", channel)}
        rest = after[index]
        for other, source in enumerate(CHANNELS):
            if (leak := f"{source}_to_{channel}") in self._leaks:
                rest = rest - self._leaks[leak] * before[other]
            elif other != index:
                paths[other] = "detail", "leaks", leak
        gains, noise = self._bands.gains(list(before[list(paths)]), rest)
        for path, curve in zip(paths.values(), gains, strict=True):
            found |= _curve(path, DETAIL_KNOTS, curve)
        decibels = self._bands.decibels(noise, self._plain)
        found |= _curve(("grain", channel), GRAIN_KNOTS, decibels - envelope_db)
        size = self._bands.amplitude(decibels)
        if index == 0:
            excess = noise**2 - size**2
            for number, where in enumerate(self._waves, 1):
                variance = max(excess[where].sum(), 0) / noise.size
                found["ripples", "waves", f"wave_{number}", "strength"] = float(np.sqrt(variance))
        return noise, noise / size


def _curve(path: Path, knots: tuple[float, ...], values: Array) -> Parameters:
    return {(*path, knot): float(value) for knot, value in zip(knots, values, strict=True)}
