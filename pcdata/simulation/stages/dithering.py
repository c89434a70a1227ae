"""An inkjet's error diffusion: fine grain with no coarse clumps, none in solids."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blotches, blur
from pcdata.simulation.stage import Scene, Stage, Within


class Dithering(Stage):
    drop_mm: Annotated[float, Within(0.005, 0.5)] = 0.04
    """The diameter of a drop on the paper."""
    contrast: Annotated[float, Within(0, 1)] = 0.1
    """Standard deviation of a 50% tint, seen at the size of a drop."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        drop_px = self.drop_mm * scene.px_per_mm
        for plane in planes:
            grain = blotches(scene.rng, scene.shape, drop_px)
            grain -= blur(grain, max(drop_px, 1))
            grain *= 4 * self.contrast * plane * (1 - plane)
            plane += grain
        return planes
