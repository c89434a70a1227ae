"""Passport photos, a lab's own pictures and recaptures, in a release."""

import json
import shutil

import cv2
import numpy as np
import pytest

import pcdata
from pcdata.card.design.drawing import region
from pcdata.card.design.house_style import PASSPORT
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.erasure.copies import BLANK
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

PEOPLE = "subject,publish,card text,town\na,yes,Ana Quiroga,\nb,yes,,\nc,yes,,\nd,{},,Umea\n"
PICTURES = "file,subject,kind,pictured,tool\nab.jpg,a,morph,{},Zaragoza\nac.jpg,a,Blend,a+c,\n"


def is_blank(card, rect_mm):
    card = cv2.resize(card, None, None, *[20 * PASSPORT.size_mm[0] / card.shape[1]] * 2)
    return np.percentile(abs(region(card, rect_mm).astype(int) - BLANK), 99.9) <= 3


def on_a_desk(cards):
    photo = np.full((1000, 600 * len(cards), 3), 90, np.uint8)
    for at, card in enumerate(cards):
        small = cv2.resize(card, (468, 775), interpolation=cv2.INTER_AREA)
        photo[100:875, 600 * at + 60 :][:, :468] = cv2.convertScaleAbs(small, alpha=0.8, beta=20)
    lamp = np.linspace(0.85, 1, len(photo))[:, None, None]
    return jpeg_bytes(np.uint8(lamp * cv2.GaussianBlur(photo, (0, 0), 0.7)))


@pytest.fixture(scope="module")
def shot_once(tmp_path_factory, faces, artwork, add_photos, edit_recipe):
    """a and b are in train, c and d in test. Each print is photographed, and a's on a screen."""
    home = tmp_path_factory.mktemp("attacks")
    (home / "faces").mkdir()
    pictures = dict(zip("abcd", map(read_image, sorted(faces.iterdir())), strict=False))
    for name, picture in pictures.items():
        (home / f"faces/{name}.jpg").write_bytes(jpeg_bytes(picture))
    for other in "bc":
        morph = cv2.addWeighted(pictures["a"], 0.8, pictures[other], 0.2, 0)
        (home / f"a{other}.jpg").write_bytes(jpeg_bytes(morph))
    root = home / "lab"
    pcdata.init(root, home / "faces", layout="passport")
    Store(root).add_subjects({"a": "train", "b": "train", "c": "test", "d": "test"})
    (root / "people.csv").write_text(PEOPLE.format("yes"))
    (root / "pictures.csv").write_text(PICTURES.format("a+b"))
    for morph in home.glob("*.jpg"):
        shutil.move(morph, root)
    tables = {"subject_table": {"columns": {"town": "attribute"}}}
    tables["picture_table"] = {"columns": {"tool": "attribute"}}
    edit_recipe(root, subjects="people.csv", pictures="pictures.csv", **tables)
    assert pcdata.cards(root, jobs=IN_PROCESS).total == 6
    add_photos(root, {"all.jpg": on_a_desk([artwork(root, n) for n in range(1, 7)])})
    screen = {"presentation": "screen", "instrument": "Wanjiru's tablet"}
    add_photos(root, {"screen.jpg": on_a_desk([artwork(root, 1)])}, **screen)
    return root


@pytest.fixture
def shot(shot_once, tmp_path):
    return shutil.copytree(shot_once, tmp_path / "lab")


def test_attacks_lie_apart_and_a_picture_of_two_splits_is_in_neither(shot, tmp_path, rows_of):
    release = pcdata.export(shot, tmp_path / "v1", with_originals=True).folder
    places = {
        (r["kind"], r["presentation"], str(r["file_name"].parents[1].relative_to(release)))
        for r in rows_of(release)
    }
    assert places == {
        ("genuine", "direct", "train"),
        ("genuine", "direct", "test"),
        ("genuine", "screen", "recaptured/trainset"),
        ("morph", "direct", "forged/trainset"),
        ("blend", "direct", "forged/mixedset"),
    }
    assert {path.name for path in release.glob("pairs/*")} == {"real-train.csv", "real-test.csv"}
    text = b"".join(path.read_bytes() for path in release.rglob("*.*"))
    assert not [word for word in (b"Zaragoza", b"Wanjiru", b"Umea", b"Quiroga") if word in text]
    opened = pcdata.open(release)
    assert [sample.kind for sample in opened.samples(split=None)] == ["blend"]
    assert len(opened.pairs()) == 6 and len(opened.pairs(presentation="screen")) == 1


