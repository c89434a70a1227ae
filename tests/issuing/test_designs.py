import json
import shutil
from itertools import combinations

import cv2
import numpy as np
import PIL.Image
import pypdfium2
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import pcdata
from pcdata.card.design.design import Design
from pcdata.card.design.drawing import region, unprintable
from pcdata.card.design.house_style import PASSPORT
from pcdata.card.design.sheets import places
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.model.recipe import Recipe
from pcdata.model.terms import paper_mm
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.store import Store

OWN = {
    "size_mm": [80, 50],
    "portrait_mm": [8, 7, 28, 36],
    "qr_mm": [40, 30, 12, 12],
    "number_mm": [55, 32, 15, 6],
    "fields_mm": {"Surname": [40, 9, 30, 4], "Date of birth": [40, 15, 30, 4]},
    "marks_mm": [[x, y, 5, 5] for x in (1.5, 73.5) for y in (1.5, 43.5)],
}


@pytest.fixture
def make(tmp_path, edit_recipe):
    """make({file: content}, key=value, ...): a dataset of those faces, with no cards yet."""

    def made(files, **recipe):
        (tmp_path / "faces").mkdir()
        for name, content in files.items():
            (tmp_path / "faces" / name).write_bytes(content)
        pcdata.init(tmp_path / "lab", tmp_path / "faces")
        edit_recipe(tmp_path / "lab", **recipe)
        return tmp_path / "lab"

    return made


def portraits(root, artwork):
    store = Store(root)
    return {
        store.subjects[card.subject_id].name: region(
            artwork(root, card.number), store.layouts[card.layout_id].portrait_mm
        ).astype(int)
        for card in store.cards.all().values()
    }


@pytest.mark.parametrize(
    ("written", "paper", "photos"),
    [
        ("a4", "A4", 12),
        ("letter", "Letter", 12),
        ("10 × 15 cm", "10x15", 4),
        ([130, 180], "130x180", 4),
        ("101.6 x 152.4 mm", "101.6x152.4", 4),
    ],
)
def test_papers_and_the_passport_photos_that_they_hold(written, paper, photos):
    assert Recipe(paper=written).paper == paper
    assert len(places(paper, PASSPORT.size_mm)) == photos


@given(*[st.integers(50, 500)] * 2, *[st.integers(30, 190)] * 2)
def test_cards_lie_apart_and_above_the_ruler(page_width, page_height, width, height):
    paper = f"{page_width}x{page_height}"
    found = places(paper, (width, height))
    for x, y, w, h in found:
        assert min(x, y, paper_mm(paper)[0] - x - w, paper_mm(paper)[1] - y - h - 9) > 3.9
    for a, b in combinations(found[:20], 2):
        assert abs(a[0] - b[0]) > width + 2.9 or abs(a[1] - b[1]) > height + 2.9


def test_a_cropped_picture_is_printed_as_it_is_on_photo_paper(make, artwork):
    picture = cv2.resize(draw_portrait(1), (700, 900))
    files = {"a.png": png_bytes(picture), "b.png": png_bytes(np.rot90(draw_portrait(2)[:, 40:]))}
    root = make(files, paper="10x15", cards={"layout": "passport", "crop": False})
    issued = pcdata.cards(root, jobs=0)
    assert np.array_equal(portraits(root, artwork)["a"], picture)
    assert list(issued.flaws) == ["b.png"]
    assert "has another shape" in issued.flaws["b.png"]
    size = pypdfium2.PdfDocument(issued.pdf)[0].get_size()
    assert np.multiply(size, 25.4 / 72) == pytest.approx((100, 150), abs=0.01)
    listed = json.loads((root / "print/cards.json").read_text())["cards"][0]
    assert listed["portrait_mm"][2:] == [35, 45]


