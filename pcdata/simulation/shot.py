"""One shot: the values drawn from a rig for one frame of one print, and their stages."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import mul
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np

from pcdata.model.arrays import Array, Homography
from pcdata.model.ids import digest
from pcdata.simulation.planes import Planes
from pcdata.simulation.rig import LEVEL_SCORES, MOST_CAUSES, Link, Rig, Settings
from pcdata.simulation.stage import Scene, Stage
from pcdata.simulation.stages.registry import CAPTURE_STAGES, PRINT_STAGES

Seed: TypeAlias = int | Sequence[int]

_UNLINKED = Link()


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
        *,
        whole_photo: bool = False,
        ink: Array | None = None,
    ) -> Planes:
        seed = self.print_seed if phase == "print" else self.seed
        for name, stage in self._stages[phase].items():
            streams = stream(seed, name), stream(self.print_seed, f"print of {name}")
            planes = stage.apply(
                planes, Scene(planes.shape[1:], px_per_mm, *streams, whole_photo, ink)
            )
        return planes

    def motion(self, shape: tuple[int, int], px_per_mm: float) -> Homography:
        """From a loose picture's pixels to where they are after both phases."""
        moved = np.eye(3)
        for stage in (*self._stages["print"].values(), *self._stages["capture"].values()):
            moved = stage.motion(shape, px_per_mm) @ moved
        return moved

    @cached_property
    def _stages(self) -> dict[str, dict[str, Stage]]:
        return {
            phase: {n: stage.model_validate(drawn[n]) for n, stage in stages.items() if n in drawn}
            for phase, stages, drawn in (
                ("print", PRINT_STAGES, self.parameters["print"]),
                ("capture", CAPTURE_STAGES, self.parameters["capture"]),
            )
        }


def stream(seed: Seed, purpose: str) -> np.random.Generator:
    """Random numbers for one purpose, so that adding a stage does not change the others."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), *_parts(seed)])


def draw_shot(rig: Rig, seed: Seed, print_seed: Seed | None = None) -> Shot:
    """Shots with one `print_seed` are frames of one print. By default each has its own print."""
    print_seed = seed if print_seed is None else print_seed
    print_causes = stream(print_seed, "print").standard_normal(MOST_CAUSES).tolist()
    frame_causes = stream(seed, "frame").standard_normal(MOST_CAUSES).tolist()

    def choose(key: str, levels: list[float]) -> float:
        link = rig.links.get(key, _UNLINKED)
        shared = sum(map(mul, link.print, print_causes)) + sum(map(mul, link.frame, frame_causes))
        own_share = max(1 - math.hypot(*link.print, *link.frame) ** 2, 0)
        own = _own_score(print_seed if key.startswith("print.") else seed, key)
        score = shared + math.sqrt(own_share) * own
        if len(levels) == 2:
            return float(np.interp(NormalDist().cdf(score), (0, 1), levels))
        return float(np.interp(score, LEVEL_SCORES, levels))

    return Shot(rig.settings(choose), seed, print_seed)


def _own_score(seed: Seed, key: str) -> float:
    """A normal deviate from a hash, which takes a tenth of the time of starting a generator."""
    return NormalDist().inv_cdf((int(digest(key, *_parts(seed), length=12), 16) + 0.5) / 16**12)


def _parts(seed: Seed) -> list[int]:
    return [int(part) for part in (seed if isinstance(seed, Sequence) else [seed])]
