"""The measures, as fractions, and their 95% intervals from resampling subjects.

A pair is accepted if its score is at least the threshold.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv

from pcdata.lab.evaluation.results import Interval
from pcdata.model.arrays import Array

FMR_TARGETS = ("0.01", "0.001", "0.0001")
RESAMPLES = 400
_AT_ONCE = 10
_CUTS = 300


class ErrorCurve(NamedTuple):
    """At rising thresholds, from one that accepts every pair to one that accepts none."""

    thresholds: Array
    fmr: Array
    fnmr: Array

    @classmethod
    def of_scores(cls, genuine: Array, impostor: Array) -> "ErrorCurve":
        scores = np.sort(np.concatenate([genuine, impostor, np.array([np.inf], np.float32)]))
        below = np.flatnonzero(np.r_[True, scores[1:] != scores[:-1]])
        thresholds = scores[below]
        missed = np.bincount(np.searchsorted(thresholds, genuine) + 1, None, len(below)).cumsum()
        fmr = (len(impostor) - (below - missed)) / len(impostor)
        return cls(thresholds, fmr, missed / len(genuine))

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
        if len(steps := np.flatnonzero(np.diff(self.fnmr))) < most // 2:  # so few are all drawn
            kept = np.unique(np.r_[kept, steps, steps + 1])
        return ErrorCurve(*(column[kept] for column in self))


def headline_rates(curve: ErrorCurve, targets: Sequence[str] = FMR_TARGETS) -> dict[str, float]:
    """Give the rates by name: `auc`, `eer`, and each target FMR for the FNMR there."""
    at_fmr = {target: curve.fnmr_at(float(target)) for target in targets}
    return {"auc": curve.auc(), "eer": curve.eer()} | at_fmr


def supports(pairs: int, rate: str) -> bool:
    """Say whether so many pairs can show so low a rate."""
    return pairs >= round(1 / float(rate))


def rate_intervals(
    scores: Array,
    genuine: Array,
    reference_subjects: Array | None,
    probe_subjects: Array,
    seed: int,
    targets: Sequence[str] = FMR_TARGETS,
) -> dict[str, Interval]:
    """Give an interval for each of `headline_rates`.

    A score counts as often as its subject was drawn. An impostor pair, if there are references,
    counts as often as the product of its two subjects' draws.
    """
    others = probe_subjects if reference_subjects is None else reference_subjects
    count = int(max(others.max(), probe_subjects.max())) + 1
    couples, couple_of = _numbered(
        others[~genuine].astype(np.int64) * count + probe_subjects[~genuine]
    )
    cuts = _cuts(scores[genuine], scores[~genuine])
    by_subject = _histograms(scores[genuine], cuts, probe_subjects[genuine], count)
    by_couple = _histograms(scores[~genuine], cuts, couple_of, len(couples))
    first, second = np.divmod(couples, count)
    draws = _draws(np.unique(np.r_[first, second, probe_subjects[genuine]]), count, seed)
    rates = headline_rates(ErrorCurve.of_scores(scores[genuine], scores[~genuine]), targets)
    resampled = [rates]
    for some in np.split(draws, RESAMPLES // _AT_ONCE, axis=1):
        weights = some[second] if reference_subjects is None else some[first] * some[second]
        for matches, wrong in zip((by_subject @ some).T, (by_couple @ weights).T, strict=True):
            if matches.any() and wrong.any():
                curve = ErrorCurve(cuts, 1 - _share_below(wrong), _share_below(matches))
                resampled.append(headline_rates(curve, targets))
    subjects = len(np.unique(probe_subjects[genuine]))
    return {
        name: _or_bound(_middle([each[name] for each in resampled]), rate, subjects)
        for name, rate in rates.items()
    }


def share_interval(shares: Array, subjects: Array, seed: int) -> Interval:
    """Give an interval for the mean of values from 0 to 1, each of which has one subject."""
    resampled = _middle(_resampled_means(shares, subjects, seed))
    return _or_bound(resampled, float(shares.mean()), len(np.unique(subjects)))


def mean_interval(values: Array, subjects: Array, seed: int) -> Interval | None:
    """Give an interval for the mean of any values; None if resampling shows no spread."""
    return _if_wide(_middle(_resampled_means(values, subjects, seed)))


def d_prime(
    scores: Array, genuine: Array, subjects: Array, seed: int
) -> tuple[float | None, Interval | None]:
    """Give d-prime and its interval, for which each pair goes with its capture's subject.

    It is the gap between the genuine and the impostor mean, over the root of their mean variance.
    """
    centred, slot = scores - scores.mean(dtype=float), 2 * subjects + genuine
    size = 2 * (int(subjects.max()) + 1)
    sums = [np.bincount(slot, weights, size) for weights in (None, centred, centred * centred)]
    by_subject = np.reshape(sums, (3, -1, 2)).swapaxes(1, 2)  # moment, kind of pair, subject
    by_subject = by_subject[..., by_subject[0].any(axis=0)]
    count = by_subject.shape[-1]
    pairs, total, squares = (
        by_subject @ np.c_[np.ones(count), _draws(np.arange(count), count, seed)]
    )
    with np.errstate(all="ignore"):
        means = total / pairs
        variance = (squares / pairs - means**2).mean(axis=0)
        found = (means[1] - means[0]) / np.sqrt(variance)
    is_sound = variance > 1e-12 * centred.var()
    if not is_sound[0]:
        return None, None
    return float(found[0]), _if_wide(_middle(found[is_sound]))


def threshold_at(impostor: Array, fmr: float) -> float:
    """Give the score that a pair must exceed, if at most `fmr` of the impostor pairs may."""
    return float(np.sort(impostor)[-1 - int(fmr * len(impostor) * (1 + 1e-9))])


def morph_successes(
    scores: Array, captures: Array, contributors: Array, morphs: Array, threshold: float
) -> Array:
    """For each distinct morph, give the share of its captures that match every contributor.

    The arguments have a value for each pair. A contributor is matched if any of their references
    scores above the threshold. The mean of the result is the MMPMR.
    """
    tries, try_of = np.unique(np.c_[morphs, captures, contributors], axis=0, return_inverse=True)
    missed = np.bincount(try_of, scores > threshold) == 0
    attacks, attack_of = np.unique(tries[:, :2], axis=0, return_inverse=True)
    morph_of = np.unique(attacks[:, 0], return_inverse=True)[1]
    return np.bincount(morph_of, np.bincount(attack_of, missed) == 0) / np.bincount(morph_of)


def error_against_discard(missed: Array, quality: Array, least_left: int) -> tuple[Array, Array]:
    """Give the shares of pairs discarded, worst quality first, and the FNMR of those left.

    Pairs of equal quality go together. The curve ends at half, or with `least_left` pairs left.
    """
    order, count = np.argsort(quality, kind="stable"), len(missed)
    discarded = np.flatnonzero(np.diff(quality[order], prepend=-np.inf))
    discarded = discarded[discarded <= min(count // 2, count - least_left)]
    errors_left = np.cumsum(missed[order][::-1])[::-1]
    return discarded / count, errors_left[discarded] / (count - discarded)


def _or_bound(resampled: Interval, rate: float, subjects: int) -> Interval:
    """Resampling knows only the errors that were seen, so an interval always reaches the share of
    subjects who could have been missed altogether. Where every resample gives one rate, the
    interval is Clopper and Pearson's, with each subject as one trial.
    """
    low, high = resampled
    if not _if_wide(resampled) and 0 < rate < 1:
        errors, rest = rate * subjects, (1 - rate) * subjects
        low, high = betaincinv(errors, rest + 1, 0.025), betaincinv(errors + 1, rest, 0.975)
    unseen = 1 - 0.05 ** (1 / subjects)
    return float(min(low, rate, 1 - unseen)), float(max(high, rate, unseen))


def _if_wide(interval: Interval) -> Interval | None:
    return None if np.isclose(*interval, rtol=1e-9, atol=1e-12) else interval


def _resampled_means(values: Array, subjects: Array, seed: int) -> Array:
    people, person = np.unique(subjects, return_inverse=True)
    draws = _draws(np.arange(len(people)), len(people), seed)
    return np.bincount(person, values) @ draws / (np.bincount(person) @ draws)


def _numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys, and each key's place among them. Dense keys need no sorting."""
    if keys.max() > 2 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_present = np.bincount(keys) > 0
    return np.flatnonzero(is_present), (is_present.cumsum() - 1)[keys]


def _draws(subjects: Array, count: int, seed: int) -> Array:
    """How often each subject number is drawn: a row for each, and a column for each resample."""
    drawn = np.random.default_rng(seed).choice(subjects, (RESAMPLES, len(subjects)))
    slots = drawn * RESAMPLES + np.arange(RESAMPLES)[:, None]
    return np.bincount(slots.ravel(), None, count * RESAMPLES).reshape(count, -1).astype(np.float32)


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
