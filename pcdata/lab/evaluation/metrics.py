"""Error rates, as fractions. A pair is accepted if its score is at least the threshold."""

from typing import NamedTuple

import numpy as np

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
