"""The formats, by the name that `--format` takes."""

from pcdata.model.errors import PcdataError
from pcdata.release.draft import Format
from pcdata.release.formats import authors, coco, docface, fiftyone_dataset, image_folder

FORMATS = {
    "imagefolder": image_folder.IMAGE_FOLDER,
    "authors": authors.AUTHORS,
    "fiftyone": fiftyone_dataset.FIFTYONE,
    "coco": coco.COCO,
    "docface": docface.DOCFACE,
}


def find_format(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise PcdataError(f"There is no format '{name}'. Use: {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]
