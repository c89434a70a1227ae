"""How much detail is left at each spatial frequency: all blurs and sharpenings in one."""

from itertools import permutations
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from pcdata.model.arrays import Array
from pcdata.simulation.planes import Planes, mix
from pcdata.simulation.spectrum import (
    CHANNELS,
    FROM_OPPONENT,
    TO_OPPONENT,
    Frequency,
    along_rings,
    from_spectrum,
    over_spectrum,
    quick_shape,
    to_spectrum,
)
from pcdata.simulation.stage import Scene, Stage, Within

COARSEST = 0.04  # cycles per millimetre, below which nothing changes
LEAKS = tuple(f"{source}_to_{target}" for source, target in permutations(CHANNELS, 2))

Gains = dict[Frequency, Annotated[float, Within(-3, 5)]]


class Detail(Stage):
    lightness: Gains = Field({})
    """The gain at each of some frequencies, in cycles per millimetre."""
    red_green: Gains = Field({})
    yellow_blue: Gains = Field({})
    leaks: dict[Literal[LEAKS], Gains] = Field({})  # type: ignore[valid-type]
    """How much of one channel's detail turns up in another, under `lightness_to_red_green` etc."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        (height, width), shape = scene.shape, quick_shape(scene.shape)

        def gain(curve: Gains, coarsest: float) -> Array:
            return over_spectrum(along_rings({COARSEST: coarsest} | curve), shape, scene.px_per_mm)

        margins = (0, 0), (0, shape[0] - height), (0, shape[1] - width)
        spectrum = to_spectrum(np.pad(mix(TO_OPPONENT, planes), margins, mode="edge"))
        result = np.empty_like(spectrum)
        for target, plane, own in zip(CHANNELS, result, spectrum, strict=True):
            np.multiply(own, gain(getattr(self, target), 1), out=plane)
            for source, other in zip(CHANNELS, spectrum, strict=True):
                if curve := self.leaks.get(f"{source}_to_{target}"):
                    cv2.accumulateProduct(other, gain(curve, 0), plane)
        return mix(FROM_OPPONENT, from_spectrum(result)[:, :height, :width])
