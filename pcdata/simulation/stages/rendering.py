"""How one capture's tone and colour differ from the rig's usual ones."""

from typing import Annotated

import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.planes import Planes, mix, per_channel
from pcdata.simulation.spectrum import FROM_OPPONENT, TO_OPPONENT
from pcdata.simulation.stage import Scene, Stage, Within

Change = Annotated[float, Within(-3, 3)]

SKIN = np.array([0.45, 0.13, 0.15], np.float32)  # printed skin, in opponent colours


class Rendering(Stage):
    """Changes are measured from printed skin, where they are nearly independent of each other."""

    brightness: Change = 0
    contrast: Change = 0
    curvature: Change = 0
    """Lifts shadows and highlights against the middle tones."""
    redness: Change = 0
    red_saturation: Change = 0
    red_in_highlights: Change = 0
    yellowness: Change = 0
    yellow_saturation: Change = 0
    yellow_in_highlights: Change = 0

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        return self.rendered(planes)

    def rendered(self, planes: Planes) -> Planes:
        change = [
            [self.brightness, self.contrast, 0, 0, self.curvature],
            [self.redness, self.red_in_highlights, self.red_saturation, 0, 0],
            [self.yellowness, self.yellow_in_highlights, 0, self.yellow_saturation, 0],
        ]
        planes += mix(FROM_OPPONENT @ change, departures(planes))
        return planes


def departures(planes: Planes) -> Array:
    """One, the three opponent colours less those of skin, and a bounded square of the first."""
    terms = np.ones((5, *planes.shape[1:]), np.float32)
    np.subtract(mix(TO_OPPONENT, planes), per_channel(SKIN), out=terms[1:4])
    np.minimum(terms[1] ** 2, 0.06, out=terms[4])
    terms[4] -= 0.01
    return terms
