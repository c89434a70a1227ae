"""The server's side of the Review panel, whose own side is in `web/`."""

from collections.abc import Callable
from typing import Any

from fiftyone.operators import Operator, OperatorConfig
from pydantic_core import to_jsonable_python

from pcdata.fiftyone_app import screens
from pcdata.fiftyone_app.plugin.action import Call, changed_documents, summary
from pcdata.fiftyone_app.sync import object_id
from pcdata.lab.curation.corners import correct_corners, fit_corners
from pcdata.lab.curation.decisions import (
    USUAL_REASONS,
    Outcome,
    accept,
    annotate,
    find_samples,
    reject,
)
from pcdata.lab.curation.history import undo_own
from pcdata.lab.curation.labels import relabel
from pcdata.lab.opening import open_dataset
from pcdata.model.errors import PcdataError
from pcdata.model.sample import Sample
from pcdata.store.store import Store

_SCORES = ["sample_id", "match_score", "impostor_score", "impostor_subject"]

# What the panel may ask about one sample, and what it may decide, by the name that it sends.
_QUESTIONS: dict[str, Callable[[Store, Sample, dict[str, Any]], object]] = {
    "label": lambda store, s, p: screens.picture_of(
        store, screens.typed_label(store, s, p["words"])
    ),
    "outline": lambda store, s, p: screens.outline(store, s),
    "fit": lambda store, s, p: fit_corners(store, s, p["corners"]).upright,
}
_DECISIONS: dict[str, Callable[[Call, dict[str, Any]], Outcome]] = {
    "accept": lambda c, p: accept(c.folder, p["sample"], who=c.who),
    "reject": lambda c, p: reject(c.folder, p["sample"], p["reason"], who=c.who),
    "relabel": lambda c, p: relabel(c.folder, p["sample"], p["to"], who=c.who),
    "corners": lambda c, p: correct_corners(
        c.folder, p["sample"], p["corners"], exact=p["exact"], who=c.who
    ),
    "note": lambda c, p: annotate(c.folder, p["sample"], note=p["note"], who=c.who),
    "undo": lambda c, p: undo_own(c.folder, p["step"], who=c.who),
}


class ReviewRequests(Operator):
    @property
    def config(self) -> Any:
        return OperatorConfig(name="review_request", label="Review", unlisted=True)

    def execute(self, ctx: Any) -> Any:
        try:
            return {"answer": to_jsonable_python(_answer(ctx, Call.of(ctx), ctx.params["ask"]))}
        except PcdataError as error:
            return {"refusal": str(error)}


def _answer(ctx: Any, call: Call, ask: str) -> object:
    if ask == "queue":
        return _queue(ctx, call)
    if ask == "on_slice":  # the same sample's document on another slice
        samples = call.mirror.sample_ids([call.params["at"]])
        return next((str(object_id(each, call.params["slice"])) for each in samples), None)
    if ask in _DECISIONS:
        return _decide(call, ask)
    with open_dataset(call.folder, "stored") as store:
        if ask == "screens":
            return _screens(call, store, call.params["samples"])
        (sample,) = find_samples(store, call.params["sample"])
        return _QUESTIONS[ask](store, sample, call.params)


def _queue(ctx: Any, call: Call) -> object:
    """The selection, or else the view, or else all that needs review."""
    mirror, opened = call.mirror, call.mirror.sample_ids(call.params["opened"])
    unsure = mirror.sample_ids(mirror.collection.distinct("_id", {"status": "review"}))
    samples = call.chosen or (ctx.view.values("sample_id") if ctx.has_custom_view else unsure)
    given = mirror.collection.distinct("reason", {"status": "rejected", "decided": True})
    return {
        "samples": list(dict.fromkeys(samples if {*opened} <= {*samples} else opened + samples)),
        "opened": opened,
        "unsure": unsure,
        "reasons": list(dict.fromkeys([*USUAL_REASONS, *given])),
    }


def _screens(call: Call, store: Store, sample_ids: list[str]) -> list[screens.Screen]:
    """A sample that has been erased meanwhile is left out."""
    scores = {each["sample_id"]: each for each in call.mirror.documents(sample_ids, _SCORES)}
    samples = list(store.index.samples(sample_id=list(scores)))
    return [screens.screen(store, sample, scores[sample.sample_id]) for sample in samples]


def _decide(call: Call, ask: str) -> object:
    def if_unchanged() -> Outcome:
        with open_dataset(call.folder, "stored") as store:
            (sample,) = find_samples(store, call.params["sample"])
            now = screens.seen(store, sample)
        if ask != "undo" and now != call.params["seen"]:
            raise PcdataError("It was decided or changed meanwhile. Look at it again.")
        return _DECISIONS[ask](call, call.params)

    outcome = call.mirror.decide(if_unchanged)
    return {
        "step": outcome.step,
        "status": outcome.samples[0].status if outcome.applied else "waiting",
        "summary": summary(outcome, "Undone" if ask == "undo" else "Saved"),
        "documents": changed_documents(call, outcome),
    }
