import json

import numpy as np
import pytest
from typer.testing import CliRunner

from pcdata.cli.app import app
from pcdata.imaging.encode import png_bytes
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store


def run(*words, **options):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False, **options)


@pytest.fixture
def blank(tmp_path):
    path = tmp_path / "blank.png"
    path.write_bytes(png_bytes(np.zeros((60, 80), np.uint8)))
    return path


def test_ingest_amend_and_forget(tmp_path, blank):
    lab = Store.create(tmp_path / "lab", "").root
    assert "Would store 1 new file" in run("ingest", lab, blank, "--dry-run").stdout
    assert "stored and verified" in run("ingest", lab, blank, "--device", "a").stdout
    assert json.loads(run("ingest", lab, blank, "--json").stdout)["known"] == 1
    run("batches", lab, "--amend", 1, "--device", "phone-2")
    assert "phone-2" in run("batches", lab).stdout
    with pytest.raises(PcdataError, match="Nothing was changed"):
        run("forget", lab, "blank.png", input="n\n")
    assert Store(lab).sources.keys()
    assert "Deleted 1 file" in run("forget", lab, "blank.png", input="y\n").stdout
    assert not Store(lab).sources.keys()


def test_rectify_gives_a_negative_verdict(blank):
    result = run("rectify", blank, "--reference", blank, "--json")
    assert result.exit_code == 1 and json.loads(result.stdout)["corners"] is None
