"""Stripes of more and less ink, from rollers or from the passes of a print head."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes, blotches
from pcdata.simulation.stage import Scene, Stage, Within


class Banding(Stage):
    strength: Annotated[float, Within(0, 0.3)] = 0.01
    """The change in ink, as a share of it."""
    period_mm: Annotated[float, Within(0.1, 100)] = 3

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        position = scene.axes_mm()[scene.rng.integers(2)]
        regular = np.sin(2 * np.pi * (position / self.period_mm + scene.rng.random()))
        streaks = blotches(scene.rng, position.shape, self.period_mm * scene.px_per_mm / 6)
        extra_ink = self.strength * (regular + streaks)
        planes *= 1 + extra_ink
        planes -= extra_ink
        return planes
