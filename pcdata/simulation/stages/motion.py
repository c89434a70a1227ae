"""The shake of a hand during the exposure."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.simulation.planes import Planes, each_plane
from pcdata.simulation.stage import Scene, Stage, Within


class Motion(Stage):
    length_mm: Annotated[float, Within(0, 5)] = 0.1
    """The length of the smear, on the print. It is centred, so it moves nothing."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        half_px = self.length_mm * scene.px_per_mm / 2
        if half_px < 0.25:
            return planes
        angle = scene.rng.uniform(0, np.pi)
        path = np.linspace(-half_px, half_px, 8 + 4 * int(half_px))
        taps = np.arange(-np.ceil(half_px), np.ceil(half_px) + 1)[:, None]
        down, across = (np.maximum(1 - abs(taps - path * f(angle)), 0) for f in (np.sin, np.cos))
        kernel = (down @ across.T / len(path)).astype(np.float32)
        return each_plane(lambda plane, dst: cv2.filter2D(plane, -1, kernel, dst=dst), planes)
