"""FiftyOne's own format, written as plain files so that no database is needed."""

from collections.abc import Iterator
from typing import Any

import orjson

from pcdata.lab.release.draft import Draft, Format, column_meaning, column_type
from pcdata.lab.release.rows import Row
from pcdata.lab.release.selection import Item
from pcdata.lab.release_reader import METADATA
from pcdata.model.ids import digest

_LAYOUT = """
A group for each sample, with the slices `face`, `card` and, if they are included, `printed` and
`original`. Each is tagged with its part and its split. The pictures lie under `data/PART/SPLIT/`.

```py
fiftyone.Dataset.from_dir("FOLDER", fiftyone.types.FiftyOneDataset)
```
"""
_VERSION = "1.22.0"  # of the files; later FiftyOnes migrate from it
_FIELDS = {"string": "String", "integer": "Int", "number": "Float", "boolean": "Boolean"}
_LEFT_TO_THE_TABLE = ("landmarks", "corners", "source_size")


def _write(draft: Draft) -> None:
    rows = [
        draft.add_portrait_and_card(item, "", f"data/{item.part}/{item.row['split']}/")
        | {"row": item.row}
        for item in draft.items
    ]
    draft.write_table(METADATA, rows, draft.columns())
    columns = [column for column in draft.columns() if column not in _LEFT_TO_THE_TABLE]
    slices = {"face": "image"}

    def chunks() -> Iterator[bytes]:
        start = b'{"samples":[\n'
        for item, names in zip(draft.items, rows, strict=True):
            for name, path in _slices(draft, item, names).items():
                slices[name] = "image"
                yield start + orjson.dumps(_document(item, name, path, columns))
                start = b",\n"
        yield b"\n]}\n"

    draft.folder.write("samples.json", chunks())
    dataset = {
        "name": "release",
        "version": _VERSION,
        "sample_collection_name": "samples.release",
        "media_type": "group",
        "group_field": "group",
        "group_media_types": slices,
        "default_group_slice": "face",
        "info": draft.store.recipe.source.model_dump(),
        "sample_fields": _built_in_fields() + [_column_field(column) for column in columns],
    }
    draft.folder.write("metadata.json", [orjson.dumps(dataset, option=orjson.OPT_INDENT_2)])


def _slices(draft: Draft, item: Item, names: Row) -> dict[str, str]:
    original = draft.with_originals and draft.originals.get(item.row["original_id"])
    paths = {
        "face": names["file_name"],
        "card": names.get("card_file_name"),
        "printed": names.get("printed_file_name"),
        "original": original and FORMAT.original_name(original, item.row["split"]),
    }
    return {name: path for name, path in paths.items() if path}


def _document(item: Item, name: str, path: str, columns: list[str]) -> dict[str, Any]:
    group, own = (digest(item.row["sample_id"], key, length=24) for key in ("group", name))
    return {
        "_id": {"$oid": own},
        "filepath": path,
        "tags": [item.part, item.row["split"]],
        "_media_type": "image",
        "_rand": 0.999 + int(own, 16) / 16 ** len(own) / 1000,  # the range that shuffling needs
        "group": {"_id": {"$oid": group}, "_cls": "Group", "name": name},
        **{column: item.row[column] for column in columns},
    }


def _built_in_fields() -> list[dict[str, Any]]:
    identity = _field("id", "ObjectId", db_field="_id")
    metadata = [_field("size_bytes", "Int"), _field("mime_type", "String")]
    return [
        identity,
        _field("filepath", "String"),
        _texts("tags"),
        _embedded("metadata", "metadata.Metadata", metadata),
        _field("created_at", "DateTime", read_only=True),
        _field("last_modified_at", "DateTime", read_only=True),
        _field("_media_type", "String"),
        _field("_rand", "Float"),
        _field("_dataset_id", "ObjectId"),
        _embedded("group", "groups.Group", [identity, _field("name", "String")]),
    ]


def _column_field(column: str) -> dict[str, Any]:
    kind = _FIELDS.get(column_type(column))
    field = _field(column, kind) if kind else _texts(column)
    return field | {"description": column_meaning(column)}


def _texts(name: str) -> dict[str, Any]:
    return _field(name, "List", subfield="fiftyone.core.fields.StringField")


def _embedded(name: str, document: str, fields: list[dict[str, Any]]) -> dict[str, Any]:
    kind = f"fiftyone.core.{document}"
    return _field(name, "EmbeddedDocument", embedded_doc_type=kind, fields=fields)


def _field(name: str, kind: str, **more: Any) -> dict[str, Any]:
    return {"name": name, "ftype": f"fiftyone.core.fields.{kind}Field", "db_field": name} | more


FORMAT = Format(_write, _LAYOUT)
