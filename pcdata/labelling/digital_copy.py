"""Telling a digital copy of a picture from a print of it that was captured.

Rendering, resizing and compressing keep the grey of every calm place, and add no texture there.
Ink, paper, light and a sensor always change one or the other: a scanner's driver can clip paper
to white and ink to black, but not also put every tone between them back where it was.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import grey, project, scaling, shrink_to
from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Array, Image, Points

MAX_DRIFT, MAX_GRAIN = 3.0, 1.0
_TONES = (0, 50, 100, 150, 200, 248, 256)
_CALM_LEVELS = 40  # from darkest to lightest nearby; edges are where resamplers differ
_LEAST_PIXELS = 150
_ORIGINAL_PX = 180  # a card's portrait is compared at this size too


class Traces(NamedTuple):
    """What printing and capture left, in grey levels."""

    drift: float
    """The median change of the calm places, in the range of tones that changed most."""
    grain: float
    """The fine texture that the smoothest places gained."""

    @property
    def are_absent(self) -> bool:
        return self.drift <= MAX_DRIFT and self.grain <= MAX_GRAIN


def traces_in(seen: Image, source: Image, in_view: Array | bool = True) -> Traces:
    """Both pictures are grey and on one grid, of about 5 pixels to a printed millimetre."""
    calm = _is_calm(source) & in_view
    tone, change = _tone_and_change(seen, source)
    bands = np.digitize(tone[calm], _TONES)
    by_tone = np.split(change[calm][np.argsort(bands)], np.bincount(bands).cumsum())
    drifts = [np.median(band) for band in by_tone if band.size >= _LEAST_PIXELS]
    unclipped = calm & (tone > 10) & (tone < 245)
    if unclipped.sum() < _LEAST_PIXELS or not drifts:
        return Traces(np.inf, np.inf)  # nothing to tell by
    before, after = (_texture(image)[unclipped] for image in (source, seen))
    smoothest = before <= np.percentile(before, 25)
    gained = np.median(after[smoothest]) - np.median(before[smoothest])
    return Traces(float(max(drifts)), float(np.sqrt(max(gained, 0))))


def may_be_copy(seen: Image, source: Image) -> bool:
    """A quick first look, which few captures pass: much of the picture has kept its grey."""
    tone, change = _tone_and_change(seen, source)
    unclipped = tone < _TONES[-2]
    return 3 * np.count_nonzero(unclipped & (change <= MAX_DRIFT)) > np.count_nonzero(unclipped)


@dataclass(frozen=True)
class SmallOriginal:
    """As much of an original as it takes to know it again, saved at any size or cropped."""

    pixels: Image
    landmarks: Points

    @classmethod
    def of(cls, picture: Image, landmarks: Points) -> "SmallOriginal":
        small = shrink_to(grey(picture), _ORIGINAL_PX)
        return cls(small, project(scaling(small.shape[1] / picture.shape[1]), landmarks))

    def is_copied_by(self, portrait: Image, landmarks: Points | None) -> bool:
        return any(traces.are_absent for traces in self.traces(portrait, landmarks))

    def traces(self, portrait: Image, landmarks: Points | None) -> list[Traces]:
        """With the two laid frame on frame, and face on face."""
        size, portrait = self.pixels.shape[::-1], grey(portrait)
        found = [traces_in(cv2.resize(portrait, size, interpolation=cv2.INTER_AREA), self.pixels)]
        if landmarks is not None:
            fit = cv2.estimateAffinePartial2D(self.landmarks, landmarks, method=cv2.LMEDS)[0]
            seen = Warper(portrait).warp(np.vstack([fit, (0, 0, 1)]), size)
            shown = cv2.warpAffine(np.ones_like(portrait), fit, size, flags=cv2.WARP_INVERSE_MAP)
            found.append(traces_in(seen, self.pixels, shown.astype(bool)))
        return found


def _is_calm(image: Image) -> Array:
    spread = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    return np.asarray(spread <= _CALM_LEVELS)


def _tone_and_change(seen: Image, source: Image) -> tuple[Array, Array]:
    before, after = (cv2.boxFilter(image, cv2.CV_32F, (5, 5)) for image in (source, seen))
    return before, cv2.absdiff(before, after)


def _texture(image: Image) -> Array:
    detail = image - cv2.boxFilter(image, cv2.CV_32F, (3, 3))
    return cv2.blur(detail * detail, (5, 5))
