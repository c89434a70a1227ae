"""Undo the last step on the chosen samples or, with none chosen, the last step of all."""

from contextlib import closing
from typing import Any

from fiftyone.operators import types

from pcdata.curation.history import describe, last_steps, undo
from pcdata.curation.recording import Outcome
from pcdata.fiftyone_app.plugin.action import Action, Call
from pcdata.store.store import Store


class Undo(Action):
    key, title, position = "undo", "Undo", 6

    def ask(self, form: Any, call: Call) -> None:
        with closing(Store(call.folder)) as store:
            first, *more = last_steps(store, call.chosen)
        detail = f"By {first.who} at {first.when}" + (f", and {len(more):,} more" if more else "")
        form.view("step", types.Notice(label=f"Take back “{describe(first)}”?", description=detail))

    def run(self, call: Call) -> Outcome:
        return undo(call.folder, call.chosen, who=call.who)
