"""A whole photo of one card on a desk, with its true corners."""

from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.imaging.geometry import pixels_to_mm, rectangle, shrink_to
from pcdata.model.arrays import Image, Points
from pcdata.model.errors import PcdataError
from pcdata.simulation.planes import Planes, blotches, per_channel, resized, to_image, to_planes
from pcdata.simulation.pose import Pose, View, place_card
from pcdata.simulation.rig import Rig, Settings
from pcdata.simulation.shot import Seed, draw_shot, stream

_PRINT_SHARE_OF_FRAME = 0.65  # a finer print than this would be lost, and would alias


@dataclass(frozen=True)
class SimulatedPhoto:
    pixels: Image
    corners: Points
    """The card's top left, top right, bottom right and bottom left."""
    parameters: Settings
    """The values that were drawn from the rig."""


def simulate_photo(
    artwork: Image,
    size_mm: tuple[float, float],
    rig: Rig,
    seed: Seed,
    frame: tuple[int, int] = (1920, 1080),
    *,
    print_seed: Seed | None = None,
) -> SimulatedPhoto:
    """Print a card, lay it on a desk, and photograph it.

    Args:
        artwork: RGB, uint8.
        size_mm: The printed width and height, in millimetres.
        rig: From `load_rig`. It must have a pose.
        seed: One for each photo.
        frame: The photo's width and height, in pixels.
        print_seed: Calls with the same one photograph one physical card.

    Example:
        >>> corners = simulate_photo(artwork, (85.6, 54), load_rig(), seed=1).corners
    """
    require_pose(rig)
    shot = draw_shot(rig, seed, print_seed)
    pose = Pose.model_validate(shot.parameters["pose"])
    view = place_card(pose, size_mm, frame, stream(seed, "pose"))
    if not pose.dpi:
        artwork = shrink_to(artwork, round(_PRINT_SHARE_OF_FRAME * max(frame)))
    printed = shot.run("print", to_planes(artwork), artwork.shape[1] / size_mm[0])
    planes = _background(pose, view, stream(seed, "background"))
    corners = view.to_photo(rectangle(0, 0, *size_mm))
    _lay_card(planes, printed, size_mm, view)
    captured = shot.run("capture", planes, view.px_per_mm, whole_photo=True)
    return SimulatedPhoto(to_image(captured), corners, shot.parameters)


def require_pose(rig: Rig) -> None:
    if rig.pose is None:
        raise PcdataError(
            "This rig has no pose, so it takes no photos of cards. "
            "Choose another, or use it on pictures with `pcdata simulate`."
        )


def _background(pose: Pose, view: View, rng: np.random.Generator) -> Planes:
    """Wood or cloth: a tint, streaks along one side, and broad stains."""
    shape = view.frame[1] // 4 + 1, view.frame[0] // 4 + 1
    streaks = cv2.resize(blotches(rng, (shape[0], 12), 2), shape[::-1])
    texture = 0.06 * streaks + 0.04 * blotches(rng, shape, 40) + 0.02 * blotches(rng, shape, 1)
    tint = per_channel([1, 0, -1.3]) * rng.uniform(-0.08, 0.25)
    surface = pose.background * (1 + pose.background_texture * (tint + texture))
    return resized(surface, view.frame, cv2.INTER_LINEAR)


def _lay_card(planes: Planes, printed: Planes, size_mm: tuple[float, float], view: View) -> None:
    surround = view.to_photo(rectangle(-2, -2, size_mm[0] + 4, size_mm[1] + 4))
    left, top = np.maximum(surround.min(axis=0), 0).astype(int)
    right, bottom = np.minimum(surround.max(axis=0) + 1, view.frame).astype(int)
    columns, rows = np.arange(left, right, dtype="f4"), np.arange(top, bottom, dtype="f4")
    ideal = cv2.merge(view.to_ideal(columns[None], rows[:, None]))
    print_to_mm = pixels_to_mm((0, 0, *size_mm), printed.shape[:0:-1])
    source = cv2.perspectiveTransform(ideal, np.linalg.inv(view.mm_to_ideal @ print_to_mm))
    fixed_point = cv2.convertMaps(source, None, cv2.CV_16SC2)
    uncovered = 1 - cv2.remap(np.ones_like(printed[0]), *fixed_point, cv2.INTER_LINEAR)
    for window, plane in zip(planes[:, top:bottom, left:right], printed, strict=True):
        window *= uncovered
        window += cv2.remap(plane, *fixed_point, cv2.INTER_LINEAR)
