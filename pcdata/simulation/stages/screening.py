"""A laser printer's screen: a grid of dots for each ink, each at its own angle."""

from typing import Annotated

import numpy as np

from pcdata.imaging.geometry import MM_PER_INCH
from pcdata.simulation.planes import Planes
from pcdata.simulation.stage import Scene, Stage, Within

_CYAN_MAGENTA_YELLOW_DEG = (15, 75, 45)


class Screening(Stage):
    """Only the screen's fundamental is drawn, so the picture need not resolve single dots."""

    lines_per_inch: Annotated[float, Within(20, 300)] = 141
    contrast: Annotated[float, Within(0, 1)] = 0.3
    """The swing of a 50% tint between a dot and the gap beside it."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        cycles_per_mm = self.lines_per_inch / MM_PER_INCH
        resolved = float(np.exp(-((cycles_per_mm / scene.px_per_mm / 0.4) ** 4)))
        for plane, angle in zip(planes, _CYAN_MAGENTA_YELLOW_DEG, strict=True):
            dots = scene.waves(cycles_per_mm, [angle, angle + 90], self.contrast * resolved)
            dots *= plane
            dots *= 1 - plane
            plane += dots
        return planes
