"""Ink spreads, which softens edges and darkens the middle tones."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blur
from pcdata.simulation.stage import Scene, Stage, Within


class DotGain(Stage):
    gain: Annotated[float, Within(-0.25, 0.25)] = 0.05
    """How much darker a 50% tint prints, after the driver's compensation."""
    spread_mm: Annotated[float, Within(0, 0.5)] = 0.03
    """Standard deviation of the spread."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        planes = blur(planes, self.spread_mm * scene.px_per_mm)
        factor = planes * (4 * self.gain)
        factor += 1 - 4 * self.gain
        planes *= factor
        return planes
