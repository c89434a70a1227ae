"""Unsharp masking of lightness, with its halos."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blur, luma
from pcdata.simulation.stage import Scene, Stage, Within


class Sharpening(Stage):
    amount: Annotated[float, Within(0, 5)] = 0.5
    radius_mm: Annotated[float, Within(0, 2)] = 0.1

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        lightness = luma(planes)
        planes += self.amount * (lightness - blur(lightness, self.radius_mm * scene.px_per_mm))
        return planes
