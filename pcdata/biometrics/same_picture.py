"""Whether two files hold one picture of a face: saved again, resized, cropped, toned or mirrored.

This correlates pixels and learns nothing. Two photos of one person are not one picture.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from pcdata.biometrics.landmarks import inner_face_alignment, landmarks_near, resample, shape_at
from pcdata.imaging.filters import band_pass, blur, even_detail
from pcdata.imaging.geometry import grey, project, scaling
from pcdata.model.arrays import Array, Image, Points

# Captures of one picture are mostly above 0.9, and different people below 0.8.
_BEYOND_DOUBT, _SAME_PICTURE, _IS_A_FACE = 0.94, 0.8, 0.5
_CANDIDATES = 3

_SIZE, _FACE_RADIUS_PX, _FACE_CENTRE = (56, 64), 19.0, (27.5, 29.0)
_FINE_PX, _COARSE_PX, _CONTRAST_PX = 0.8, 3.0, 5.0
_SLACK_PX = 4
_FACE_WIDTHS = np.geomspace(0.3, 1.2, 24)  # of a portrait's width

_CHIP_SIZE, _CHIP_RADIUS_PX, _CHIP_CENTRE = (80, 88), 27.0, (39.5, 41.0)
_CHIP_SLACK_PX, _ROUGH_SIZE = 8, (20, 22)
# Copies are above 0.98, two photos of one sitting up to 0.96, and different people below 0.8.
_WORTH_A_LOOK, _IS_A_COPY = 0.95, 0.97
_NEAREST = 3  # closer looks for each picture, so that the time grows with their number alone
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)

_PRINT_PX, _MOST_BITS_CHANGED = 96, 56  # copies change up to 50, and other photos 86 or more


@dataclass(frozen=True)
class Filing:
    original_id: str
    """The likeliest of the claimed subject's own originals."""
    likeness: float
    is_confirmed: bool
    candidates: tuple[str, ...] = ()
    """If it is not, the likeliest originals of anybody, best first; none if no original fits."""


def check_filing(
    portrait: Image,
    landmarks: Points,
    own: Mapping[str, Array],
    everybody: Callable[[], Mapping[str, Array]],
) -> Filing:
    """Find which original a portrait shows, given each one's `face_detail`."""
    capture = face_detail(portrait, landmarks)
    best, original_id = _ranked(own, capture)[0]
    if best >= _BEYOND_DOUBT:
        return Filing(original_id, best, True)
    ranked = _ranked(everybody(), capture)[:_CANDIDATES]
    if best >= max(_SAME_PICTURE, ranked[0][0]):
        return Filing(original_id, best, True)
    is_anybody = ranked[0][0] >= _SAME_PICTURE
    return Filing(original_id, best, False, tuple(key for _, key in ranked) if is_anybody else ())


def face_detail(image: Image, landmarks: Points) -> Array:
    """Give the aligned face's detail, with no trace of the lighting."""
    to_chip = inner_face_alignment(landmarks, shape_at(_FACE_RADIUS_PX, _FACE_CENTRE))
    return _without_lighting(resample(grey(image), to_chip, _SIZE))


