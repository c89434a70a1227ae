import json

import cv2
import pytest
from typer.testing import CliRunner

from pcdata.cli.app import app
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.lab.calibration.simulate import simulate
from pcdata.model.errors import PcdataError
from pcdata.simulation.portraits import draw_portrait


@pytest.fixture
def pictures(tmp_path):
    small = cv2.resize(draw_portrait(0), (80, 100))
    (tmp_path / "in/ann/old").mkdir(parents=True)
    (tmp_path / "in/ann/old/a.jpg").write_bytes(jpeg_bytes(small))
    (tmp_path / "in/ann/old/a.png").write_bytes(png_bytes(small))
    (tmp_path / "in/loose.png").write_bytes(png_bytes(small))
    return tmp_path / "in"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_versions_keep_the_folders_say_so_and_are_recorded(pictures, tmp_path):
    (pictures / "broken.jpg").write_bytes(b"not a picture")
    made = simulate(pictures, tmp_path / "out", count=4, frames_per_print=2)
    rows = [json.loads(line) for line in made.record.read_text().splitlines()]
    assert (made.written, list(made.skipped)) == (12, ["broken.jpg"])
    assert len({row["file"] for row in rows}) == len(list(made.out.rglob("*.png"))) == 12
    assert rows[0]["file"] == "ann/old/a.jpg-simulated-office-laser-0-0001.png"
    assert read_image(made.out / rows[-1]["file"]).shape == (100, 80, 3)
    first, second, third = (row["parameters"] for row in rows[:3])
    assert first["print"] == second["print"] != third["print"]
    assert first["capture"] != second["capture"]


def test_the_same_seed_gives_the_same_bytes_with_any_number_of_workers(pictures, tmp_path):
    for jobs in (1, 2):
        simulate(pictures, tmp_path / str(jobs), count=25, seed=5, jobs=jobs)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert len(set(contents(tmp_path / "1").values())) == 3 * 25 + 1


def test_more_pictures_or_versions_leave_the_earlier_ones_as_they_were(pictures, tmp_path):
    simulate(pictures, tmp_path / "few", count=2)
    (pictures / "added.png").write_bytes((pictures / "loose.png").read_bytes())
    simulate(pictures, tmp_path / "more", count=3)
    few, more = contents(tmp_path / "few"), contents(tmp_path / "more")
    assert all(more[name] == content for name, content in few.items() if name.suffix == ".png")


def test_mistakes_are_refused_before_anything_is_written(pictures, tmp_path):
    out = tmp_path / "out"
    for words, folder, target, options in [
        ("elsewhere", pictures, pictures / "out", {}),
        ("no folder", tmp_path / "missing", out, {}),
        ("no rig", pictures, out, {"rig": "missing"}),
        ("from 5 to 1000", pictures, out, {"picture_mm": 0}),
    ]:
        with pytest.raises(PcdataError, match=words):
            simulate(folder, target, **options)
        assert not target.exists()


def test_the_commands_list_preview_and_simulate(pictures, tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    assert {"name": "id-chip", "basis": "literature"}.items() <= next(
        rig for rig in run("rigs")["rigs"] if rig["name"] == "id-chip"
    ).items()
    run("preview", "screen", "--out", tmp_path / "sheet.jpg", "--picture", pictures / "loose.png")
    assert read_image(tmp_path / "sheet.jpg").shape[0] > 900
    assert run("simulate", pictures, "--count", 2, "--out", tmp_path / "out")["written"] == 6
