"""The template's texture: 8 HOG and 8 LBP bins in each of ten regions of the aligned face."""

import cv2
import numpy as np

from pcdata.biometrics.landmarks import MIRRORED, face_chip, face_radius, levelling
from pcdata.imaging.geometry import grey, project
from pcdata.model.arrays import Array, Image, Points

BINS = 8
_CHIP_PX, _CHIP_RADIUS_PX = 128, 34.0
_BLUR_PX = 1.0

_CHEEK = [1, 36, 41, 40, 39, 28, 29, 30, 31, 49, 48, 4, 3, 2]
_CHIN = [2, 3, 4, 5, 6, 7, 8, 31]
_BROW = [17, 18, 19, 20, 21, 39, 38, 37, 36]
_EYE = [36, 37, 38, 39, 40, 41]
_NOSE = [31, 32, 33, 34, 35, 22, 21]
_UPPER_LIP = [31, 35, 54, 48]
_REGIONS = [_EYE, MIRRORED[_EYE], _NOSE, _CHEEK, MIRRORED[_CHEEK], _CHIN, MIRRORED[_CHIN], _UPPER_LIP, _BROW, MIRRORED[_BROW]]


def texture_values(image: Image, landmarks: Points) -> Array:
    """80 HOG values, then 80 LBP values. Each region's eight sum to 1."""
    image_to_chip = levelling(landmarks, _CHIP_RADIUS_PX / face_radius(landmarks), _CHIP_PX / 2)
    chip = face_chip(grey(image), image_to_chip, _CHIP_PX).astype(np.float32)
    chip = cv2.GaussianBlur(chip, (0, 0), _BLUR_PX)
    points = project(image_to_chip, landmarks).round().astype(np.int32)
    size, angle = cv2.cartToPolar(cv2.Sobel(chip, -1, 1, 0), cv2.Sobel(chip, -1, 0, 1))
    hog = (angle * (BINS / 2 / np.pi)).astype(int) % BINS
    lbp = sum((np.roll(chip, s, (0, 1)) > chip) << i for i, s in enumerate([(3, 0), (-2, 3), (-2, -3)]))
    out = np.zeros((2, 10, BINS))
    for i, region in enumerate(_REGIONS):
        mask = cv2.fillPoly(np.zeros(chip.shape, np.uint8), [points[region]], 1) > 0
        out[0, i] = np.bincount(hog[mask], size[mask], BINS)
        out[1, i] = np.bincount(lbp[mask], None, BINS)
    return (out / (out.sum(axis=2, keepdims=True) + 1e-9)).ravel()
