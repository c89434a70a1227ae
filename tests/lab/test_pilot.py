import cv2
import numpy as np
import pytest

import pcdata
from pcdata.imaging.encode import jpeg_bytes


def grey(card):
    return np.repeat(card.mean(axis=2, keepdims=True), 3, axis=2) * (1, 0.95, 0.85)


def dark(card):
    return np.interp(card, [0, 190, 255], [30, 50, 255])


def at_60_dpi(card):
    small = cv2.resize(card, None, fx=60 / 508, fy=60 / 508, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, card.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def newsprint(card):
    y, x = np.mgrid[: card.shape[0], : card.shape[1]] * 2 * np.pi * 50 / 508 / np.sqrt(2)
    return 255 * (card > (127 + 62 * (np.cos(x + y) + np.cos(x - y)))[..., None])


@pytest.mark.parametrize(
    ("printer", "size", "problems"),
    [
        (np.array, (1920, 1440), []),
        (grey, (1920, 1440), ["grey-print"]),
        (dark, (1920, 1440), ["dark-print"]),
        (at_60_dpi, (1920, 1440), ["coarse-print"]),
        (newsprint, (1920, 1440), ["coarse-print"]),
        (np.array, (800, 600), ["too-far"]),
        (np.zeros_like, (800, 600), ["no-card"]),
    ],
)
def test_the_fault_is_named(issued_once, artwork, photograph, tmp_path, printer, size, problems):
    card = printer(artwork(issued_once, 1)).astype(np.uint8)
    (tmp_path / "pilot.jpg").write_bytes(jpeg_bytes(photograph([card], size=size)[0]))
    result = pcdata.pilot(issued_once, tmp_path / "pilot.jpg")
    assert (list(result.problems), result.passed) == (problems, not problems)


def test_the_print_pdf_says_nothing_of_a_printer(issued_once):
    result = pcdata.pilot(issued_once, issued_once / "print/sheets.pdf")
    assert (list(result.problems), result.passed) == (["digital-copy"], False)


def test_passport_photos_pass_with_no_graphic_code(issued, edit_recipe, artwork, photograph):
    edit_recipe(issued, cards={"layout": "passport"})
    pcdata.cards(issued, reprint=[1])
    photo = photograph([artwork(issued, 11)], size=(1000, 1440))[0]
    (issued / "pilot.jpg").write_bytes(jpeg_bytes(photo))
    result = pcdata.pilot(issued, issued / "pilot.jpg")
    assert result.passed and [card.graphic_code_read for card in result.cards] == [None]
