"""What all pretrained face models share: nothing is fitted, and the score is a cosine."""

import numpy as np

from pcdata.biometrics.embedding import Embedder, unit_rows
from pcdata.biometrics.matcher import Faces, Matcher
from pcdata.model.arrays import Array


class PretrainedMatcher(Matcher):
    """Compare faces by the cosine of their embeddings, which an evaluation caches.

    Args:
        embedder: The network, its input and a fingerprint of its weights.
    """

    embedder: Embedder
    advice = "Check how the model wants its pictures"
    """What to do if the model cannot tell people apart."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder

    def describe(self, faces: Faces) -> Array:
        cached = faces.embedded()
        rows = np.full((len(faces), cached.table.shape[1]), np.nan, np.float32)
        rows[cached.rows >= 0] = cached.table[cached.rows[cached.rows >= 0]]
        return unit_rows(rows)

    def score(self, reference: Array, probes: Array) -> Array:
        return probes @ reference
