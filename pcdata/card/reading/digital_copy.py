"""Telling a digital copy of a picture from a print of it that was captured.

Rendering, resizing and compressing keep the grey of every calm place, and add no texture there.
Ink, paper, light and a sensor always change one or the other: a scanner's driver can clip paper
to white and ink to black, but not also put every tone between them back where it was.

An editor's brightness or contrast moves every grey, but by one curve for the whole picture. That
is allowed for where a card lies exactly square, as it does on a page and hardly ever on a scanner.
A portrait that was rectified elsewhere may have been made square, so there it is only a doubt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.biometrics.landmarks import similarity_between
from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.portrait_check import CHECK_PX_PER_MM
from pcdata.imaging.geometry import (
    MM_PER_INCH,
    Warper,
    grey,
    halved,
    pixels_to_mm,
    project,
    scaling,
    shrink_to,
    size_at,
)
from pcdata.model.arrays import Array, Homography, Image, Points

# The most drift and grain in a copy. A card has small print, whose greys coarse JPEG moves. A bare
# portrait has fewer tones, which a capture could keep by chance, and is aligned less exactly.
_IN_CARD, _IN_PORTRAIT = (4.0, 1.0), (2.5, 2.0)
_IF_TONED = 1.5, 0.5
_SQUARE = 0.0005  # radians
_BLACK, _WHITE = 10, 248
_TONES = (50, 100, 150, 200, _WHITE)
_CALM_LEVELS = 40  # from darkest to lightest nearby; edges are where resamplers differ
_LEAST_PIXELS = 150
_ORIGINAL_PX = 180  # a card's portrait is compared at this size too
_PORTRAIT_SQUARE = 0.001  # radians
# What one tone curve leaves unexplained, as a share of the picture's contrast.
_UNEXPLAINED_AT_A_GLANCE, _UNEXPLAINED = 0.065, 0.035
_AS_SHARP, _GRAIN_IF_TONED = 0.87, 1.2  # a soft resampler keeps 0.88 of the edges' contrast
_MARGIN_PX = 3
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-5)


class PrintSigns(NamedTuple):
    """What printing and capture left, in grey levels."""

    drift: float
    """The median change of the calm places, in the range of tones that changed most."""
    grain: float
    """The fine texture that the smoothest places gained."""

    def are_absent(self, most: tuple[float, float] = _IN_CARD) -> bool:
        return self.drift <= most[0] and self.grain <= most[1]


def traces_in(seen: Image, source: Image, in_view: Array | bool = True) -> PrintSigns:
    """Both pictures are grey and on one grid, of about 5 pixels to a printed millimetre."""
    calm = _is_calm(source) & in_view
    tone, change = _tone_and_change(seen, source)
    is_clipped = (tone < _BLACK) | (tone >= _WHITE)
    change[is_clipped] /= 2  # JPEG's ripples are cut off there, which moves their mean
    bands = np.digitize(tone[calm], _TONES)
    by_tone = np.split(change[calm][np.argsort(bands)], np.bincount(bands).cumsum())
    drifts = [np.median(band) for band in by_tone if band.size >= _LEAST_PIXELS]
    unclipped = calm & ~is_clipped
    if unclipped.sum() < _LEAST_PIXELS or not drifts:
        return PrintSigns(np.inf, np.inf)  # nothing to tell by
    before, after = (_texture(image)[unclipped] for image in (source, seen))
    both = before + after  # choosing by one alone would make the other seem rougher
    smoothest = both <= np.percentile(both, 25)
    gained = np.median(after[smoothest]) - np.median(before[smoothest])
    return PrintSigns(float(max(drifts)), float(np.sqrt(max(gained, 0))))


def card_traces(photo: Photo, reading: Reading, artwork: Image) -> PrintSigns:
    place = reading.layout.rect_mm
    size = size_at(place, CHECK_PX_PER_MM)
    large = photo.rectified(reading, place, 2 * CHECK_PX_PER_MM * MM_PER_INCH, cubic=False)
    seen, source = (_resized(grey(image), size) for image in (large, artwork))
    to_photo = reading.card_to_photo @ pixels_to_mm(place, size)
    in_view = _in_view(to_photo, size, photo.frame.size)
    if lies_square(reading):
        toned = traces_in(seen, _toned_as(seen, source, _is_calm(source) & in_view), in_view)
        if toned.are_absent(_IF_TONED):
            return toned
    return traces_in(seen, source, in_view)


def lies_square(reading: Reading) -> bool:
    """Whether each side of the card runs along a row or a column of pixels."""
    sides = abs(reading.corners - np.roll(reading.corners, 1, axis=0))
    return bool((sides.min(axis=1) <= _SQUARE * sides.max()).all())


def may_be_copy(seen: Image, source: Image) -> bool:
    """A quick first look, which few captures pass: much of the picture has kept its grey."""
    tone, change = _tone_and_change(seen, source)
    unclipped = tone < _WHITE
    kept = unclipped & (change <= _IN_CARD[0])
    return bool(3 * np.count_nonzero(kept) > np.count_nonzero(unclipped))


def may_be_toned(seen: Image, source: Image) -> bool:
    """A quick first look, which few captures pass: one tone curve makes the one of the other."""
    seen, source = (cv2.boxFilter(image, -1, (7, 7)) for image in (seen, source))
    left = cv2.absdiff(seen, _toned_as(seen, source, np.ones(source.shape, bool)))
    return bool(left.mean() <= _UNEXPLAINED_AT_A_GLANCE * seen.std())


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
        return any(found.are_absent(_IN_PORTRAIT) for found in self.traces(portrait, landmarks))

    def traces(self, portrait: Image, landmarks: Points | None) -> list[PrintSigns]:
        """With the two laid frame on frame, and face on face."""
        size, portrait = self.pixels.shape[::-1], grey(portrait)
        found = [traces_in(_resized(portrait, size), self.pixels)]
        if landmarks is not None:
            fit = cv2.estimateAffinePartial2D(self.landmarks, landmarks, method=cv2.LMEDS)[0]
            seen, in_view = self._laid_over(portrait, np.vstack([fit, (0, 0, 1)]))
            found.append(traces_in(seen, self.pixels, in_view))
        return found

    def is_toned_in(self, portrait: Image, landmarks: Points, whole: Callable[[], Image]) -> bool:
        """Whether a grey portrait is this under one tone curve, with no turn, blur or grain.

        `whole` gives the grey original, which is needed only if the portrait lies square.
        """
        if (to_portrait := self._square_fit(portrait, landmarks)) is None:
            return False
        seen, in_view = self._laid_over(portrait, to_portrait, _MARGIN_PX)
        # At the portrait's size and laid over alike, the original loses as much as a copy does.
        alike, longest = whole(), round(to_portrait[0, 0] * max(self.pixels.shape))
        if longest < 0.9 * max(alike.shape):  # shrinking by a few pixels would only blur it
            alike = shrink_to(alike, longest)
        to_alike = scaling(*np.divide(alike.shape, self.pixels.shape)[::-1])
        toned = _toned_as(seen, self._laid_over(alike, to_alike)[0], in_view)
        before, after = (_texture(image)[in_view] for image in (toned, seen))
        edges = before > np.percentile(before, 80)
        unexplained = np.percentile(_tone_and_change(seen, toned)[1][in_view], 90)
        return bool(
            unexplained <= _UNEXPLAINED * seen[in_view].std()
            and after[edges].sum() >= _AS_SHARP**2 * before[edges].sum()
            and traces_in(seen, toned, in_view).grain <= _GRAIN_IF_TONED
        )

    def _square_fit(self, portrait: Image, landmarks: Points) -> Homography | None:
        """The map to the portrait, fitted to their pixels, unless it turns or skews."""
        to_portrait = similarity_between(self.landmarks, landmarks)
        for most_turn in (3 * _PORTRAIT_SQUARE, _PORTRAIT_SQUARE):  # the first fit is rough
            seen, in_view = self._laid_over(portrait, to_portrait, _MARGIN_PX)
            toned, start = _toned_as(seen, self.pixels, in_view), np.eye(2, 3, dtype=np.float32)
            try:
                _, step = cv2.findTransformECC(
                    toned, seen, start, cv2.MOTION_AFFINE, _ECC_STOP, in_view.view(np.uint8), 3
                )
            except cv2.error:  # it diverges on unlike pictures
                return None
            to_portrait = to_portrait @ np.vstack([step, (0, 0, 1)])
            if abs(to_portrait[(0, 1), (1, 0)]).max() > most_turn * to_portrait[0, 0]:
                return None
        return to_portrait

    def _laid_over(
        self, portrait: Image, to_portrait: Homography, margin_px: int = 0
    ) -> tuple[Image, Array]:
        """The portrait on this one's grid, and where it reaches."""
        size = self.pixels.shape[::-1]
        large = Warper(portrait).warp(to_portrait @ scaling(0.5), (2 * size[0], 2 * size[1]))
        in_view = _in_view(to_portrait, size, portrait.shape[1::-1]).view(np.uint8)
        margin = np.ones((2 * margin_px + 1,) * 2, np.uint8)
        return halved(large), cv2.erode(in_view, margin, borderValue=0) > 0


