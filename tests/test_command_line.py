import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import typer

import pcdata
from pcdata.cli.app import app, main
from pcdata.imaging.encode import jpeg_bytes


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*words):
        monkeypatch.setattr(sys, "argv", ["pcdata", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return command


def test_from_faces_to_a_verified_sample(run, faces, tmp_path, artwork, photograph):
    lab, photo = tmp_path / "my lab", tmp_path / "Photo é.JPG"
    suggested = run("init", lab, "--originals", faces)[1].split("`")[1]
    assert shlex.split(suggested) == ["pcdata", "cards", str(lab)]
    assert "Issued 10 cards" in run("cards", lab)[1]
    assert "no photos" in run("build", lab)[1]
    photo.write_bytes(jpeg_bytes(photograph([artwork(lab, 4)])[0]))
    assert [run(verb, lab, photo)[0] for verb in ("pilot", "ingest")] == [0, 0]
    assert "out of date" in run("status", lab)[1]
    assert json.loads(run("build", lab, "--json", "--jobs", 1)[1])["counts"]["accepted"] == 1
    assert "1 of 100 real captures" in run("status", lab)[1]
    verifier = ["--verifier", lab / "print/verifier.json", "--json"]
    for picture, expected in (
        (photo, (0, "genuine")),
        (faces / "subject-a.jpg", (1, "unreadable")),
    ):
        status, out, _ = run("verify", picture, *verifier)
        assert (status, json.loads(out)["verdict"]) == expected


@pytest.mark.parametrize("verb", ["cards", "build", "status", "evaluate", "fsck", "review"])
def test_a_wrong_path_gets_one_sentence(run, tmp_path, verb):
    status, out, errors = run(verb, tmp_path / "typo", "--json")
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert "pcdata init" in errors


def test_doctor_names_the_fix(run, monkeypatch):
    monkeypatch.setattr("pcdata.biometrics.dlib_models.installed_model", lambda name: None)
    status, out, _ = run("doctor")
    assert status == 1
    assert "libdlib-data" in out


def test_help_loads_no_heavy_library():
    code = "import sys, pcdata.cli.app; print(*{'numpy', 'pydantic', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_help_shows_no_python_type(run):
    for words in ([], *([name] for name in typer.main.get_command(app).commands)):
        status, out, _ = run(*words, "--help")
        assert status == 0 and "--help" in out and not re.search("<[a-z]", out), words


def test_every_verb_can_be_imported():
    assert all(getattr(pcdata, name) for name in pcdata.__all__)


def test_evaluate_leaves_a_users_own_pair_list_alone(run, built, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/pairs.csv").write_text("left,right\n")
    assert run("evaluate", built, "--out", tmp_path / "mine")[0] == 2
    assert (tmp_path / "mine/pairs.csv").read_text() == "left,right\n"


def test_no_color_leaves_no_escape_code_in_a_terminal(issued):
    pty, shown = pytest.importorskip("pty"), []
    plain = {"PATH": os.environ["PATH"], "TERM": "xterm-256color", "NO_COLOR": "1"}
    for words in (["cards", "--help"], ["fsck", issued]):
        screen, terminal = pty.openpty()
        command = [sys.executable, "-m", "pcdata", *words]
        subprocess.run(command, stdout=terminal, stderr=terminal, env=plain, check=True)
        shown.append(os.read(screen, 1 << 16))
        os.close(screen), os.close(terminal)
    assert all(shown) and b"\x1b" not in b"".join(shown)
