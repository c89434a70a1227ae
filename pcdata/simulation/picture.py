"""A picture as it comes back from being printed, captured and rectified."""

from dataclasses import dataclass

import numpy as np

from pcdata.model.arrays import Array, Homography, Image
from pcdata.simulation.planes import to_image, to_planes
from pcdata.simulation.rig import Rig, Settings
from pcdata.simulation.shot import Seed, draw_shot

_FULLY_INKED = 0.25  # from this tint on, the ink makes all the noise that it can


@dataclass(frozen=True)
class SimulatedPicture:
    pixels: Image
    """RGB, of the input's size."""
    input_to_output: Homography
    parameters: Settings
    """The values that were drawn from the rig."""


def simulate_picture(
    image: Image, rig: Rig, seed: Seed, *, print_seed: Seed | None = None
) -> SimulatedPicture:
    """Print a picture with a long side of `rig.picture_mm`, capture it, and rectify it.

    Args:
        image: RGB or grey, uint8.
        rig: From `load_rig`.
        seed: One for each capture.
        print_seed: Calls with the same one give different frames of one print.

    Example:
        >>> pixels = simulate_picture(image, load_rig("photocopy"), seed=1).pixels
    """
    shot = draw_shot(rig, seed, print_seed)
    px_per_mm = max(image.shape[:2]) / rig.picture_mm
    printed = shot.run("print", to_planes(image), px_per_mm)
    captured = shot.run("capture", printed, px_per_mm, ink=_ink(image))
    parameters = {phase: shot.parameters[phase] for phase in ("print", "capture")}
    return SimulatedPicture(to_image(captured), shot.motion(image.shape[:2], px_per_mm), parameters)


def picture_motion(shape: tuple[int, ...], rig: Rig, seed: Seed) -> Homography:
    """The `input_to_output` that `simulate_picture` would give, without its pixels."""
    height, width = shape[:2]
    return draw_shot(rig, seed).motion((height, width), max(height, width) / rig.picture_mm)


def _ink(image: Image) -> Array:
    step = max(1, max(image.shape[:2]) // 128)
    heaviest = 1 - to_planes(np.ascontiguousarray(image[::step, ::step])).min(axis=0)
    return np.minimum(heaviest / _FULLY_INKED, 1)
