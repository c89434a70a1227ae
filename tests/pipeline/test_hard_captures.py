import cv2
import numpy as np
import pytest

import pcdata
from pcdata.card.design.drawing import region
from pcdata.imaging.encode import png_bytes
from pcdata.store.store import Store

PORTRAIT = np.s_[180:900, 52:612]


def bowed(card, sag_px):
    """As a card that sags along its length looks from the side."""
    padded = cv2.copyMakeBorder(card, 110, 110, 0, 0, cv2.BORDER_CONSTANT, value=(100, 100, 100))
    y, x = np.indices(padded.shape[:2], np.float32)
    y += sag_px * np.sin(np.pi * x / card.shape[1])
    return cv2.remap(padded, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("sag_px", [14, -40])
def test_a_bent_cards_portrait_is_cut_where_it_lies(
    issued, artwork, photograph, add_photos, sag_px
):
    card = artwork(issued, 3)
    (row,) = add_photos(issued, {"bent.png": png_bytes(photograph([bowed(card, sag_px)])[0])})
    assert (row.status, row.graphic_code_read) == ("accepted", True)
    assert row.bend.mm == pytest.approx(abs(sag_px) / 20, abs=0.15)
    face = pcdata.open(issued).face(row)
    printed = cv2.resize(card[PORTRAIT], face.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.corrcoef(face.ravel(), printed.ravel())[0, 1] > 0.985


def test_a_bent_card_keeps_its_crop_when_its_neighbour_withdraws(
    issued, artwork, photograph, add_photos
):
    photo = photograph([bowed(artwork(issued, 3), 30), artwork(issued, 4)], size=(2400, 1800))[0]
    rows = {row.card_number: row for row in add_photos(issued, {"two.png": png_bytes(photo)})}
    assert rows[3].bend and not rows[4].bend
    before = (issued / rows[3].face).read_bytes()
    pcdata.withdraw(issued, "subject-d", jobs=0)
    assert (issued / rows[3].face).read_bytes() == before


def test_noise_in_dim_light_does_not_make_a_face_another(issued, artwork, photograph, add_photos):
    def dim(card):
        photo = photograph([card])[0]
        noise = np.random.default_rng(0).normal(0, 22, (*photo.shape[:2], 1))
        return png_bytes(np.clip(0.35 * photo + noise, 0, 255).astype(np.uint8))

    own, swapped = artwork(issued, 5), artwork(issued, 5)
    swapped[PORTRAIT] = artwork(issued, 7)[PORTRAIT]
    rows = add_photos(issued, {"own.png": dim(own), "swapped.png": dim(swapped)})
    assert [row.reason for row in rows] == [None, "portrait-differs"]


def test_a_name_is_masked_however_far_a_bend_moves_it(
    faces, tmp_path, edit_recipe, artwork, photograph, add_photos
):
    lab = pcdata.init(tmp_path / "lab", faces).folder
    edit_recipe(lab, cards={"show_name": True})
    pcdata.cards(lab)
    card = artwork(lab, 3)
    (layout,) = Store(lab).layouts.all().values()
    region(card, layout.text_mm)[:] = (255, 0, 255)
    (row,) = add_photos(lab, {"bent.png": png_bytes(photograph([bowed(card, -90)])[0])})
    (released,) = pcdata.export(lab, tmp_path / "v1").folder.glob("*/cards/*.jpg")

    def name_pixels(path):
        return cv2.inRange(pcdata.read_image(path), (150, 0, 150), (255, 90, 255)).any()

    assert row.bend.mm > 4 and name_pixels(lab / row.card) and not name_pixels(released)
