"""JPEG compression, with colour at half the resolution."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.imaging.encode import jpeg_bytes
from pcdata.simulation.planes import (
    Planes,
    to_image,
    to_planes,
)
from pcdata.simulation.stage import Scene, Stage, Within


class Compression(Stage):
    quality: Annotated[float, Within(1, 100)] = 90

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        content = np.frombuffer(jpeg_bytes(to_image(planes), round(self.quality)), np.uint8)
        return to_planes(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB))
