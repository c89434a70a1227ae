"""A lamp's reflection in a glossy surface."""

from typing import Annotated

import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.planes import Planes
from pcdata.simulation.stage import Scene, Stage, Within


class Glare(Stage):
    chance: Annotated[float, Within(0, 1)] = 1
    """The share of pictures that have one."""
    strength: Annotated[float, Within(0, 5)] = 0.3
    """The light added in its middle, where 1 is white."""
    radius_mm: Annotated[float, Within(0.5, 200)] = 8

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        if scene.rng.random() >= self.chance:
            return planes
        left, top = scene.rng.uniform(-0.35, 0.35, 2) * min(scene.size_mm)
        along = scene.along_random_direction()

        def added_light(x: Array, y: Array) -> Array:
            x, y = x - left, y - top
            stretched = x**2 + y**2 - 0.7 * along(x, y) ** 2
            return self.strength * np.exp(-np.minimum(stretched / self.radius_mm**2, 30))

        planes *= planes  # light adds up in linear units
        planes += scene.smooth_field(added_light)
        return np.sqrt(planes, out=planes)
