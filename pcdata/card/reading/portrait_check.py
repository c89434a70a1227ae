"""A rectified portrait against the one that was printed, pixel for pixel.

No face matcher is involved, so the matchers under test cannot drop their own hard cases.
Everything is compared in log brightness, where dim light and shadow are a plain offset.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from pcdata.card.reading.photo import Reading
from pcdata.imaging.filters import band_pass, blur, log_brightness
from pcdata.imaging.geometry import (
    Warper,
    grey,
    halved,
    mesh,
    pixels_to_mm,
    project,
    rectangle,
    size_at,
)
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.sample import Measures
from pcdata.model.terms import Rect

CHECK_PX_PER_MM = 5
_BLURS_MM = np.array([0.0, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0, 1.5])
_FINE, _MIDDLE, _COARSE = (0.15, 0.3), (0.3, 0.9), (0.6, 1.2)  # bands of detail, in mm
_NEAR_MM = 1.0
_COARSER_THAN_WHITE = 2  # demosaicing and JPEG take most from a camera's finest noise
_LEAST_SIGNAL = 0.5  # of what is seen; no more than the rest is put down to noise
BURNT = 250


@dataclass(frozen=True)
class PrintedPortrait:
    pixels: Image  # grey, at CHECK_PX_PER_MM
    face: Array  # a mask
    sharpness_at_blurs: Array


def printed_portrait(portrait: Image, portrait_mm: Rect, landmarks_mm: Points) -> PrintedPortrait:
    size = size_at(portrait_mm, CHECK_PX_PER_MM)
    pixels = cv2.resize(grey(portrait), size, interpolation=cv2.INTER_AREA)
    points = project(np.linalg.inv(pixels_to_mm(portrait_mm, size)), landmarks_mm)
    hull = cv2.convexHull(points.round().astype(np.int32))
    face = cv2.fillConvexPoly(np.zeros_like(pixels), hull, 1).astype(bool)
    log = log_brightness(pixels)
    curve = [_sharpness(log, _blur(log, mm), face) for mm in _BLURS_MM]
    return PrintedPortrait(pixels, face, np.minimum.accumulate(curve))


def compare(seen: Image, printed: PrintedPortrait, in_view: Array) -> Measures:
    """`seen` is grey and of the printed portrait's size; `in_view` masks what the photo holds."""
    face = printed.face
    before, after = log_brightness(printed.pixels), log_brightness(seen)
    a, b = _band(before, _MIDDLE), _band(after, _MIDDLE)
    aa, ab, bb = (_blur(product, _NEAR_MM) for product in (a * a, a * b, b * b))
    # Smooth skin says nothing either way.
    telling = face & (aa >= np.percentile(aa[face], 35))
    gain = ab / (aa + 1e-7)
    signal = np.maximum(bb - _noise(before, after, gain), _LEAST_SIGNAL * bb)
    correlation = np.minimum(ab / np.sqrt(aa * signal + 1e-12), 1)
    usual = max(float(np.percentile(gain[telling], 75)), 0.35)
    lost = gain < 0.3 * usual
    hidden = ~in_view | (lost & (bb < 0.25 * usual**2 * aa))
    shown = telling & ~hidden
    sharpness = _sharpness(before, after, face & ~hidden) if shown.any() else 0.0
    figures = {
        "sharpness": sharpness,
        "blur_mm": np.interp(-sharpness, -printed.sharpness_at_blurs, _BLURS_MM),
        "glare": ((seen >= BURNT) & (printed.pixels < 235))[face].mean(),
        "brightness": seen[face].mean() / 255,
        "occlusion": hidden[telling].mean(),
        "mismatch": (lost & ~hidden)[telling].mean(),
        "likeness": np.median(correlation[shown]) if shown.any() else 0.0,
    }
    return Measures(**{name: round(float(value), 3) for name, value in figures.items()})


def appearance(portrait: Image) -> Array:
    """A unit vector; the product of two says how alike the portraits look."""
    log = log_brightness(cv2.resize(portrait, (42, 54), interpolation=cv2.INTER_AREA))
    detail = band_pass(log, 0, 2)[3:-3, 3:-3].ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


def _noise(before: Array, after: Array, gain: Array) -> Array:
    """The sensor's power in the middle band, from the finest detail that the print lacks.

    In dim light it swamps a dark face first, which must not make that face count as another.
    """
    printed, seen = (image - _blur(image, _FINE[0]) for image in (before, after))
    unexplained = _blur(seen * seen, _NEAR_MM) - gain**2 * _blur(printed * printed, _NEAR_MM)
    return _COARSER_THAN_WHITE * _white_noise_ratio() * np.maximum(unexplained, 0)


@cache
def _white_noise_ratio() -> float:
    point = np.pad(np.ones((1, 1), np.float32), 30)
    return float((_band(point, _MIDDLE) ** 2).sum() / ((point - _blur(point, _FINE[0])) ** 2).sum())


def _sharpness(before: Array, after: Array, where: Array) -> float:
    """Fine detail's gain over coarse detail's, which leaves the tone curve out of it."""
    gains = []
    for band in (_FINE, _COARSE):
        a, b = _band(before, band)[where], _band(after, band)[where]
        gains.append(float(a @ b) / (float(a @ a) + 1e-9))
    return float(np.clip(gains[0] / max(gains[1], 0.05), 0, 2))


def _band(image: Array, band_mm: tuple[float, float]) -> Array:
    return band_pass(image, *(mm * CHECK_PX_PER_MM for mm in band_mm), quick=True)


def _blur(image: Array, sigma_mm: float) -> Array:
    return blur(image, float(sigma_mm) * CHECK_PX_PER_MM, quick=True)


def small_portrait(photo: Warper, reading: Reading) -> Image:
    width, height = size_at(reading.layout.portrait_mm, CHECK_PX_PER_MM)
    place = reading.layout.portrait_mm
    return halved(grey(reading.warp(photo, place, (2 * width, 2 * height))))


def in_view(reading: Reading, photo_size: tuple[int, int]) -> Array:
    """Which pixels of the small portrait lie inside the photo."""
    place = reading.layout.portrait_mm
    size = size_at(place, CHECK_PX_PER_MM)

    def inside(points: Array) -> Array:
        where = reading.to_photo(points)
        return np.asarray(((where > -1) & (where < photo_size)).all(axis=-1))

    if inside(rectangle(*place)).all():
        return np.ones(size[::-1], bool)
    return inside(mesh(place, size))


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
