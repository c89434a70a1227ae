"""The faint pattern in a simulated picture's pixels. Releases carry it, so never change it.

It outlasts the loss of all metadata, another format, a new size, a quarter turn and mirroring.
"""

import hashlib
from functools import cache

import cv2
import numpy as np

from pcdata.imaging.geometry import grey, halved
from pcdata.imaging.origin_words import WORDS
from pcdata.model.arrays import Array, Image

CELLS = 96  # a side, stretched over the whole picture
# In standard deviations of an unmarked picture's score. Chance reaches the first once in 10⁹.
_FOUND, _WRITTEN = 6.5, 20
_MOST_STEPS = 6


def with_mark(image: Image) -> Image:
    """The picture with half its cells one level lighter, or more apart if its detail hides that."""
    cells = (_pattern() > 0).astype(np.uint8)
    up = cv2.resize(cells, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    up = cv2.merge([up] * 3) if image.ndim == 3 else up
    for step in range(_MOST_STEPS):
        if mark_score(image) >= _WRITTEN:
            break
        image = cv2.subtract(image, 1 - up) if step % 2 else cv2.add(image, up)
    return image


def has_mark(image: Image) -> bool:
    return mark_score(image) >= _FOUND


def mark_score(image: Image) -> float:
    """How well the picture's finest cells follow the pattern, whichever way up it is."""
    image = grey(image)
    while min(image.shape) >= 5 * CELLS:
        image = halved(image)
    cells = cv2.resize(image.astype(np.float32), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    # Differences along both axes remove shading and straight edges. Busy places then count less.
    bend = np.float32([-0.5, 1, -0.5])
    detail = cv2.sepFilter2D(cells, -1, bend, bend)
    votes = detail / (cv2.blur(detail * detail, (3, 3)) + 1)
    # The same filter again makes the score a sum over the pattern's independent signs.
    votes = cv2.sepFilter2D(votes, -1, bend, bend).ravel()
    return float((_turned_patterns() @ votes).max() / (np.linalg.norm(votes) + 1e-6))


@cache
def _pattern() -> Array:
    """Signs from a hash, which no library's version can change."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(WORDS).digest(CELLS**2 // 8), np.uint8))
    return bits.reshape(CELLS, CELLS).astype(np.float32) * 2 - 1


@cache
def _turned_patterns() -> Array:
    sides = _pattern(), _pattern().T
    return np.array([np.rot90(side, turns).ravel() for side in sides for turns in range(4)])
