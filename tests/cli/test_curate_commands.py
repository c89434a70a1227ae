import json
import os
import subprocess
import sys
from datetime import datetime, timedelta, timezone

from typer.testing import CliRunner

import pcdata
from pcdata.cli.app import app
from pcdata.model.errors import PcdataError


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_a_review_from_the_command_line(built):
    queue = json.loads(run("review", built, "--json").stdout)["samples"]
    codeless, swapped = (sample["sample_id"] for sample in queue)
    assert "004 subject-d" in run("relabel", built, codeless).stdout
    assert "subject-d  accepted" in run("relabel", built, codeless, "--to", "004").stdout
    assert "rejected (forged)" in run("reject", built, swapped, "--reason", "forged").stdout
    assert "review (portrait-differs)" in run("undo", built).stdout
    run("accept", built, swapped, "--who", "curator")
    marked = run("annotate", built, swapped, "--tag", "odd", "--note", "see me", "--json")
    assert json.loads(marked.stdout)["samples"][0]["tags"] == ["odd"]
    assert "Nothing needs review" in run("review", built).stdout
    past = run("history", built, swapped).stdout.splitlines()[1:5]
    expected = ("reason: forged", "undo", "curator", "note: see me")
    assert all(words in line for words, line in zip(expected, past, strict=True))


def test_corners_are_given_as_four_points(built):
    sample = json.loads(run("review", built, "--json").stdout)["samples"][0]["sample_id"]
    at = "400,300 1400,300 1400,930 400,930"
    assert "Changed 1 sample" in run("corners", built, sample, "--at", at, "--exact").stdout
    assert isinstance(run("corners", built, sample, "--at", "left").exception, PcdataError)


def test_history_is_in_local_time(built):
    sample = pcdata.review(built).samples[0].sample_id
    pcdata.reject(built, sample, reason="forged")
    when = datetime.fromisoformat(pcdata.history(built, sample).steps[0].when)
    command = [sys.executable, "-m", "pcdata", "history", built, sample]
    shown = subprocess.check_output(command, env=os.environ | {"TZ": "JST-9"}, text=True)
    assert f"{when.astimezone(timezone(timedelta(hours=9))):%Y-%m-%d %H:%M}" in shown
