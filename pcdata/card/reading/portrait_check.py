"""A rectified portrait against the one that was printed, pixel for pixel.

No face matcher is involved, so the matchers under test cannot drop their own hard cases.
Everything is compared in log brightness, where dim light and shadow are a plain offset.
"""

from dataclasses import dataclass
from itertools import pairwise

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
_NOISE_OVER_QUIET = 0.7  # less than all of it, as a look-alike also leaves something everywhere
_LIKENESS_PERCENTILE = 44  # a crease spoils up to a third of a face
_LEAST_SIGNAL = 0.5  # of what is seen; no more than the rest is put down to noise
BURNT = 250
_LEAST_SLOPE, _SMOOTH_CURVE = 0.08, 0.001
_GREYS = log_brightness(np.arange(256, dtype=np.uint8)).ravel()
_KNOTS = _GREYS[[0, 30, 55, 85, 120, 165, 210, 255]]
_RAMPS = np.array([_GREYS.clip(low, high) for low, high in pairwise(_KNOTS)])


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
    """Measure a grey portrait against the printed one, as this print's tone curve renders it.

    `seen` has the printed portrait's size, and `in_view` masks what the photo holds of it.
    """
    face, after = printed.face, log_brightness(seen)
    curve = tone_curve(seen, printed.pixels, in_view)
    before = cv2.LUT(printed.pixels, curve)
    a, b = _band(before, _MIDDLE), _band(after, _MIDDLE)
    aa, ab, bb = (_blur(product, _NEAR_MM) for product in (a * a, a * b, b * b))
    # Smooth skin says nothing either way, and nor do shadows that the printer has filled in.
    telling = face & (aa >= np.percentile(aa[face], 35))
    gain = ab / (aa + 1e-7)
    # Noise is what is left over even where the two agree best. Another face is not everywhere.
    noise = _NOISE_OVER_QUIET * np.percentile((bb - gain * ab)[face], 20)
    signal = np.maximum(bb - noise, _LEAST_SIGNAL * bb)
    correlation = np.minimum(ab / np.sqrt(aa * signal + 1e-12), 1)
    usual = max(float(np.percentile(gain[telling], 75)), 0.7)
    lost = gain < 0.3 * usual
    hidden = ~in_view | (lost & (bb - noise < 0.25 * usual**2 * aa))
    shown = telling & ~hidden
    sharpness = _sharpness(before, after, face & ~hidden) if shown.any() else 0.0
    figures = {
        "sharpness": sharpness,
        "blur_mm": np.interp(-sharpness, -printed.sharpness_at_blurs, _BLURS_MM),
        "glare": ((seen >= BURNT) & (printed.pixels < 235))[face].mean(),
        "brightness": seen[face].mean() / 255,
        "contrast": contrast_kept(curve, printed),
        "occlusion": hidden[telling].mean(),
        "mismatch": (lost & ~hidden)[telling].mean(),
        "likeness": np.percentile(correlation[telling], _LIKENESS_PERCENTILE),
    }
    return Measures(**{name: round(float(value), 3) for name, value in figures.items()})


def tone_curve(seen: Image, printed: Image, where: Array) -> Array:
    """Estimate the log brightness at which each grey of the artwork was seen, less a constant.

    It is fitted to the pictures' detail, so light and shade do not count. It never lies quite
    flat, so that a thumb cannot pass for a face that was printed without detail.
    """
    # One pixel in four is plenty for a few slopes.
    small, chosen = halved(printed), halved(where.view(np.uint8)) > 0
    pictures = [log_brightness(halved(seen)), *(cv2.LUT(small, ramp) for ramp in _RAMPS)]
    half = [mm * CHECK_PX_PER_MM / 2 for mm in _MIDDLE]
    details = np.array([band_pass(each, *half, quick=True)[chosen] for each in pictures])
    normal, fit = details[1:] @ details[1:].T, details[1:] @ details[0]
    # A range of tones that the portrait hardly has takes its neighbours' slope.
    steps = np.diff(np.eye(len(_RAMPS)), axis=0)
    normal = normal + _SMOOTH_CURVE * (np.trace(normal) * steps.T @ steps + np.eye(len(_RAMPS)))
    slopes = np.linalg.solve(normal, fit).clip(_LEAST_SLOPE)
    return (slopes @ _RAMPS).astype(np.float32)


def contrast_kept(curve: Array, printed: PrintedPortrait) -> float:
    """Give the share of a face's contrast that is left if it is printed with this tone curve."""
    greys = printed.pixels[printed.face]
    return float(curve[greys].std() / max(_GREYS[greys].std(), 1e-3))


def appearance(portrait: Image) -> Array:
    """A unit vector; the product of two says how alike the portraits look."""
    log = log_brightness(cv2.resize(portrait, (42, 54), interpolation=cv2.INTER_AREA))
    detail = band_pass(log, 0, 2)[3:-3, 3:-3].ravel()
    return detail / (np.linalg.norm(detail) + 1e-6)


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
