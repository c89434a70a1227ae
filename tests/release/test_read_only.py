"""The reading verbs on a folder that cannot be written, not even by root."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pcdata

READ = """
import sys
from typer.testing import CliRunner
import pcdata
from pcdata.cli.app import app

name, out = sys.argv[1:]
dataset = pcdata.open(name)
accepted = list(dataset.samples(status="accepted"))
needs = {"history": [accepted[0].sample_id], "export": ["--out", out, "--jobs", "1", "--yes"]}
for verb in ("status", "review", "history", "batches", "subjects", "export"):
    result = CliRunner().invoke(app, [verb, name, *needs.get(verb, ())], catch_exceptions=False)
    assert result.exit_code == 0, (verb, result.output)
assert "is read-only" in result.output
assert "is read-only" in str(CliRunner().invoke(app, ["build", name]).exception)
print(*(dataset.face(sample).shape[0] for sample in accepted))
"""
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] * IS_ROOT


@pytest.mark.skipif(os.name == "nt" or (IS_ROOT and not shutil.which("setpriv")), reason="no modes")
@pytest.mark.parametrize("state", ["without cache", "format 1"])
def test_reading_verbs_work_on_a_read_only_folder_and_leave_nothing(state, tmp_path, monkeypatch):
    for variable in ("XDG_STATE_HOME", "HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    stored, root = Path(__file__).parents[1] / "stored/format-1", tmp_path / "dataset"
    shutil.copytree(stored / "dataset", root)
    if state == "without cache":
        pcdata.build(root, jobs=0)
        shutil.rmtree(root / "cache")
    (scratch := tmp_path / "tmp").mkdir()
    subprocess.run(["chmod", "-R", "a-w", root], check=True)
    try:
        command = [*AS_A_USER, sys.executable, "-c", READ, root, tmp_path / "release"]
        env = os.environ | {"TMPDIR": str(scratch)}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    finally:
        subprocess.run(["chmod", "-R", "u+w", root], check=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == len(list((tmp_path / "release").rglob("faces/*"))) > 0
    assert not list(scratch.iterdir())
    subject = next(pcdata.open(tmp_path / "release").samples()).subject
    for _ in range(2):  # once it can be written to, it learns of the release, and only once
        (release,) = pcdata.withdraw(root, subject, dry_run=True, jobs=0).releases
        assert release.folder == tmp_path / "release"
