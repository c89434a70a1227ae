"""The folders in which Medvedev et al. published their datasets, which `import` reads."""

from collections.abc import Iterator

from pcdata.lab.release.draft import Draft, Format
from pcdata.lab.release.rows import Row
from pcdata.lab.release_reader import METADATA
from pcdata.model.records import OriginalRecord

_LAYOUT = """
`traininputfaces/SUBJECT/` and `testinputfaces/SUBJECT/` hold the first part's portraits, and
`trainoriginalfaces/` and `testoriginalfaces/` the originals, if they are included. Any other part
has its own folder, such as `forged/`. `metadata.jsonl` describes every portrait.

```sh
pcdata import NAME FOLDER  # needs the originals; add --simulated if the first part is simulated
```
"""


def _write(draft: Draft) -> None:
    def rows() -> Iterator[Row]:
        for item in draft.items:
            folder = f"{draft.prefix(item.part)}{item.row['split']}inputfaces/{item.row['subject']}"
            draft.folder.add_picture(name := f"{folder}/{item.stem}.png", draft.face_picture(item))
            yield {"file_name": name, **draft.add_printed(item), "row": item.row}

    draft.write_table(METADATA, rows(), draft.columns())


def _original_name(original: OriginalRecord, split: str) -> str:
    return f"{split}originalfaces/{original.subject_id}/{original.original_id}.png"


FORMAT = Format(_write, _LAYOUT, original_name=_original_name)
