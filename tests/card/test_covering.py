from dataclasses import replace

import cv2
import numpy as np
import pytest

from pcdata.card.reading.covering import covering
from pcdata.card.reading.photo import Reading
from pcdata.imaging.geometry import Warper, pixels_to_mm
from pcdata.lab.erasure.copies import mask_of
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.rectification.surface import Surface
from pcdata.store.store import Store

PX = 10  # for each millimetre
SIZE = 856, 540
X, Y = np.meshgrid(*(np.arange(count, dtype=np.float32) / PX for count in SIZE))
PORTRAIT = np.s_[90:450, 26:306]


@pytest.fixture(scope="module")
def prints(issued_once, artwork):
    """Cards 1 and 2 as a camera would see them, head-on."""
    cards = (cv2.resize(artwork(issued_once, n), SIZE, interpolation=3) for n in (1, 2))
    return [cv2.convertScaleAbs(card, alpha=0.75, beta=25) for card in cards]


@pytest.fixture(scope="module")
def greyed(issued_once):
    """greyed(picture): the mask of what is hidden, if the picture is taken for card 1."""
    catalogue = Catalogue(store := Store(issued_once))
    (record,) = (card for card in store.cards.all().values() if card.number == 1)
    layout = store.layouts[record.layout_id]
    flat = Reading(layout, np.linalg.inv(pixels_to_mm(layout.rect_mm, SIZE)))

    def mask(picture, bent=False):
        card = (
            replace(flat, bent=Surface.flat(flat.card_to_photo, layout.rect_mm)) if bent else flat
        )
        noisy = picture + np.random.default_rng(0).normal(0, 3, picture.shape)
        photo = Warper(noisy.clip(0, 255).astype(np.uint8))
        hidden = covering(photo, card, catalogue.reference(record.card_id))
        return mask_of(picture, hidden.outlines) > 0

    return mask


def lit(card, times=1.0, plus=0.0):
    light = (card / 255) ** 2.2 * np.atleast_3d(times) + np.atleast_3d(plus)
    return 255 * light.clip(0, 1) ** (1 / 2.2)


def moved(card, across_mm, down_mm):
    """On a desk of another colour."""
    places = (np.float32(place * PX) for place in (X - across_mm, Y - down_mm))
    return cv2.remap(card, *places, cv2.INTER_LINEAR, borderValue=(90, 40, 20))


STAYING = {
    "nothing": lambda card: card,
    "dim light": lambda card: lit(card, 0.1),
    "a shadow's edge on the face": lambda card: lit(card, (0.65 + (X + Y - 42) / 2).clip(0.3, 1)),
    "glare": lambda card: lit(card, plus=2 * np.exp(-((X - 62) ** 2 + (Y - 28) ** 2) / 50)),
    "glare on the face": lambda card: lit(card, plus=np.exp(-((X - 16) ** 2 + (Y - 20) ** 2) / 30)),
    "blur": lambda card: cv2.GaussianBlur(card, (0, 0), 0.9 * PX),
    "a smear": lambda card: cv2.blur(card, (15, 1)),
    "a crease": lambda card: lit(moved(card, (X - 50).clip(0) / 10, 0), 1 - 0.3 * (X > 50)),
    "a grey printer": lambda card: card.mean(axis=2, keepdims=True).repeat(3, axis=2),
}


@pytest.mark.parametrize("what", STAYING)
def test_light_lens_and_paper_hide_nothing(prints, greyed, what):
    assert not greyed(STAYING[what](prints[0])).any()


@pytest.mark.parametrize("seed", range(12))
def test_a_loose_face_is_hidden_wherever_it_lies_and_little_else_is(prints, greyed, seed):
    rng = np.random.default_rng(seed)
    face = cv2.GaussianBlur(prints[1][PORTRAIT], (0, 0), rng.uniform(0.5, 4))
    face = cv2.convertScaleAbs(face, alpha=rng.uniform(0.35, 1.2))
    place = cv2.getRotationMatrix2D((140, 180), rng.uniform(0, 360), rng.uniform(0.3, 1))
    place[:, 2] += rng.uniform((0, -80), (600, 260))
    picture = cv2.warpAffine(face, place, SIZE, prints[0].copy(), borderMode=cv2.BORDER_TRANSPARENT)
    head = cv2.ellipse(np.zeros((360, 280), np.uint8), (140, 180), (90, 120), 0, 0, 360, 1, -1)
    whole = cv2.warpAffine(np.ones_like(head), place, SIZE)
    hidden = greyed(picture)
    assert hidden[cv2.warpAffine(head, place, SIZE) > 0].all()
    assert not hidden[cv2.distanceTransform(1 - whole, cv2.DIST_L2, 3) > 10 * PX].any()


@pytest.mark.parametrize("shift_mm", [0, 1, 4, 40])
def test_so_is_the_face_on_a_card_of_the_same_design(prints, greyed, shift_mm):
    picture, start = prints[0].copy(), shift_mm * PX
    picture[:, start:] = prints[1][:, : SIZE[0] - start]
    assert greyed(picture)[170:370, start + 90 : start + 240].all()


def test_a_thumb_and_a_written_name_are_hidden(prints, greyed):
    picture, thumb = prints[0].copy(), (X - 86) ** 2 + Y**2 < 15**2
    picture[thumb] = 180, 130, 110
    name = cv2.putText(np.zeros(SIZE[::-1], np.uint8), "Ann Lee", (420, 490), 0, 1.1, 1, 3) > 0
    picture[name] = 30, 40, 110
    hidden = greyed(picture)
    assert hidden[thumb | name].all() and not hidden[PORTRAIT].any()


@pytest.mark.parametrize("place", [(340, 30), (600, 530), (60, 420), (420, 300), (330, 110)])
def test_a_name_in_fine_pen_is_hidden_on_print_and_at_the_edge(prints, greyed, place):
    pen = cv2.putText(np.zeros(SIZE[::-1], np.uint8), "Ann Lee", place, 6, 1.1, 255, 2, 16)
    hidden = greyed(lit(prints[0], 1 - 0.9 * pen / 255))
    assert hidden[(pen > 128) & (prints[0][..., 1] > 100)].mean() > 0.97
    assert hidden.mean() < 0.08


@pytest.mark.parametrize("blur_mm", [0.7, 1.0, 1.4])
def test_another_face_in_the_portraits_place_is_hidden_however_blurred(prints, greyed, blur_mm):
    picture = prints[0].copy()
    picture[PORTRAIT] = prints[1][PORTRAIT]
    assert greyed(cv2.GaussianBlur(picture, (0, 0), blur_mm * PX))[120:420, 60:270].all()


def test_the_room_beside_a_bent_card_is_hidden(prints, greyed):
    sag_mm = 2.5 * np.sin(np.pi * X / 85.6)
    hidden = greyed(moved(prints[0], 0, sag_mm), bent=True)
    assert hidden[Y - sag_mm < -0.3].all() and not hidden[Y - sag_mm > 0.5].any()


def test_nothing_is_left_of_a_picture_that_is_not_the_card(prints, greyed):
    assert greyed(prints[1][::-1, ::-1]).all()
