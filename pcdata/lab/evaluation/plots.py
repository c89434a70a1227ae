"""A result's figures, each one column of a paper wide, as SVG for the report and as PDF.

A rate is drawn only as far down as one error among its pairs.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple, TypeAlias

import matplotlib as mpl
import numpy as np
import pikepdf
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from scipy.special import ndtr, ndtri

from pcdata.lab.evaluation.corpus import MEASURE_EDGES, QUALITY
from pcdata.lab.evaluation.detection import BONA_FIDE, Verdicts, detection_curve
from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR
from pcdata.lab.evaluation.results import Estimate, MatcherResult
from pcdata.lab.evaluation.scoring import ScoredPairs, as_digital, pooled
from pcdata.lab.evaluation.study import Trial
from pcdata.lab.evaluation.wording import facet_title, percent
from pcdata.model.arrays import Array

# Okabe and Ito's colours, which stay apart for the colour-blind.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv<>"
_STYLE = {
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "lines.linewidth": 1.3,
    "lines.markersize": 3,
    "text.parse_math": False,  # a device's name may hold a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "pcdata",
}
_WIDTH_IN, _AXES_IN, _BELOW_IN, _LINE_IN = 3.4, 2.0, 0.42, 0.15
_DET_TICKS = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5)
_MOST_ROWS, _LONGEST_LABEL = 40, 26
_AS_PERCENT = FuncFormatter(lambda rate, _: percent(rate))

_Rows: TypeAlias = dict[tuple[str, str], Estimate | None]  # by facet and group


class Plot(NamedTuple):
    name: str
    section: str
    title: str
    svg: bytes
    pdf: bytes


class _Wanted(NamedTuple):
    name: str
    section: str
    title: str
    draw: Callable[[Axes], float | None]
    """It may return a height for the axes, in inches."""


class _Curve(NamedTuple):
    label: str
    style: dict[str, Any]
    is_dashed: bool
    points: ErrorCurve
    genuine: int
    impostor: int


def matcher_plots(trials: Sequence[Trial]) -> list[Plot]:
    """Draw the curves of all matchers together, and the scores and shifts of each."""
    return _drawn(_of_matchers(trials))


def detector_plots(verdicts: Verdicts) -> list[Plot]:
    """Draw a DET curve and the scores of each kind of attack."""
    return _drawn(_of_detector(verdicts))


def _of_matchers(trials: Sequence[Trial]) -> Iterator[_Wanted]:
    curves, results = [], [trial.result for trial in trials]
    for number, (result, corpus, _, scored, _) in enumerate(trials):
        name, media = result.matcher, {"printed": pooled(scored)}
        if result.digital:
            media["digital"] = as_digital(media["printed"], corpus)
        sides = {medium: _sides(pairs) for medium, pairs in media.items()}
        for medium, (genuine, impostor) in sides.items():
            points = ErrorCurve.of_scores(genuine, impostor).thinned()
            label = f"{name}, {medium}" if result.digital else name
            style = _style(number, len(trials)), medium == "digital"
            curves.append(_Curve(label, *style, points, len(genuine), len(impostor)))
        threshold = None if scored[1:] else scored[0].threshold
        scores = {"genuine": sides["printed"][0], "impostor": sides["printed"][1]}
        scores |= {"genuine, digital": sides["digital"][0]} if result.digital else {}
        draw = partial(_histograms, scores, threshold, "Pairs")
        yield _Wanted(f"scores-{name}", "scores", f"Scores of {name}", draw)
        draw = partial(_by_threshold, curves[-len(sides)].points, threshold)
        yield _Wanted(f"thresholds-{name}", "scores", f"FMR and FNMR of {name}", draw)
        if len(shifts := _rows(result, "shift")) > 1:
            forest = partial(_forest, {name: shifts}, f"Shift of genuine scores, {name}", number)
            yield _Wanted(f"shift-{name}", "groups", f"Shift of {name}'s genuine scores", forest)
    yield _Wanted("det", "curves", "DET", partial(_det, curves, "FMR", "FNMR"))
    yield _Wanted("roc", "curves", "ROC", partial(_roc, curves))
    gaps = {each.matcher: _rows(each, "d_prime") for each in results}
    if max(map(len, gaps.values())) > 1:
        yield _Wanted("d-prime", "groups", "d\N{PRIME}", partial(_forest, gaps, "d\N{PRIME}", 0))
    for measure in QUALITY:
        if any(measure in each.discard for each in results):
            title = f"Discarding by {_measure(measure)}"
            yield _Wanted(
                f"discard-{measure}", "discard", title, partial(_discard, results, measure)
            )


def _of_detector(verdicts: Verdicts) -> Iterator[_Wanted]:
    curves, scores = [], {BONA_FIDE: verdicts.scores[verdicts.kinds == BONA_FIDE]}
    for number, (kind, some) in enumerate(verdicts.by_kind().items(), 1):
        scores[kind] = some.scores[some.kinds == kind]
        if bona_fide := len(np.unique(some.probes[some.kinds == BONA_FIDE])):
            counts, points = (bona_fide, len(scores[kind])), detection_curve(some).thinned()
            curves.append(_Curve(kind, {"color": _colour(number)}, False, points, *counts))
    yield _Wanted("det", "curves", "DET", partial(_det, curves, "APCER", "BPCER"))
    yield _Wanted("scores", "curves", "Scores", partial(_histograms, scores, None, "Captures"))


def _drawn(wanted: Iterable[_Wanted]) -> list[Plot]:
    """The PDFs are cut from one document, since embedding a font takes longer than a figure."""
    document, drawn = BytesIO(), []
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the report's SVG uses the browser's fonts
        with PdfPages(document) as pages:
            for each in wanted:
                figure, svg = _figure(each.draw), BytesIO()
                figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
                pages.savefig(figure)
                drawn.append((each.name, each.section, each.title, svg.getvalue()))
    with pikepdf.open(document) as whole:
        return [Plot(*each, _alone(page)) for each, page in zip(drawn, whole.pages, strict=True)]


def _alone(page: pikepdf.Page) -> bytes:
    with pikepdf.new() as single:
        single.pages.append(page)
        single.save(content := BytesIO(), deterministic_id=True)
    return content.getvalue()


def _figure(draw: Callable[[Axes], float | None]) -> Figure:
    """The margins are worked out here, as matplotlib's own layouts draw a figure several times."""
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    tall = draw(axes)
    labels = [_short(label, 48) for label in axes.get_legend_handles_labels()[1]]
    columns = 2 if max(map(len, labels), default=0) <= 24 else 1
    height = _BELOW_IN + (tall or _AXES_IN) + _LINE_IN * -(-len(labels) // columns) + 0.12
    longest = max(len(label.get_text()) for label in axes.get_yticklabels()) if tall else 0
    left = (0.2 + 0.062 * longest if tall else 0.62) / _WIDTH_IN
    figure.set_size_inches(_WIDTH_IN, height)
    axes.set_position((left, _BELOW_IN / height, 0.94 - left, (tall or _AXES_IN) / height))
    if labels:
        handles = axes.get_legend_handles_labels()[0]
        figure.legend(handles, labels, loc="upper center", ncols=columns, borderaxespad=0)
    return figure


def _det(curves: Sequence[_Curve], across: str, up: str, axes: Axes) -> None:
    floors = [
        min([0.1, *(1 / count for count in counts)])
        for counts in zip(*((c.impostor, c.genuine) for c in curves), strict=True)
    ]
    for axis, scale, floor in zip(
        (axes.xaxis, axes.yaxis), (axes.set_xscale, axes.set_yscale), floors, strict=True
    ):
        scale("function", functions=(lambda rate: ndtri(np.clip(rate, 1e-9, 1 - 1e-9)), ndtr))
        ticks = [tick for tick in _DET_TICKS if tick >= 0.8 * floor]
        axis.set_ticks(ticks[::-2] if len(ticks) > 6 else ticks)
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(_AS_PERCENT)
    for curve in curves:
        fmr, fnmr = curve.points.fmr, curve.points.fnmr
        seen, label = (fmr > 0) & (fnmr > 0), curve.label
        marker = "o" if 0 < seen.sum() < 4 else ""
        label += "" if seen.any() else " (no errors)" if curve.points.eer() == 0 else " (no points)"
        _line(axes, fmr[seen], fnmr[seen], curve._replace(label=label), marker=marker)
    axes.set(xlabel=across, ylabel=up, xlim=(0.8 * floors[0], 0.6), ylim=(0.8 * floors[1], 0.6))
    if all(curve.points.eer() == 0 for curve in curves):
        axes.text(0.5, 0.5, "No errors to draw", transform=axes.transAxes, ha="center", color="0.4")


def _roc(curves: Sequence[_Curve], axes: Axes) -> None:
    lowest = 0.95
    for curve in curves:
        seen = curve.points.fmr > 0
        _line(axes, curve.points.fmr[seen], 1 - curve.points.fnmr[seen], curve)
        lowest = min(lowest, 1 - 1.1 * curve.points.fnmr[seen].max())
    floor = min(0.1, *(1 / curve.impostor for curve in curves))
    axes.set(xscale="log", xlabel="FMR", ylabel="1 \N{MINUS SIGN} FNMR", xlim=(0.8 * floor, 1))
    axes.set_ylim(max(0, lowest), 1 + 0.03 * (1 - lowest))
    axes.xaxis.set_minor_locator(NullLocator())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_AS_PERCENT)


