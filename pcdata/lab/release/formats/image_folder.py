"""The default: a Hugging Face image folder, with Croissant metadata."""

from pcdata.lab.release.croissant import write_croissant
from pcdata.lab.release.draft import Draft, Format, ReleaseTable
from pcdata.lab.release_reader import METADATA

_LAYOUT = """
Each split of the first part has a folder (`train/`, `test/`) with `faces/`, `cards/` and
`metadata.jsonl`. Any other part has its own, such as `forged/trainset/`, and loads by its name.

```py
datasets.load_dataset("FOLDER")  # or ("FOLDER", "forged")
mlcroissant.Dataset("FOLDER/croissant.json").records("real-train")  # PART-SPLIT
```
"""


def _write(draft: Draft) -> None:
    folders = {}
    files: dict[str, list[dict[str, str]]] = {}
    for table in draft.tables:
        folder = folders[table.part, table.split] = _folder(draft, table)
        rows = (
            draft.add_portrait_and_card(item, folder, "") | {"row": item.row}
            for item in table.items
        )
        draft.write_table(folder + METADATA, rows, draft.columns(table.part))
        files.setdefault(table.part, []).append({"split": table.split, "path": f"{folder}**"})
    draft.front_matter["configs"] = [
        {"config_name": part, "default": number == 0, "data_files": splits}
        for number, (part, splits) in enumerate(files.items())
    ]
    write_croissant(draft, folders)


def _folder(draft: Draft, table: ReleaseTable) -> str:
    """Loaders take every folder named `train`, however deep, so only the main part has one."""
    prefix = draft.prefix(table.part)
    return f"{prefix}{table.split}set/" if prefix else f"{table.split}/"


FORMAT = Format(_write, _LAYOUT)
