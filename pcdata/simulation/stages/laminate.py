"""A plastic film over the print: it softens, veils and shimmers."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blotches, blur
from pcdata.simulation.stage import Scene, Stage, Within


class Laminate(Stage):
    softness_mm: Annotated[float, Within(0, 0.5)] = 0.03
    """Standard deviation of the light's spread in the film."""
    haze: Annotated[float, Within(0, 0.5)] = 0.04
    """The mean share of the picture that the film's own reflection replaces."""
    ripple_mm: Annotated[float, Within(1, 100)] = 12
    """The size of the waves in the film."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        planes = blur(planes, self.softness_mm * scene.px_per_mm)
        waves = blotches(scene.rng, scene.shape, self.ripple_mm * scene.px_per_mm)
        veil = self.haze * (1 + 0.35 * waves)
        planes *= 1 - veil
        planes += veil
        return planes
