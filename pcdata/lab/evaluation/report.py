"""The self-contained HTML report."""

from base64 import b64encode
from io import BytesIO
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from scipy.special import ndtr, ndtri

from pcdata.biometrics.matcher import Faces
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import shrink_to
from pcdata.lab.evaluation import tables
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR
from pcdata.lab.evaluation.results import Evaluation
from pcdata.lab.evaluation.scoring import ScoredPairs
from pcdata.lab.evaluation.tables import percent
from pcdata.model.arrays import Array
from pcdata.model.errors import UnreadableFile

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


_PAIRS_SHOWN, _FAILURES_SHOWN, _THUMBNAIL_PX = 10, 20, 200
_FACET_TITLES = {
    "tilt_deg": "tilt (degrees)",
    "px_per_mm": "resolution (pixels a millimetre)",
    "blur_mm": "blur (millimetres)",
}


class _Thumbnail(NamedTuple):
    face_id: str
    subject: str | None
    jpeg: bytes | None


def report_html(result: Evaluation, corpus: Corpus, pairs: ScoredPairs) -> str:
    genuine, impostor = (pairs.take(pairs.labels == label) for label in (GENUINE, IMPOSTOR))
    threshold = result.folds[0].threshold if len(result.folds) == 1 else None
    breakdowns = [tables.groups_table("By fold", result.folds)] + [
        tables.groups_table(f"By {_FACET_TITLES.get(facet, facet)}", groups)
        for facet, groups in result.groups.items()
    ]
    failed = set(result.failed_samples[:_FAILURES_SHOWN])
    failed_rows = [row for row, face_id in enumerate(corpus.probes.ids) if face_id in failed]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pcdata.lab.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["base64"] = lambda content: b64encode(content).decode()
    return pages.get_template("report.html").render(
        result=result,
        setting=tables.setting(result),
        counts=tables.counts(result),
        rates=tables.rates_table(result),
        further=tables.further_tables(result),
        breakdowns=breakdowns,
        plots=plots(genuine.scores, impostor.scores, threshold),
        worst={
            "Lowest genuine scores": _worst(corpus, genuine, genuine.scores),
            "Highest impostor scores": _worst(corpus, impostor, -impostor.scores),
        },
        failures=[_probe(corpus, row) for row in failed_rows],
    )


def _worst(
    corpus: Corpus, pairs: ScoredPairs, merit: Array
) -> list[tuple[float, _Thumbnail, _Thumbnail]]:
    """The worst pair of each subject, since a burst would fill the page with one face."""
    order = np.argsort(merit, kind="stable")
    _, firsts = np.unique(corpus.people.probe_subjects[pairs.probes[order]], return_index=True)
    shown = pairs.take(order[np.sort(firsts)[:_PAIRS_SHOWN]])
    owners = corpus.people.reference_subjects
    return [
        (score, _picture(corpus.references, row, corpus.names[owners[row]]), _probe(corpus, probe))
        for score, row, probe in zip(shown.scores, shown.references, shown.probes, strict=True)
    ]


def _probe(corpus: Corpus, row: int) -> _Thumbnail:
    return _picture(corpus.probes, row, corpus.names[corpus.people.probe_subjects[row]])


def _picture(faces: Faces, row: int, subject: str | None) -> _Thumbnail:
    try:
        jpeg = jpeg_bytes(shrink_to(faces.image(row), _THUMBNAIL_PX), 85) if subject else None
    except (UnreadableFile, FileNotFoundError):
        jpeg = None
    return _Thumbnail(faces.ids[row], subject, jpeg)
