"""The camera's guess at the exposure and at the colour of the light."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import GAMMA, Planes, per_channel
from pcdata.simulation.stage import Scene, Stage, Within


class WhiteBalance(Stage):
    exposure_ev: Annotated[float, Within(-5, 3)] = 0
    warmth_ev: Annotated[float, Within(-2, 2)] = 0
    """Red against blue."""
    tint_ev: Annotated[float, Within(-2, 2)] = 0
    """Green against the other two."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        stops = self.exposure_ev + np.array([self.warmth_ev / 2, self.tint_ev, -self.warmth_ev / 2])
        planes *= per_channel(2 ** (stops / GAMMA))
        return planes
