"""The registration marks: six ArUco squares that can be told apart turned or mirrored."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from pcdata.model.arrays import Image, Points

# 4×4 bits, at least 6 of which differ between any two in any of their eight orientations.
_CODES = (0x0D8A, 0x1C5E, 0x0AFC, 0x3F2D, 0xD3C4, 0xA618)


@dataclass(frozen=True)
class Mark:
    number: int
    mirrored: bool
    corners: Points  # the printed mark's top left, top right, bottom right, bottom left


def mark_modules(number: int) -> Image:
    return np.pad(_bits(number), 1) * np.uint8(255)


def find_marks(grey: Image) -> list[Mark]:
    quads, ids, _ = _detector().detectMarkers(grey)
    marks = []
    for quad, code in zip(quads, () if ids is None else ids.ravel().tolist(), strict=True):
        mirrored, number = divmod(code, len(_CODES))
        corners = quad[0, [1, 0, 3, 2]] if mirrored else quad[0]
        marks.append(Mark(number, bool(mirrored), corners.astype(float)))
    return marks


def _bits(number: int) -> Image:
    return (_CODES[number] >> np.arange(16) & 1).astype(np.uint8).reshape(4, 4)


@cache
def _detector() -> Any:
    plain = [_bits(number) for number in range(len(_CODES))]
    grids = plain + [np.fliplr(bits).copy() for bits in plain]
    codes = np.vstack([cv2.aruco.Dictionary.getByteListFromBits(bits) for bits in grids])
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 15
    settings.minMarkerPerimeterRate = 0.02
    settings.polygonalApproxAccuracyRate = 0.06
    settings.perspectiveRemoveIgnoredMarginPerCell = 0.25
    settings.maxErroneousBitsInBorderRate = 0.15
    settings.errorCorrectionRate = 1.0
    settings.minDistanceToBorder = 1
    return cv2.aruco.ArucoDetector(cv2.aruco.Dictionary(codes, 4, 1), settings)
