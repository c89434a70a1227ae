"""The shipped matcher and threshold, with which `verify` works before a lab has any captures."""

import numpy as np

from pcdata.biometrics.landmarks import fitted_arrays
from pcdata.biometrics.matcher import Faces, Training
from pcdata.biometrics.matchers.learned import LearnedMatcher
from pcdata.model.arrays import Array

CARD_THRESHOLD = float(fitted_arrays("card_matcher")["threshold"])
# Between what morphs and genuine portraits retain: see docs/measurements.md.
LEAST_RETAINED = 0.47
_DISTANCE_WEIGHT = 0.02
# The projection's last directions are those in which faces differ most. A capture seldom moves a
# template further along each than this, but a morph does, even of two faces that are much alike.
_FACE_DIRECTIONS, _USUAL_DRIFT, _DRIFT_WEIGHT = 21, 0.55, 0.4


class CardMatcher(LearnedMatcher):
    """`learned`, fitted once by `scripts/fit_biometrics.py`.

    Faces unlike any it was fitted on all lie far out in one direction, where a cosine would call
    them alike. Past `usual_length` the score therefore falls with distance, not with angle.
    """

    needs_training = False

    def __init__(self, arrays: dict[str, Array] | None = None) -> None:
        self.arrays = arrays or fitted_arrays("card_matcher")

    def fit(self, training: Training) -> None:
        """It stays as shipped."""

    def describe(self, faces: Faces) -> Array:
        return self.project(faces.templates)

    def score(self, reference: Array, probes: Array) -> Array:
        return self.score_all(reference[None], probes)[:, 0]

    def score_all(self, references: Array, probes: Array) -> Array:
        """Of projected templates: a row for each probe and a column for each reference."""
        return self._score(probes @ references.T, np.outer(_length(probes), _length(references)))

    def score_each(self, references: Array, probes: Array) -> Array:
        """Of projected templates, row by row."""
        return self._score((probes * references).sum(axis=1), _length(probes) * _length(references))

    def retained(self, references: Array, probes: Array) -> Array:
        """Say how much of what sets each reference apart its probe has, less what else it has.

        A morph lies half way to another face. That leaves its cosine near 0.7, but it retains only
        half. The templates are projected ones, row by row.
        """
        share = (probes * references).sum(axis=1) / (_length(references) ** 2 + 1e-9)
        change = probes - references
        drift = _length(change[:, -_FACE_DIRECTIONS:]) / _FACE_DIRECTIONS**0.5
        towards_another = _DRIFT_WEIGHT * (drift - _USUAL_DRIFT).clip(0)
        return np.minimum(share, 1) - _DISTANCE_WEIGHT * _length(change) - towards_another

    def passes(self, references: Array, probes: Array) -> Array:
        """Say, row by row, whether `verify` takes a projected probe for its reference's picture."""
        return is_genuine(self.score_each(references, probes), self.retained(references, probes))

    def _score(self, products: Array, lengths: Array) -> Array:
        scale = np.clip(lengths, 1e-9, float(self.fitted()["usual_length"]) ** 2)
        return 1 - (lengths - products) / scale


def is_genuine(score: Array, retained: Array) -> Array:
    """Apply both of the tests of `verify`."""
    return (score >= CARD_THRESHOLD) & (retained >= LEAST_RETAINED)


def card_score(reference: Array, probes: Array) -> float:
    """The template in a card's code against its portrait's in n frames, (n, 296). At most 1.

    Frames are fused as the mean of their scores, which leaves the threshold as it is.
    """
    matcher = CardMatcher()
    frames = matcher.project(np.atleast_2d(probes))
    return float(matcher.score(matcher.project(reference), frames).mean())


def _length(rows: Array) -> Array:
    return np.linalg.norm(rows, axis=1)
