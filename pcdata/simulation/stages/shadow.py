"""The shadow of a hand or of the phone."""

from typing import Annotated

import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.planes import GAMMA, Planes
from pcdata.simulation.stage import Scene, Stage, Within


class Shadow(Stage):
    chance: Annotated[float, Within(0, 1)] = 1
    """The share of pictures that have one."""
    depth: Annotated[float, Within(0, 0.95)] = 0.4
    """The share of the light that it blocks."""
    edge_mm: Annotated[float, Within(0.5, 100)] = 6
    """The width of its soft edge."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        if scene.rng.random() >= self.chance:
            return planes
        along, across = scene.along_random_direction(), scene.along_random_direction()
        offset_mm = scene.rng.uniform(-0.3, 0.3) * min(scene.size_mm)

        def gain(x: Array, y: Array) -> Array:
            inside_mm = along(x, y) - offset_mm + 3 * np.sin(across(x, y) / 9)
            cover = 0.5 + 0.5 * np.tanh(2 * inside_mm / self.edge_mm)
            return (1 - self.depth * cover) ** (1 / GAMMA)

        planes *= scene.smooth_field(gain)
        return planes
