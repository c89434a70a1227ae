"""What rectification leaves: a small shift, turn and stretch of the portrait."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.imaging.geometry import translation
from pcdata.simulation.planes import (
    Planes,
    to_image,
    to_planes,
)
from pcdata.simulation.stage import Scene, Stage, Within


class Misalignment(Stage):
    """A whole photo skips it, because its rectification is yet to come."""

    x_mm: Annotated[float, Within(-10, 10)] = 0
    y_mm: Annotated[float, Within(-10, 10)] = 0
    roll_deg: Annotated[float, Within(-20, 20)] = 0
    stretch: Annotated[float, Within(-0.3, 0.3)] = 0
    """The relative gain in width against height."""
    shear: Annotated[float, Within(-0.3, 0.3)] = 0

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        if scene.whole_photo:
            return planes
        size = scene.shape[::-1]
        centre = (np.array(size) - 1) / 2
        linear = np.eye(3)
        linear[:2] = cv2.getRotationMatrix2D((0, 0), -self.roll_deg, 1)
        linear[:2, :2] += np.array([[self.stretch, self.shear], [self.shear, -self.stretch]]) / 2
        shift = np.array([self.x_mm, self.y_mm]) * scene.px_per_mm
        moved = translation(*(centre + shift)) @ linear @ translation(*-centre)
        scene.input_to_output = moved @ scene.input_to_output
        # Four bytes a pixel is the only layout for which OpenCV's cubic warp is quick.
        pixels = cv2.cvtColor(to_image(planes), cv2.COLOR_RGB2RGBA)
        pixels = cv2.warpAffine(
            pixels, moved[:2], size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return to_planes(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB))
