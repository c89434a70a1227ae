import json
import shlex
import shutil
from functools import cache

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import pcdata
from pcdata import (
    NeedsConfirming,
    give_picture,
    list_subjects,
    merge_subjects,
    merge_twins,
    rename_subject,
    tell_apart,
)
from pcdata.cli.app import app
from pcdata.imaging.encode import jpeg_bytes
from pcdata.model.errors import PcdataError
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.files import write_atomic
from pcdata.store.store import Store

drawn = cache(draw_portrait)


def save(path, pixels, quality=92):
    write_atomic(path, jpeg_bytes(np.ascontiguousarray(pixels), quality), durable=False)


def cropped(pixels):
    return cv2.resize(pixels[80:-130, 80:-80], None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)


def folder_to_import(folder, split, quality=92, **people):
    for name, person in people.items():
        picture = cropped(drawn(person))
        save(folder / f"{split}/originals/{name}/1.jpg", picture, quality)
        noise = np.random.default_rng(quality).normal(0, 3, picture.shape)
        dull = 0.7 * cv2.GaussianBlur(picture, (0, 0), 1) + 30 + noise
        save(folder / f"{split}/captures/{name}/{folder.name}-{name}.jpg", dull.astype(np.uint8))
    return folder


def labels(root, file="manifest.jsonl"):
    rows = map(json.loads, (root / file).read_text().splitlines())
    return {row["source"]: (row["subject"], row["split"], row["status"]) for row in rows}


def answer(doubt, choice):
    run = CliRunner().invoke(app, shlex.split(doubt.answers[choice])[1:])
    assert run.exit_code == 0, run.exception


def original_of(root, name):
    (key,) = next(s for s in list_subjects(root).subjects if s.name == name).originals
    return key


@pytest.fixture
def first_import(tmp_path):
    files = folder_to_import(tmp_path / "a", "train", s01=1, s02=2)
    assert not pcdata.import_portraits(tmp_path / "set", files, jobs=0).doubts
    return tmp_path / "set"


@pytest.fixture
def own_faces(built, faces, tmp_path, edit_recipe):
    folder = shutil.copytree(faces, tmp_path / "faces")
    edit_recipe(built, originals=str(folder))
    return folder


@pytest.fixture
def with_table(built, edit_recipe):
    """subject-a has no row, and subject-b refuses publication."""
    rows = ["subject,consent,publish", "anna,yes,yes", "subject-b,yes,no", "subject-c,yes,yes"]
    (built / "table.csv").write_text("\n".join(rows))
    edit_recipe(built, subjects="table.csv")
    return built


@pytest.mark.parametrize("change", [cropped, np.fliplr], ids=["cropped", "mirrored"])
def test_cards_names_a_twin_and_keeps_them_in_one_split(built, own_faces, change):
    twin = next(s for s in list_subjects(built).subjects if s.split == "test")
    picture = pcdata.read_image(own_faces / f"{twin.name}.jpg")
    save(own_faces / "newcomer.jpg", change(picture), 60)
    (doubt,) = pcdata.cards(built, jobs=0).doubts
    assert (doubt.kind, doubt.subject, doubt.other) == ("twin", "newcomer", twin.name)
    assert {s.name: s.split for s in list_subjects(built).subjects}["newcomer"] == "test"
    answer(doubt, "One person")
    listed = list_subjects(built)
    merged = next(s for s in listed.subjects if s.name == twin.name)
    assert (merged.other_names, len(merged.cards), listed.doubts) == (["newcomer"], 2, [])
    assert not pcdata.cards(built).new


@pytest.mark.parametrize(
    ("choice", "label"), [("One person", ("s02", "train")), ("Two people", ("x", "test"))]
)
def test_a_partners_copy_waits_in_its_twins_split(first_import, tmp_path, choice, label):
    files = folder_to_import(tmp_path / "b", "test", quality=70, x=2, y=3)
    (doubt,) = pcdata.import_portraits(first_import, files, jobs=0).doubts
    assert labels(first_import)["b-x.jpg"] == ("x", "train", "accepted")
    assert labels(first_import)["b-y.jpg"] == ("y", "test", "accepted")
    assert pcdata.import_portraits(first_import, files, jobs=0).doubts == [doubt]
    answer(doubt, choice)
    assert not pcdata.import_portraits(first_import, files, jobs=0).doubts
    assert labels(first_import)["b-x.jpg"] == (*label, "accepted")


