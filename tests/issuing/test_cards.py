import json
import os
import shutil

import numpy as np
import pypdfium2
import pytest

import pcdata
from pcdata.card.design import house_style
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import crop_png_bytes, jpeg_bytes
from pcdata.lab.issuing.card_files import issuer_key
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.store import Store


def listing(root):
    return json.loads((root / "print/cards.json").read_text())["cards"]


def splits(root):
    store = Store(root)
    return {s.name: s.split(store.recipe.split) for s in store.subjects.all().values()}


def test_the_pdf_holds_each_card_losslessly_where_the_listing_says(issued):
    pdf = pypdfium2.PdfDocument(issued / "print/sheets.pdf")
    for card in listing(issued)[::3]:
        page = pdf[card["page"] - 1]
        x, y, width, height = (mm * 72 / 25.4 for mm in card["rect_mm"])
        place = x, page.get_height() - y - height, x + width, page.get_height() - y
        pictures = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
        (picture,) = (p for p in pictures if np.allclose(p.get_bounds(), place, atol=0.01))
        artwork = read_image(Store(issued).artwork_path(card["card_id"]))
        assert card["rect_mm"][2:] == [85.6, 54]
        assert np.array_equal(picture.get_bitmap().to_pil().convert("RGB"), artwork)


def test_asking_again_gives_the_same_files(issued):
    before = {path.name: path.read_bytes() for path in (issued / "print").iterdir()}
    shutil.rmtree(issued / "print")
    assert pcdata.cards(issued).new == []
    assert {path.name: path.read_bytes() for path in (issued / "print").iterdir()} == before


def test_later_subjects_form_a_run_and_change_nothing_earlier(issued, faces, tmp_path, edit_recipe):
    more = shutil.copytree(faces, tmp_path / "faces")
    (more / "a-newcomer.JPG").write_bytes(jpeg_bytes(draw_portrait(50)))
    (more / "pair.jpg").write_bytes(jpeg_bytes(np.hstack([draw_portrait(51), draw_portrait(52)])))
    (more / "wall.jpg").write_bytes(jpeg_bytes(np.full((300, 300, 3), 200, np.uint8)))
    (more / "broken.jpg").write_bytes(b"nothing")
    shutil.copy(more / "subject-a.jpg", more / "twin.jpg")
    cards_before, splits_before = listing(issued), splits(issued)
    edit_recipe(issued, originals=str(more), paper="letter")
    result = pcdata.cards(issued, printer="inkjet")
    assert (result.new, result.run.run, result.run.paper) == ([11], 2, "Letter")
    assert set(result.problems) == {"pair.jpg", "wall.jpg", "broken.jpg", "twin.jpg"}
    assert len(pypdfium2.PdfDocument(result.pdf)) == 1
    assert listing(issued)[:10] == cards_before
    assert splits(issued).items() >= splits_before.items()
    assert list(splits_before.values()).count("test") == 2


def test_a_reprint_gets_a_fresh_id_and_its_printer(issued):
    assert pcdata.cards(issued, reprint=["003"], printer="second").new == [11]
    old, new = listing(issued)[2], listing(issued)[-1]
    assert (new["subject"], new["printer"]) == (old["subject"], "second")
    assert new["card_id"] != old["card_id"]
    with pytest.raises(pcdata.PcdataError, match="no card 99"):
        pcdata.cards(issued, reprint=[99])


def test_the_verifier_says_nothing_of_subjects_and_the_key_is_private(issued):
    text = (issued / "print/verifier.json").read_text()
    assert not any(card[key] in text for card in listing(issued) for key in ("subject", "card_id"))
    store = Store.create(issued.parent / "new", "")
    issuer_key(store)
    assert os.name != "posix" or store.key_path.stat().st_mode & 0o077 == 0


def test_no_card_without_consent(faces, tmp_path):
    (tmp_path / "people.csv").write_text("subject,consent\nsubject-a,yes\nsubject-b,no\n")
    pcdata.init(tmp_path / "lab", faces, subjects=tmp_path / "people.csv")
    issued = pcdata.cards(tmp_path / "lab")
    assert (issued.without_consent, len(issued.not_in_table)) == (["subject-b"], 8)
    assert [card["subject"] for card in listing(tmp_path / "lab")] == ["subject-a"]
    assert len(Store(tmp_path / "lab").originals.keys()) == 1


def test_an_interrupted_run_issues_nothing_and_the_next_makes_only_the_rest(faces, tmp_path):
    def ctrl_c(task, done, total):
        if (task, done) == ("Making cards", 7):
            raise KeyboardInterrupt

    pcdata.init(tmp_path / "lab", faces)
    with pytest.raises(KeyboardInterrupt):
        pcdata.cards(tmp_path / "lab", progress=ctrl_c)
    work = {}
    issued = pcdata.cards(tmp_path / "lab", progress=lambda task, _, n: work.update({task: n}))
    assert (work["Making cards"], work.get("Finding faces", 0)) == (3, 0)
    assert (issued.new, issued.pdf.name) == (list(range(1, 11)), "run-001.pdf")
    assert pcdata.fsck(tmp_path / "lab").problems == []


def test_the_printed_background_is_the_layouts_to_within_a_few_levels():
    drawn = house_style.blank_card()
    printed = house_style.in_four_tones(drawn)
    assert abs(printed.astype(int) - drawn).max() <= 10
    assert len(crop_png_bytes(printed)) < 0.6 * len(crop_png_bytes(drawn))
