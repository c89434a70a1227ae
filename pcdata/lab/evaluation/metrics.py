"""Error rates, as fractions. A pair is accepted if its score is at least the threshold."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pcdata.model.arrays import Array

FMR_TARGETS = ("0.01", "0.001", "0.0001")


class ErrorCurve(NamedTuple):
    """At rising thresholds, from one that accepts every pair to one that accepts none."""

    thresholds: Array
    fmr: Array
    fnmr: Array

    @classmethod
    def of_scores(cls, genuine: Array, impostor: Array) -> "ErrorCurve":
        genuine, impostor = np.sort(genuine), np.sort(impostor)
        thresholds = np.append(np.union1d(genuine, impostor), np.float32(np.inf))
        fmr = (len(impostor) - np.searchsorted(impostor, thresholds)) / len(impostor)
        return cls(thresholds, fmr, np.searchsorted(genuine, thresholds) / len(genuine))

    def auc(self) -> float:
        return float(np.clip(1 + np.trapezoid(self.fnmr, self.fmr), 0, 1))

    def eer(self) -> float:
        """As in FVC2000: the mean of the two rates, on the better side of where they cross."""
        after = int(np.argmax(self.fmr <= self.fnmr))
        sides = [after] if self.fmr[after] == self.fnmr[after] else [after - 1, after]
        return float((self.fmr[sides] + self.fnmr[sides]).min() / 2)

    def fnmr_at(self, fmr: float) -> float:
        """At the lowest threshold that keeps FMR within `fmr`."""
        return float(self.fnmr[np.argmax(self.fmr <= fmr * (1 + 1e-9))])

    def best_threshold(self) -> float:
        """Midway between the two scores at which the sum of the rates is least."""
        best = int(np.clip(np.argmin(self.fmr + self.fnmr), 1, len(self.thresholds) - 1))
        around = self.thresholds[best - 1 : best + 1]
        return float(around[np.isfinite(around)].mean())

    def thinned(self, most: int = 400) -> "ErrorCurve":
        """About `most` points for a plot, closest together where either rate is small."""
        rates = np.append(np.linspace(0, 1, most // 4), np.geomspace(1e-7, 1, most // 4))
        by_fmr = np.searchsorted(-self.fmr, -rates)
        by_fnmr = np.searchsorted(self.fnmr, rates, side="right") - 1
        kept = np.unique(np.concatenate([by_fmr, by_fnmr, [0, len(self.fmr) - 1]]))
        return ErrorCurve(*(column[kept] for column in self))


def headline_rates(curve: ErrorCurve) -> dict[str, float]:
    """By name: `auc`, `eer`, and each of FMR_TARGETS for the FNMR there."""
    at_fmr = {target: curve.fnmr_at(float(target)) for target in FMR_TARGETS}
    return {"auc": curve.auc(), "eer": curve.eer()} | at_fmr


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
