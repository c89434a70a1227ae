"""The colour plates miss the black plate, which leaves fringes at coloured edges."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.simulation.planes import Planes
from pcdata.simulation.stage import Scene, Stage, Within


class Misregistration(Stage):
    shift_mm: Annotated[float, Within(0, 1)] = 0.04
    """How far the cyan and yellow plates lie from the others."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        without_black = planes.max(axis=0)
        for cyan_or_yellow in planes[::2]:
            angle = scene.rng.uniform(0, 2 * np.pi)
            shift = self.shift_mm * scene.px_per_mm * np.array([np.cos(angle), np.sin(angle)])
            centre = np.clip((np.array(scene.shape[::-1]) - 1) / 2 + shift, 0, None)
            ink = without_black - cyan_or_yellow
            centre = np.minimum(centre, np.array(scene.shape[::-1]) - 1)
            moved = cv2.getRectSubPix(ink, scene.shape[::-1], centre.tolist())
            np.subtract(without_black, moved, out=cyan_or_yellow)
        return planes
