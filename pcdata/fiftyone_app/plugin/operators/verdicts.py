"""Accept, reject and undo, for a whole selection or the open sample."""

from typing import Any

from fiftyone.operators import types

from pcdata.fiftyone_app.plugin.action import Action, Call
from pcdata.lab.curation.decisions import USUAL_REASONS, Outcome, accept, reject
from pcdata.lab.curation.history import undo_own


class Accept(Action):
    key, title, position = "accept", "Accept", 1

    def run(self, call: Call) -> Outcome:
        return accept(call.folder, call.samples, who=call.who)


class Reject(Action):
    key, title, position = "reject", "Reject", 2

    def ask(self, form: Any, call: Call) -> None:
        decided = {"status": "rejected", "decided": True, "sample_id": {"$nin": call.samples}}
        reasons = dict.fromkeys(
            [*USUAL_REASONS, *call.mirror.dataset.match(decided).distinct("reason")]
        )
        choices = types.AutocompleteView(choices=[types.Choice(r, label=r) for r in reasons])
        form.str(
            "reason",
            label="Reason",
            invalid=not call.params.get("reason"),
            error_message="Choose a reason, or type your own.",
            view=choices,
        )

    def run(self, call: Call) -> Outcome:
        return reject(call.folder, call.samples, call.params["reason"], who=call.who)


class Undo(Action):
    """Takes back this curator's last step, whichever sample is open or selected."""

    key, title, position, when_done = "undo", "Undo", 6, "Undone"

    def run(self, call: Call) -> Outcome:
        return undo_own(call.folder, who=call.who)
