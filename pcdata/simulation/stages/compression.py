"""JPEG compression, with colour at half the resolution."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.imaging.encode import jpeg_bytes
from pcdata.simulation.planes import Planes, to_image, to_planes
from pcdata.simulation.stage import Scene, Stage, Within


class Compression(Stage):
    quality: Annotated[float, Within(1, 100)] = 90
    px_per_mm: Annotated[float, Within(0, 200)] = 0
    """The resolution of the camera's file, if known. A coarser picture averages its faults out."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        finer = 1 if scene.whole_photo else max(self.px_per_mm / scene.px_per_mm, 1)
        quality = round(100 - (100 - self.quality) / finer)
        content = np.frombuffer(jpeg_bytes(to_image(planes), quality), np.uint8)
        return to_planes(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB))
