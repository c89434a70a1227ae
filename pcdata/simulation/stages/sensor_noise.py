"""The sensor's shot noise and read noise."""

from typing import Annotated

from pcdata.simulation.planes import Planes, blotches
from pcdata.simulation.stage import Scene, Stage, Within


class SensorNoise(Stage):
    """Gamma encoding makes shot noise even, and lifts read noise in the dark."""

    shot: Annotated[float, Within(0, 0.3)] = 0.01
    """Standard deviation in white."""
    read: Annotated[float, Within(0, 0.3)] = 0.01
    """What black has on top of that."""
    pixel_mm: Annotated[float, Within(0.005, 1)] = 0.08
    """The size of a sensor pixel on the print. A whole photo uses its own pixels."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        pixel_px = 1 if scene.whole_photo else self.pixel_mm * scene.px_per_mm
        level = self.shot + self.read * (1 - planes[1]) ** 2
        for plane in planes:
            noise = blotches(scene.rng, scene.shape, pixel_px)
            noise *= level
            plane += noise
        return planes
