"""The fields that a curator filters by, and how the App's sidebar groups them."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import fiftyone as fo

from pcdata.fiftyone_app.internals import add_fields
from pcdata.model.ids import digest
from pcdata.model.sample import Measures

PHOTO, CARD, FACE, ORIGINAL, SELFIE = "photo", "card", "face", "original", "selfie"
ATTRIBUTE_PREFIX = "subject_"
Text, Whole, Number, Flag = fo.StringField, fo.IntField, fo.FloatField, fo.BooleanField

# A field named as in the manifest, or as one of its measures, is filled from there.
GROUPS: dict[str, dict[str, Any]] = {
    "decision": {
        "status": Text, "reason": Text, "advice": Text, "decided": Flag, "decided_by": Text,
        "note": Text,
    },
    "subject": {"subject": Text, "split": Text, "card_number": Whole, "kind": Text, "attack": Text},
    "capture": {
        "device": Text, "rig": Text, "origin": Text, "lighting": Text, "operator": Text,
        "printer": Text, "batch": Whole, "role": Text, "mirrored": Flag, "presentation": Text,
        "instrument": Text,
    },
    "quality": dict.fromkeys(Measures.model_fields, Number)
    | {"qr_read": Flag, "graphic_code_read": Flag},
    "match": {"match_score": Number, "impostor_score": Number, "impostor_subject": Text},
    "file": {
        "source": Text, "frame": Whole, "sample_id": Text, "card_id": Text,
        "near_duplicate_of": Text,
    },
}  # fmt: skip
SCALARS = {name: kind for fields in GROUPS.values() for name, kind in fields.items()}
_OVERLAYS = {"outline": fo.Polyline, "landmarks": fo.Keypoint}
# `score` is empty, but for the views that put a caption on each tile.
_BOOKKEEPING = {"score": Text, "fingerprint": Text, "saved_note": Text, "saved_tags": fo.ListField}
_EDITABLE = ("note",)
_ON_TILES = ["outline", "tags", "status", "reason", "subject", "attack", "score"]
# Middle tones, since each is text on a dark sidebar, text on a light one, and a ground for white.
COLOURS = ["#3f8ae0", "#a871e0", "#1f9898", "#d4609f", "#8f8a30", "#7c86c8", "#b87a50", "#6a8f9f"]
_STATUS_COLOURS = {
    "accepted": "#2e9a4c", "review": "#cc7014", "rejected": "#e8524f", "waiting": "#858585",
}  # fmt: skip
_OVERLAY_COLOUR = "#00c8ff"


def attribute_fields(attributes: Iterable[str]) -> dict[str, str]:
    """A field's name for each column of the subject table."""
    plain = {name: re.sub(r"\W+", "_", name).strip("_").lower() for name in sorted(attributes)}
    uses = Counter(plain.values())
    return {
        name: ATTRIBUTE_PREFIX
        + (word if word and uses[word] == 1 else f"{word}_{digest(name)[:4]}")
        for name, word in plain.items()
    }


def declare(dataset: Any, attributes: dict[str, str], slices: list[str]) -> None:
    """Add what is missing, and drop the attributes that have left the subject table."""
    if dataset.group_field is None:
        dataset.add_group_field("group", default=slices[0])
    for name in slices:
        if name not in dataset.group_media_types:
            dataset.add_group_slice(name, "image")
    known = dataset.get_field_schema()
    ours = [name for name, field in known.items() if (field.info or {}).get("attribute")]
    gone = [name for name in ours if name not in attributes.values()]
    new = {name: field for name, field in _fields(attributes).items() if name not in known}
    for name in gone:
        field = dataset.get_field(name)
        field.read_only = False
        field.save()
        dataset.delete_sample_field(name)
    if new:
        add_fields(dataset, new)
    if gone or new:
        dataset.app_config = _app_config(list(attributes.values()))
        dataset.save()


def _fields(attributes: dict[str, str]) -> dict[str, Any]:
    """An edit that would not reach the journal is refused."""
    fields = {name: kind(read_only=name not in _EDITABLE) for name, kind in SCALARS.items()}
    for column, name in attributes.items():
        fields[name] = Text(read_only=True, description=column, info={"attribute": True})
    for name, label in _OVERLAYS.items():
        fields[name] = fo.EmbeddedDocumentField(label)  # the App fails on a read-only label
    for name, kind in _BOOKKEEPING.items():
        fields[name] = (
            kind(Text(), read_only=True) if kind is fo.ListField else kind(read_only=True)
        )
    return fields


def _app_config(attributes: list[str]) -> Any:
    groups = {"tags": ["tags", "_label_tags"]} | {name: [*paths] for name, paths in GROUPS.items()}
    groups["subject"] += attributes
    groups["overlays"] = [*_OVERLAYS]
    sizes = [f"metadata.{name}" for name in fo.ImageMetadata().field_names]
    groups["metadata"] = ["id", "filepath", "created_at", "last_modified_at", *sizes, *_BOOKKEEPING]
    groups["group"] = ["group.id", "group.name"]
    by_status = [{"value": status, "color": colour} for status, colour in _STATUS_COLOURS.items()]
    colours = [{"path": "status", "valueColors": by_status}]
    blue = [{"value": "None", "color": _OVERLAY_COLOUR}]  # a label's text would hide the picture
    colours += [{"path": p, "fieldColor": _OVERLAY_COLOUR, "valueColors": blue} for p in _OVERLAYS]
    return fo.DatasetAppConfig(
        sidebar_groups=[
            fo.SidebarGroupDocument(
                name=name, paths=paths, expanded=name in ("tags", "decision", "subject")
            )
            for name, paths in groups.items()
        ],
        active_fields=fo.ActiveFields(paths=_ON_TILES, exclude=False),
        color_scheme=fo.ColorScheme(color_by="value", color_pool=COLOURS, fields=colours),
    )
