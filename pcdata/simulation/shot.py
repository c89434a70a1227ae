"""One shot: the values drawn from a rig for one frame of one print, and their stages."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np

from pcdata.model.arrays import Homography
from pcdata.simulation.planes import Planes
from pcdata.simulation.rig import LEVEL_SCORES, MOST_CAUSES, Link, Rig, Settings
from pcdata.simulation.stage import Scene
from pcdata.simulation.stages.registry import CAPTURE_STAGES, PRINT_STAGES

Seed: TypeAlias = int | Sequence[int]

_STAGES = {"print": PRINT_STAGES, "capture": CAPTURE_STAGES}


@dataclass(frozen=True)
class Shot:
    parameters: Settings
    seed: Seed
    print_seed: Seed

    def run(
        self,
        phase: Literal["print", "capture"],
        planes: Planes,
        px_per_mm: float,
        whole_photo: bool = False,
    ) -> tuple[Planes, Homography]:
        """Apply a phase's stages. Return the picture, and where its pixels have moved."""
        seed = self.print_seed if phase == "print" else self.seed
        moved = np.eye(3)
        for name, stage in _STAGES[phase].items():
            if name in self.parameters[phase]:
                scene = Scene(planes.shape[1:], px_per_mm, stream(seed, name), whole_photo, moved)
                planes = stage.model_validate(self.parameters[phase][name]).apply(planes, scene)
                moved = scene.input_to_output
        return planes, moved


def stream(seed: Seed, purpose: str) -> np.random.Generator:
    """Random numbers for one purpose, so that adding a stage does not change the others."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), *np.ravel(seed).tolist()])


def draw_shot(rig: Rig, seed: Seed, print_seed: Seed | None = None) -> Shot:
    """Shots with one `print_seed` are frames of one print. By default each has its own print."""
    print_seed = seed if print_seed is None else print_seed
    print_causes = stream(print_seed, "print").standard_normal(MOST_CAUSES)
    frame_causes = stream(seed, "frame").standard_normal(MOST_CAUSES)

    def choose(key: str, levels: list[float]) -> float:
        link = rig.links.get(key) or Link()
        loadings = np.array(link.print + link.frame)
        causes = np.concatenate([print_causes[: len(link.print)], frame_causes[: len(link.frame)]])
        own = stream(print_seed if key.startswith("print.") else seed, key).standard_normal()
        score = loadings @ causes + np.sqrt(max(1 - loadings @ loadings, 0)) * own
        if len(levels) == 2:
            return float(np.interp(NormalDist().cdf(score), (0, 1), levels))
        return float(np.interp(score, LEVEL_SCORES, levels))

    return Shot(rig.settings(choose), seed, print_seed)
