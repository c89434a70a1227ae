import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml

from pcdata.model.package_data import shipped_folder

SCRIPT = Path(__file__).parents[1] / "scripts/write_schemas.py"


def test_the_shipped_schemas_match_the_models():
    shipped = {path.name: path.read_text() for path in shipped_folder("schemas").iterdir()}
    assert shipped == runpy.run_path(SCRIPT)["schema_files"](), "run `make schemas`"


@pytest.mark.parametrize(
    ("schema", "pattern"),
    [
        ("recipe", "recipe.yaml"),
        ("manifest", "manifest.jsonl"),
        ("cards", "print/cards.json"),
        ("verifier", "print/verifier.json"),
        ("store-dataset", "store/dataset.json"),
        ("store-journal", "store/journal/*.json"),
        ("store-source", "store/sources/*/*.json"),
        *((f"store-{kind}", f"store/{kind}s/*.json") for kind in ("subject", "original", "layout")),
        ("store-card", "store/cards/*.json"),
    ],
)
def test_a_datasets_files_follow_them(built_once, schema, pattern):
    path = min(built_once.glob(pattern))
    if path.suffix == ".jsonl":
        values = map(json.loads, path.read_text().splitlines())
    else:
        values = [(yaml.safe_load if path.suffix == ".yaml" else json.loads)(path.read_text())]
    rules = json.loads((shipped_folder("schemas") / f"{schema}.schema.json").read_text())
    checker = jsonschema.Draft202012Validator(rules)
    assert [error.message for value in values for error in checker.iter_errors(value)] == []
