"""The softness of the lens and of a missed focus."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blur
from pcdata.simulation.stage import Scene, Stage, Within


class Defocus(Stage):
    sigma_mm: Annotated[float, Within(0, 2)] = 0.05
    """Standard deviation of the blur, on the print."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        return blur(planes, self.sigma_mm * scene.px_per_mm)
