"""A passport-style crop, and the forgeries made from such crops."""

from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.biometrics.landmarks import levelling, roll
from pcdata.imaging.geometry import Warper, outline_of, project, translation
from pcdata.model.arrays import Homography, Image, Points

_EYE_LINE = 0.44  # from the top, as a share of the height
_EYES_TO_CHIN = 0.38
_MAX_FACE_WIDTH = 0.70
_SAME_SHAPE = 1.01  # sizes in whole pixels never match a place's shape exactly


@dataclass(frozen=True)
class Portrait:
    pixels: Image
    landmarks: Points
    filled: float = 0
    """The share that the picture does not reach, which has a plain fill."""


def passport_crop(picture: Image, landmarks: Points, size: tuple[int, int]) -> Portrait:
    """Crop with eyes level, head centred, and crown to chin three quarters of the height."""
    level = levelling(landmarks, 1, 0)
    points = project(level, landmarks)
    eyes_y = points[36:48, 1].mean()
    scale = min(
        _EYES_TO_CHIN * size[1] / (points[8, 1] - eyes_y),
        _MAX_FACE_WIDTH * size[0] / np.ptp(points[:, 0]),
    )
    to_portrait = (
        translation(size[0] / 2, size[1] * _EYE_LINE)
        @ np.diag([scale, scale, 1])
        @ translation(-points[:, 0].mean(), -eyes_y)
        @ level
    )
    return _placed(picture, landmarks, to_portrait, size)


def uncropped(picture: Image, landmarks: Points, size: tuple[int, int]) -> Portrait:
    """Fit the whole picture in, upright and unstretched."""
    turns = round(roll(landmarks) / (np.pi / 2))
    cos, sin = round(np.cos(turns * np.pi / 2)), round(np.sin(turns * np.pi / 2))
    upright = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], float)
    corners = project(upright, outline_of(picture))
    fitting, filling = sorted(size / np.ptp(corners, axis=0))
    scale = filling if filling < _SAME_SHAPE * fitting else fitting
    to_portrait = (
        translation((size[0] - 1) / 2, (size[1] - 1) / 2)
        @ np.diag([scale, scale, 1])
        @ translation(*-corners.mean(axis=0))
        @ upright
    )
    return _placed(picture, landmarks, to_portrait, size)


def _placed(
    picture: Image, landmarks: Points, to_portrait: Homography, size: tuple[int, int]
) -> Portrait:
    pixels = Warper(picture).warp(np.linalg.inv(to_portrait), size, cubic=True)
    beyond = np.ones(size[::-1], np.uint8)
    corners = project(to_portrait, outline_of(picture))
    cv2.fillConvexPoly(beyond, (16 * corners).round().astype(np.int32), 0, shift=4)
    if filled := cv2.countNonZero(beyond) / beyond.size:
        # The warp has drawn the picture's edges outward, so this is the colour that it ends in.
        pixels[beyond > 0] = np.median(pixels[beyond > 0], axis=0)
    return Portrait(pixels, project(to_portrait, landmarks), filled)


def warped(portrait: Portrait, landmarks: Points) -> Portrait:
    """Bend a face onto other landmarks, by a thin-plate spline."""
    from scipy.interpolate import RBFInterpolator  # slow to import, and only forgeries need it

    height, width = portrait.pixels.shape[:2]
    border = [(x, y) for x in (0, width / 2, width) for y in (0, height / 2, height)]
    del border[4]
    target, source = np.vstack([landmarks, border]), np.vstack([portrait.landmarks, border])
    spline = RBFInterpolator(target, source - target, smoothing=10)
    fine = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    coarse = cv2.resize(fine, (width // 6, height // 6), interpolation=cv2.INTER_AREA)
    shift = spline(coarse.reshape(-1, 2)).reshape(coarse.shape).astype(np.float32)
    where = fine + cv2.resize(shift, (width, height), interpolation=cv2.INTER_CUBIC)
    pixels = cv2.remap(portrait.pixels, where, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    return Portrait(pixels, landmarks, portrait.filled)


def morphed(first: Portrait, second: Portrait) -> Portrait:
    """Blend half of each, in shape and in colour."""
    between = (first.landmarks + second.landmarks) / 2
    one, other = (warped(portrait, between).pixels for portrait in (first, second))
    return Portrait(cv2.addWeighted(one, 0.5, other, 0.5, 0), between, first.filled)
