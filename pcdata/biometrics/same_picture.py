"""Whether two files hold one picture of a face: saved again, resized, cropped, toned or mirrored.

This correlates pixels and learns nothing. Two photos of one person are not one picture.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pcdata.biometrics.landmarks import resample
from pcdata.biometrics.misfiled import without_lighting
from pcdata.biometrics.shape import inner_face_alignment, shape_at
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array, Image, Points

_SIZE, _FACE_RADIUS_PX, _FACE_CENTRE = (80, 88), 27.0, (39.5, 41.0)
_SLACK_PX, _ROUGH_SIZE = 8, (20, 22)
# Copies are above 0.98, two photos of one sitting up to 0.96, and different people below 0.8.
_WORTH_A_LOOK, _SAME_PICTURE = 0.95, 0.97
_NEAREST = 3  # closer looks for each picture, so that the time grows with their number alone
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)


def face_chip(image: Image, landmarks: Points) -> Image:
    """The aligned face, small and grey: all that the comparison needs of a picture."""
    to_chip = inner_face_alignment(landmarks, shape_at(_FACE_RADIUS_PX, _FACE_CENTRE))
    return resample(grey(image), to_chip, _SIZE)


def is_same_picture(first: Image, second: Image) -> bool:
    """Of two results of `face_chip`."""
    return picture_likeness(first, second) >= _SAME_PICTURE


def picture_likeness(first: Image, second: Image) -> float:
    """The correlation of two chips' details, once the one is fitted onto the other."""
    inner = without_lighting(first)[_SLACK_PX:-_SLACK_PX, _SLACK_PX:-_SLACK_PX]
    return max(_fit(inner, without_lighting(view)) for view in (second, second[:, ::-1]))


def same_pictures(chips: Sequence[Image], new: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Pairs of positions that hold one picture, of which the first is among `new`."""
    rough = np.array([_rough(chip) for chip in chips])
    mirrored, seen = np.array([_rough(chips[at][:, ::-1]) for at in new]), set()
    for at, scores in zip(new, np.maximum(rough[new] @ rough.T, mirrored @ rough.T), strict=True):
        scores[at] = 0
        for other in np.argsort(-scores)[:_NEAREST].tolist():
            if scores[other] >= _WORTH_A_LOOK and (other, at) not in seen:
                seen.add((at, other))
                if is_same_picture(chips[at], chips[other]):
                    yield at, other


def _rough(chip: Image) -> Array:
    small = cv2.resize(chip, _ROUGH_SIZE, interpolation=cv2.INTER_AREA)
    detail = without_lighting(small)[2:-2, 2:-2].ravel()
    detail -= detail.mean()
    return detail / max(float(np.linalg.norm(detail)), 1e-6)


def _fit(inner: Array, detail: Array) -> float:
    """Landmarks differ by a pixel or two between copies, so the pixels settle the alignment."""
    _, fit, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(detail, inner, cv2.TM_CCOEFF_NORMED))
    start = np.array([[1, 0, x], [0, 1, y]], np.float32)
    try:
        return cv2.findTransformECC(inner, detail, start, cv2.MOTION_AFFINE, _ECC_STOP, None, 1)[0]
    except cv2.error:  # it diverges on unlike faces
        return fit
