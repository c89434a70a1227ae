"""Finding a printed portrait with no help from its card's marks or codes."""

import cv2
import numpy as np
import pytest

from pcdata.card.design.drawing import region
from pcdata.card.reading.reader import CardReference
from pcdata.card.reading.strays import PortraitFinder
from pcdata.imaging.geometry import (
    Warper,
    grey,
    homography_between,
    outline_of,
    project,
    rectangle,
    resized,
)
from pcdata.store.store import Store

SIZE = (900, 700)
HEAD_ON = [[250, 180], [680, 230], [650, 500], [220, 450]]


@pytest.fixture(scope="module")
def deck(issued_once, artwork):
    """A finder, and each card's grey artwork. The face on card "3" is far wider than the rest."""
    store = Store(issued_once)
    (layout,) = store.layouts.all().values()
    pictures, portraits = {}, {}
    for card in store.cards.all().values():
        picture = artwork(issued_once, card.number).copy()
        if card.number == 3:
            portrait = region(picture, layout.portrait_mm)
            margin = portrait.shape[1] // 7
            portrait[:] = cv2.resize(portrait[:, margin:-margin], portrait.shape[1::-1])
        portraits[str(card.number)] = CardReference.of(card, layout, picture).portrait
        pictures[str(card.number)] = resized(grey(picture), (428, 270))
    return PortraitFinder(layout, list(portraits), portraits.get), pictures


def clutter(seed):
    blocks = np.random.default_rng(seed).integers(50, 150, (20, 26), np.uint8)
    return cv2.resize(blocks, SIZE, interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize(
    ("card_id", "corners", "trimmed_px", "blur_px"),
    [
        ("1", HEAD_ON, 0, 4),
        ("1", HEAD_ON[2:] + HEAD_ON[:2], 0, 1),
        ("1", HEAD_ON, 15, 1),
        ("2", [[200, 230], [660, 240], [680, 450], [190, 440]], 0, 1),
        ("3", HEAD_ON, 0, 1),
    ],
    ids=["smeared", "upside-down", "trimmed", "from-the-side", "wide"],
)
def test_a_portrait_is_found_and_placed(deck, card_id, corners, trimmed_px, blur_px):
    finder, pictures = deck
    photo, picture = clutter(0), pictures[card_id]
    to_photo = homography_between(outline_of(picture), corners)
    paper = np.pad(np.ones(np.subtract(picture.shape, 2 * trimmed_px), np.uint8), trimmed_px)
    laid, mask = (cv2.warpPerspective(each, to_photo, SIZE) for each in (picture, paper))
    photo = cv2.GaussianBlur(np.where(mask, laid, photo), (0, 0), blur_px)
    (found,) = finder.find(Warper(photo), SIZE, [], slanted=True)
    truth = homography_between(rectangle(*finder.layout.rect_mm), corners)
    portrait_mm = rectangle(*finder.layout.portrait_mm)
    assert found.card_id == card_id
    assert (
        abs(project(np.linalg.inv(truth) @ found.card_to_photo, portrait_mm) - portrait_mm).max()
        < 2
    )


def test_every_one_of_many_portraits_is_found(deck):
    finder, pictures = deck
    shown = np.random.default_rng(0).choice(list(pictures), (3, 10))
    photo = np.block([[pictures[card_id][:, :166] for card_id in row] for row in shown])
    found = finder.find(Warper(photo), photo.shape[::-1], [])
    assert sorted(sighting.card_id for sighting in found) == sorted(shown.ravel())


@pytest.mark.parametrize("seed", range(3))
def test_clutter_holds_no_portrait(deck, seed):
    assert deck[0].find(Warper(clutter(seed)), SIZE, [], slanted=True) == []