def test_all_twins_merge_at_once_and_namesakes_stay(first_import, tmp_path):
    files = folder_to_import(tmp_path / "b", "train", quality=70, x=1, y=2, s02=3)
    shutil.copy(tmp_path / "a/train/originals/s01/1.jpg", files / "train/originals/x/1.jpg")
    pcdata.import_portraits(first_import, files, jobs=0)
    merge_twins(first_import, jobs=0)
    (doubt,) = pcdata.import_portraits(first_import, files, jobs=0).doubts
    found = labels(first_import)
    assert [found[f"b-{name}.jpg"][0] for name in ("x", "y", "s02")] == ["s01", "s02", "s02~2"]
    assert doubt.kind == "namesake"


def test_giving_the_shared_picture_back_ends_the_doubt(first_import, tmp_path):
    pcdata.import_portraits(first_import, folder_to_import(tmp_path / "b", "test", 70, x=2), jobs=0)
    give_picture(first_import, "x/1.jpg", "s02", jobs=0)
    assert labels(first_import)["b-x.jpg"] == ("s02", "train", "accepted")
    assert not list_subjects(first_import).doubts


def test_a_namesake_is_kept_apart(first_import, tmp_path):
    files = folder_to_import(tmp_path / "b", "train", quality=70, s01=1, s02=3)
    for new in (2, 0):
        result = pcdata.import_portraits(first_import, files, jobs=0)
        assert (result.new, result.subjects) == (new, 3)
        assert [(d.kind, d.subject, d.other) for d in result.doubts] == [
            ("namesake", "s02~2", "s02")
        ]
    found = labels(first_import)
    assert [found[f][0] for f in ("b-s01.jpg", "a-s02.jpg", "b-s02.jpg")] == ["s01", "s02", "s02~2"]
    tell_apart(first_import, "s02~2", "s02")
    rename_subject(first_import, "s02~2", "rui")
    result = pcdata.import_portraits(first_import, files, jobs=0)
    assert (result.subjects, result.doubts, result.left_out) == (3, [], {})


def test_an_imported_original_takes_its_captures_along_even_into_erasure(first_import, tmp_path):
    give_picture(first_import, "s02/1.jpg", "rui", new=True, jobs=0)
    assert labels(first_import)["a-s02.jpg"][::2] == ("rui", "accepted")
    pcdata.withdraw(first_import, "rui", jobs=0)
    assert pcdata.import_portraits(first_import, tmp_path / "a", jobs=0).new == 0
    assert [o.name for o in Store(first_import).originals.all().values()] == ["s01/1.jpg"]
    assert list(labels(first_import)) == ["a-s01.jpg"]


def test_a_renamed_file_points_to_rename(built, own_faces):
    (own_faces / "subject-a.jpg").rename(own_faces / "anna.jpg")
    before = labels(built)["card-1-a.jpg"]
    (doubt,) = pcdata.cards(built).doubts
    answer(doubt, "One person")
    issued = pcdata.cards(built)
    assert (issued.new, issued.doubts, issued.problems) == ([], [], {})
    assert labels(built)["card-1-a.jpg"] == ("anna", *before[1:])
    assert json.loads((built / "print/cards.json").read_text())["cards"][0]["subject"] == "anna"


def test_swapped_files_point_to_give(built, own_faces):
    a, b = own_faces / "subject-a.jpg", own_faces / "subject-b.jpg"
    contents = a.read_bytes(), b.read_bytes()
    b.write_bytes(contents[0])
    a.write_bytes(contents[1])
    for doubt in pcdata.cards(built).doubts:
        answer(doubt, f"It shows {doubt.subject}")
    found = labels(built)
    assert [found[f"card-{n}-a.jpg"][::2] for n in (1, 2)] == [
        ("subject-b", "accepted"),
        ("subject-a", "accepted"),
    ]
    issued = pcdata.cards(built)
    assert (issued.new, issued.doubts) == ([], [])


