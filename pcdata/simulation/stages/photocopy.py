"""A black-and-white copier: steep tones, exaggerated edges and toner grain."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes, blotches, blur, luma
from pcdata.simulation.stage import Scene, Stage, Within


class Photocopy(Stage):
    threshold: Annotated[float, Within(0.1, 0.9)] = 0.5
    """The level that comes out as middle grey."""
    steepness: Annotated[float, Within(1, 40)] = 2
    """The tone curve's slope at that level."""
    grain: Annotated[float, Within(0, 0.3)] = 0.05
    """Standard deviation of the toner's noise."""
    grain_mm: Annotated[float, Within(0.01, 1)] = 0.1

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        seen = blur(luma(planes), self.grain_mm * scene.px_per_mm / 2)
        seen += 0.6 * (seen - blur(seen, 0.3 * scene.px_per_mm))
        seen += self.grain * blotches(scene.rng, scene.shape, self.grain_mm * scene.px_per_mm)
        planes[:] = 0.54 + 0.42 * np.tanh(2 * self.steepness * (seen - self.threshold))
        return planes
