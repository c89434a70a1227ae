"""The Corners panel: four clicks on the photo correct a card's outline."""

import base64
from typing import Any

import PIL.Image
from fiftyone.operators import Panel, PanelConfig, types

from pcdata.fiftyone_app.plugin.action import Call, carry_out
from pcdata.fiftyone_app.previews import make_preview, preview_folder, preview_name
from pcdata.lab.curation.corners import ORDER, correct_corners, photo_size
from pcdata.lab.curation.decisions import find_samples
from pcdata.lab.opening import open_dataset
from pcdata.model.errors import PcdataError
from pcdata.model.sample import Sample

_NAMES = ORDER.split(", ")
_HIDDEN = {"visible": False}
_LAYOUT = {
    "xaxis": _HIDDEN,
    "yaxis": _HIDDEN,
    "showlegend": False,
    "dragmode": "zoom",
    "margin": dict.fromkeys("lrtb", 0),
}


class CornersPanel(Panel):
    @property
    def config(self) -> Any:
        return PanelConfig(name="pcdata_corners", label="Corners", surfaces="grid modal")

    def start_again(self, ctx: Any) -> None:
        ctx.panel.set_state("clicks", [])

    def on_load(self, ctx: Any) -> None:
        self.start_again(ctx)

    def on_change_current_sample(self, ctx: Any) -> None:
        self.start_again(ctx)

    def on_change_selected(self, ctx: Any) -> None:
        self.start_again(ctx)

    def click(self, ctx: Any) -> None:
        photo, (row, column) = ctx.params["view"]["data"][0], ctx.params["idx"]
        corner = [photo["x0"] + column * photo["dx"], photo["y0"] + row * photo["dy"]]
        ctx.panel.set_state("clicks", [*_clicks(ctx), corner][: len(_NAMES)])

    def rectify(self, ctx: Any) -> None:
        corners, exact = _clicks(ctx), bool(ctx.params.get("exact"))
        carry_out(
            ctx, lambda c: correct_corners(c.folder, c.sample, corners, exact=exact, who=c.who)
        )
        self.start_again(ctx)

    def render(self, ctx: Any) -> Any:
        panel, clicks = types.Object(), _clicks(ctx)
        try:
            call = Call.of(ctx)
            with open_dataset(call.folder, "stored") as store:
                (sample,) = find_samples(store, call.sample)
                size = photo_size(store, sample)
        except PcdataError as error:
            panel.view("refusal", types.Notice(label=str(error)))
            return types.Property(panel, view=types.GridView(pad=2))
        is_done = len(clicks) == len(_NAMES)
        panel.md(
            "Now rectify." if is_done else f"Click the card's own **{_NAMES[len(clicks)]}** corner."
        )
        row = panel.h_stack("buttons")
        for label, exact in (("Refine and rectify", False), ("Rectify as clicked", True)):
            row.btn(
                f"exact_{exact}",
                label=label,
                on_click=self.rectify,
                params={"exact": exact},
                disabled=not is_done,
                variant="outlined",
            )
        row.btn("again", label="Start again", on_click=self.start_again, variant="outlined")
        panel.plot(
            "photo",
            data=_traces(call, sample, size, clicks),
            layout=_LAYOUT | {"uirevision": sample.sample_id},  # a zoom outlasts a click
            on_click=self.click,
            config={"displayModeBar": False},
            height="70vh",
        )
        return types.Property(panel, view=types.GridView(gap=1, pad=2))


def _clicks(ctx: Any) -> list[list[float]]:
    return list(ctx.panel.get_state("clicks") or [])


def _traces(
    call: Call, sample: Sample, size: tuple[int, int], clicks: list[list[float]]
) -> list[dict[str, Any]]:
    """The preview, scaled so that the plot's coordinates are the photo's pixels."""
    path = preview_folder(call.folder) / preview_name(sample.source_sha256, sample.frame)
    make_preview(path)
    with PIL.Image.open(path) as preview:
        dx, dy = size[0] / preview.width, size[1] / preview.height
    source = "data:image/jpeg;base64," + base64.b64encode(path.read_bytes()).decode()
    photo: dict[str, Any] = {"type": "image", "source": source, "hoverinfo": "none"}
    photo |= {"dx": dx, "dy": dy, "x0": (dx - 1) / 2, "y0": (dy - 1) / 2}
    return [photo, _outline(sample.corners or [], "#ffb000"), _outline(clicks, "#00e5ff")]


def _outline(corners: Any, colour: str) -> dict[str, Any]:
    closed = [*corners, *corners[:1]] if len(corners) == len(_NAMES) else corners
    places = {"x": [x for x, _ in closed], "y": [y for _, y in closed]}
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "line": {"color": colour, "width": 1},
        "hoverinfo": "skip",
        **places,
    }
