"""The formats, by the name that `--format` takes. Light to import, for the help."""

from importlib import import_module
from typing import TYPE_CHECKING

from pcdata.model.errors import PcdataError

if TYPE_CHECKING:
    from pcdata.lab.release.draft import Format

DEFAULT_FORMAT = "imagefolder"
FORMATS = {  # each with the module here that defines its FORMAT
    "imagefolder": "image_folder",
    "authors": "authors",
    "fiftyone": "fiftyone_dataset",
    "coco": "coco",
    "docface": "docface",
}


def find_format(name: str) -> "Format":
    if name.lower() not in FORMATS:
        raise PcdataError(f"There is no format '{name}'. Use: {', '.join(FORMATS)}.")
    return import_module(f"{__package__}.{FORMATS[name.lower()]}").FORMAT
