"""95% intervals from resampling subjects, since one subject's pairs are not independent."""

import numpy as np
from scipy.sparse import csr_array

from pcdata.lab.evaluation.metrics import ErrorCurve, headline_rates
from pcdata.model.arrays import Array

RESAMPLES = 400
_AT_ONCE = 10
_CUTS = 300

Interval = tuple[float, float]


def rate_intervals(
    scores: Array, genuine: Array, reference_subjects: Array, probe_subjects: Array, seed: int
) -> dict[str, Interval]:
    """For each of `headline_rates`. A pair counts as often as its subject was drawn, and an
    impostor pair as often as the product of its two subjects' draws.
    """
    count = int(max(reference_subjects.max(), probe_subjects.max())) + 1
    couples, couple_of = np.unique(
        reference_subjects[~genuine].astype(np.int64) * count + probe_subjects[~genuine],
        return_inverse=True,
    )
    cuts = _cuts(scores[genuine], scores[~genuine])
    by_subject = _histograms(scores[genuine], cuts, probe_subjects[genuine], count)
    by_couple = _histograms(scores[~genuine], cuts, couple_of, len(couples))
    draws = _draws(np.union1d(reference_subjects, probe_subjects), count, seed)
    first, second = np.divmod(couples, count)
    resampled = []
    for some in np.split(draws, RESAMPLES // _AT_ONCE, axis=1):
        histograms = (by_subject @ some).T, (by_couple @ (some[first] * some[second])).T
        for matches, others in zip(*histograms, strict=True):
            if matches.any() and others.any():
                curve = ErrorCurve(cuts, 1 - _share_below(others), _share_below(matches))
                resampled.append(headline_rates(curve))
    return {name: _middle([rates[name] for rates in resampled]) for name in resampled[0]}


def share_interval(happened: Array, subjects: Array, seed: int) -> Interval:
    """For the share of true values, each of which belongs to one subject."""
    people, person = np.unique(subjects, return_inverse=True)
    draws = _draws(np.arange(len(people)), len(people), seed)
    return _middle(np.bincount(person, happened) @ draws / (np.bincount(person) @ draws))


def _draws(subjects: Array, count: int, seed: int) -> Array:
    """How often each subject number is drawn: a row for each, and a column for each resample."""
    drawn = np.random.default_rng(seed).choice(subjects, (RESAMPLES, len(subjects)))
    return np.stack([np.bincount(row, minlength=count) for row in drawn], axis=1).astype(np.float32)


def _cuts(genuine: Array, impostor: Array) -> Array:
    """Thresholds that are dense where the two kinds of score meet."""
    tails = []
    for worst_first in (np.sort(genuine), np.sort(impostor)[::-1]):
        ranks = np.geomspace(1, len(worst_first), _CUTS).round().astype(int) - 1
        tails.append(worst_first[ranks])
    return np.union1d(*tails)


def _histograms(scores: Array, cuts: Array, owners: Array, count: int) -> csr_array:
    """A row for each cut, and a column for each owner."""
    bins = np.searchsorted(cuts, scores, side="right") - 1
    return csr_array((np.ones(len(scores), np.float32), (bins, owners)), shape=(len(cuts), count))


def _share_below(histogram: Array) -> Array:
    total = np.append(0, histogram.cumsum(dtype=float))
    return total / total[-1]


def _middle(values: Array | list[float]) -> Interval:
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
