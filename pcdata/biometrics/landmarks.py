"""dlib's 68 landmarks. Any change to their values needs a new `TEMPLATE_VERSION`."""

from typing import Any

import cv2
import dlib
import numpy as np

from pcdata.biometrics.dlib_models import face_detector, landmark_predictor
from pcdata.imaging.geometry import grey, project, scaling, translation
from pcdata.model.arrays import Homography, Image, Points

LEFT_EYE, RIGHT_EYE = slice(36, 42), slice(42, 48)  # as the picture shows them
MIRRORED = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40,
    54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1,
]  # fmt: skip

# The detector sees faces from about 70 px wide. These are sizes to show it a picture at, as the
# side of a square of the same area.
_PORTRAIT_SIZES = (112, 170, 300)
_PHOTO_SIZES = (420, 1100)
_MARGIN = 0.08

# The predictor's second look is at a level face of fixed size, in the box that the detector
# gives such a face on average.
_CHIP_PX, _CHIP_RADIUS_PX = 320, 72.0
_CHIP_BOX = (57, 44, 262, 249)


def find_faces(image: Image) -> list[Points]:
    """The landmarks of every upright face in a photo, largest first."""
    pixels = grey(image)
    for size in _PHOTO_SIZES:
        if boxes := _detect(pixels, size):
            faces = [_landmarks_in(pixels, box) for box in boxes]
            return sorted(faces, key=face_radius, reverse=True)
    return []


def portrait_landmarks(image: Image) -> Points | None:
    """The landmarks of an upright portrait's one face, or None if it shows none."""
    pixels = grey(image)
    for size in _PORTRAIT_SIZES:
        if boxes := _detect(pixels, size):
            return _landmarks_in(pixels, boxes[0])
    return None


def landmarks_near(image: Image, guess: Points) -> Points:
    """Landmarks from rough ones, with no detector: an answer comes even if there is no face."""
    image_to_chip = levelling(guess, _CHIP_RADIUS_PX / face_radius(guess), (_CHIP_PX - 1) / 2)
    chip = face_chip(grey(image), image_to_chip, _CHIP_PX)
    return project(np.linalg.inv(image_to_chip), _predict(chip, dlib.rectangle(*_CHIP_BOX)))


def frontality(landmarks: Points) -> float:
    """1 for a level face that is its own mirror image; lower as it turns or leans."""
    level = project(levelling(landmarks, 1 / face_radius(landmarks), 0), landmarks)
    asymmetry = np.linalg.norm(level - level[MIRRORED] * (-1, 1), axis=1).mean()
    return float(1 - asymmetry - 0.25 * abs(roll(landmarks)))


def roll(landmarks: Points) -> float:
    """The slope of the line between the eyes, in radians, clockwise on a screen."""
    x, y = landmarks[RIGHT_EYE].sum(axis=0) - landmarks[LEFT_EYE].sum(axis=0)
    return float(np.arctan2(y, x))


def face_radius(landmarks: Points) -> float:
    """The root mean square distance of the landmarks from their centre."""
    return max(float(np.sqrt(landmarks.var(axis=0).sum())), 1e-6)


def levelling(landmarks: Points, scale: float, centre: float) -> Homography:
    """The similarity that levels the eyes, scales, and centres the face at (centre, centre)."""
    angle = roll(landmarks)
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    turn = np.array([[cos, sin, centre], [-sin, cos, centre], [0, 0, 1]])
    return turn @ translation(*-landmarks.mean(axis=0))


def face_chip(image: Image, image_to_chip: Homography, size_px: int) -> Image:
    """A square cut out by a similarity, without aliasing however large the image is."""
    while np.hypot(*image_to_chip[0, :2]) < 0.6 and min(image.shape[:2]) > 1:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
        image_to_chip = image_to_chip @ scaling(2)
    size = (size_px, size_px)
    return cv2.warpAffine(image, image_to_chip[:2], size, borderMode=cv2.BORDER_REPLICATE)


def _detect(pixels: Image, size: int) -> list[Any]:
    """Boxes in the image's own pixels, surest first. A margin lets a face fill the frame."""
    height, width = pixels.shape
    factor = min(size / np.sqrt(width * height), 2.0)
    shape = max(1, round(width * factor)), max(1, round(height * factor))
    margin = round(_MARGIN * min(shape))
    small = face_chip_of_frame(pixels, shape)
    padded = cv2.copyMakeBorder(small, *[margin] * 4, cv2.BORDER_REPLICATE)
    return [
        dlib.rectangle(*(round((edge - margin) / factor) for edge in _edges(box)))
        for box in face_detector()(padded)
    ]


def face_chip_of_frame(pixels: Image, shape: tuple[int, int]) -> Image:
    doubled = cv2.resize(pixels, (2 * shape[0], 2 * shape[1]))
    return cv2.resize(doubled, shape, interpolation=cv2.INTER_AREA)


def _edges(box: Any) -> tuple[int, int, int, int]:
    return box.left(), box.top(), box.right(), box.bottom()


def _landmarks_in(pixels: Image, box: Any) -> Points:
    """The detector's box jumps between captures of one picture; a second look does not."""
    return landmarks_near(pixels, _predict(np.ascontiguousarray(pixels), box))


def _predict(pixels: Image, box: Any) -> Points:
    shape = landmark_predictor()(pixels, box)
    return np.array([(point.x, point.y) for point in map(shape.part, range(68))], float)
