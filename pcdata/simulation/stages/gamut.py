"""Inks reach less colour than a screen, and neither its black nor its white."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import LUMA, Planes, mix
from pcdata.simulation.stage import Scene, Stage, Within


class Gamut(Stage):
    saturation: Annotated[float, Within(0, 1.5)] = 0.85
    """The share of the colour that is kept."""
    black: Annotated[float, Within(0, 0.6)] = 0.14
    """The level of solid ink."""
    white: Annotated[float, Within(0.5, 1)] = 0.95
    """The level of bare paper."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        colour = self.saturation * np.eye(3) + (1 - self.saturation) * LUMA
        printed = mix((self.white - self.black) * colour, planes)
        printed += self.black
        return printed
