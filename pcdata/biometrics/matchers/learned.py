"""Cosine similarity, in a space where print and capture move a template equally every way."""

import numpy as np

from pcdata.biometrics.embedding import unit_rows
from pcdata.biometrics.matcher import Faces, Matcher, Training
from pcdata.model.arrays import Array

# The share of the genuine differences' covariance that is taken to be diagonal. A few dozen
# subjects do not show every way in which a capture can differ.
_SHRINKAGE = 0.15
# How far the few directions in which faces differ most are turned down, so that two people are
# not alike just by sharing one of them.
_DAMPING = 0.5


class LearnedMatcher(Matcher):
    def fit(self, training: Training) -> None:
        training = training.with_templates()
        self.fit_genuine(*(side[training.genuine] for side in training.template_pairs()))

    def fit_genuine(self, references: Array, probes: Array) -> None:
        """Learn from the templates of genuine pairs, row by row."""
        differences = (probes - references).astype(float)
        spread = np.sqrt((differences**2).mean(axis=0))
        spread = np.maximum(spread, 0.05 * np.median(spread) + 1e-6)
        within = (1 - _SHRINKAGE) * _scatter(differences / spread)
        variances, axes = np.linalg.eigh(within + _SHRINKAGE * np.eye(len(spread)))
        whitening = axes / np.sqrt(variances) / spread[:, None]

        faces = (probes + references) / 2
        centre = faces.mean(axis=0)
        variances, axes = np.linalg.eigh(_scatter((faces - centre) @ whitening))
        damping = np.sqrt(1 + _DAMPING * variances / max(variances.mean(), 1e-9))
        projection = (whitening @ axes / damping).astype(np.float32)
        self.arrays = {"centre": centre.astype(np.float32), "projection": projection}

    def describe(self, faces: Faces) -> Array:
        return unit_rows(self.project(faces.templates))

    def project(self, templates: Array) -> Array:
        return (templates - self.fitted()["centre"]) @ self.fitted()["projection"]

    def score(self, reference: Array, probes: Array) -> Array:
        return probes @ reference


def _scatter(rows: Array) -> Array:
    return rows.T @ rows / len(rows)
