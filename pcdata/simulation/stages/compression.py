"""JPEG compression, with colour at half the resolution."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.imaging.encode import jpeg_bytes
from pcdata.simulation.planes import Planes, resized, to_image, to_planes
from pcdata.simulation.stage import Scene, Stage, Within

_MOST_FINER = 2  # beyond this, the file's faults are lost in the picture's own rounding


class Compression(Stage):
    quality: Annotated[float, Within(1, 100)] = 90
    px_per_mm: Annotated[float, Within(0, 200)] = 0
    """The resolution of the file that was compressed, if that is finer than the picture's."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        finer = min(self.px_per_mm / scene.px_per_mm, _MOST_FINER)
        if scene.whole_photo or finer <= 1:
            return self._compressed(planes)
        # Its blocks, its halved colour and its rounding lie on the file's pixels, not on these.
        height, width = scene.shape
        file = resized(planes, (round(width * finer), round(height * finer)), cv2.INTER_LINEAR)
        faults = self._compressed(file)
        faults -= file
        planes += resized(faults, (width, height), cv2.INTER_AREA)
        return planes

    def _compressed(self, planes: Planes) -> Planes:
        content = np.frombuffer(jpeg_bytes(to_image(planes), round(self.quality)), np.uint8)
        return to_planes(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB))
