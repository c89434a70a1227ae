"""The folders that Shi and Jain's DocFace code reads."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import orjson

from pcdata.biometrics.landmarks import aligned_face
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.release.draft import Draft, Format
from pcdata.lab.release.pictures import face_pixels
from pcdata.lab.release.rows import Row
from pcdata.lab.release.selection import GENUINE_PARTS, Item
from pcdata.lab.release_reader import METADATA, NO_SPLIT

_LAYOUT = """
`train/SUBJECT/` and `test/SUBJECT/` hold the first part's ID photos (`A001.jpg`, ...) and the
subject's selfies (`B001.jpg`, ...), aligned by five landmarks to 96 × 112 pixels. Any other part
has its own folder, with the selfies again. `metadata.jsonl` describes every picture.

In the `config/finetune.py` of <https://github.com/seasonSH/DocFace>:

```py
train_dataset_path = "FOLDER/train"
test_dataset_path = "FOLDER/test"
```
"""


def _takes(items: list[Item]) -> list[Item]:
    """Their loader stops at a subject who lacks either kind of picture."""
    aligned = [item for item in items if item.row["landmarks"] and item.row["split"] != NO_SPLIT]
    selfies = [item for item in aligned if item.part == "selfies"]
    photos = [item for item in aligned if item.part in GENUINE_PARTS]
    both = {i.row["subject"] for i in selfies} & {i.row["subject"] for i in photos}
    return [item for item in photos + selfies if item.row["subject"] in both]


def _write(draft: Draft) -> None:
    def rows() -> Iterator[Row]:
        counts: Counter[str] = Counter()
        for part, letter, item in _places(draft.items):
            start = f"{draft.prefix(part)}{item.row['split']}/{item.row['subject']}/{letter}"
            counts[start] += 1
            name = f"{start}{counts[start]:03d}.jpg"
            draft.folder.add_picture(name, partial(_aligned_jpeg, draft.settings, item))
            yield {"file_name": name, "row": item.row}

    draft.write_table(METADATA, rows(), [c for c in draft.columns() if c != "landmarks"])


def _places(items: list[Item]) -> Iterator[tuple[str, str, Item]]:
    photos = [item for item in items if item.part != "selfies"]
    yield from ((item.part, "A", item) for item in photos)
    pictured = {(item.part, item.row["subject"]) for item in photos}
    for item in items[len(photos) :]:
        parts = (part for part in GENUINE_PARTS if (part, item.row["subject"]) in pictured)
        yield from ((part, "B", item) for part in parts)


def _aligned_jpeg(settings: AnalysisSettings, item: Item) -> bytes:
    landmarks = np.array(orjson.loads(item.row["landmarks"]))  # a row holds JSON
    aligned = aligned_face(face_pixels(settings, item), landmarks, "paper")
    return jpeg_bytes(aligned, simulated=item.row["origin"] == "simulated")


FORMAT = Format(
    _write,
    _LAYOUT,
    takes=_takes,
    has_printed=False,
    needs="subjects with both a genuine card and a selfie",
    has_selfies=True,
)
