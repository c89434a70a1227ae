"""Networks that turn an aligned face into a row of numbers, and what is done with such rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcdata.biometrics.landmarks import CHIP_SIZES, Framing, aligned_face
from pcdata.model.arrays import Array, Image, Points


@dataclass(frozen=True)
class Embedder:
    """The slow part of a matcher that never changes, so that its results can be cached."""

    fingerprint: str
    """Names the cache. It changes with the weights and with every setting."""
    framing: Framing
    encode: Callable[[Array], Array]
    """From RGB chips, (n, height, width, 3) of uint8, to a row for each."""
    size: tuple[int, int] | None = None
    """A chip's width and height in pixels, if not the framing's own."""

    def embed(self, image: Image, landmarks: Points) -> Array:
        """Give the row of one face, from its picture and its 68 landmarks."""
        return self.encode(aligned_face(image, landmarks, self.framing, self.size)[None])[0]

    def blank(self) -> Array:
        """Give the row of a black chip, which has the shape and type of every row."""
        width, height = self.size or CHIP_SIZES[self.framing]
        return self.encode(np.zeros((1, height, width, 3), np.uint8))[0]


@dataclass(frozen=True)
class Embeddings:
    """Where some faces lie in an embedder's cache, which stays on disk."""

    table: Array
    keys: Array
    """For each row of the table, a hash of its picture."""
    rows: Array
    """For each face; -1 for one that has no landmarks."""


def unit_rows(rows: Array) -> Array:
    """Scale each row to a length of 1, so that a dot product is a cosine."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def fused(embeddings: Array, groups: Array, count: int) -> Array:
    """Give the direction of each group's average row; NaN for a group with no usable row."""
    usable = ~np.isnan(embeddings[:, 0])
    sums = np.zeros((count, embeddings.shape[1]), np.float32)
    np.add.at(sums, groups[usable], embeddings[usable])
    sums[np.bincount(groups[usable], minlength=count) == 0] = np.nan
    return unit_rows(sums)
