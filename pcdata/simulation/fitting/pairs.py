"""A capture laid exactly over its original."""

from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.imaging.geometry import grey, outline_of, project, scaling, translation
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.simulation.planes import Planes, blur, to_planes
from pcdata.simulation.spectrum import from_spectrum, to_spectrum

_INNER_FACE = slice(17, None)
_MIN_CORRELATION = 0.7
_MIN_SIDE_PX = 48


@dataclass(frozen=True)
class Window:
    """The part of an original that its captures are compared with."""

    left: int
    top: int
    width: int
    height: int

    @property
    def to_original(self) -> Homography:
        return translation(self.left, self.top)

    def of_original(self, original: Image) -> Planes:
        return to_planes(original[self.top :, self.left :][: self.height, : self.width])

    def of_capture(self, capture: Image, original_to_capture: Homography) -> Planes:
        """Sampled twice as finely and cut off in frequency, so that nothing blurs or aliases."""
        to_capture = original_to_capture @ self.to_original @ scaling(0.5)
        size = 2 * self.width, 2 * self.height
        # OpenCV warps single planes of floats several times as fast as a colour picture.
        fine = np.stack([_warp(plane, to_capture, size) for plane in to_planes(capture)])
        return from_spectrum(to_spectrum(fine, (self.height, self.width)) / 2)

    def roughly(self, capture: Image, original_to_capture: Homography) -> Planes:
        """Good enough for colour, which is compared at a coarse scale."""
        to_capture, size = original_to_capture @ self.to_original, (self.width, self.height)
        return to_planes(_warp(capture, to_capture, size, cv2.INTER_LINEAR))


def shown_window(original: Image, capture: Image, original_to_capture: Homography) -> Window | None:
    """All of the original that the capture shows, clear of the print's edge."""
    return _window(*_shown(original, capture, original_to_capture))


def face_window(
    original: Image, landmarks: Points, capture: Image, original_to_capture: Homography
) -> Window | None:
    """The face from the brows to the lower lip, with a margin."""
    low, high = landmarks[_INNER_FACE].min(axis=0), landmarks[_INNER_FACE].max(axis=0)
    margin = (high - low) * (0.06, 0.14)
    first, last = _shown(original, capture, original_to_capture)
    return _window(np.maximum(low - margin, first), np.minimum(high + margin, last))


def _shown(original: Image, capture: Image, original_to_capture: Homography) -> tuple[Array, Array]:
    corners = project(np.linalg.inv(original_to_capture), outline_of(capture))
    low, high = np.sort(corners, axis=0)[1:3]
    margin = 0.05 * (high - low)
    return np.maximum(low + margin, 0), np.minimum(high - margin, original.shape[1::-1])


def _window(start: Array, end: Array) -> Window | None:
    size = (end - start).astype(int) // 8 * 8  # sizes for which the transforms are quick
    left, top = ((start + end - size) / 2).astype(int).tolist()
    return Window(left, top, *size.tolist()) if size.min() >= _MIN_SIDE_PX else None


def register(
    original: Image, landmarks: Points, capture: Image, seen_landmarks: Points
) -> Homography | None:
    """From the original's pixels to the capture's, or None if the two do not fit together."""
    similarity = cv2.estimateAffinePartial2D(
        landmarks[_INNER_FACE], seen_landmarks[_INNER_FACE], method=cv2.LMEDS
    )[0]
    estimate = np.vstack([similarity, [0, 0, 1]])
    window = face_window(original, landmarks, capture, estimate)
    if window is None:
        return None
    printed, captured = (grey(picture).astype(np.float32) for picture in (original, capture))
    for factor, motion in ((0.4, cv2.MOTION_AFFINE), (1, cv2.MOTION_HOMOGRAPHY)):
        size = round(window.width * factor), round(window.height * factor)
        to_original = window.to_original @ scaling(1 / factor)
        template = _detail(_warp(printed, to_original, size))
        seen = _detail(_warp(captured, estimate @ to_original, size))
        try:
            correlation, step = _align(template, seen, motion)
        except cv2.error:
            return None
        estimate = estimate @ to_original @ step @ np.linalg.inv(to_original)
    return estimate if correlation >= _MIN_CORRELATION else None


def _align(template: Array, seen: Array, motion: int) -> tuple[float, Homography]:
    step = np.eye(3, dtype=np.float32)
    rows = 3 if motion == cv2.MOTION_HOMOGRAPHY else 2
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 2e-4
    correlation, step[:rows] = cv2.findTransformECC(template, seen, step[:rows], motion, stop)
    return correlation, step


def _detail(levels: Array) -> Array:
    return blur(levels, 0.8) - blur(levels, 8)


def _warp(
    image: Image, to_image: Homography, size: tuple[int, int], how: int = cv2.INTER_CUBIC
) -> Image:
    flags = how | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, to_image, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
