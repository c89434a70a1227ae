"""A passport-style crop, and the forgeries made from such crops."""

from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.biometrics.landmarks import levelling
from pcdata.imaging.geometry import Warper, project, translation
from pcdata.model.arrays import Image, Points

_EYE_LINE = 0.44  # from the top, as a share of the height
_EYES_TO_CHIN = 0.38
_MAX_FACE_WIDTH = 0.70


@dataclass(frozen=True)
class Portrait:
    pixels: Image
    landmarks: Points


def passport_crop(picture: Image, landmarks: Points, size: tuple[int, int]) -> Portrait:
    """Eyes level, head centred, crown to chin about three quarters of the height."""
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
    pixels = Warper(picture).warp(np.linalg.inv(to_portrait), size, cubic=True)
    return Portrait(pixels, project(to_portrait, landmarks))


def warped(portrait: Portrait, landmarks: Points) -> Portrait:
    """The same face, bent by a thin-plate spline onto other landmarks."""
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
    return Portrait(pixels, landmarks)


def morphed(first: Portrait, second: Portrait) -> Portrait:
    """Half of each, in shape and in colour."""
    between = (first.landmarks + second.landmarks) / 2
    one, other = (warped(portrait, between).pixels for portrait in (first, second))
    return Portrait(cv2.addWeighted(one, 0.5, other, 0.5, 0), between)
