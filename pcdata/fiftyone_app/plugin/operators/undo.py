"""Undo the last step on the chosen samples or, if they have none, the last step of all."""

from typing import Any

from fiftyone.operators import types

from pcdata.fiftyone_app.plugin.action import Action, Call
from pcdata.lab.curation.decisions import Outcome
from pcdata.lab.curation.history import describe, last_steps, standing_steps, undo
from pcdata.lab.opening import open_dataset


class Undo(Action):
    key, title, position = "undo", "Undo", 6

    def ask(self, form: Any, call: Call) -> None:
        with open_dataset(call.folder, "stored") as store:
            first, *more = last_steps(store, _meant(call))
            files = [row.source for row in store.index.rows(sample_id=first.sample_id)]
        detail = f"On {''.join(files) or first.sample_id}, by {first.who} at {first.when}"
        detail += f", and {len(more):,} more" if more else ""
        form.view("step", types.Notice(label=f"Take back “{describe(first)}”?", description=detail))

    def run(self, call: Call) -> Outcome:
        return undo(call.folder, _meant(call), who=call.who)


def _meant(call: Call) -> list[str]:
    """A decision opens the next sample, so a slip is noticed with an untouched one on show."""
    with open_dataset(call.folder, "stored") as store:
        decided = {step.sample_id for step in standing_steps(store.journal.ledger())}
    return [sample_id for sample_id in call.chosen if sample_id in decided]
