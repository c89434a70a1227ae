"""Cutting a face out by a similarity transform on its landmarks. No torch is needed."""

from typing import Literal, TypeAlias

import cv2
import dlib
import numpy as np

from pcdata.biometrics.landmarks import LEFT_EYE, RIGHT_EYE, resample
from pcdata.imaging.geometry import translation
from pcdata.model.arrays import Homography, Image, Points

Framing: TypeAlias = Literal["dlib", "paper", "square"]
CHIP_SIZES: dict[Framing, tuple[int, int]] = {
    "dlib": (150, 150),
    "paper": (96, 112),
    "square": (112, 112),
}

# Where the eyes, the nose's tip and the mouth's corners lie in the customary 96 × 112 crop.
FIVE_POINTS = np.array([[30.3, 51.7], [65.5, 51.5], [48.03, 71.74], [33.55, 92.37], [62.73, 92.2]])
_DLIB_PADDING = 0.25
_SUBPIXELS = 32  # dlib takes whole numbers


def aligned_face(image: Image, landmarks: Points, framing: Framing) -> Image:
    """An RGB chip of `CHIP_SIZES[framing]`, from a picture and its 68 landmarks."""
    size = CHIP_SIZES[framing]
    if framing == "dlib":
        return resample(image, _as_dlib_frames_it(landmarks, size[0]), size)
    target = FIVE_POINTS + np.array([(size[0] - CHIP_SIZES["paper"][0]) / 2, 0])
    return resample(image, similarity_between(five_points(landmarks), target), size)


def five_points(landmarks: Points) -> Points:
    eyes = [landmarks[eye].mean(axis=0) for eye in (LEFT_EYE, RIGHT_EYE)]
    return np.array([*eyes, *landmarks[[30, 48, 54]]])


def similarity_between(source: Points, target: Points) -> Homography:
    """The least-squares turn, scale and shift. It never mirrors."""
    start, end = ((points - points.mean(axis=0)) @ (1, 1j) for points in (source, target))
    turn = np.vdot(start, end) / np.vdot(start, start)
    turning = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])
    return translation(*target.mean(axis=0)) @ turning @ translation(*-source.mean(axis=0))


def _as_dlib_frames_it(landmarks: Points, side: int) -> Homography:
    points = [dlib.point(x, y) for x, y in (landmarks * _SUBPIXELS).round().astype(int).tolist()]
    shape = dlib.full_object_detection(dlib.rectangle(0, 0, 1, 1), points)
    chip = dlib.get_face_chip_details(shape, side, _DLIB_PADDING)
    box = chip.rect
    centre = np.array([box.left() + box.right(), box.top() + box.bottom()]) / (2 * _SUBPIXELS)
    scale = (side - 1) * _SUBPIXELS / (box.right() - box.left())
    turning = np.vstack([cv2.getRotationMatrix2D((0, 0), np.degrees(chip.angle), scale), (0, 0, 1)])
    return translation((side - 1) / 2, (side - 1) / 2) @ turning @ translation(*-centre)
