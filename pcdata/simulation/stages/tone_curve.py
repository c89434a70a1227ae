"""The S-shaped curve that makes a phone's pictures look crisp."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes
from pcdata.simulation.stage import Scene, Stage, Within


class ToneCurve(Stage):
    contrast: Annotated[float, Within(0.5, 1.5)] = 1.1
    """The slope at middle grey. Black and white stay where they are."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        np.clip(planes, 0, 1, out=planes)
        planes -= 0.5
        slope = planes * planes
        slope *= 4 * (1 - self.contrast)
        slope += self.contrast
        planes *= slope
        planes += 0.5
        return planes
