"""Taking the light out of a picture, so that what is printed on it can be compared."""

from functools import cache

import cv2
import numpy as np

from pcdata.model.arrays import Array, Image


def log_brightness(image: Image, offset: float = 8) -> Array:
    """Take the logarithm of 8-bit pixels, in which dim light and shadow are a plain offset.

    `offset` is added first, in grey levels, so that noise near black is not blown up.
    """
    return cv2.LUT(image, _log_table(offset))


def blur(image: Array, sigma_px: float, *, quick: bool = False) -> Array:
    """Apply a Gaussian blur, or none for a sigma of 0. `quick` cuts its tails at 2.5 sigma."""
    side = 2 * round(2.5 * sigma_px + 0.4) + 1 if quick else 0
    return cv2.GaussianBlur(image, (side, side), sigma_px) if sigma_px else image


def band_pass(image: Array, fine_px: float, coarse_px: float, *, quick: bool = False) -> Array:
    """Keep the detail of a float image between two blurs. A `fine_px` of 0 keeps the finest."""
    return blur(image, fine_px, quick=quick) - blur(image, coarse_px, quick=quick)


def even_detail(image: Array, radius_px: int, floor: float, shown: Array | None = None) -> Array:
    """Subtract the local mean and divide by the local contrast, so that shade does not count.

    Contrast under `floor` is not made up. Pixels where the float mask `shown` is 0 give 0, and
    do not bear on their neighbours.
    """

    def mean(values: Array, radius: int) -> Array:
        box = (2 * radius + 1,) * 2
        total = cv2.boxFilter(values, cv2.CV_32F, box)
        return total if shown is None else total / (cv2.blur(shown, box) + 1e-4)

    if shown is None:
        detail = image - mean(image, radius_px)
    else:
        detail = (image - mean(image * shown, radius_px)) * shown
    return detail / np.sqrt(np.maximum(mean(detail * detail, 2 * radius_px), 0) + floor**2)


@cache
def _log_table(offset: float) -> Array:
    return np.log(np.arange(256, dtype=np.float32) + offset)
