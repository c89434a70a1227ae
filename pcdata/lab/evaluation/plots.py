"""The report's four plots, as SVG."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from scipy.special import ndtr, ndtri

from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.lab.evaluation.tables import percent
from pcdata.model.arrays import Array

_GENUINE, _IMPOSTOR = "#0b6e99", "#d1620a"
_DET_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5)
_AS_PERCENT = FuncFormatter(lambda rate, _: percent(rate))


def plots(genuine: Array, impostor: Array, threshold: float | None) -> dict[str, bytes]:
    """By title."""
    curve = ErrorCurve.of_scores(genuine, impostor).thinned()
    floor = min(0.5 / len(impostor), 1e-3)
    titles = ("ROC", "DET", "FAR and FRR", "Scores")
    figures = [Figure(figsize=(4.8, 3.4), layout="constrained") for _ in titles]
    roc, det, rates, scores = every = [figure.subplots() for figure in figures]
    _roc(roc, curve, floor)
    _det(det, curve, floor)
    _rates(rates, curve)
    _histograms(scores, genuine, impostor)
    for axes in (rates, scores):
        if threshold is not None:
            axes.axvline(threshold, color="0.3", linestyle=":", label="threshold")
        axes.set_xlabel("Score")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    for axes in every:
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return {title: _svg(figure) for title, figure in zip(titles, figures, strict=True)}


def _roc(axes: Axes, curve: ErrorCurve, floor: float) -> None:
    axes.semilogx(np.maximum(curve.fmr, floor), 1 - curve.fnmr, color=_GENUINE, linewidth=2)
    lowest = min(0.95, 1 - 1.1 * curve.fnmr_at(0))
    axes.set(xlabel="FMR", ylabel="1 - FNMR", xlim=(floor, 1))
    axes.set_ylim(max(0, lowest), 1 + 0.03 * (1 - lowest))
    axes.xaxis.set_major_formatter(_AS_PERCENT)
    axes.yaxis.set_major_formatter(_AS_PERCENT)


def _det(axes: Axes, curve: ErrorCurve, floor: float) -> None:
    """Rates of zero are drawn along the edge."""
    for axis, scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        scale("function", functions=(lambda rate: ndtri(np.clip(rate, 1e-9, 1 - 1e-9)), ndtr))
        axis.set_ticks([tick for tick in _DET_TICKS if tick >= floor])
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(_AS_PERCENT)
    axes.plot(*np.maximum([curve.fmr, curve.fnmr], floor), color=_GENUINE, linewidth=2)
    axes.set(xlabel="FMR", ylabel="FNMR", xlim=(0.8 * floor, 0.6), ylim=(0.8 * floor, 0.6))
    if curve.eer() == 0:
        axes.text(0.5, 0.5, "No errors", transform=axes.transAxes, ha="center", color="0.4")


def _rates(axes: Axes, curve: ErrorCurve) -> None:
    axes.plot(curve.thresholds, curve.fmr, color=_IMPOSTOR, label="FAR (FMR)", ds="steps-pre")
    axes.plot(curve.thresholds, curve.fnmr, color=_GENUINE, label="FRR (FNMR)", ds="steps-pre")
    axes.yaxis.set_major_formatter(_AS_PERCENT)


def _histograms(axes: Axes, genuine: Array, impostor: Array) -> None:
    edges = np.histogram_bin_edges(np.concatenate([genuine, impostor]).astype(float), 80)
    for scores, colour, name in ((impostor, _IMPOSTOR, "impostor"), (genuine, _GENUINE, "genuine")):
        axes.stairs(
            np.histogram(scores, edges)[0], edges, fill=True, color=colour, alpha=0.7, label=name
        )
    axes.set(yscale="log", ylabel="Pairs")


def _svg(figure: Figure) -> bytes:
    content = BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
