"""Pretrained models, selfies, several matchers, and the files for a paper."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import pcdata
from pcdata.biometrics.matchers.l1 import L1Matcher
from pcdata.biometrics.matchers.onnx_model import OnnxMatcher
from pcdata.cli.app import app
from pcdata.lab.evaluation.tables import Number, ResultTable
from pcdata.model.errors import PcdataError

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
EVERYONE = {"against": "selfies", "protocol": "everyone"}


def save_model(path, shape=("n", 3, 112, 112), steps=("AveragePool", "Tanh", "Flatten")):
    """By default a coarse thumbnail, which saturates unless pixels lie between -1 and 1."""
    helper, cells = onnx.helper, {"kernel_shape": [8, 8], "strides": [8, 8]}
    nodes = [
        helper.make_node(step, [f"v{n}"], [f"v{n + 1}"], **(cells if "Pool" in step else {}))
        for n, step in enumerate(steps)
    ]
    ends = [("v0", shape), (f"v{len(steps)}", None)]
    first, last = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in ends)
    graph, operators = (
        helper.make_graph(nodes, "face", [first], [last]),
        helper.make_opsetid("", 13),
    )
    onnx.save(helper.make_model(graph, opset_imports=[operators], ir_version=8), path)
    return path


def test_one_command_compares_matchers_beside_their_digital_baselines(study, with_figures):
    words = ["evaluate", study, "--matcher", save_model(study.parent / "tiny.onnx")]
    words += ["--matcher", "card", "--against", "selfies", "--protocol", "everyone", "--json"]
    result = json.loads(CliRunner().invoke(app, list(map(str, words))).stdout)
    first, second = result["matchers"]
    assert [first["matcher"], second["matcher"]] == ["tiny.onnx", "card"]
    assert all(result[key] == first[key] for key in ("eer", "d_prime", "digital", "groups"))
    assert [second[key] for key in ("subjects", "genuine", "impostor")] == [8, 32, 32 * 7]
    assert [second["digital"][key] for key in ("genuine", "impostor")] == [8, 8 * 7]
    assert [group["name"] for group in second["groups"]["device"]] == ["phone", "scanner"]

    folder = Path(result["report"]).parent
    printed, digital = (
        np.loadtxt(folder / f"matcher-2/{name}genuine.txt", usecols=2) for name in ("", "digital-")
    )
    assert second["shift"]["value"] == pytest.approx(printed.mean() - digital.mean(), abs=1e-6)
    assert {p.relative_to(folder).as_posix() for p in folder.rglob("*.*")} == set(result["files"])
    assert (folder / "figures/shift-card.pdf").read_bytes().startswith(b"%PDF")
    rows = list(csv.DictReader((folder / "tables/rates.csv").read_text("utf-8-sig").splitlines()))
    assert [row["Picture"] for row in rows] == ["digital", "printed"] * 2
    assert float(rows[3]["d prime high"]) == second["intervals"]["d_prime"][1]
    page = (folder / "report.html").read_text("utf-8")
    assert page.index(result["finding"][:40]) < page.index("<table>")
    assert not re.search(r"\b([\d.]+%) to \1", page)


def test_a_picture_is_embedded_once_for_a_model_and_its_settings(study, tmp_path):
    model = save_model(tmp_path / "tiny.onnx")
    first = pcdata.evaluate(study, model, against="selfies", folds=2)
    assert first.embedded == 32 + 8 + 8 + 8  # captures, selfies, originals and their altered copies
    (cache,) = (path for path in study.glob("cache/features/*.rows") if "alt" not in path.name)
    with cache.open("r+b") as file:
        file.truncate(cache.stat().st_size - 5)
    mended = pcdata.evaluate(study, model, against="selfies", folds=2)
    assert (mended.embedded, mended.d_prime) == (1, first.d_prime)
    assert pcdata.evaluate(study, model.rename(tmp_path / "moved.onnx")).embedded == 0
    (tmp_path / "moved.yaml").write_text("range: [0, 255]")
    wrong = pcdata.evaluate(study, tmp_path / "moved.onnx")
    assert wrong.embedded == 32 + 8 + 8
    assert re.search(r"cannot tell the digital originals apart.*moved\.yaml", wrong.warnings[0])


def test_a_matcher_that_learns_nothing_describes_each_face_once(study):
    class Counting(L1Matcher):
        embedder = "the user's own attribute"

        def describe(self, faces):
            seen.extend((faces.role, face) for face in faces.ids)
            return faces.templates

    seen = []
    pcdata.evaluate(study, Counting(), folds=4)
    assert len(seen) == len(set(seen)) == 32 + 8 + 8


@pytest.mark.parametrize(
    ("shape", "settings", "first_values"),
    [
        (("n", 3, 112, 112), "", [1, 1, 1]),
        ((1, 3, 112, 96), "channels: BGR", [-1, -1, -1]),
        ((4, 64, 64, 3), "range: [0, 255]", [255, 51, 0]),
        (("n", "h", "w", 3), "{range: [0, 1], mean: [0.5, 0, 0], std: [2, 2, 1]}", [0.25, 0.1, 0]),
    ],
)
def test_a_model_gets_the_pixels_that_it_asks_for(tmp_path, shape, settings, first_values):
    (tmp_path / "model.yaml").write_text(settings)
    embedder = OnnxMatcher(save_model(tmp_path / "model.onnx", shape, ["Flatten"])).embedder
    chips = np.full((5, *embedder.size[::-1], 3), (255, 51, 0), np.uint8)
    rows = embedder.encode(chips)
    assert rows.shape == (5, chips[0].size) and rows[4, :3] == pytest.approx(first_values)


def test_a_file_that_is_no_face_model_gets_a_sentence(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(save_model(tmp_path / "whole.onnx").read_bytes()[:60])
    (tmp_path / "whole.yaml").write_text("chanels: bgr")
    save_model(tmp_path / "text.onnx", ("n", 77), ["Tanh"])
    causes = {"none": "no model", "cut": "Cannot load", "text": "colour", "whole": "'channels'"}
    for name, cause in causes.items():
        with pytest.raises(PcdataError, match=cause):
            OnnxMatcher(tmp_path / f"{name}.onnx")


def test_a_run_replaces_the_last_ones_files_and_no_others(study, tmp_path):
    pcdata.evaluate(study, ["learned", "card"], out=tmp_path / "out")
    (tmp_path / "out/tables/mine.csv").write_text("kept")
    result = pcdata.evaluate(study, "l1", out=tmp_path / "out")
    left = {path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*")}
    assert left == {*result.files, "tables", "tables/mine.csv"}


def test_a_release_gives_the_datasets_figures_and_stays_as_it_is(study, tmp_path, monkeypatch):
    model, release = save_model(tmp_path / "tiny.onnx"), tmp_path / "v1"
    pcdata.export(study, out=release, with_originals=True, with_selfies=True, jobs=0)
    before = sorted(release.rglob("*"))
    monkeypatch.chdir(tmp_path)
    ours, theirs = (pcdata.evaluate(n, ["card", model], **EVERYONE) for n in (study, release))
    for own, released in zip(ours.matchers, theirs.matchers, strict=True):
        assert (released.genuine, released.digital.genuine) == (own.genuine, own.digital.genuine)
        assert released.d_prime == pytest.approx(own.d_prime, rel=0.1)
    assert Path(theirs.report).parents[1] == tmp_path / "v1-evaluations"
    # No withdrawal reaches these results, so they hold no face and no description of one.
    assert "image/jpeg" in Path(ours.report).read_text()
    assert "image/jpeg" not in Path(theirs.report).read_text()
    results = Path(theirs.report).parent
    written = {path for path in results.parent.rglob("*") if path.is_file()}
    assert written == {results / name for name in theirs.files}
    with pytest.raises(PcdataError, match="outside it"):
        pcdata.evaluate(release, out=release / "results")
    assert sorted(release.rglob("*")) == before


def test_users_text_stays_text_in_a_spreadsheet_and_in_latex():
    rows = [["=1+1", Number(0, (0, 0.5))], ["50%_a&b \\x", Number(-0.25, None, "score")]]
    table = ResultTable("t", "By\ndevice", ["Device", "FNMR"], rows)
    assert table.as_csv().splitlines() == [
        "Device,FNMR,FNMR low,FNMR high",
        "'=1+1,0,0,0.5",
        "50%_a&b \\x,-0.25,,",
    ]
    assert table.as_latex().splitlines()[5:8] == [
        r"=1+1 & 0\% \\",
        r" & {\scriptsize at most 50\%} \\",
        r"50\%\_a\&b \textbackslash{}x & $-$0.25 \\",
    ]
