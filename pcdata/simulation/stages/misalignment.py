"""What rectification leaves: a small shift, turn and stretch of the portrait."""

from functools import partial
from typing import Annotated

import cv2
import numpy as np

from pcdata.imaging.geometry import translation
from pcdata.model.arrays import Homography
from pcdata.simulation.planes import Planes, each_plane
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
        moved, size = self.motion(scene.shape, scene.px_per_mm)[:2], scene.shape[::-1]
        warp = partial(cv2.warpAffine, M=moved, dsize=size, flags=cv2.INTER_CUBIC)
        return each_plane(partial(warp, borderMode=cv2.BORDER_REPLICATE), planes)

    def motion(self, shape: tuple[int, int], px_per_mm: float) -> Homography:
        centre = (np.array(shape[::-1]) - 1) / 2
        linear = np.eye(3)
        linear[:2] = cv2.getRotationMatrix2D((0, 0), -self.roll_deg, 1)
        linear[:2, :2] += np.array([[self.stretch, self.shear], [self.shear, -self.stretch]]) / 2
        shift = np.array([self.x_mm, self.y_mm]) * px_per_mm
        return translation(*(centre + shift)) @ linear @ translation(*-centre)
