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
    RING_FREQUENCIES,
    TO_OPPONENT,
    Frequency,
    along_rings,
    from_spectrum,
    over_spectrum,
    quick_shape,
    rings,
    to_spectrum,
    up_to,
)
from pcdata.simulation.stage import Scene, Stage, Within

COARSEST = 0.04  # cycles per millimetre, below which nothing changes
_NOTHING = 0.008  # frequencies with no gain above this are not computed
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
        gains = np.array([[self._gain(source, to) for source in CHANNELS] for to in CHANNELS])
        passed = (np.abs(gains) > _NOTHING).any(axis=1)
        reach = np.where(passed, RING_FREQUENCIES, COARSEST).max(axis=1)
        margins = (0, 0), (0, shape[0] - height), (0, shape[1] - width)
        opponent = np.pad(mix(TO_OPPONENT, planes), margins, mode="edge")
        spectrum = to_spectrum(opponent, up_to(reach.max(), shape, scene.px_per_mm))
        for plane, curves, finest in zip(opponent, gains, reach, strict=True):
            rows, columns = up_to(finest, shape, scene.px_per_mm)
            of_rings = rings(shape, scene.px_per_mm)[:rows, :columns]
            mixed = np.zeros((rows, columns), np.float32)
            for source, curve in zip(spectrum[:, :rows, :columns], curves, strict=True):
                cv2.accumulateProduct(source, over_spectrum(curve, of_rings), mixed)
            plane[:] = from_spectrum(mixed, shape)
        return mix(FROM_OPPONENT, opponent[:, :height, :width])

    def _gain(self, source: str, target: str) -> Array:
        if source == target:
            return along_rings({COARSEST: 1.0} | getattr(self, target))
        return along_rings({COARSEST: 0.0} | self.leaks.get(f"{source}_to_{target}", {}))