def _toned_as(seen: Image, source: Image, places: Array) -> Image:
    """The source, with each grey as it is seen on average in these places."""
    counts, sums = (np.bincount(source[places], each, 256) for each in (None, seen[places]))
    if not (greys := np.flatnonzero(counts)).size:
        return source
    curve = np.interp(np.arange(256), greys, sums[greys] / counts[greys])
    return cv2.LUT(source, curve.round().astype(np.uint8))


def _resized(image: Image, size: tuple[int, int]) -> Image:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _in_view(to_picture: Homography, size: tuple[int, int], picture_size: tuple[int, int]) -> Array:
    to_one_pixel = scaling(1 / picture_size[0], 1 / picture_size[1]) @ to_picture
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(np.ones((1, 1), np.uint8), to_one_pixel, size, flags=flags) > 0


def _is_calm(image: Image) -> Array:
    spread = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    return np.asarray(spread <= _CALM_LEVELS)


def _tone_and_change(seen: Image, source: Image) -> tuple[Array, Array]:
    before, after = (cv2.boxFilter(image, cv2.CV_32F, (5, 5)) for image in (source, seen))
    return before, cv2.absdiff(before, after)


def _texture(image: Image) -> Array:
    detail = image - cv2.boxFilter(image, cv2.CV_32F, (3, 3))
    return cv2.blur(detail * detail, (5, 5))
