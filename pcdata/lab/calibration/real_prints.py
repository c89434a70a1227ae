"""The real captures that a rig is fitted to, grouped by the print that they show."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pcdata.imaging.decode import read_image
from pcdata.imaging.formats import format_of
from pcdata.imaging.headers import open_picture
from pcdata.model.arrays import Image
from pcdata.model.sample import Sample
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

Item = TypeVar("Item")

_MOST_PRINTS, _MOST_FRAMES = 60, 20  # more would take longer and change little
_STANDARD_TABLE_MEAN = 57.625  # of the JPEG standard's table for lightness, which is quality 50
_USABLE: dict[str, Any] = {
    "status": "accepted",
    "split": "train",
    "kind": "genuine",
    "role": ["capture", "portrait"],
    "origin": ["real", "imported"],
}


@dataclass(frozen=True)
class RealPrint:
    original: Path
    faces: tuple[Path, ...]
    sources: tuple[Path, ...]
    height_mm: float
    """Of the portrait on paper."""
    px_per_mm: float
    """The resolution of the files that the captures came in."""
    may_be_shown: bool

    def pictures(self) -> tuple[Image, list[Image]]:
        return read_image(self.original), [read_image(face) for face in self.faces]


def real_prints(store: Store, portrait_mm: float, **filters: Any) -> list[RealPrint]:
    """Of the train subjects. `portrait_mm` is the printed height of imported portraits."""
    ids = defaultdict(list)
    for row in store.index.rows(**_USABLE, **filters):
        ids[str(row.original_id), row.card_id].append(row.sample_id)
    facts, layouts, prints = subject_facts(store), store.layouts.all(), []
    for (original_id, card_id), sample_ids in _evenly(list(ids.items()), _MOST_PRINTS):
        samples = list(store.index.samples(sample_id=_evenly(sample_ids, _MOST_FRAMES)))
        original = store.originals[original_id]
        height_mm = (
            layouts[store.cards[card_id].layout_id].portrait_mm[3] if card_id else portrait_mm
        )
        prints.append(
            RealPrint(
                original=store.original_path(original),
                faces=tuple(store.root / str(sample.face) for sample in samples),
                sources=tuple(store.source_path(store.sources[s.source_sha256]) for s in samples),
                height_mm=height_mm,
                px_per_mm=float(np.median([_px_per_mm(sample, height_mm) for sample in samples])),
                may_be_shown=facts[original.subject_id].publish,
            )
        )
    return prints


def devices_of(store: Store) -> list[str]:
    return sorted(filter(None, store.index.count_by("device", **_USABLE)))


def jpeg_quality(path: Path) -> float | None:
    """The quality setting that would give a JPEG file's quantisation; None for other files."""
    if format_of(path) != "JPEG":
        return None
    with open_picture(path, "JPEG") as picture:
        tables = picture.quantization  # type: ignore[attr-defined]
    scale = 100 * float(np.mean(tables[min(tables)])) / _STANDARD_TABLE_MEAN
    return 100 - scale / 2 if scale <= 100 else max(5000 / scale, 1)


def _px_per_mm(sample: Sample, height_mm: float) -> float:
    assert sample.source_size
    return sample.measures.px_per_mm or sample.source_size[1] / height_mm


def _evenly(items: list[Item], most: int) -> list[Item]:
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    return [items[place] for place in places]
