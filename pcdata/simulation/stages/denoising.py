"""A phone's noise reduction: it smears colour, and flattens faint detail."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes, blur, luma
from pcdata.simulation.stage import Scene, Stage, Within


class Denoising(Stage):
    colour_mm: Annotated[float, Within(0, 2)] = 0.15
    """Standard deviation of the blur of colour."""
    threshold: Annotated[float, Within(0, 0.3)] = 0.01
    """Detail in lightness that is fainter than this is taken for noise."""
    detail_mm: Annotated[float, Within(0, 1)] = 0.08
    """The size of that detail."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        lightness = luma(planes)
        planes -= lightness
        planes = blur(planes, self.colour_mm * scene.px_per_mm)
        detail = lightness - blur(lightness, self.detail_mm * scene.px_per_mm)
        planes += lightness - 0.7 * np.clip(detail, -self.threshold, self.threshold)
        return planes