def test_a_replaced_file_is_named_unless_it_is_the_same_picture(built, own_faces):
    save(own_faces / "subject-a.jpg", cropped(drawn(0)))
    save(own_faces / "subject-b.jpg", drawn(20))
    (doubt,) = pcdata.cards(built, jobs=0).doubts
    assert (doubt.kind, doubt.subject) == ("replaced", "subject-b")
    answer(doubt, "Both show subject-b")
    assert not pcdata.cards(built).doubts


def test_a_no_never_becomes_a_yes_unnoticed(with_table):
    root, entries = with_table, Store(with_table).journal.entries()
    with pytest.raises(NeedsConfirming, match="printed or published"):
        rename_subject(root, "subject-a", "anna")
    with pytest.raises(NeedsConfirming, match="may not be published"):
        give_picture(root, "subject-b.jpg", "subject-c")
    with pytest.raises(NeedsConfirming, match="subject-a"):
        merge_subjects(root, "subject-a", "subject-c")
    assert Store(root).journal.entries() == entries
    assert "no longer be published" in merge_subjects(root, "subject-b", "subject-c").notes[0]
    rename_subject(root, "subject-a", "anna", confirmed=True)
    publish = {s.name: s.publish for s in list_subjects(root).subjects}
    assert (publish["anna"], publish["subject-c"]) == (True, False)


def test_the_twin_of_somebody_who_refuses_is_not_published(with_table, own_faces):
    save(own_faces / "anna.jpg", cropped(drawn(1)))
    (doubt,) = pcdata.cards(with_table, jobs=0).doubts
    assert not next(s for s in list_subjects(with_table).subjects if s.name == "anna").publish
    answer(doubt, "Two people")
    assert next(s for s in list_subjects(with_table).subjects if s.name == "anna").publish


@pytest.mark.parametrize(
    ("verb", "what"), [(merge_subjects, "subject-h"), (give_picture, "subject-h.jpg")]
)
def test_what_goes_to_a_withdrawn_person_is_erased(built, verb, what):
    original = original_of(built, "subject-h")
    pcdata.withdraw(built, "subject-i", jobs=0)
    with pytest.raises(NeedsConfirming, match="erased for good"):
        verb(built, what, "subject-i", jobs=0)
    assert "card-8-a.jpg" in labels(built)
    assert "cards 8" in " ".join(verb(built, what, "subject-i", confirmed=True, jobs=0).notes)
    assert not pcdata.build(built, jobs=0).cards.new
    assert "card-8-a.jpg" not in labels(built) and not list(built.rglob(f"{original}*"))


def test_a_misfiled_selfie_is_named_and_stays_until_given(issued, tmp_path, monkeypatch):
    from pcdata.lab.people.selfies import selfies_like

    # Drawn faces are alike to a network that learned on photos.
    monkeypatch.setattr("pcdata.biometrics.same_person.installed_model", lambda name: None)
    save(tmp_path / "selfies/subject-a/right.jpg", drawn(0, 1))
    save(tmp_path / "selfies/subject-a/wrong.jpg", drawn(1, 1))
    pcdata.ingest(issued, tmp_path / "selfies", selfies=True)
    (doubt,) = pcdata.build(issued, jobs=0).doubts
    assert (doubt.pictures, doubt.other) == (("wrong.jpg",), "subject-b")
    assert labels(issued, "selfies.jsonl")["wrong.jpg"][::2] == ("subject-a", "accepted")
    store = Store(issued)
    assert selfies_like(store, store.subject_id("subject-b")) == [doubt]
    answer(doubt, "It is subject-b")
    assert labels(issued, "selfies.jsonl")["wrong.jpg"][0] == "subject-b"
    assert not list_subjects(issued).doubts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rename subject-a", "rename OLD NEW"),
        ("rename subject-a subject-b", "merge subject-a subject-b"),
        ("rename subject-a ../up", "cannot be a name"),
        ("merge subjekt-a subject-b", "Did you mean"),
        ("give card-1-a.jpg subject-b", "no original, selfie or imported portrait"),
        ("differ subject-a SUBJECT-A", "are one subject"),
    ],
)
def test_a_slip_is_explained(issued, words, message):
    error = CliRunner().invoke(app, ["subjects", str(issued), *words.split()]).exception
    assert isinstance(error, PcdataError) and message in str(error)