def test_a_picture_s_attributes_and_the_instrument_go_out_by_name(shot, tmp_path):
    release = pcdata.export(shot, tmp_path / "v1", reveal=["tool", "instrument"]).folder
    (morph,) = pcdata.open(release).samples(kind="morph")
    assert morph.picture_attributes == {"tool": "Zaragoza"} and len(morph.pictured) == 2
    (recapture,) = pcdata.open(release).samples(presentation="screen")
    assert recapture.instrument == "Wanjiru's tablet"


def test_publication_follows_a_contributor_whom_the_table_gains(shot, tmp_path, rows_of):
    (shot / "people.csv").write_text(PEOPLE.format("no"))
    (shot / "pictures.csv").write_text(PICTURES.format("a+b+d"))
    rows = rows_of(pcdata.export(shot, tmp_path / "v1").folder)
    assert {row["kind"] for row in rows} == {"genuine", "blend"}
    (shot / "pictures.csv").write_text(PICTURES.format("a+b+somebody"))
    rows = rows_of(pcdata.export(shot, tmp_path / "v2").folder)
    assert {row["kind"] for row in rows} == {"genuine", "blend"}


def test_a_passport_photo_s_text_is_masked_and_its_portrait_is_whole(shot, tmp_path, rows_of):
    rows = rows_of(pcdata.export(shot, tmp_path / "v1").folder)
    assert sum(row["masked"] for row in rows) == 4
    for row in rows:
        card = read_image(row["card_file_name"])
        assert is_blank(card, PASSPORT.text_mm) == row["masked"] and not row["covered"]
        assert not is_blank(card, (10, 7.2, 20, 0.5))


def test_the_datasheet_gives_the_share_held_back_of_each_group(shot, tmp_path):
    (shot / "people.csv").write_text("subject,town\na,Oslo\nb,Oslo\nc,Umea\nd,Umea\n")
    (sample,) = (each for each in pcdata.open(shot).samples() if each.subject == "d")
    pcdata.reject(shot, sample.sample_id, "creased")
    withheld, revealed = (
        (pcdata.export(shot, tmp_path / f"v{len(names)}", reveal=names).folder / "README.md")
        for names in ([], ["town"])
    )
    assert "| town | Umea | 2 | 2 | 1 | 50% |" in revealed.read_text()
    assert "| withheld attribute 1 | group 2 | 2 | 2 | 1 | 50% |" in withheld.read_text()


def test_every_text_field_of_an_own_layout_is_masked(
    faces, artwork, add_photos, edit_recipe, rows_of, tmp_path
):
    fields = {"born": [2, 53, 11, 2.5], "town": [26, 53, 11, 2.5]}
    design = PASSPORT.model_dump(mode="json") | {"fields_mm": fields, "text_mm": None}
    (tmp_path / "own.yaml").write_text(json.dumps(design | {"number_mm": [12, 1, 11, 4.5]}))
    (tmp_path / "people.csv").write_text("subject,born,town\nsubject-a,1970,Oslo\n")
    (tmp_path / "faces").mkdir()
    shutil.copy(faces / "subject-a.jpg", tmp_path / "faces")
    root = tmp_path / "lab"
    pcdata.init(root, tmp_path / "faces", layout=tmp_path / "own.yaml")
    table = {"columns": dict.fromkeys(fields, "ignored")}
    edit_recipe(root, subjects=str(tmp_path / "people.csv"), subject_table=table)
    pcdata.cards(root, jobs=IN_PROCESS)
    add_photos(root, {"own.jpg": on_a_desk([artwork(root, 1)])})
    (row,) = rows_of(pcdata.export(root, tmp_path / "v1").folder)
    assert all(is_blank(read_image(row["card_file_name"]), place) for place in fields.values())
