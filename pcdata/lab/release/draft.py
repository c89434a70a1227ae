"""A release that is being written: what a format is given, and what it must provide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import orjson

from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.release.folder import Picture, ReleaseFolder
from pcdata.lab.release.rows import ATTRIBUTE_PREFIX, ReleaseRow, Row
from pcdata.lab.release.selection import GENUINE_PARTS, Item
from pcdata.model.progress import Progress, silent
from pcdata.model.records import OriginalRecord
from pcdata.store.store import Store

METADATA = "metadata.jsonl"


@dataclass(frozen=True)
class ReleaseTable:
    """The samples of one part and one split."""

    part: str
    split: str
    items: list[Item]


@dataclass
class Draft:
    store: Store
    folder: ReleaseFolder
    items: list[Item]
    with_originals: bool
    jobs: int | None = None
    progress: Progress = silent
    front_matter: dict[str, Any] = field(default_factory=dict)
    """For the head of the datasheet."""

    def __post_init__(self) -> None:
        from pcdata.lab.release.pictures import with_covers

        self.items = with_covers(self.stage, self.items, self.jobs, self.progress)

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

    @cached_property
    def stage(self) -> AnalysisSettings:
        return AnalysisSettings.of(self.store)

    def card_picture(self, item: Item) -> Picture:
        scene = item.scene
        assert scene and item.card
        if not (scene.has_text or scene.covers):
            return item.card
        from pcdata.lab.release.pictures import card_jpeg

        return partial(card_jpeg, self.stage, scene, item.card)

    def face_picture(self, item: Item) -> Picture:
        """A PNG."""
        if not (item.scene and item.scene.covers):
            return item.face
        from pcdata.lab.release.pictures import face_png

        return partial(face_png, self.stage, item.scene, item.face)

    def original_picture(self, original_id: str) -> Picture:
        """A PNG."""
        from pcdata.lab.release.pictures import original_png

        return partial(original_png, self.store.original_path(self.originals[original_id]))

    def add_portrait_and_card(self, item: Item, folder: str, within: str) -> Row:
        """Add the two under `folder/within`, and return their names from `folder`."""
        names = {"file_name": f"{within}faces/{item.stem}.png"}
        self.folder.add_picture(folder + names["file_name"], self.face_picture(item))
        if item.card:
            names["card_file_name"] = f"{within}cards/{item.stem}.jpg"
            self.folder.add_picture(folder + names["card_file_name"], self.card_picture(item))
        return names

    def columns(self, part: str | None = None) -> list[str]:
        """Those that some sample of the part, or of the whole release, has a value for."""
        empty = list(self.items[0].row)
        for item in self.items:
            if part in (None, item.part):
                empty = [column for column in empty if item.row[column] is None]
        return [column for column in self.items[0].row if column not in empty]

    def write_table(self, name: str, rows: Iterable[Row], columns: Sequence[str]) -> None:
        """Each row has its files' names, and then the item's `row` under "row"."""
        unknowns = [(column, _UNKNOWN.get(column_type(column))) for column in columns]

        def lines() -> Iterator[bytes]:
            for entry in rows:
                line, row = {k: v for k, v in entry.items() if k != "row"}, entry["row"]
                line |= {c: unknown if row[c] is None else row[c] for c, unknown in unknowns}
                yield orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)

        self.folder.write(name, lines())


_UNKNOWN: dict[str, object] = {"string": "", "integer": -1, "number": -1.0}
_PROPERTIES = ReleaseRow.model_json_schema()["properties"]


def column_type(column: str) -> str:
    """As JSON Schema names it."""
    if column.startswith(ATTRIBUTE_PREFIX):
        return "string"
    return str(_PROPERTIES[column].get("anyOf", [_PROPERTIES[column]])[0]["type"])


def column_meaning(column: str) -> str:
    if column.startswith(ATTRIBUTE_PREFIX):
        return "An attribute from the lab's table of subjects."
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
    original_name: Callable[[OriginalRecord, str], str] = lambda original, split: (
        f"originals/{original.original_id}.png"
    )
