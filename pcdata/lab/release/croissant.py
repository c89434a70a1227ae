"""Croissant 1.0 metadata for an image folder."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from pcdata.lab.release.datasheet import title
from pcdata.lab.release.draft import Draft, column_meaning, column_type
from pcdata.lab.release_reader import METADATA

_TERMS = (
    "citeAs", "column", "equivalentProperty", "extract", "field", "fileProperty", "fileObject",
    "fileSet", "format", "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField",
    "path", "recordSet", "references", "regex", "repeated", "replace", "samplingRate", "separator",
    "source", "subField", "transform",
)  # fmt: skip
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
} | {term: f"cr:{term}" for term in _TERMS}
_UNSTATED = "None was stated."
_TYPES = {"string": "sc:Text", "integer": "sc:Integer", "number": "sc:Float"}
_TYPES |= {"boolean": "sc:Boolean"}
_LISTS_OF = {"pictured": "string", "source_size": "integer"}  # the other lists hold points


def write_croissant(draft: Draft, folders: dict[tuple[str, str], str]) -> None:
    """`folders` holds, by part and split, the folder of a table that is written already."""
    source, release = draft.store.recipe.source, draft.store.recipe.release
    columns = {part: draft.columns(part) for part in dict.fromkeys(part for part, _ in folders)}
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": title(source),
        "description": "Faces that were printed, captured and rectified. See README.md.",
        "version": draft.version.version,
        "datePublished": str(release.date_published or draft.version.date),
        "creator": {"@type": "sc:Organization", "name": release.creator or _UNSTATED},
        **({"url": url} if (url := release.url or source.url) else {}),
        "license": _licence(source.licence or _UNSTATED),
        "citeAs": source.citation or _UNSTATED,
        **({"isBasedOn": source.url} if source.url else {}),
        "rai:personalSensitiveInformation": "Pictures of faces, under pseudonyms.",
        "distribution": [
            entry
            for (part, split), folder in folders.items()
            for entry in _files(f"{part}-{split}", folder, draft)
        ],
        "recordSet": [_records(f"{part}-{split}", columns[part]) for part, split in folders],
    }
    draft.folder.write("croissant.json", [orjson.dumps(document, option=orjson.OPT_INDENT_2)])


def _licence(text: str) -> str | dict[str, str]:
    """Croissant asks for the address of a known licence, and else for a work with its name."""
    if re.fullmatch(r"https?://\S+", text):
        return text
    with suppress(InvalidLicenseExpression):
        spdx = canonicalize_license_expression("-".join(text.split()))
        return f"https://spdx.org/licenses/{spdx}.html"
    return {"@type": "sc:CreativeWork", "name": text}


def _files(name: str, folder: str, draft: Draft) -> Iterator[dict[str, Any]]:
    yield {
        "@type": "cr:FileObject",
        **_named(f"{name}-table"),
        "contentUrl": folder + METADATA,
        "encodingFormat": "application/jsonlines",
        "sha256": draft.folder.checksums[folder + METADATA],
    }
    yield {
        "@type": "cr:FileSet",
        **_named(f"{name}-faces"),
        "includes": f"{folder}faces/*.png",
        "encodingFormat": "image/png",
    }


def _records(name: str, columns: list[str]) -> dict[str, Any]:
    table, faces = {"fileObject": {"@id": f"{name}-table"}}, {"fileSet": {"@id": f"{name}-faces"}}
    stem = {"extract": {"fileProperty": "filename"}, "transform": {"regex": r"^.*(\w{16})\.png$"}}
    identity = _field(name, "sample_id", "sc:Text", faces | stem)
    fields = [
        identity | {"references": table | {"extract": {"column": "sample_id"}}},
        _field(name, "image", "sc:ImageObject", faces | {"extract": {"fileProperty": "content"}}),
    ]
    for column in (column for column in columns if column != "sample_id"):
        is_list = column_type(column) == "array"
        kind = _LISTS_OF.get(column, "number") if is_list else column_type(column)
        field = _field(name, column, _TYPES[kind], table | {"extract": {"column": column}})
        fields.append(field | {"description": column_meaning(column), "repeated": is_list})
    return {"@type": "cr:RecordSet", **_named(name), "field": fields}


def _field(records: str, name: str, data_type: str, source: dict[str, Any]) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        **_named(f"{records}/{name}"),
        "dataType": data_type,
        "source": source,
    }


def _named(name: str) -> dict[str, str]:
    return {"@id": name, "name": name}
