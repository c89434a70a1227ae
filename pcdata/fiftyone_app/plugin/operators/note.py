"""Write a note."""

from typing import Any

from pcdata.curation.marks import annotate
from pcdata.curation.recording import Outcome
from pcdata.fiftyone_app.plugin.action import Action, Call


class Note(Action):
    key, title, position = "note", "Note", 5

    def ask(self, form: Any, call: Call) -> None:
        notes = call.mirror.dataset.match({"sample_id": {"$in": call.samples}}).distinct("note")
        shared = notes[0] if len(notes) == 1 else None
        form.str("note", label="Note", description="An empty note is removed.", default=shared)

    def run(self, call: Call) -> Outcome:
        return annotate(call.folder, call.samples, note=call.params.get("note") or "", who=call.who)
