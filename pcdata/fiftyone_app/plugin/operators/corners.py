"""Correct the corners by their numbers. The Corners panel does it with four clicks."""

from typing import Any

from fiftyone.operators import types

from pcdata.fiftyone_app.plugin.action import Action, Call
from pcdata.lab.curation.corners import ORDER, correct_corners, photo_size
from pcdata.lab.curation.decisions import Outcome, find_samples
from pcdata.lab.opening import open_dataset

_FIELDS = [(f"{name} x", f"{name} y") for name in ORDER.split(", ")]


class CorrectCorners(Action):
    key, title, position = "correct_corners", "Corners", 4

    def ask(self, form: Any, call: Call) -> None:
        with open_dataset(call.folder, "stored") as store:
            (sample,) = find_samples(store, call.sample)
            width, height = photo_size(store, sample)
        hint = f"Pixels of the upright photo, which is {width} × {height}. To click the corners "
        form.view("hint", types.Notice(label=hint + "instead, open the sample's Corners tab."))
        for names, corner in zip(_FIELDS, sample.corners or [(None, None)] * 4, strict=True):
            for name, value in zip(names, corner, strict=True):
                form.float(
                    _key(name), label=name, default=value, required=True, view=types.View(space=6)
                )
        form.bool("exact", label="Use exactly these, without refining them", default=False)

    def run(self, call: Call) -> Outcome:
        corners = [[call.params[_key(name)] for name in names] for names in _FIELDS]
        exact = bool(call.params.get("exact"))
        return correct_corners(call.folder, call.sample, corners, exact=exact, who=call.who)


def _key(name: str) -> str:
    return name.replace(" ", "_")
