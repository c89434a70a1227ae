"""Carrying the tags and notes that were made in FiftyOne to the journal."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from pcdata.lab.curation.decisions import Marks, apply, new_step, record
from pcdata.lab.opening import open_dataset

_OVERLAYS = ("outline", "landmarks")  # a tag on one of these is taken as the sample's
# Each document keeps the tags and note that the journal has, so a difference is a person's edit.
ALL_SAVED = {
    "$and": [
        {"$eq": [{"$ifNull": ["$tags", []]}, {"$ifNull": ["$saved_tags", []]}]},
        {"$eq": [{"$ifNull": ["$note", ""]}, {"$ifNull": ["$saved_note", ""]}]},
        *({"$eq": [{"$ifNull": [f"${name}.tags", []]}, []]} for name in _OVERLAYS),
    ]
}
_FIELDS = [
    "sample_id",
    "tags",
    "note",
    "saved_tags",
    "saved_note",
    *(f"{n}.tags" for n in _OVERLAYS),
]


def save_marks(
    folder: Path, collection: Any, who: str | None, since: datetime | None = None
) -> list[str]:
    """Journal the edits on any slice, and return the ids of their samples."""
    from pymongo import UpdateOne

    recent = {"last_modified_at": {"$gte": since}} if since else {}
    edited = list(collection.find(recent | {"$expr": {"$not": ALL_SAVED}}, _FIELDS))
    marks: dict[str, Marks] = defaultdict(Marks)
    for document in edited:
        sample_id = document.get("sample_id", "")
        marks[sample_id] = marks[sample_id].then(_marks(document))
    if not marks:
        return []
    with open_dataset(folder, "indexed") as store:
        samples = list(store.index.samples(sample_id=list(marks)))
        step = new_step()
        changed = (
            0
            if store.is_stand_in
            else record(store, samples, lambda t: marks[t.sample.sample_id](t), who, step)
        )
        collection.bulk_write([UpdateOne({"_id": d["_id"]}, {"$set": _saved(d)}) for d in edited])
        apply(store, samples, changed, step)
    return list(marks)


def _marks(document: dict[str, Any]) -> Marks:
    now, before = (frozenset(document.get(field) or ()) for field in ("tags", "saved_tags"))
    note, old_note = (document.get(field) or "" for field in ("note", "saved_note"))
    added = (now - before).union(*_overlay_tags(document).values())
    return Marks(added, before - now, None if note == old_note else note)


def _overlay_tags(document: dict[str, Any]) -> dict[str, list[str]]:
    return {n: tags for n in _OVERLAYS if (tags := (document.get(n) or {}).get("tags"))}


def _saved(document: dict[str, Any]) -> dict[str, Any]:
    """Without its fingerprint, the document is written again by the next sync."""
    saved = {f"saved_{field}": document.get(field) for field in ("tags", "note")}
    return saved | {f"{name}.tags": [] for name in _overlay_tags(document)} | {"fingerprint": None}
