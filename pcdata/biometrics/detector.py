"""What a detector of presentation attacks must do, and a simple one to check a dataset with."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matcher import Faces
from pcdata.model.arrays import Array

_CHIP_PX = 256
_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_LEVELS = 16


class Detector(ABC):
    """Tell attacks from bona fide captures. Subclass this and write `score`; `fit` is optional.

    Example:
        >>> class Grey(Detector):
        ...     threshold = -5
        ...
        ...     def score(self, faces):
        ...         return [-faces.image(n).std(axis=2).mean() for n in range(len(faces))]
        >>> pcdata.evaluate("lab", detector=Grey()).d_eer
    """

    threshold = 0.5
    """A capture that scores at least this is called an attack. `fit` may set it."""
    embedder: Embedder | None = None
    """As a matcher's."""

    @property
    def needs_training(self) -> bool:
        return type(self).fit is not Detector.fit

    def fit(self, faces: Faces, is_attack: Array) -> None:  # noqa: B027
        """Learn from the train subjects. It is called for each fold, and must start afresh."""

    @abstractmethod
    def score(self, faces: Faces) -> Array:
        """Give a number for each face, higher for a likelier attack, or NaN for no answer."""


class TextureDetector(Detector):
    """Logistic regression on each colour channel's local binary patterns and on its tones.

    The score is the log-odds of an attack, with both classes weighed alike.
    """

    threshold = 0.0

    def __init__(self) -> None:
        self.embedder = Embedder("texture-1", "square", _textures, (_CHIP_PX, _CHIP_PX))

    def fit(self, faces: Faces, is_attack: Array) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        cached = faces.embedded()
        usable = cached.rows >= 0
        regression = LogisticRegression(C=0.1, class_weight="balanced", max_iter=1000)
        self._model = make_pipeline(StandardScaler(), regression)
        self._model.fit(cached.table[cached.rows[usable]], is_attack[usable])

    def score(self, faces: Faces) -> Array:
        cached = faces.embedded()
        scores = self._model.decision_function(cached.table[cached.rows])
        return np.where(cached.rows >= 0, scores, np.nan)


def _textures(chips: Array) -> Array:
    return np.array([_texture(chip) for chip in chips], np.float32)


def _texture(chip: Array) -> Array:
    """The square root of each bin's share."""
    histograms = []
    for channel in cv2.split(cv2.cvtColor(chip, cv2.COLOR_RGB2YCrCb)):
        centre, side = channel[1:-1, 1:-1], len(channel) - 2
        above = [channel[y : y + side, x : x + side] > centre for y, x in _NEIGHBOURS]
        patterns = np.packbits(above, axis=0).ravel()
        histograms.append(np.bincount(patterns, minlength=256))
        histograms.append(np.bincount(centre.ravel() // _LEVELS, minlength=256 // _LEVELS))
    return np.sqrt(np.concatenate(histograms) / centre.size)
