"""Light that falls off across the picture and towards its corners."""

from typing import Annotated

import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.planes import Planes
from pcdata.simulation.stage import Scene, Stage, Within


class UnevenLight(Stage):
    across_per_cm: Annotated[float, Within(-1, 1)] = 0
    """The relative change in level from left to right."""
    down_per_cm: Annotated[float, Within(-1, 1)] = 0
    """The same from top to bottom."""
    vignette: Annotated[float, Within(0, 0.8)] = 0
    """The share of the level that is lost in the corners."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        corner_mm = float(np.hypot(*scene.size_mm)) / 2

        def gain(x: Array, y: Array) -> Array:
            slope = (self.across_per_cm * x + self.down_per_cm * y) / 10
            levelled = 1 + 0.4 * np.tanh(slope / 0.4)  # a slope does not go on across a whole desk
            return levelled * (1 - self.vignette * (x**2 + y**2) / corner_mm**2)

        planes *= scene.smooth_field(gain)
        return planes
