"""The waves that a halftone screen leaves in a capture, as they were measured."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pcdata.model.base import Frozen
from pcdata.simulation.planes import Planes, blotches
from pcdata.simulation.stage import Scene, Stage, Within

_PATCH_MM = 5  # over this distance, a wave's strength changes


class Wave(Frozen):
    cycles_per_mm: Annotated[float, Within(0.1, 50)]
    angle_deg: Annotated[float, Within(-180, 180)]
    """The direction in which it runs, clockwise from the right."""
    strength: Annotated[float, Within(0, 0.5)] = 0.005
    """Its standard deviation in the middle tones."""


class Ripples(Stage):
    waves: dict[str, Wave] = Field({})
    """Under any names, each with `cycles_per_mm`, `angle_deg` and `strength`."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        if scene.whole_photo:  # the waves' directions are the card's, which lies at any angle
            return planes
        shown = [wave for wave in self.waves.values() if wave.cycles_per_mm < scene.px_per_mm / 2]
        if not shown:
            return planes
        pattern = scene.waves(
            [wave.cycles_per_mm for wave in shown],
            [wave.angle_deg for wave in shown],
            [np.sqrt(2) * wave.strength for wave in shown],
        )
        pattern *= 0.9 + 0.43 * blotches(scene.print_rng, scene.shape, _PATCH_MM * scene.px_per_mm)
        pattern *= scene.inked(on_bare_paper=0)
        planes += pattern
        return planes
