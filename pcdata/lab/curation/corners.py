"""`corners`: a person says where a card lies, and it is rectified again."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.card.reading.photo import Photo, Reading, reading_at, rounded
from pcdata.imaging.decode import read_frame
from pcdata.imaging.geometry import area, grey
from pcdata.lab.curation.decisions import (
    Outcome,
    check_open_to_decision,
    decide,
    find_samples,
)
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.catalogue import catalogue_for
from pcdata.model.errors import PcdataError
from pcdata.model.sample import Sample
from pcdata.model.terms import Corners
from pcdata.store.store import Store

_LEAST_AREA_PX = 32 * 20
_SURE_SUPPORT = 0.5
_LEAST_LIKENESS = 0.2
_THUMBNAIL_DPI = 20


class FittedCorners(NamedTuple):
    upright: Corners
    """The given points, from the card's own top left."""
    refined: Corners


def correct_corners(
    name: str | Path,
    sample_id: str,
    corners: Sequence[Sequence[float]],
    *,
    exact: bool = False,
    who: str | None = None,
) -> Outcome:
    """Say where a card lies in its photo, and rectify it again.

    An acceptance judged the old crop, so it is dropped, and the build judges the new one.

    Args:
        name: The dataset's folder.
        sample_id: The sample.
        corners: In order around the card, from any of them, in pixels of the upright photo.
        exact: Neither turn nor refine them. They then run clockwise from the card's top left.
        who: Who decides; by default the system's user.

    Example:
        >>> corners = [(410, 300), (1490, 320), (1470, 1010), (400, 990)]
        >>> pcdata.correct_corners("lab", "3f9c0a1e5b7d2c48", corners)
    """
    with open_dataset(name, "indexed") as store:
        (sample,) = find_samples(store, sample_id)
        placed = _checked(corners, photo_size(store, sample))
        placed = placed if exact else fit_corners(store, sample, placed).refined
    return decide(name, sample_id, lambda target: target.but(corners=placed), who)


def fit_corners(store: Store, sample: Sample, corners: Sequence[Sequence[float]]) -> FittedCorners:
    """Find which way up the card within rough corners lies, and align it with its artwork."""
    given = _checked(corners, photo_size(store, sample))
    catalogue, source = catalogue_for(store), store.sources[sample.source_sha256]
    reader, photo = catalogue.reader, Photo(read_frame(store.source_path(source), sample.frame))
    layouts = [reader.layouts[sample.layout_id]] if sample.layout_id else reader.layouts.values()
    # Four turns, and the same in a mirror. Where they fit equally, the given order comes first.
    orders = [np.roll(order, -turn, axis=0) for order in (given, given[::-1]) for turn in range(4)]
    tries = [
        reading_at(layout, rounded(order))
        for layout in {layout.blank_png: layout for layout in layouts}.values()
        for order in orders
    ]
    readings = [reader.read(photo.warper, rough, with_code=False) for rough in tries]
    rough, best = max(zip(tries, readings, strict=True), key=lambda pair: pair[1].support)
    if best.support < _SURE_SUPPORT:  # too soft to align, yet its light and dark may tell its top
        rough = best = max(tries, key=lambda each: max(_likeness(photo, each), _LEAST_LIKENESS))
    return FittedCorners(upright=rounded(rough.corners), refined=rounded(best.corners))


def _likeness(photo: Photo, reading: Reading) -> float:
    """Correlate a thumbnail of the card with one of the artwork that all cards share."""
    blank = cv2.imdecode(np.frombuffer(reading.layout.blank_png, np.uint8), cv2.IMREAD_GRAYSCALE)
    seen = grey(photo.rectified(reading, reading.layout.rect_mm, _THUMBNAIL_DPI, cubic=False))
    small = cv2.resize(blank, seen.shape[::-1], interpolation=cv2.INTER_AREA)
    return float(cv2.matchTemplate(seen, small, cv2.TM_CCOEFF_NORMED)[0, 0])


def photo_size(store: Store, sample: Sample) -> tuple[int, int]:
    """Return the photo's width and height, or raise if no corners can be placed in it."""
    check_open_to_decision(sample)
    if sample.role != "capture" or not sample.source_size:
        fix = "Choose a readable photo of a card"
        raise PcdataError(f"{sample.source} has no corners to correct. {fix}.")
    path = store.source_path(store.sources[sample.source_sha256])
    if not sample.corners and read_frame(path).number is not None:
        fix = "Save the frame or page that shows the card as a picture, and ingest that"
        raise PcdataError(f"No card was found in any frame of {sample.source}. {fix}.")
    return sample.source_size


def _checked(corners: Sequence[Sequence[float]], size: tuple[int, int]) -> Corners:
    if [len(corner) for corner in corners] != [2] * 4:
        raise PcdataError("A card has four corners, each with x and y. Give all four.")
    points = np.array(corners, float)
    if not (abs(points / size - 0.5) <= 1).all():
        fix = f"Give pixels of the upright photo, which is {size[0]} × {size[1]}"
        raise PcdataError(f"A corner lies far outside the photo. {fix}.")
    if not cv2.isContourConvex(points.astype(np.float32)) or abs(area(points)) < _LEAST_AREA_PX:
        raise PcdataError("These corners outline no card. Give them in order around it.")
    return rounded(points)
