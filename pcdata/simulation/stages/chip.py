"""The small JPEG in an ID card's chip, enlarged again as a matcher would see it."""

from typing import Annotated

import cv2

from pcdata.simulation.planes import Planes, resized
from pcdata.simulation.stage import Scene, Within
from pcdata.simulation.stages.compression import Compression


class Chip(Compression):
    height_px: Annotated[float, Within(16, 2000)] = 126
    """The height at which the picture is stored."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        height, width = scene.shape
        factor = min(self.height_px / height, 1)
        stored_size = max(1, round(width * factor)), max(1, round(height * factor))
        stored = super().apply(resized(planes, stored_size, cv2.INTER_AREA), scene)
        return resized(stored, (width, height), cv2.INTER_CUBIC)
