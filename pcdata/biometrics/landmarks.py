"""Finding a face's 68 landmarks with dlib, and aligning the face by them.

Any change to the landmarks' values needs a new `TEMPLATE_VERSION`.
"""

import math
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import dlib
import numpy as np

from pcdata.biometrics.dlib_models import face_detector, landmark_predictor
from pcdata.imaging.geometry import grey, halved, project, scaling, translation
from pcdata.model.arrays import Array, Homography, Image, Points

FITTED_FOLDER = Path(__file__).parent / "fitted"


LEFT_EYE, RIGHT_EYE = slice(36, 42), slice(42, 48)  # as the picture shows them
MIRRORED = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40,
    54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1,
]  # fmt: skip

# The detector sees faces from about 70 px wide. These are the sizes at which it is shown a picture,
# in turn, each as the side of a square of the same area.
_PORTRAIT_SIZES = (124, 180, 300)
_PHOTO_SIZES = (600, 1400)
_MARGIN, _SMALLEST_BOX_PX, _STRONG_HIT = 0.08, 80, 0.9

# The predictor always sees a face of one size and tone, in the box that the detector gives such a
# face on average. An original and its captures then differ as little as they can.
_CHIP_PX, _CHIP_RADIUS_PX = 320, 72.0
_BOX_LEFT, _BOX_TOP, _BOX_PX = 57, 50, 205
_INNER_FACE = np.s_[90:240:3, 95:225:3]
_TONE_QUANTILES = np.array([0.02, 0.1, 0.3, 0.6, 0.9, 0.99])
_TONE_LEVELS = np.array([28.0, 87.0, 134.0, 168.0, 197.0, 218.0])
_USUAL_RADIUS, _USUAL_LEVEL = 0.3, 0.525  # a face's, as shares of a portrait's width and height
_NEAR_USUAL = 0.1  # of that radius, in size and in place
_MOST_LOOKS, _SETTLED = 5, 0.05

_OUTLINE = np.r_[0:17, 26:16:-1, 0]
_EYES_NOSE_MOUTH = slice(27, 60)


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


def find_faces(image: Image) -> list[Points]:
    """The landmarks of every upright face in a photo, largest first."""
    pixels = grey(image)
    faces = [landmarks_near(pixels, _look(pixels, box)) for box in _search(pixels, _PHOTO_SIZES)]
    return sorted(faces, key=face_radius, reverse=True)


def portrait_landmarks(image: Image) -> Points | None:
    """The landmarks of an upright portrait's one face, or None if it shows none."""
    pixels = grey(image)
    boxes = _search(pixels, _PORTRAIT_SIZES)
    return landmarks_near(pixels, _look(pixels, boxes[0])) if boxes else None


def landmarks_if_cropped(image: Image) -> Points:
    """Landmarks with no detector, if this is cropped as an ID portrait is. The caller checks."""
    height, width = image.shape[:2]
    radius, centre = _USUAL_RADIUS * width, (width / 2, _USUAL_LEVEL * height)
    found = landmarks_near(image, shape_at(radius, centre))
    away = max(abs(face_radius(found) - radius), math.dist(found.mean(axis=0), centre))
    # A look from further off is less exact, so it must not count.
    return found if away < _NEAR_USUAL * radius else landmarks_near(image, found)


def landmarks_near(image: Image, guess: Points) -> Points:
    """Landmarks from rough ones, with no detector: an answer comes even if there is no face.

    Looks at the face and at its mirror image in turn, until two looks agree.
    """
    pixels, last = grey(image), np.asarray(guess, float)
    estimate = last
    for look in range(_MOST_LOOKS):
        scale = _CHIP_RADIUS_PX / face_radius(estimate)
        found = _look(pixels, levelling(estimate, scale, (_CHIP_PX - 1) / 2), look % 2 == 0)
        estimate, moved, last = (found + last) / 2, found - last, found
        if look and np.sqrt((moved**2).sum(axis=1).mean()) < _SETTLED * face_radius(estimate):
            break
    return estimate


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
    return max(math.hypot(*cv2.meanStdDev(landmarks[:, None])[1].ravel()), 1e-6)


def levelling(landmarks: Points, scale: float, centre: float) -> Homography:
    """The similarity that levels the eyes, scales, and centres the face at (centre, centre)."""
    angle = roll(landmarks)
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    turn = np.array([[cos, sin, centre], [-sin, cos, centre], [0, 0, 1]])
    return turn @ translation(*-landmarks.mean(axis=0))


def resample(image: Image, image_to_chip: Homography, size: tuple[int, int]) -> Image:
    """A chip cut out by a similarity, without aliasing however large the image is."""
    while np.hypot(*image_to_chip[0, :2]) < 0.6 and min(image.shape[:2]) > 1:
        image, image_to_chip = halved(image), image_to_chip @ scaling(2)
    return cv2.warpAffine(image, image_to_chip[:2], size, borderMode=cv2.BORDER_REPLICATE)


def _search(pixels: Image, sizes: tuple[int, ...]) -> list[Homography]:
    """For each face, surest first, the map to its chip."""
    found: list[Homography] = []
    for size in sizes:
        faces, is_sure = _detect(pixels, size)
        found = faces or found
        if is_sure:
            break
    return found


