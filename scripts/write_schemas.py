"""JSON Schema for each file that pcdata reads or writes. `make schemas` writes them."""

import json

from pydantic import BaseModel

from pcdata.card.design.design import Design
from pcdata.fiftyone_app.copies import Place
from pcdata.lab.evaluation.results import Detection, Evaluation
from pcdata.lab.release.pair_lists import ReleasedOriginal
from pcdata.lab.release.rows import ReleaseRow
from pcdata.model import records
from pcdata.model.events import JournalFile
from pcdata.model.layout import Layout
from pcdata.model.package_data import shipped_folder
from pcdata.model.print_files import PrintedCards, Verifier
from pcdata.model.recipe import Recipe
from pcdata.model.sample import Sample
from pcdata.simulation.rig import Rig

MODELS: dict[str, type[BaseModel]] = {
    "recipe": Recipe,
    "layout-file": Design,
    "rig": Rig,
    "manifest": Sample,
    "cards": PrintedCards,
    "verifier": Verifier,
    "store-dataset": records.DatasetRecord,
    "store-subject": records.SubjectRecord,
    "store-original": records.OriginalRecord,
    "store-picture": records.PictureRecord,
    "store-layout": Layout,
    "store-name": records.NameRecord,
    "store-card": records.CardRecord,
    "store-source": records.SourceRecord,
    "store-journal": JournalFile,
    "store-fiftyone": Place,
    "evaluation-result": Evaluation,
    "detection-result": Detection,
    "release-metadata": ReleaseRow,
    "release-originals": ReleasedOriginal,
}
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schema_files() -> dict[str, str]:
    return {
        f"{name}.schema.json": json.dumps(_DIALECT | model.model_json_schema(), indent=1) + "\n"
        for name, model in MODELS.items()
    }


if __name__ == "__main__":
    for file_name, text in schema_files().items():
        (shipped_folder("schemas") / file_name).write_bytes(text.encode())
