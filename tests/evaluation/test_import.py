import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from pcdata.cli.app import app
from pcdata.imaging.encode import png_bytes
from pcdata.lab.ingestion.import_folders import filed_subjects, unpacked
from pcdata.lab.pipeline.portraits import analyse_portrait
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation
from pcdata.model.progress import silent
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store


def rows(dataset):
    lines = (dataset / "manifest.jsonl").read_text().splitlines()
    return {row["source"]: row for row in map(json.loads, lines)}


def test_the_authors_layout_keeps_its_split(imported):
    found = rows(imported)
    assert len(found) == 24
    for source, row in found.items():
        person = int(source.partition("-")[0])
        split = "train" if person < 5 else "test"
        assert (row["subject"], row["split"], row["status"]) == (f"p{person}", split, "accepted")
        assert row["origin"] == "imported" and (imported / row["face"]).is_file()


def test_importing_again_changes_nothing(imported):
    before = (imported / "manifest.jsonl").read_bytes()
    run = CliRunner().invoke(
        app, ["import", str(imported), str(imported.parent / "files"), "--json"]
    )
    assert [json.loads(run.stdout)[key] for key in ("new", "accepted")] == [0, 24]
    assert (imported / "manifest.jsonl").read_bytes() == before


def test_a_misfiled_capture_waits_for_a_person(shoot, tmp_path):
    files = shoot.authors_layout(tmp_path / "files", [0, 1], [2], seeds=[0])
    shoot.capture(files / "traininputfaces/p0/moved.jpg", person=2, seed=5)
    result = shoot.take(tmp_path / "lab", files)
    doubts = {doubt.source: (doubt.subject, doubt.likely_subject) for doubt in result.misfiled}
    assert doubts == {"moved.jpg": ("p0", "p2")}
    row = rows(tmp_path / "lab")["moved.jpg"]
    assert (row["status"], row["subject"]) == ("review", "p0") and "p2" in row["advice"]

    store, relabel = Store(tmp_path / "lab"), Curation(original_id=row["candidates"][0])
    source = store.sources[row["source_sha256"]]
    finding = analyse_portrait(store, source, row["sample_id"], relabel, "")
    assert (finding.problem, finding.subject_id) == (None, store.subject_id("p2"))


def test_plain_folders_with_all_that_can_be_wrong_in_them(shoot, tmp_path):
    originals, captures = tmp_path / "files/originals", tmp_path / "files/captures"
    shoot.original(originals / "ana/first.jpg", 0)
    shoot.original(originals / "ana/second.jpg", 0, variant=1)
    shoot.original(originals / "rui.jpg", 1)
    (originals / "broken.jpg").write_bytes(b"not a picture")
    shoot.capture(captures / "Ana/of-second.jpg", 0, 0, variant=1)
    shoot.capture(captures / "rui/rui.jpg", 1, 0)
    shoot.capture(captures / "nobody/orphan.jpg", 2, 0)
    (captures / "rui/copy.jpg").write_bytes((captures / "Ana/of-second.jpg").read_bytes())
    (captures / "rui/torn.jpg").write_bytes(b"\xff\xd8 torn")
    (captures / "rui/blank.png").write_bytes(png_bytes(np.zeros((200, 160, 3), np.uint8)))

    result = shoot.take(tmp_path / "lab", tmp_path / "files")
    assert (result.subjects, result.accepted, result.rejected) == (2, 2, 2)
    named = {
        str(originals / "broken.jpg"),
        "the captures of nobody",
        str(captures / "rui/copy.jpg"),
    }
    assert set(result.left_out) == named
    found = rows(tmp_path / "lab")
    printed = Store(tmp_path / "lab").originals[found["of-second.jpg"]["original_id"]]
    assert (printed.name, found["blank.png"]["reason"]) == ("ana/second.jpg", "no-face")


def test_the_originals_may_lie_elsewhere(shoot, tmp_path):
    shoot.original(tmp_path / "faces/ana.jpg", 0)
    shoot.capture(tmp_path / "shots/ana/1.jpg", 0, 0)
    (subject,) = filed_subjects(tmp_path / "shots", tmp_path / "faces")
    assert (subject.name, len(subject.originals), len(subject.captures)) == ("ana", 1, 1)


def test_loose_simulated_pictures_are_filed_under_the_picture_that_they_came_from(shoot, tmp_path):
    shoot.original(tmp_path / "faces/ana-2.jpg", 0)
    for number in (1, 2):
        shoot.capture(tmp_path / f"made/ana-2-simulated-office-laser-1-000{number}.jpg", 0, number)
    (subject,) = filed_subjects(tmp_path / "made", tmp_path / "faces")
    assert (subject.name, len(subject.originals), len(subject.captures)) == ("ana-2", 1, 2)


def test_an_archive_is_unpacked_where_erasure_looks_and_leaves_nothing(shoot, tmp_path):
    shoot.original(tmp_path / "faces/ana.jpg", 0)
    archive = Path(shutil.make_archive(tmp_path / "faces", "zip", tmp_path / "faces"))
    with unpacked(archive, lab := tmp_path / "new/lab", silent) as files:
        assert (files / "ana.jpg").exists() and files.is_relative_to(Derived.ARRIVING.within(lab))
    assert not lab.parent.exists()


def test_a_wrong_folder_makes_no_dataset(shoot, tmp_path):
    with pytest.raises(PcdataError, match="no folder"):
        shoot.take(tmp_path / "lab", tmp_path / "missing")
    with pytest.raises(PcdataError, match="originals/SUBJECT"):
        shoot.take(tmp_path / "lab", tmp_path)
    with pytest.raises(PcdataError, match="p1 is in two splits"):
        shoot.take(tmp_path / "lab", shoot.authors_layout(tmp_path / "files", [1], [1], seeds=[0]))
    assert not (tmp_path / "lab").exists()


def test_a_subject_cannot_change_split(imported, shoot, tmp_path):
    with pytest.raises(PcdataError, match="p0 is a train subject in lab"):
        shoot.take(imported, shoot.authors_layout(tmp_path, [], [0], seeds=[9]))
