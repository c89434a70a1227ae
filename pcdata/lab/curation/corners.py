"""`corners`: a person says where a card lies, and it is rectified again."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from pcdata.card.reading.photo import rounded
from pcdata.imaging.decode import read_frame
from pcdata.imaging.geometry import area
from pcdata.lab.curation.decisions import Outcome, check_open_to_decision, decide, find_samples
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.analysis import snap_corners
from pcdata.model.errors import PcdataError
from pcdata.model.sample import Sample
from pcdata.model.terms import Corners
from pcdata.store.store import Store

ORDER = "top left, top right, bottom right, bottom left"
_LEAST_AREA_PX = 32 * 20


def correct_corners(
    name: str | Path,
    sample_id: str,
    corners: Sequence[Sequence[float]],
    *,
    exact: bool = False,
    who: str | None = None,
) -> Outcome:
    """Say where a card lies in its photo, and rectify it again.

    Args:
        name: The dataset's folder.
        sample_id: The sample.
        corners: The card's own, from its top left clockwise, in pixels of the upright photo.
        exact: Do not refine them against the artwork.
        who: Who decides; by default the system's user.

    Example:
        >>> corners = [(410, 300), (1490, 320), (1470, 1010), (400, 990)]
        >>> pcdata.correct_corners("lab", "3f9c0a1e5b7d2c48", corners)
    """
    with open_dataset(name, "indexed") as store:
        (sample,) = find_samples(store, sample_id)
        placed = _checked(corners, photo_size(store, sample))
        placed = placed if exact else snap_corners(store, sample, placed)
    return decide(name, sample_id, lambda target: target.but(corners=placed), who)


def photo_size(store: Store, sample: Sample) -> tuple[int, int]:
    """Return the photo's width and height, or raise if no corners can be placed in it."""
    check_open_to_decision(sample)
    if sample.role != "capture" or not sample.source_size:
        fix = "Choose a readable photo of a card"
        raise PcdataError(f"Sample {sample.sample_id} has no corners to correct. {fix}.")
    path = store.source_path(store.sources[sample.source_sha256])
    if not sample.corners and read_frame(path).number is not None:
        fix = "Save the frame or page that shows the card as a picture, and ingest that"
        raise PcdataError(f"No card was found in any frame of {sample.source}. {fix}.")
    return sample.source_size


def _checked(corners: Sequence[Sequence[float]], size: tuple[int, int]) -> Corners:
    if [len(corner) for corner in corners] != [2] * 4:
        raise PcdataError(f"A card has four corners, each with x and y. Give its {ORDER}.")
    points = np.array(corners, float)
    if not (abs(points / size - 0.5) <= 1).all():
        fix = f"Give pixels of the upright photo, which is {size[0]} × {size[1]}"
        raise PcdataError(f"A corner lies far outside the photo. {fix}.")
    if not cv2.isContourConvex(points.astype(np.float32)) or abs(area(points)) < _LEAST_AREA_PX:
        raise PcdataError(f"These corners outline no card. Give its {ORDER}, in that order.")
    return rounded(points)
