import io
import shutil
import sys

import cv2
import numpy as np
import PIL.Image
import pytest

import pcdata
from pcdata.card.reading import reader as qr
from pcdata.imaging.decode import read_frames
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.geometry import homography_between, outline_of, project


def test_each_photo_gets_the_status_that_it_deserves(built):
    rows = list(pcdata.open(built).samples())
    odd = {row.source: (row.status, row.reason, row.card_number) for row in rows if row.reason}
    assert odd == {
        "nothing.jpg": ("rejected", "no-card", None),
        "codeless.jpg": ("review", "codes-unreadable", None),
        "swapped.jpg": ("review", "portrait-differs", 5),
        "covered.jpg": ("rejected", "portrait-covered", 6),
    }
    for row in rows:
        if row.source.startswith("card-"):
            assert row.card_number == int(row.source.split("-")[1])
            assert row.subject == f"subject-{'abcdefghij'[row.card_number - 1]}"
            assert row.graphic_code_read
    assert sorted(row.card_number for row in rows if row.source == "several.jpg") == [1, 2, 3]


@pytest.mark.parametrize("turn_deg", [0, 47, 90, 180, 250])
@pytest.mark.parametrize("mirrored", [False, True])
def test_any_pose_is_rectified_to_a_fraction_of_a_pixel(
    issued, artwork, photograph, add_photos, turn_deg, mirrored
):
    card = artwork(issued, 3)
    photo, (truth,) = photograph([card], seed=turn_deg, turn_deg=turn_deg)
    if mirrored:
        photo, truth = photo[:, ::-1], truth * (-1, 1) + (photo.shape[1] - 1, 0)
    (row,) = add_photos(issued, {"photo.png": png_bytes(photo)})
    assert (row.status, row.card_number, row.mirrored) == ("accepted", 3, mirrored)
    assert np.allclose(row.corners, truth, atol=0.3)
    face = pcdata.open(issued).face(row)
    printed = cv2.resize(card[180:900, 52:612], face.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.corrcoef(face.ravel(), printed.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("hidden", [np.s_[:, :343], np.s_[:, -343:]], ids=["left", "right"])
def test_a_card_is_named_with_a_fifth_of_it_hidden(issued, artwork, photograph, add_photos, hidden):
    card = artwork(issued, 8)
    card[hidden] = (150, 110, 90)
    photos = {f"{seed}.jpg": jpeg_bytes(photograph([card], seed)[0]) for seed in range(3)}
    rows = add_photos(issued, photos)
    assert [(row.card_number, row.graphic_code_read) for row in rows] == [(8, True)] * 3
    assert {row.status == "accepted" for row in rows} == {hidden[1].start is not None}


def test_either_code_names_the_card_and_two_names_go_to_review(
    issued, artwork, photograph, add_photos
):
    qr, code = np.s_[30:310, 650:930], np.s_[330:920, 650:1690]
    cards = {name: artwork(issued, 2) for name in ("no-qr", "no-code", "other-qr")}
    cards["no-qr"][qr] = cards["no-code"][code] = 255
    cards["other-qr"][qr] = artwork(issued, 9)[qr]
    photos = {f"{name}.jpg": jpeg_bytes(photograph([card])[0]) for name, card in cards.items()}
    assert {row.source: (row.card_number, row.reason) for row in add_photos(issued, photos)} == {
        "no-qr.jpg": (2, None),
        "no-code.jpg": (2, None),
        "other-qr.jpg": (None, "codes-disagree"),
    }


def test_another_datasets_card_gets_no_label_and_no_crop(
    issued, faces, tmp_path, artwork, photograph, add_photos
):
    (tmp_path / "one").mkdir()
    shutil.copy(faces / "subject-a.jpg", tmp_path / "one")
    pcdata.build(tmp_path / "other", originals=tmp_path / "one")
    photo = jpeg_bytes(photograph([artwork(tmp_path / "other", 1)])[0])
    (row,) = add_photos(issued, {"photo.jpg": photo})
    assert (row.reason, row.card_id, row.subject, row.face) == ("foreign-card", None, None, None)


def test_hard_captures_pass_and_useless_ones_do_not(issued, artwork, photograph, add_photos):
    card = artwork(issued, 1)
    photo, (corners,) = photograph([card], turn_deg=0)
    shadowed, smeared = photo.copy(), card.copy()
    shadowed[: round(corners[:, 1].mean())] //= 2
    smeared[180:900, 52:612] = cv2.GaussianBlur(card[180:900, 52:612], (0, 0), 16)
    burnt = photo.copy()
    cv2.circle(
        burnt,
        project(homography_between(outline_of(card), corners), (330, 550)).astype(int),
        90,
        (255,) * 3,
        -1,
    )
    photos = {
        "dim": photo // 5,
        "shadowed": shadowed,
        "soft": cv2.GaussianBlur(photo, (0, 0), 2),
        "burnt": burnt,
        "smeared": photograph([smeared])[0],
        "cut": photo[:, round(corners[0, 0] + 0.2 * np.ptp(corners[:, 0])) :],
    }
    rows = add_photos(issued, {f"{name}.jpg": jpeg_bytes(p) for name, p in photos.items()})
    assert {row.source: row.reason for row in rows if row.status != "accepted"} == {
        "burnt.jpg": "portrait-glare",
        "smeared.jpg": "portrait-blurred",
        "cut.jpg": "portrait-cut-off",
    }


def test_an_uncut_sheet_gives_each_of_its_cards(issued, add_photos):
    def scanned(page):
        grain = np.random.default_rng(0).integers(14, 26, page.shape[:2], np.uint8)[..., None]
        return PIL.Image.fromarray(cv2.convertScaleAbs(page, alpha=0.8) + grain)

    first, second = (scanned(s.preview(2800)) for s in read_frames(issued / "print/sheets.pdf"))
    first.save(scan := io.BytesIO(), "PDF", save_all=True, append_images=[second], resolution=240)
    rows = add_photos(issued, {"scan.pdf": scan.getvalue()})
    assert sorted((row.card_number, row.frame, row.status) for row in rows) == [
        (number, 1 + (number > 8), "accepted") for number in range(1, 11)
    ]


def test_a_burst_and_a_copy_are_near_duplicates_but_another_light_is_not(
    issued, artwork, photograph, add_photos
):
    photo = photograph([artwork(issued, 1)])[0]
    files = {
        "first.jpg": jpeg_bytes(photo),
        "burst.jpg": jpeg_bytes(np.roll(photo, 5, axis=1)),
        "sent.jpg": jpeg_bytes(cv2.resize(photo, (1600, 1200)), 60),
        "darker.jpg": jpeg_bytes(photo // 2),
    }
    standing = [row.source for row in add_photos(issued, files) if not row.near_duplicate_of]
    assert len(standing) == 2
    assert "darker.jpg" in standing


def test_cards_are_named_without_libzbar(issued, artwork, photograph, add_photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyzbar", None)
    monkeypatch.setattr(qr, "zbar", qr.zbar.__wrapped__)
    no_qr = artwork(issued, 2)
    no_qr[30:310, 650:930] = 255
    photo = jpeg_bytes(photograph([artwork(issued, 1), no_qr])[0])
    rows = add_photos(issued, {"two.jpg": photo})
    assert qr.zbar() is None
    assert {(row.card_number, row.qr_read) for row in rows} == {(1, True), (2, False)}
