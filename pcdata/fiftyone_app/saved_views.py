"""The App's saved views. Add one with a line in VIEWS."""

from collections.abc import Callable
from typing import Any

from fiftyone import ViewField as F

_EXTREMES = 200
_AUDITED = 100


def _where(**values: str) -> Callable[[Any], Any]:
    return lambda dataset: dataset.match(values)


def _scored(dataset: Any) -> Any:
    return dataset.match({"status": "accepted", "kind": "genuine", "match_score": {"$ne": None}})


VIEWS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "needs review": ("The build is unsure of these.", _where(status="review")),
    "rejected by reason": (
        "Sorted by the reason.",
        lambda dataset: dataset.match({"status": "rejected"}).sort_by("reason"),
    ),
    "worst genuine scores": (
        f"The {_EXTREMES} accepted samples that are least like their own original.",
        lambda dataset: _scored(dataset).sort_by("match_score").limit(_EXTREMES),
    ),
    "closest impostors": (
        f"The {_EXTREMES} accepted samples that are most like another subject.",
        lambda dataset: _scored(dataset).sort_by("impostor_score", reverse=True).limit(_EXTREMES),
    ),
    "random audit": (
        f"{_AUDITED} accepted samples, drawn at random.",
        lambda dataset: dataset.match({"status": "accepted"}).take(_AUDITED, seed=0),
    ),
    "near duplicates": (
        "Bursts and copies, sorted by the sample that stands for them.",
        lambda dataset: dataset.exists("near_duplicate_of").sort_by("near_duplicate_of"),
    ),
    "simulated": ("No printer or camera made these.", _where(origin="simulated")),
    "selfies": (
        "Live photos, sorted by subject.",
        lambda dataset: dataset.match(F("role") == "selfie").sort_by("subject"),
    ),
}


def save_views(dataset: Any) -> None:
    """A view that a curator has changed stays as it is."""
    known = set(dataset.list_saved_views())
    for name, (description, make) in VIEWS.items():
        if name not in known:
            dataset.save_view(name, make(dataset), description=description)
