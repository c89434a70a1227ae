"""A release that is being written: what a format is given, and what it must provide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import orjson

from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.release.folder import Picture, ReleaseFolder
from pcdata.lab.release.pictures import card_jpeg, face_png, printed_png
from pcdata.lab.release.rows import ReleaseRow, Row
from pcdata.lab.release.selection import GENUINE_PARTS, Item
from pcdata.lab.release.versions import ReleaseVersion
from pcdata.lab.release_reader import SUBJECT_PREFIX, UNKNOWN
from pcdata.lab.training_pairs import Printed
from pcdata.model.records import OriginalRecord
from pcdata.store.store import Store

_PROPERTIES = ReleaseRow.model_json_schema()["properties"]


@dataclass(frozen=True)
class ReleaseTable:
    """The samples of one part and one split."""

    part: str
    split: str
    items: list[Item]


@dataclass
class Draft:
    store: Store
    settings: AnalysisSettings
    folder: ReleaseFolder
    items: list[Item]
    version: ReleaseVersion
    with_originals: bool
    printed: dict[str, Printed]
    """By sample id; empty unless the originals are included."""
    front_matter: dict[str, Any] = field(default_factory=dict)
    """For the head of the datasheet."""

    @cached_property
    def tables(self) -> list[ReleaseTable]:
        groups = groupby(self.items, lambda item: (item.part, item.row["split"]))
        return [ReleaseTable(part, split, list(items)) for (part, split), items in groups]

    @cached_property
    def main_part(self) -> str | None:
        """It lies at the top of the release. Every other part has a folder of its own."""
        return self.items[0].part if self.items[0].part in GENUINE_PARTS else None

    def prefix(self, part: str) -> str:
        return "" if part == self.main_part else f"{part}/"

    @cached_property
    def originals(self) -> dict[str, OriginalRecord]:
        """Those that the samples claim to show."""
        keys = {item.row["original_id"] for item in self.items} - {None}
        return {key: self.store.originals[key] for key in sorted(keys)}

    def face_picture(self, item: Item) -> Picture:
        """Give the portrait as a PNG, with whatever lies on it greyed."""
        may_hide = item.place and (item.place.covers or item.place.astray_mm)
        return partial(face_png, self.settings, item) if may_hide else item.face

    def add_portrait_and_card(self, item: Item, folder: str, within: str) -> Row:
        """Add the two under `folder/within`, and return their names from `folder`."""
        names = {"file_name": f"{within}faces/{item.stem}.png"}
        self.folder.add_picture(folder + names["file_name"], self.face_picture(item))
        if item.card and item.place:
            hides = item.place.has_text or item.place.covers
            card = partial(card_jpeg, self.settings, item.place, item.card) if hides else item.card
            names["card_file_name"] = f"{within}cards/{item.stem}.jpg"
            self.folder.add_picture(folder + names["card_file_name"], card)
        return names | self.add_printed(item, folder, within)

    def add_printed(self, item: Item, folder: str = "", within: str = "") -> Row:
        """Likewise add what was printed, if it is included. A card's samples share the file."""
        if not (printed := self.printed.get(item.row["sample_id"])):
            return {}
        name = f"{within}printed/{item.row['card_id'] or item.row['sample_id']}.png"
        self.folder.add_picture(folder + name, partial(printed_png, self.settings, printed, item))
        return {"printed_file_name": name}

    def columns(self, part: str | None = None) -> list[str]:
        """Those that some sample of the part, or of the whole release, has a value for."""
        rows = [item.row for item in self.items if part in (None, item.part)]
        return [column for column in rows[0] if any(row[column] is not None for row in rows)]

    def write_table(self, name: str, rows: Iterable[Row], columns: Sequence[str]) -> None:
        """Each row has its files' names, and then the item's `row` under "row"."""
        unknowns = [(column, UNKNOWN.get(column_type(column))) for column in columns]

        def lines() -> Iterator[bytes]:
            for entry in rows:
                line, row = {k: v for k, v in entry.items() if k != "row"}, entry["row"]
                line |= {c: unknown if row[c] is None else row[c] for c, unknown in unknowns}
                if line.get("landmarks"):
                    line["landmarks"] = orjson.Fragment(line["landmarks"])
                yield orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)

        self.folder.write(name, lines())


def is_attribute(column: str) -> bool:
    return column not in _PROPERTIES


def column_type(column: str) -> str:
    """As JSON Schema names it."""
    if is_attribute(column):
        return "string"
    return str(_PROPERTIES[column].get("anyOf", [_PROPERTIES[column]])[0]["type"])


def column_meaning(column: str) -> str:
    if is_attribute(column):
        table = "subjects" if column.startswith(SUBJECT_PREFIX) else "pictures"
        return f"An attribute from the lab's table of {table}."
    return str(_PROPERTIES[column]["description"])


@dataclass(frozen=True)
class Format:
    write: Callable[[Draft], None]
    """Adds the samples' pictures and their tables."""
    layout: str
    """For the datasheet, in Markdown: where things are, and how to load them."""
    takes: Callable[[list[Item]], list[Item]] = lambda items: items
    """The samples that the format can hold."""
    needs: str = "accepted samples"
    has_selfies: bool = False
    """Whether they go in without being asked for."""
    has_printed: bool = True
    """Whether it has a place for what was printed, beside the originals."""
    original_name: Callable[[OriginalRecord, str], str] = lambda original, split: (
        f"originals/{original.original_id}.png"
    )
