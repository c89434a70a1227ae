import cv2
import numpy as np
import pytest
import yaml

import pcdata
from pcdata.imaging.encode import jpeg_bytes, png_bytes

PLACES = {
    "background": "art.png",
    "portrait_mm": [58, 14, 25, 32],
    "code_mm": [3, 24, 40, 27],
    "qr_mm": [44.5, 38, 12, 12],
    "number_mm": [44.5, 28, 12, 6],
}


def lettering():
    rng, art = np.random.default_rng(3), np.full((1080, 1712, 3), (245, 238, 220), np.uint8)
    for y in range(80, 1080, 95):
        words = "".join(rng.choice(list("ABCDEFGHKMNPRSTWXYZ2345 "), 34))
        colour = rng.integers(0, 140, 3).tolist()
        cv2.putText(art, words, (30, y), cv2.FONT_HERSHEY_DUPLEX, 2.5, colour, 5, cv2.LINE_AA)
    return art


@pytest.fixture
def design(issued, edit_recipe):
    def use(art, **changes):
        (issued / "art.png").write_bytes(png_bytes(art))
        (issued / "layout.yaml").write_text(yaml.safe_dump(PLACES | changes))
        edit_recipe(issued, cards={"layout": "layout.yaml"})

    return use


def test_cards_without_marks_are_labelled_beside_those_with(
    issued, design, artwork, photograph, add_photos
):
    design(lettering())
    pcdata.cards(issued, reprint=[1, 2])
    photo, truths = photograph([artwork(issued, number) for number in (11, 12, 3)], seed=2)
    rows = add_photos(issued, {"mixed.jpg": jpeg_bytes(photo)})
    assert {(row.card_number, row.status, row.graphic_code_read) for row in rows} == {
        (number, "accepted", True) for number in (11, 12, 3)
    }
    for row in rows:
        assert np.allclose(row.corners, truths[(11, 12, 3).index(row.card_number)], atol=0.6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"qr_mm": [40, 38, 12, 12]}, "code_mm and qr_mm overlap"),
        ({"code_mm": [3, 24, 20, 20]}, "too small for its message"),
        ({"dot_mm": 0.1}, "smaller dots do not print"),
        ({"portrait_mm": [70, 14, 25, 32]}, "portrait_mm reaches off the card"),
        ({}, "too plain"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(issued, design, changes, message):
    design(np.full((540, 856, 3), 240, np.uint8), **changes)
    with pytest.raises(pcdata.PcdataError, match=message):
        pcdata.cards(issued, reprint=[1])
