"""Relabel, choosing among the likeliest cards or all of them."""

import base64
from typing import Any

from fiftyone.operators import types

from pcdata.fiftyone_app.plugin.action import Action, Call
from pcdata.lab.curation.decisions import Outcome
from pcdata.lab.curation.labels import Label, labels, relabel
from pcdata.lab.issuing.card_files import thumbnail
from pcdata.lab.opening import open_dataset

_ANOTHER = "another"


class Relabel(Action):
    key, title, position = "relabel", "Relabel", 3

    def ask(self, form: Any, call: Call) -> None:
        """Nothing is chosen beforehand: likeness is a hint, and the label is the curator's."""
        known = labels(call.folder, call.samples[0])
        _show_portraits(form, call, [label for label in known.likeliest if label.card_number])
        choices = [types.Choice(label.label_id, label=label.title) for label in known.likeliest]
        choices += [types.Choice(_ANOTHER, label="Another")] if known.others else []
        form.str(
            "to", label="Likeliest first", required=True, view=types.RadioGroup(choices=choices)
        )
        if call.params.get("to") == _ANOTHER:
            rest = [types.Choice(label.label_id, label=label.title) for label in known.others]
            form.str(
                _ANOTHER,
                label="Card number or subject",
                required=True,
                view=types.AutocompleteView(choices=rest),
            )

    def run(self, call: Call) -> Outcome:
        to = call.params[_ANOTHER if call.params["to"] == _ANOTHER else "to"]
        return relabel(call.folder, call.samples, to, who=call.who)


def _show_portraits(form: Any, call: Call, cards: list[Label]) -> None:
    row = form.h_stack("portraits")
    with open_dataset(call.folder, "stored") as store:
        for card in cards:
            picture = base64.b64encode(thumbnail(store, card.label_id)).decode()
            column = row.v_stack(f"card_{card.card_number}", gap=0.5, align_x="center")
            column.define_property(
                "portrait",
                types.String(),
                default=f"data:image/jpeg;base64,{picture}",
                view=types.ImageView(width="110px"),
            )
            column.md(f"{card.card_number:03d}", name="number")
