"""COCO: whole frames, each with one card's outline."""

from collections import defaultdict
from functools import partial
from typing import Any

import cv2
import numpy as np
import orjson

from pcdata.imaging.geometry import rectangle
from pcdata.lab.release.datasheet import title
from pcdata.lab.release.draft import Draft, Format, ReleaseTable
from pcdata.lab.release.pictures import frame_jpegs
from pcdata.lab.release.rows import Row
from pcdata.lab.release.selection import CardInPhoto
from pcdata.lab.release_reader import METADATA

_LAYOUT = """
`images/PART-SPLIT/` holds a whole frame for each sample, grey but for its card.
`annotations/PART-SPLIT.json` gives the card as a polygon, a box and four keypoints. There, as
usual in COCO, (0, 0) is the first pixel's corner; in `metadata.jsonl` it is its centre.

```py
pycocotools.coco.COCO("FOLDER/annotations/real-train.json")
```
"""
_CATEGORY = {
    "id": 1,
    "name": "card",
    "supercategory": "document",
    "keypoints": ["top-left", "top-right", "bottom-right", "bottom-left"],
    "skeleton": [[1, 2], [2, 3], [3, 4], [4, 1]],
}
_REPEATED = ("sample_id", "subject", "card_id", "origin", "kind")
_FRAMES_A_TASK = 250
_OUT_OF_VIEW, _IN_VIEW = 1, 2


def _write(draft: Draft) -> None:
    rows = [row for table in draft.tables for row in _write_table(draft, table)]
    _add_images(draft, [row["file_name"] for row in rows])
    draft.write_table(METADATA, rows, [c for c in draft.columns() if c != "landmarks"])


def _add_images(draft: Draft, names: list[str]) -> None:
    """A stretch of a clip is one task: reaching a frame costs far more than drawing it."""
    places = (item.place for table in draft.tables for item in table.items)
    stretches = defaultdict[tuple[str, int], dict[str, CardInPhoto]](dict)
    for name, place in zip(names, places, strict=True):
        assert place
        stretches[place.source, (place.frame or 0) // _FRAMES_A_TASK][name] = place
    for stretch in stretches.values():
        ordered = sorted(stretch, key=lambda name: stretch[name].frame or 0)
        series = partial(frame_jpegs, draft.settings, [stretch[name] for name in ordered])
        draft.folder.add_series(ordered, series)


def _write_table(draft: Draft, table: ReleaseTable) -> list[Row]:
    name, source = f"{table.part}-{table.split}", draft.store.recipe.source
    images, annotations, rows = [], [], []
    for number, item in enumerate(table.items, 1):
        file, (width, height) = f"{item.stem}.jpg", item.row["source_size"]
        path = f"images/{name}/{file}"
        rows.append({"file_name": path, "row": item.row})
        size = {"width": width, "height": height}
        images.append({"id": number, "file_name": file, "license": 1, **size})
        annotations.append({"id": number, "image_id": number, **_annotation(item.row)})
    document = {
        "info": {"description": title(source)},
        "licenses": [{"id": 1, "name": source.licence or "None was stated.", "url": source.url}],
        "categories": [_CATEGORY],
        "images": images,
        "annotations": annotations,
    }
    draft.folder.write(f"annotations/{name}.json", [orjson.dumps(document)])
    return rows


def _annotation(row: Row) -> dict[str, Any]:
    corners = (np.array(row["corners"]) + 0.5).round(3)
    shapes = corners, rectangle(0, 0, *row["source_size"])
    area, seen = cv2.intersectConvexConvex(*(cv2.convexHull(s.astype(np.float32)) for s in shapes))
    seen = (corners if seen is None else seen.reshape(-1, 2)).astype(float).round(3)
    in_view = ((corners >= 0) & (corners <= row["source_size"])).all(axis=1)
    polygon = corners if in_view.all() else seen
    return {
        "category_id": 1,
        "iscrowd": 0,
        "segmentation": [polygon.ravel().tolist()],
        "area": round(area, 1),
        "bbox": np.r_[polygon.min(axis=0), np.ptp(polygon, axis=0)].round(3).tolist(),
        "keypoints": [
            value
            for corner, is_seen in zip(corners.tolist(), in_view, strict=True)
            for value in (*corner, _IN_VIEW if is_seen else _OUT_OF_VIEW)
        ],
        "num_keypoints": 4,
        **{column: row[column] for column in _REPEATED},
    }


FORMAT = Format(
    _write,
    _LAYOUT,
    takes=lambda items: [item for item in items if item.place],
    has_printed=False,
    needs="photos of whole cards",
)
