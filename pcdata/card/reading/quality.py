"""Measuring a card's portrait, and deciding whether a real app would have skipped it."""

import numpy as np

from pcdata.card.reading.portrait_check import CHECK_PX_PER_MM, PrintedPortrait, compare
from pcdata.card.reading.reader import Reading
from pcdata.imaging.geometry import pixels_to_mm, project, size_at
from pcdata.imaging.warp import Warper, halved
from pcdata.model.arrays import Array, Image
from pcdata.model.sample import Measures
from pcdata.rectification.guide import flatten


def small_portrait(photo: Warper, reading: Reading) -> Image:
    width, height = size_at(reading.layout.portrait_mm, CHECK_PX_PER_MM)
    place = reading.layout.portrait_mm
    return halved(flatten(photo, reading.part_to_photo(place), place, (2 * width, 2 * height)))


def in_view(reading: Reading, photo_size: tuple[int, int]) -> Array:
    """Which pixels of the small portrait lie inside the photo."""
    place = reading.layout.portrait_mm
    size = size_at(place, CHECK_PX_PER_MM)
    to_photo = reading.part_to_photo(place) @ pixels_to_mm(place, size)

    def inside(points: Array) -> Array:
        where = project(to_photo, points)
        return np.asarray(((where > -1) & (where < photo_size)).all(axis=-1))

    if inside(np.array([(x, y) for x in (0, size[0] - 1) for y in (0, size[1] - 1)])).all():
        return np.ones(size[::-1], bool)
    return inside(np.dstack(np.meshgrid(*map(np.arange, size))))


def pose_measures(reading: Reading) -> Measures:
    x, y, width, height = reading.layout.portrait_mm
    centre = np.array([x + width / 2, y + height / 2])
    to_photo = reading.part_to_photo(reading.layout.portrait_mm)
    points = project(to_photo, centre + np.array([[0, 0], [1, 0], [0, 1]]))
    most, least = np.linalg.svd(points[1:] - points[0], compute_uv=False)
    return Measures(
        px_per_mm=round(float(np.sqrt(most * least)), 2),
        tilt_deg=round(float(np.degrees(np.arccos(least / most))), 1),
    )


def measure(
    photo: Warper, photo_size: tuple[int, int], reading: Reading, printed: PrintedPortrait
) -> Measures:
    compared = compare(small_portrait(photo, reading), printed, in_view(reading, photo_size))
    return compared.model_copy(update=pose_measures(reading).model_dump(exclude_none=True))