def landmarks_by_likeness(portrait: Image, originals: Iterable[Array]) -> Points | None:
    """Find where one of these originals fits a portrait in which the detector sees no face.

    The detector misses tiny and dark faces most, and losing those would bias the dataset.
    """
    pixels, fits = grey(portrait), []
    if max(pixels.shape) > 4 * min(pixels.shape):
        return None
    inners = [_inner(original) for original in originals]
    for face_width in _FACE_WIDTHS:
        factor = _SIZE[0] / face_width / pixels.shape[1]
        size = [round(side * factor) for side in pixels.shape[::-1]]
        if size[0] >= _SIZE[0] and size[1] >= _SIZE[1]:
            detail = _without_lighting(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
            fits += [(*_best(inner, detail), factor) for inner in inners]
    fit, at, factor = max(fits, default=(0, (0, 0), 1))
    if fit < _IS_A_FACE:
        return None
    shape = shape_at(_FACE_RADIUS_PX, _FACE_CENTRE) + at - _SLACK_PX
    return landmarks_near(pixels, project(scaling(1 / factor), shape))


def face_chip(image: Image, landmarks: Points) -> Image:
    """Give the aligned face, small and grey: all that the comparison needs of a picture."""
    to_chip = inner_face_alignment(landmarks, shape_at(_CHIP_RADIUS_PX, _CHIP_CENTRE))
    return resample(grey(image), to_chip, _CHIP_SIZE)


def is_same_picture(first: Image, second: Image) -> bool:
    """Tell whether two results of `face_chip` match, once the one is fitted onto the other."""
    inner = _inner(_without_lighting(first), _CHIP_SLACK_PX)
    fits = (_fit(inner, _without_lighting(view)) for view in (second, second[:, ::-1]))
    return max(fits) >= _IS_A_COPY


def same_pictures(chips: Sequence[Image], new: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Find the pairs of positions that hold one picture, of which the first is among `new`."""
    rough = np.array([_rough(chip) for chip in chips])
    mirrored, seen = np.array([_rough(chips[at][:, ::-1]) for at in new]), set()
    for at, scores in zip(new, np.maximum(rough[new] @ rough.T, mirrored @ rough.T), strict=True):
        scores[at] = 0
        for other in np.argsort(-scores)[:_NEAREST].tolist():
            if scores[other] >= _WORTH_A_LOOK and (other, at) not in seen:
                seen.add((at, other))
                if is_same_picture(chips[at], chips[other]):
                    yield at, other


def fingerprint(picture: Image) -> str:
    """Give 256 bits that a whole picture keeps when it is saved again, resized or toned.

    They are too few to show it, and say nothing of another photo of the same person. Journals hold
    them, so never change how they are made.
    """
    small = cv2.resize(grey(picture), (_PRINT_PX, _PRINT_PX), interpolation=cv2.INTER_AREA)
    detail = even_detail(small.astype(np.float32), 1, 4)
    return np.packbits(_random_signs() @ detail.ravel() > 0).tobytes().hex()


def has_fingerprint(picture: Image, fingerprints: Iterable[str]) -> bool:
    """Tell whether a picture is one of these, also if it is turned by quarters or mirrored."""
    small = cv2.resize(grey(picture), (_PRINT_PX, _PRINT_PX), interpolation=cv2.INTER_AREA)
    views = (np.rot90(side, turns).copy() for side in (small, small.T) for turns in range(4))
    own = [int(fingerprint(view), 16) for view in views]
    others = [int(each, 16) for each in fingerprints]
    return any((a ^ b).bit_count() <= _MOST_BITS_CHANGED for a in own for b in others)


def _ranked(originals: Mapping[str, Array], capture: Array) -> list[tuple[float, str]]:
    return sorted(((_best(_inner(d), capture)[0], key) for key, d in originals.items()))[::-1]


def _best(inner: Array, detail: Array) -> tuple[float, Sequence[int]]:
    """The correlation where the one fits best in the other, and that place."""
    return cv2.minMaxLoc(cv2.matchTemplate(detail, inner, cv2.TM_CCOEFF_NORMED))[1::2]


def _fit(inner: Array, detail: Array) -> float:
    """Landmarks differ by a pixel or two between copies, so the pixels settle the alignment."""
    fit, (x, y) = _best(inner, detail)
    start = np.array([[1, 0, x], [0, 1, y]], np.float32)
    try:
        return cv2.findTransformECC(inner, detail, start, cv2.MOTION_AFFINE, _ECC_STOP, None, 1)[0]
    except cv2.error:  # it diverges on unlike faces
        return fit


def _rough(chip: Image) -> Array:
    small = cv2.resize(chip, _ROUGH_SIZE, interpolation=cv2.INTER_AREA)
    detail = _without_lighting(small)[2:-2, 2:-2].ravel()
    detail -= detail.mean()
    return detail / max(float(np.linalg.norm(detail)), 1e-6)


def _inner(detail: Array, slack_px: int = _SLACK_PX) -> Array:
    return detail[slack_px:-slack_px, slack_px:-slack_px]


def _without_lighting(pixels: Image) -> Array:
    """Fine detail at an even contrast, whatever the light and the tone curve."""
    detail = band_pass(np.log(pixels + np.float32(20)), _FINE_PX, _COARSE_PX)
    contrast = np.sqrt(blur(detail * detail, _CONTRAST_PX))
    return detail / (contrast + 0.3 * contrast.mean() + 1e-6)


@cache
def _random_signs() -> Array:
    """From a hash, which no library's version can change."""
    content = hashlib.shake_128(b"pcdata fingerprint").digest(_PRINT_PX**2 * 256 // 8)
    return np.unpackbits(np.frombuffer(content, np.uint8)).reshape(256, -1) * np.float32(2) - 1
