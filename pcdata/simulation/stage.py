"""What a stage is, and what it may know about the picture that it works on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import core_schema

from pcdata.model.arrays import Array, Homography
from pcdata.model.base import Frozen
from pcdata.simulation.planes import Planes


@dataclass(frozen=True)
class Within:
    """The allowed values of a parameter: `Annotated[float, Within(0, 1)]`."""

    low: float
    high: float

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(self._check, handler(source))

    def _check(self, value: Any) -> Any:
        if type(value) not in (int, float) or not self.low <= value <= self.high:
            raise ValueError(f"it must be a number from {self.low:g} to {self.high:g}")
        return value


@dataclass
class Scene:
    shape: tuple[int, int]
    px_per_mm: float
    rng: np.random.Generator
    """The stage's own stream: the print's for a print stage, the frame's for a capture stage."""
    print_rng: np.random.Generator
    """A stream that is the same in every frame of a print."""
    whole_photo: bool = False
    """True if the picture is a camera's frame, false if it is the rectified print."""
    ink: Array | None = None
    """On a coarse grid, 0 where the paper is bare and 1 where it is not; None if unknown."""

    @property
    def size_mm(self) -> tuple[float, float]:
        return self.shape[1] / self.px_per_mm, self.shape[0] / self.px_per_mm

    def inked(self, on_bare_paper: float) -> Array | float:
        """A factor that is 1 on ink, for faults that come from the ink."""
        if self.ink is None:
            return 1.0
        return cv2.resize(on_bare_paper + (1 - on_bare_paper) * self.ink, self.shape[::-1])

    def axes_mm(self, step_px: int = 1) -> tuple[Array, Array]:
        """A row of x and a column of y, measured from the picture's centre."""
        width, height = self.size_mm
        counts = [-(-side // step_px) for side in self.shape]
        y, x = ((np.arange(count, dtype=np.float32) + 0.5) / count - 0.5 for count in counts)
        return (x * width)[None], (y * height)[:, None]

    def smooth_field(self, function: Callable[[Array, Array], Array]) -> Array:
        """A slowly varying function of (x_mm, y_mm), evaluated sparsely and interpolated."""
        sparse = np.asarray(function(*self.axes_mm(step_px=8)), np.float32)
        return cv2.resize(sparse, self.shape[::-1], interpolation=cv2.INTER_LINEAR)

    def waves(self, cycles_per_mm: ArrayLike, angles_deg: ArrayLike, amplitude: ArrayLike) -> Array:
        """A sum of plane waves that are fixed to the print, one for each angle.

        As cos(a + b) = cos a cos b - sin a sin b, it is one thin matrix product.
        """
        (x, y), angles = self.axes_mm(), np.radians(angles_deg)
        across = 2 * np.pi * (np.multiply(cycles_per_mm, np.cos(angles)))[:, None] * x
        down = (
            2
            * np.pi
            * (np.multiply(cycles_per_mm, np.sin(angles)) * y + self.print_rng.random(len(angles)))
        )
        columns = np.hstack([amplitude * np.cos(down), amplitude * -np.sin(down)])
        rows = np.vstack([np.cos(across), np.sin(across)])
        return columns.astype(np.float32) @ rows.astype(np.float32)

    def along_random_direction(self) -> Callable[[Array, Array], Array]:
        """A function of (x, y) that gives the distance along a direction drawn now."""
        angle = self.rng.uniform(0, 2 * np.pi)
        return lambda x, y: x * float(np.cos(angle)) + y * float(np.sin(angle))


class Stage(Frozen):
    """One step, with the values drawn for one picture. A rig gives each a number or a range."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        """Return the changed picture. `planes` may be overwritten."""
        raise NotImplementedError

    def motion(self, shape: tuple[int, int], px_per_mm: float) -> Homography:
        """Where `apply` moves a loose picture's pixels, so that keypoints and masks can follow."""
        return np.eye(3)
