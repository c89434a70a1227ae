"""A screen in place of paper: its backlight and the dark lines between its pixels."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes, blur, per_channel
from pcdata.simulation.stage import Scene, Stage, Within


class Display(Stage):
    pitch_mm: Annotated[float, Within(0.02, 2)] = 0.18
    """The distance between the screen's pixels."""
    grid: Annotated[float, Within(0, 0.5)] = 0.1
    """The swing between a pixel's middle and its edge."""
    black: Annotated[float, Within(0, 0.5)] = 0.08
    """The level of the backlight that leaks through black."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        pitch_px = self.pitch_mm * scene.px_per_mm
        swing = self.grid * float(np.exp(-((2.5 / pitch_px) ** 4)))
        x, y = (2 * np.pi * axis / self.pitch_mm for axis in scene.axes_mm())
        planes = blur(planes, 0.3 * pitch_px)
        planes *= (1 - self.black) * (1 + swing * np.cos(y))
        planes *= 1 + swing * np.cos(x + per_channel([0, 1, 2]) * (2 * np.pi / 3))
        planes += self.black
        return planes