def _line(axes: Axes, across: Array, up: Array, curve: _Curve, marker: str = "") -> None:
    dashes = "--" if curve.is_dashed else "-"
    axes.plot(across, up, linestyle=dashes, marker=marker, label=curve.label, **curve.style)


def _by_threshold(curve: ErrorCurve, threshold: float | None, axes: Axes) -> None:
    axes.plot(curve.thresholds, curve.fnmr, color=_COLOURS[0], label="FNMR", ds="steps-pre")
    axes.plot(curve.thresholds, curve.fmr, color=_COLOURS[1], label="FMR", ds="steps-pre")
    axes.yaxis.set_major_formatter(_AS_PERCENT)
    axes.set_ylabel("Error rate")
    _score_axis(axes, "Threshold", threshold)


def _histograms(
    scores: Mapping[str, Array], threshold: float | None, noun: str, axes: Axes
) -> None:
    ends = [float(end(each)) for each in scores.values() for end in (np.min, np.max)]
    edges = np.histogram_bin_edges(ends, 60)
    for number, (name, values) in enumerate(scores.items()):
        shares, is_filled = np.histogram(values, edges)[0] / len(values), "digital" not in name
        colour = _colour(number) if is_filled else "black"
        label = f"{name} ({len(values):,})"
        axes.stairs(shares, edges, fill=is_filled, color=colour, alpha=0.65, label=label)
    axes.yaxis.set_major_formatter(_AS_PERCENT)
    axes.set_ylabel(f"Share of {noun.lower()}")
    _score_axis(axes, "Score", threshold)


