import cv2
import numpy as np
import pytest

from pcdata.model.errors import PcdataError
from pcdata.simulation.photo import simulate_photo
from pcdata.simulation.rig import Rig, load_rig

CARD_MM = (85.6, 54.0)
WHITE_CARD = np.full((1080, 1712, 3), 255, np.uint8)


def corner_of(pixels, near, before, after):
    """Where the two edges that meet near a corner cross, from their sub-pixel positions."""
    lines = []
    for far in (before, after):
        along = (far - near) / np.linalg.norm(far - near)
        across, offsets = np.array([-along[1], along[0]]), np.linspace(-4, 4, 81)
        points = []
        for step in range(8, 50):
            x, y = (near + step * along + offsets[:, None] * across).T.astype(np.float32)
            profile = cv2.remap(pixels, x, y, cv2.INTER_LINEAR).ravel()
            slope = np.abs(np.gradient(profile))
            points.append([*(near + step * along + across * (offsets @ slope) / slope.sum()), 1])
        dx, dy, x, y = cv2.fitLine(np.float32(points)[:, :2].copy(), cv2.DIST_L2, 0, 0, 0).ravel()
        lines.append(np.cross([x, y, 1], np.array([x, y, 1], float) + np.array([dx, dy, 0])))
    crossing = np.cross(*lines)
    return crossing[:2] / crossing[2]


@pytest.mark.parametrize("distortion", [0, 0.06, -0.06])
def test_the_recorded_corners_are_where_the_pixels_show_them(distortion):
    pose = {"roll_deg": 27, "tilt_deg": 25, "lens_distortion": distortion, "background": 0}
    photo = simulate_photo(WHITE_CARD, CARD_MM, Rig(pose=pose), 4)
    pixels = cv2.GaussianBlur(photo.pixels[..., 1].astype(np.float32), (0, 0), 0.8)
    for index, corner in enumerate(photo.corners):
        neighbours = photo.corners[index - 1], photo.corners[(index + 1) % 4]
        assert corner_of(pixels, corner, *neighbours) == pytest.approx(corner, abs=0.15)


def test_corners_start_at_the_top_left_of_the_artwork_and_run_clockwise():
    card = WHITE_CARD.copy()
    card[:300, :300], card[:300, -300:] = (255, 0, 0), (0, 255, 0)
    photo = simulate_photo(card, CARD_MM, Rig(pose={"roll_deg": 130}), 0)
    inside = (0.9 * photo.corners + 0.1 * photo.corners.mean(axis=0)).astype(int)
    assert photo.pixels[inside[:2, 1], inside[:2, 0]].tolist() == [[255, 0, 0], [0, 255, 0]]


def test_the_whole_card_is_in_the_frame():
    for seed in range(6):
        photo = simulate_photo(WHITE_CARD, CARD_MM, load_rig("harsh-light"), seed, (640, 360))
        assert photo.pixels.shape == (360, 640, 3)
        assert (photo.corners > 0).all() and (photo.corners < (640, 360)).all()


def test_a_scanner_keeps_its_resolution():
    photo = simulate_photo(WHITE_CARD, CARD_MM, load_rig("flatbed-600"), 0)
    assert np.linalg.norm(photo.corners[1] - photo.corners[0]) == pytest.approx(85.6 / 25.4 * 600)


def test_a_chip_is_not_photographed():
    with pytest.raises(PcdataError, match="takes no photos"):
        simulate_photo(WHITE_CARD, CARD_MM, load_rig("id-chip"), 0)
