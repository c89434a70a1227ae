"""The paper's fibres and its tint."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blotches
from pcdata.simulation.stage import Scene, Stage, Within


class Paper(Stage):
    texture: Annotated[float, Within(0, 0.2)] = 0.01
    """Standard deviation of the paper's lightness."""
    fibre_mm: Annotated[float, Within(0.01, 5)] = 0.2
    """The size of its grain."""
    yellowness: Annotated[float, Within(-0.2, 0.3)] = 0
    """The share of blue that it absorbs; negative with optical brighteners."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        grain = blotches(scene.rng, scene.shape, self.fibre_mm * scene.px_per_mm)
        planes *= 1 + self.texture * grain
        planes[2] *= 1 - self.yellowness
        return planes