def _score_axis(axes: Axes, label: str, threshold: float | None) -> None:
    if threshold is not None:
        axes.axvline(threshold, color="0.3", linestyle=":", label="threshold")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_xlabel(label)


def _forest(matchers: Mapping[str, _Rows], label: str, first_colour: int, axes: Axes) -> float:
    """A row for each group, under a heading for each facet, with a dot and its interval."""
    keys = list(dict.fromkeys(key for rows in matchers.values() for key in rows))[:_MOST_ROWS]
    lines = list(dict.fromkeys(line for key in keys for line in ((key[0], ""), key)))
    for number, (name, rows) in enumerate(matchers.items()):
        offset = 0.7 * (number - (len(matchers) - 1) / 2) / len(matchers)
        found = {lines.index(key) + offset: each for key in keys if (each := rows.get(key))}
        ranges = np.array([each.interval or (each.value,) * 2 for each in found.values()]).reshape(
            -1, 2
        )
        colour, marker = _colour(first_colour + number), _MARKERS[number % len(_MARKERS)]
        axes.hlines(list(found), *ranges.T, color=colour, linewidth=1)
        named = name if len(matchers) > 1 else None
        axes.plot([e.value for e in found.values()], list(found), marker, color=colour, label=named)
    axes.set_yticks(
        range(len(lines)), [_short(group or facet, _LONGEST_LABEL) for facet, group in lines]
    )
    for text, (_, group) in zip(axes.get_yticklabels(), lines, strict=True):
        text.set(fontsize=7, fontweight="normal" if group else "bold")
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set(xlabel=_short(label, 38), ylim=(len(lines) - 0.4, -0.6))
    return max(1.0, _LINE_IN * len(lines) * (1 + 0.2 * (len(matchers) - 1)))


def _rows(result: MatcherResult, field: str) -> _Rows:
    whole = result.shift
    if field == "d_prime" and result.d_prime is not None:
        whole = Estimate(value=result.d_prime, interval=result.intervals.get("d_prime"))
    rows: _Rows = {("all captures", ""): whole}
    for facet, groups in result.groups.items():
        if groups[1:] and facet not in MEASURE_EDGES:
            rows |= {(facet, f"{g.name} ({g.subjects})"): getattr(g, field) for g in groups}
    return rows if whole else {}


def _discard(results: Sequence[MatcherResult], measure: str, axes: Axes) -> None:
    start = 0.0
    for number, each in enumerate(results):
        if curve := each.discard.get(measure):
            style = _style(number, len(results))
            axes.step(curve.discarded, curve.fnmr, where="post", label=each.matcher, **style)
            start = curve.fnmr[0]
    shares = np.linspace(0, start, 20)
    axes.plot(shares, (start - shares) / (1 - shares), ":", color="0.4", label="ideal")
    first = "lowest" if QUALITY[measure] > 0 else "highest"
    axes.set(xlabel=f"Discarded, {first} {_measure(measure)} first", ylabel="FNMR of the rest")
    axes.set(xlim=(0, 0.5), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_AS_PERCENT)


def _sides(pairs: ScoredPairs) -> tuple[Array, Array]:
    return pairs.scores[pairs.labels == GENUINE], pairs.scores[pairs.labels == IMPOSTOR]


def _measure(measure: str) -> str:
    return facet_title(measure).partition(" (")[0]


def _style(number: int, count: int) -> dict[str, Any]:
    """Earlier lines are wider, so that one which another covers exactly still shows."""
    return {"color": _colour(number), "linewidth": 1 + 1.3 * (count - 1 - number) / count}


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _short(text: str, most: int) -> str:
    """The middle goes, since names often differ only at their end."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
