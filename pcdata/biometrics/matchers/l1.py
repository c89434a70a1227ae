"""The paper's equation 2."""

import numpy as np

from pcdata.biometrics.matcher import Matcher
from pcdata.model.arrays import Array


class L1Matcher(Matcher):
    """The sum of absolute differences, negated so that higher means more alike."""

    def score(self, reference: Array, probes: Array) -> Array:
        return -np.abs(probes - reference).sum(axis=1)