def test_no_original_is_passed_over_or_disfigured_in_silence(make, artwork, tmp_path):
    face = draw_portrait(3)
    height, width = face.shape[:2]
    PIL.Image.fromarray(draw_portrait(4)).save(tmp_path / "face.gif")
    root = make(
        {
            "upright.jfif": jpeg_bytes(face),
            **{f"turned{n}.png": png_bytes(np.rot90(face, n)) for n in (1, 2, 3)},
            "old.gif": (tmp_path / "face.gif").read_bytes(),
            "tight.png": png_bytes(draw_portrait(5)[height // 4 : -height // 8, width // 8 :]),
            "notes.txt": b"no picture",
            "Thumbs.db": b"",
        },
        cards={"layout": "passport"},
    )
    issued, printed = pcdata.cards(root, jobs=0), portraits(root, artwork)
    assert (len(issued.new), issued.problems, issued.passed_over) == (6, {}, ["notes.txt"])
    for n in (1, 2, 3):
        assert abs(printed[f"turned{n}"] - printed["upright"]).mean() < 5
    assert list(issued.flaws) == ["tight.png"]
    assert len(np.unique(printed["tight"][:60].reshape(-1, 3), axis=0)) == 1


def test_an_own_layout_with_marks_fields_and_no_code(make, artwork, photograph, add_photos):
    files = {f"{name}.jpg": jpeg_bytes(draw_portrait(seed)) for seed, name in enumerate("ab")}
    root = make(files, subjects="people.csv", cards={"layout": "own.yaml"})
    (root / "own.yaml").write_text(yaml.safe_dump(OWN, sort_keys=False))
    (root / "people.csv").write_text("subject,surname,date of birth\na,王,\nb,Roe,1990", "utf-8")
    with pytest.raises(pcdata.PcdataError, match=r"cannot show this text \(a: '王'"):
        pcdata.cards(root, jobs=0)
    (root / "people.csv").write_text("subject,surname,date of birth\na,Wáng,\nb,Roe,1990", "utf-8")
    pcdata.cards(root, jobs=0)
    (layout,) = Store(root).layouts.all().values()
    inked = [[region(artwork(root, n), r).min() < 99 for r in layout.texts_mm] for n in (1, 2)]
    assert (layout.code, inked) == (None, [[True, False], [True, True]])
    assert all(card.has_text for card in Store(root).cards.all().values())
    (row,) = add_photos(root, {"b.jpg": jpeg_bytes(photograph([artwork(root, 2)])[0])})
    assert (row.status, row.subject, row.attributes) == ("accepted", "b", {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"marks_mm": OWN["marks_mm"][:3]}, "four to six marks"),
        ({"marks_mm": [[x, 1, 4, 4] for x in (2, 22, 42, 62)]}, "one line"),
        ({"marks_mm": [[0, 0, 5, 5], *OWN["marks_mm"][1:]]}, "mark 1 needs 0.8 mm"),
        ({"fields_mm": {"Town": [30, 9, 30, 4]}}, "portrait_mm and the field 'Town' overlap"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Design.model_validate(OWN | change)


def test_a_card_that_does_not_fit_its_paper_is_not_issued(issued, edit_recipe):
    edit_recipe(issued, paper="60x90")
    with pytest.raises(pcdata.PcdataError, match="does not fit on 60x90"):
        pcdata.cards(issued, reprint=[1], jobs=0)
    assert len(Store(issued).cards.keys()) == 10


def test_only_text_that_would_print_wrongly_is_refused():
    assert not unprintable("Nguyễn Şahin-O'Brien, Ἀλέξης Юлія Արամ ნინო № 7 · 1ª µ")
    assert all(unprintable(text) == text for text in ("王伟", "علي", "דן", "रम", "ລາວ"))


def test_a_large_run_comes_in_parts_that_the_listing_names(issued, monkeypatch):
    monkeypatch.setattr("pcdata.lab.issuing.print_folder._PART_BYTES", 1000)
    shutil.rmtree(issued / "print")
    assert [pdf.name for pdf in pcdata.cards(issued).pdfs] == ["sheets.pdf"]
    last = json.loads((issued / "print/cards.json").read_text())["cards"][-1]
    assert (last["page"], last["file"], last["file_page"]) == (2, "run-001-part-2.pdf", 1)
    monkeypatch.setattr("pcdata.lab.issuing.print_folder._JOINED_BYTES", 1000)
    (issued / "print/sheets.pdf").unlink()
    written = (issued / "print/run-001-part-1.pdf").stat().st_mtime_ns
    parts = pcdata.cards(issued).pdfs
    assert [len(pypdfium2.PdfDocument(part)) for part in parts] == [1, 1]
    assert parts[0].stat().st_mtime_ns == written
