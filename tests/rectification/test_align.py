import cv2
import numpy as np
import pytest

from pcdata.imaging.geometry import Warper, homography_between, project, rectangle
from pcdata.rectification.align import MIN_SUPPORT, align, card_guide

CARD_MM = (0, 0, 85.6, 54)
OUTLINE = rectangle(*CARD_MM)


def miss_px(found, corners):
    return np.linalg.norm(project(found.to_photo, OUTLINE) - corners, axis=1).max()


@pytest.mark.parametrize("seed", range(3))
def test_a_rough_outline_becomes_exact_though_a_thumb_lies_on_the_card(
    issued_once, artwork, photograph, seed
):
    card = artwork(issued_once, 1)
    held = cv2.circle(card.copy(), (1500, 900), 260, (200, 150, 130), -1)
    photo, (corners,) = photograph([held], seed)
    rough = corners + np.random.default_rng(seed).uniform(-12, 12, (4, 2))
    guide = card_guide(card, CARD_MM)
    found = align(Warper(photo), homography_between(OUTLINE, rough), guide, CARD_MM)
    assert miss_px(found, corners) < 0.5
    assert 0.7 < found.support < 1 and found.doubt < 0.001


def test_an_empty_desk_gives_no_support(issued_once, artwork, photograph):
    rough = homography_between(OUTLINE, rectangle(400, 400, 856, 540))
    guide = card_guide(artwork(issued_once, 1), CARD_MM)
    assert align(Warper(photograph([])[0]), rough, guide, CARD_MM).support < MIN_SUPPORT / 2
