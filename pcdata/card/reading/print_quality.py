"""What a photo of a card says about the printer, measured against the card's artwork."""

import cv2
import numpy as np

from pcdata.imaging.filters import band_pass, log_brightness
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array, Image


def colour_kept(seen: Image, printed: Image) -> float | None:
    """How much of the artwork's variation in hue came through; None if it has none.

    Ratios of channels are compared, so a cast in the light counts for nothing.
    """
    before, after = _hue_detail(printed), _hue_detail(seen)
    if before.std() < 0.01:
        return None
    return float(before @ after / (before @ before))


def grain(seen: Image, printed: Image) -> float:
    """The texture that printing added to a portrait at 10 px/mm, relative to its brightness."""
    a, b = (band_pass(log_brightness(grey(image)), 0.8, 4) for image in (printed, seen))
    smooth = cv2.blur(a * a, (9, 9)) < np.median(cv2.blur(a * a, (9, 9)))
    return float(np.median(abs(b - a * float((a * b).sum() / (a * a).sum()))[smooth]))


def dots_lost(seen: Image, printed: Image, dots: tuple[int, int]) -> float:
    """The share of a Graphic Code's lone dots, black or white, that do not stand out."""
    values, truth = (
        cv2.resize(grey(image), dots, interpolation=cv2.INTER_AREA).astype(np.float32)
        for image in (seen, printed)
    )
    cross = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4
    contrast, wanted = (x - cv2.filter2D(x, -1, cross) for x in (values, truth))
    lone, (dark, light) = abs(wanted) > 180, np.percentile(values, [5, 95])
    return float((contrast * np.sign(wanted) < 0.08 * (light - dark))[lone].mean())


def _hue_detail(image: Image) -> Array:
    small = log_brightness(cv2.resize(image, (56, 36), interpolation=cv2.INTER_AREA))
    lightness = np.c_[small.mean(axis=2).ravel(), np.ones(small[..., 0].size)]
    hue = (small[..., 0] - small[..., 2]).ravel()
    return hue - lightness @ np.linalg.lstsq(lightness, hue, rcond=None)[0]
