"""Scratches and specks where the ink is gone, and dirt."""

from typing import Annotated

import cv2
import numpy as np

from pcdata.simulation.planes import Planes, blotches
from pcdata.simulation.stage import Scene, Stage, Within


class Wear(Stage):
    scratches_per_cm2: Annotated[float, Within(0, 20)] = 0.3
    scratch_mm: Annotated[float, Within(0.05, 50)] = 3
    """The mean length of a scratch."""
    dirt: Annotated[float, Within(0, 0.3)] = 0.02
    """How much the smudges darken."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        rng = scene.rng
        count = rng.poisson(self.scratches_per_cm2 * np.prod(scene.size_mm) / 100)
        scratches = np.zeros(scene.shape, np.uint8)
        thickness = max(1, round(0.05 * scene.px_per_mm))
        for start in rng.uniform(0, scene.shape[::-1], (count, 2)):
            steps = rng.normal(0, 1, 2) + rng.normal(0, 0.15, (4, 2))
            path = start + steps.cumsum(axis=0) * self.scratch_mm * scene.px_per_mm / 4
            depth = int(rng.integers(30, 120))
            cv2.polylines(scratches, [path.astype(np.int32)], False, depth, thickness, cv2.LINE_AA)
        bare = scratches * np.float32(1 / 255)
        smudges = np.maximum(blotches(rng, scene.shape, 5 * scene.px_per_mm), 0)
        planes *= 1 - bare - self.dirt * smudges
        planes += 0.9 * bare
        return planes