def _detect(pixels: Image, size: int) -> tuple[list[Homography], bool]:
    """A margin lets a face fill the frame. A weak hit in the smallest box is not sure: the face may
    be smaller still, and the predictor would then take its chin for its mouth.
    """
    factor = min(size / np.sqrt(pixels.size), 2.0)
    width, height = (max(1, round(side * factor)) for side in pixels.shape[::-1])
    margin = round(_MARGIN * min(width, height))
    to_frame = translation(margin, margin) @ scaling(factor)
    frame = resample(pixels, to_frame, (width + 2 * margin, height + 2 * margin))
    boxes, scores, _ = face_detector().run(frame)
    faces = [
        translation(_BOX_LEFT, _BOX_TOP)
        @ scaling(_BOX_PX / box.width())
        @ translation(-box.left(), -box.top())
        @ to_frame
        for box in boxes
    ]
    return faces, bool(faces) and (scores[0] > _STRONG_HIT or boxes[0].width() > _SMALLEST_BOX_PX)


def _look(pixels: Image, image_to_chip: Homography, mirrored: bool = False) -> Points:
    if mirrored:
        image_to_chip = np.array([[-1, 0, _CHIP_PX - 1], [0, 1, 0], [0, 0, 1]]) @ image_to_chip
    chip = cv2.blur(resample(pixels, image_to_chip, (_CHIP_PX, _CHIP_PX)), (5, 5))
    box = dlib.rectangle(_BOX_LEFT, _BOX_TOP, _BOX_LEFT + _BOX_PX, _BOX_TOP + _BOX_PX - 1)
    shape = landmark_predictor()(_standard_tone(chip), box)
    points = np.array([(point.x, point.y) for point in shape.parts()], float)
    return project(np.linalg.inv(image_to_chip), points[MIRRORED] if mirrored else points)


def _standard_tone(chip: Image) -> Image:
    """Undo the tone curve of printer and camera: the predictor compares raw grey levels."""
    inner = np.sort(chip[_INNER_FACE], axis=None, kind="stable")
    found = inner[(_TONE_QUANTILES * inner.size).astype(int)] + 1e-3 * np.arange(6)
    gain = np.ptp(_TONE_LEVELS) / np.ptp(found)
    found = np.concatenate([[found[0] - 256], found, [found[-1] + 256]])
    ends = _TONE_LEVELS[0] - 256 * gain, _TONE_LEVELS[-1] + 256 * gain
    curve = np.interp(np.arange(256), found, np.concatenate([ends[:1], _TONE_LEVELS, ends[1:]]))
    return cv2.LUT(chip, curve.clip(0, 255).astype(np.uint8))


@cache
def fitted_arrays(name: str) -> dict[str, Array]:
    with np.load(FITTED_FOLDER / f"{name}.npz") as archive:
        arrays = dict(archive)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays


def mean_shape() -> Points:
    """The average of `aligned_shape` over the train subjects and their mirror images."""
    return fitted_arrays("mean_shape")["points"]


def shape_at(radius_px: float, centre: tuple[float, float]) -> Points:
    """The mean shape at a size and place in a picture."""
    return mean_shape() * radius_px / face_radius(mean_shape()) + centre


def aligned_shape(landmarks: Points) -> Points:
    """Equation 1: level, centred on (0, 0), and scaled so that points 0 to 26 have perimeter 1."""
    perimeter = np.linalg.norm(np.diff(landmarks[_OUTLINE], axis=0), axis=1).sum()
    return project(levelling(landmarks, 1 / max(perimeter, 1e-6), 0), landmarks)


def inner_face_alignment(landmarks: Points, target: Points) -> Homography:
    """The least-squares similarity between eyes, noses and mouths, which the jaw cannot upset."""
    return similarity_between(landmarks[_EYES_NOSE_MOUTH], target[_EYES_NOSE_MOUTH])


def aligned_face(
    image: Image, landmarks: Points, framing: Framing, size: tuple[int, int] | None = None
) -> Image:
    """Cut an RGB chip from a picture by its 68 landmarks, by default at `CHIP_SIZES[framing]`."""
    width, height = size = size or CHIP_SIZES[framing]
    if framing == "dlib":
        return resample(image, _as_dlib_frames_it(landmarks, width), size)
    usual_width, usual_height = CHIP_SIZES["paper"]
    scale = height / usual_height
    target = scale * FIVE_POINTS + np.array([(width - scale * usual_width) / 2, 0])
    return resample(image, similarity_between(five_points(landmarks), target), size)


def five_points(landmarks: Points) -> Points:
    eyes = [landmarks[eye].mean(axis=0) for eye in (LEFT_EYE, RIGHT_EYE)]
    return np.array([*eyes, *landmarks[[30, 48, 54]]])


def similarity_between(source: Points, target: Points) -> Homography:
    """The least-squares turn, scale and shift. It never mirrors."""
    start, goal = source @ (1, 1j), target @ (1, 1j)
    centred = start - start.mean()
    turn = np.vdot(centred, goal) / max(np.vdot(centred, centred).real, 1e-12)
    shift = goal.mean() - turn * start.mean()
    return np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )


def _as_dlib_frames_it(landmarks: Points, side: int) -> Homography:
    points = [dlib.point(x, y) for x, y in (landmarks * _SUBPIXELS).round().astype(int).tolist()]
    shape = dlib.full_object_detection(dlib.rectangle(0, 0, 1, 1), points)
    chip = dlib.get_face_chip_details(shape, side, _DLIB_PADDING)
    box = chip.rect
    centre = np.array([box.left() + box.right(), box.top() + box.bottom()]) / (2 * _SUBPIXELS)
    scale = (side - 1) * _SUBPIXELS / (box.right() - box.left())
    turning = np.vstack([cv2.getRotationMatrix2D((0, 0), np.degrees(chip.angle), scale), (0, 0, 1)])
    return translation((side - 1) / 2, (side - 1) / 2) @ turning @ translation(*-centre)
