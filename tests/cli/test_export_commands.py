import json

import pytest
from typer.testing import CliRunner

from pcdata.cli.app import app
from pcdata.model.errors import PcdataError


def run(*words, **options):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False, **options)


def test_export_asks_before_it_passes_on_barred_faces(built, tmp_path, edit_recipe):
    edit_recipe(built, source={"redistribution": False})
    with pytest.raises(PcdataError, match="Nothing was changed"):
        run("export", built, "--out", tmp_path / "v1", input="n\n")
    assert not (tmp_path / "v1").exists()
    said = run("export", built, "--out", tmp_path / "v1", input="y\n")
    assert "no redistribution" in said.stderr and "23 samples" in said.stdout
    assert "--reveal device" in said.stdout
    again = run("export", built, "--out", tmp_path / "v2", "--yes", "--reveal", "device", "--json")
    assert json.loads(again.stdout)["withheld"] == []


def test_withdraw_lists_asks_and_names_the_releases(built, tmp_path, faces):
    run("export", built, "--out", tmp_path / "v1")
    assert (
        "several.jpg (keeps 2 samples)" in run("withdraw", built, "subject-a", "--dry-run").stdout
    )
    with pytest.raises(PcdataError, match="Nothing was changed"):
        run("withdraw", built, "subject-a", input="")
    said = run("withdraw", built, "subject-a", "--jobs", 1, input="y\n")
    assert "card-1-a.jpg" in said.stderr and "Erased subject-a" in said.stdout
    assert str(tmp_path / "v1") in said.stdout and str(faces) in said.stdout
    assert json.loads(run("withdraw", built, "subject-a", "--json").stdout)["already_withdrawn"]
