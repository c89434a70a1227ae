"""Write a note, and set tags."""

from typing import Any

from pcdata.fiftyone_app.plugin.action import Action, Call
from pcdata.lab.curation.decisions import Outcome, annotate


class Note(Action):
    key, title, position = "note", "Note", 5
    submit = "Save"

    def ask(self, form: Any, call: Call) -> None:
        tags, note = _in_common(call)
        form.str("note", label="Note", default=note)
        form.str("tags", label="Tags, with commas between them", default=tags)

    def run(self, call: Call) -> Outcome:
        """Only what was edited changes, so a selection keeps the notes and tags that differ."""
        tags, note = _in_common(call)
        old, new = (
            set(map(str.strip, text.split(","))) for text in (tags, call.params.get("tags") or "")
        )
        written = call.params.get("note") or ""
        changes: dict[str, Any] = {"tags": new - old, "untag": old - new}
        changes["note"] = None if written == note else written
        return annotate(call.folder, call.samples, **changes, who=call.who)


def _in_common(call: Call) -> tuple[str, str]:
    documents = call.mirror.documents(call.samples, ["tags", "note"])
    tags = set.intersection(*(set(document["tags"]) for document in documents))
    notes = {document.get("note") or "" for document in documents}
    return ", ".join(sorted(tags)), notes.pop() if len(notes) == 1 else ""
