"""The App's saved views and its arrangement of panels. Add a view with a line in VIEWS."""

from collections.abc import Callable
from typing import Any

import fiftyone as fo
from fiftyone import ViewField as F

from pcdata.fiftyone_app.internals import collection_of

CAPTURES, REVIEW = "captures", "review"  # the view and the workspace that `view` may open on
_EXTREMES = 200
_AUDITED = 100
_ACCEPTED = {"status": "accepted", "role": {"$ne": "selfie"}}
_SCORED = _ACCEPTED | {"attack": None, "match_score": {"$ne": None}}


def _where(**values: object) -> Callable[[Any], Any]:
    return lambda dataset: dataset.match(values)


def _first(dataset: Any, among: dict[str, Any], order: str, count: int, sign: int = 1) -> Any:
    """The samples are named, since FiftyOne spends a limit on the documents of all slices."""
    one_slice = among | {"group.name": dataset.default_group_slice}
    found = collection_of(dataset).find(one_slice, ["sample_id"]).sort(order, sign).limit(count)
    return dataset.match({"sample_id": {"$in": [document["sample_id"] for document in found]}})


def _worst_genuine(dataset: Any) -> Any:
    worst = _first(dataset, _SCORED, "match_score", _EXTREMES).sort_by("match_score")
    return worst.set_field("score", F("match_score").round(2).to_string())


def _closest_impostors(dataset: Any) -> Any:
    closest = _first(dataset, _SCORED, "impostor_score", _EXTREMES, -1)
    caption = F("impostor_score").round(2).to_string().concat(" like ", F("impostor_subject"))
    return closest.sort_by("impostor_score", reverse=True).set_field("score", caption)


VIEWS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    CAPTURES: ("All but the selfies.", _where(role={"$ne": "selfie"})),
    "needs review": ("The build is unsure of these.", _where(status="review")),
    "rejected by reason": (
        "Sorted by the reason.",
        lambda dataset: dataset.match({"status": "rejected"}).sort_by("reason"),
    ),
    "worst genuine scores": (
        f"The {_EXTREMES} accepted samples that are least like their own original.",
        _worst_genuine,
    ),
    "closest impostors": (
        f"The {_EXTREMES} accepted samples that are most like another subject.",
        _closest_impostors,
    ),
    "random audit": (
        f"{_AUDITED} accepted samples, drawn at random.",
        lambda dataset: _first(dataset, _ACCEPTED, "sample_id", _AUDITED),  # an id is a hash
    ),
    "near duplicates": (
        "Bursts and copies, sorted by the sample that stands for them.",
        lambda dataset: dataset.exists("near_duplicate_of").sort_by("near_duplicate_of"),
    ),
    "attacks": (
        "Forged cards and recaptures, sorted by their kind.",
        lambda dataset: dataset.exists("attack").sort_by("attack"),
    ),
    "simulated": ("No printer or camera made these.", _where(origin="simulated")),
    "selfies": (
        "Live photos, sorted by subject.",
        lambda dataset: dataset.match(F("role") == "selfie").sort_by("subject"),
    ),
}


def save_views(dataset: Any) -> None:
    """Save each view, or draw it again. One that a curator has described anew stays as it is."""
    known = {info["name"]: info["description"] for info in dataset.list_saved_views(info=True)}
    for name, (description, make) in VIEWS.items():
        view = make(dataset)
        if name not in known or (
            known[name] == description and dataset.load_saved_view(name) != view
        ):
            dataset.save_view(name, view, description=description, overwrite=True)


def save_workspaces(dataset: Any) -> None:
    """Save the arrangement that `view --review` names in its address."""
    dataset.save_workspace(REVIEW, tabs(active="pcdata_review"), overwrite=True)


def tabs(active: str = "Samples") -> Any:
    """Arrange the grid, the Review panel and the Overview as three tabs."""
    kinds = ("Samples", "pcdata_review", "pcdata_overview")
    panels = {kind: fo.Panel(type=kind, pinned=kind == "Samples") for kind in kinds}
    return fo.Space(children=list(panels.values()), active_child=panels[active].component_id)
