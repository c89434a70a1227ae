"""The joint spread of measured parameters, between prints and between a print's frames."""

import numpy as np
from scipy import stats

from pcdata.model.arrays import Array
from pcdata.simulation.rig import LEVEL_SCORES, Link

_MOST_CAUSES = 16
_WEAKEST_CAUSE = 0.15  # in units of one parameter's variance


def levels_of(table: Array) -> Array:
    """For each column, the five levels that a rig gives a parameter."""
    return np.quantile(table, stats.norm.cdf(LEVEL_SCORES), axis=0).T


def links_of(table: Array, prints: Array) -> list[Link]:
    """A Gaussian copula of the columns, split as in a one-way analysis of variance.

    `prints` numbers each row's print, from 0.
    """
    scores = stats.norm.ppf((stats.rankdata(table, axis=0) - 0.5) / len(table))
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-9)
    count = prints.max() + 1
    means = np.array([scores[prints == number].mean(axis=0) for number in range(count)])
    apart = scores - means[prints]
    within = apart.T @ apart / max(len(table) - count, 1)
    between = scores.T @ scores / len(table) - within
    return [
        Link(print=tuple(of_print), frame=tuple(of_frame))
        for of_print, of_frame in zip(_loadings(between), _loadings(within), strict=True)
    ]


def _loadings(covariance: Array) -> list[list[float]]:
    variances, directions = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > _WEAKEST_CAUSE)[::-1][:_MOST_CAUSES]
    loadings = directions[:, kept] * np.sqrt(variances[kept])
    return (loadings.clip(-1, 1).round(2) + 0.0).tolist()  # adding zero turns -0.0 into 0.0
