"""A picture as it comes back from being printed, captured and rectified."""

from dataclasses import dataclass

from pcdata.model.arrays import Homography, Image
from pcdata.simulation.planes import to_image, to_planes
from pcdata.simulation.rig import Rig, Settings
from pcdata.simulation.shot import Seed, draw_shot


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
    """Print `image` with a long side of `rig.picture_mm`, and capture it.

    Calls with the same `print_seed` give different frames of one print.
    """
    shot = draw_shot(rig, seed, print_seed)
    px_per_mm = max(image.shape[:2]) / rig.picture_mm
    printed, moved_in_print = shot.run("print", to_planes(image), px_per_mm)
    captured, moved = shot.run("capture", printed, px_per_mm)
    parameters = {phase: shot.parameters[phase] for phase in ("print", "capture")}
    return SimulatedPicture(to_image(captured), moved @ moved_in_print, parameters)
