"""The Overview panel: progress, coverage by subject and device, and the DET curve."""

from html import escape
from statistics import NormalDist
from typing import Any

from fiftyone.operators import Panel, PanelConfig, types

from pcdata.fiftyone_app.plugin.action import Call, is_ours
from pcdata.fiftyone_app.schema import COLOURS
from pcdata.lab.curation.overview import Overview, overview
from pcdata.lab.evaluation.sample_scores import DetPoints, det_points
from pcdata.lab.opening import open_dataset

_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5)
_LONGEST_SUBJECT, _LONGEST_DEVICE, _MOST_NAMES = 14, 32, 50
_STILL = {"displayModeBar": False}


class OverviewPanel(Panel):
    @property
    def config(self) -> Any:
        return PanelConfig(name="pcdata_overview", label="Overview")

    def refresh(self, ctx: Any) -> None:
        """Any event draws the panel again."""

    on_change_dataset = refresh  # which the App also sends whenever the panel's tab comes back

    def toggle_no_card(self, ctx: Any) -> None:
        mirror = Call.of(ctx).mirror
        mirror.show_no_card(not mirror.with_no_card)
        ctx.ops.reload_samples()

    def render(self, ctx: Any) -> Any:
        panel = types.Object()
        if not is_ours(ctx):
            panel.md("pcdata did not make this dataset.")
            return types.Property(panel)
        mirror = Call.of(ctx).mirror
        with open_dataset(mirror.folder, "stored") as store:
            now = overview(store)
        panel.md(_progress(now), name="progress")
        buttons = panel.h_stack("buttons")
        buttons.btn("refresh", label="Refresh", on_click=self.refresh, variant="outlined")
        toggle = f"{'Hide' if mirror.with_no_card else 'Show'} files with no card"
        buttons.btn("no_card", label=toggle, on_click=self.toggle_no_card, variant="outlined")
        _plot_coverage(panel, now)
        _plot_det(panel, det_points(mirror.folder))
        return types.Property(panel, view=types.GridView(gap=1, pad=2))


def _progress(now: Overview) -> str:
    counts, plan = now.counts, now.plan
    lines = [
        f"#### {counts.review:,} to review",
        f"{counts.samples:,} samples: {counts.accepted:,} accepted, {counts.review:,} to review, "
        f"{counts.rejected:,} rejected. Decided by a person: {now.decided:,}. "
        f"Selfies, counted apart: {sum(counts.selfies.values()):,}.",
    ]
    if plan.wanted:
        done = plan.wanted - plan.missing
        lines.append(
            f"**{done:,} of {plan.wanted:,} planned captures** ({done * 100 // plan.wanted}%), "
            "counting real, accepted ones, less near duplicates."
        )
    return "\n\n".join(lines)


def _plot_coverage(panel: Any, now: Overview) -> None:
    kind = "simulated" if now.is_simulated else "real"
    words = f"#### Coverage\n\nAccepted {kind} captures of genuine cards, less near duplicates."
    words += f" Attacks, which count for nobody: {now.attacks:,}." if now.attacks else ""
    panel.md(words, name="coverage")
    places = list(range(len(now.subjects)))  # since two short names may be the same
    names: dict[str, Any] = {
        "x": places,
        "hovertext": [escape(name, quote=False) for name in now.subjects],
    }
    names["hoverinfo"] = "text+y+name"
    traces = [
        {"type": "bar", "name": _short(device, _LONGEST_DEVICE), "y": counts, **names}
        for device, counts in now.by_device.items()
    ]
    if any(now.wanted):
        marker = {"symbol": "line-ew-open", "color": "#ff6d04", "size": 12, "line": {"width": 3}}
        plan = {"type": "scatter", "mode": "markers", "marker": marker}
        traces.append({"name": "plan", "y": now.wanted, **plan, **names})
    named = places[:: len(places) // _MOST_NAMES + 1]
    ticks = {
        "tickvals": named,
        "ticktext": [_short(now.subjects[at], _LONGEST_SUBJECT) for at in named],
    }
    layout = {
        "barmode": "stack",
        "showlegend": True,
        "colorway": COLOURS,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "xaxis": {**ticks, "automargin": True, "showgrid": False, "zeroline": False},
        "yaxis": {"title": {"text": "captures"}, "automargin": True, "rangemode": "tozero"},
    }
    panel.plot("coverage_plot", data=traces, layout=layout, config=_STILL, height="300px")


def _short(name: str, longest: int) -> str:
    """Plotly reads markup, and gives a long name all the room that it asks for."""
    return escape(name if len(name) <= longest else f"{name[: longest - 1]}…", False)


def _plot_det(panel: Any, det: DetPoints | None) -> None:
    if det is None:
        panel.md("#### DET curve\n\nIt needs accepted captures and two subjects.", name="det")
        return
    panel.md(
        f"#### DET curve\n\nEER {det.eer:.2%} over {det.genuine:,} genuine and {det.impostor:,} "
        "impostor pairs, by the shipped matcher. `pcdata evaluate` gives the figures to report.",
        name="det",
    )
    curve = {
        "type": "scatter",
        "mode": "lines",
        "x": list(map(_deviate, det.fmr)),
        "y": list(map(_deviate, det.fnmr)),
        "text": [f"FMR {x:.3%}, FNMR {y:.3%}" for x, y in zip(det.fmr, det.fnmr, strict=True)],
        "hoverinfo": "text",
    }
    layout = {"xaxis": _axis("false match rate"), "yaxis": _axis("false non-match rate")}
    panel.plot("det_plot", data=[curve], layout=layout, config=_STILL, height="320px")


def _deviate(rate: float) -> float:
    """A rate of zero is drawn at the axis."""
    return NormalDist().inv_cdf(min(max(rate, _TICKS[0] / 2), 0.999))


def _axis(title: str) -> dict[str, Any]:
    return {
        "title": {"text": title},
        "tickvals": list(map(_deviate, _TICKS)),
        "ticktext": [f"{100 * tick:g}%" for tick in _TICKS],
        "range": [_deviate(0) - 0.1, _deviate(0.6)],
        "zeroline": False,
        "automargin": True,
    }
