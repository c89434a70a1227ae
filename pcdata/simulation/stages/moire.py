"""The beat between a screen's pixels and the sensor's: curved, coloured fringes."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes
from pcdata.simulation.stage import Scene, Stage, Within


class Moire(Stage):
    strength: Annotated[float, Within(0, 0.5)] = 0.05
    period_mm: Annotated[float, Within(0.3, 50)] = 1.5
    """The distance between fringes in the middle of the picture."""
    bend_mm: Annotated[float, Within(10, 10_000)] = 60
    """Their radius of curvature, which comes from perspective and from the lens."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        x, y = scene.axes_mm()
        distance = scene.along_random_direction()(x, y) + (x**2 + y**2) / (2 * self.bend_mm)
        phase = 2 * np.pi * (distance / self.period_mm + scene.rng.random())
        for subpixel, plane in enumerate(planes):
            plane *= 1 + self.strength * np.cos(phase + subpixel * 1.2)
        return planes
