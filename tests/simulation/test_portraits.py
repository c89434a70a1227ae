import numpy as np
import pytest

from pcdata.biometrics.landmarks import LEFT_EYE, RIGHT_EYE, find_faces
from pcdata.simulation.drawing.canvas import ORIGIN_PX, UNIT_PX
from pcdata.simulation.drawing.person import choose_person
from pcdata.simulation.portraits import draw_portrait


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 77, 1234, 2**40])
def test_landmarks_sit_on_the_drawn_features(seed):
    person = choose_person(np.random.default_rng(seed))
    (face,) = find_faces(draw_portrait(seed))
    face = (face - ORIGIN_PX) / UNIT_PX
    assert face[LEFT_EYE].mean(axis=0) == pytest.approx((-person.eye_x, 0), abs=0.05)
    assert face[RIGHT_EYE].mean(axis=0) == pytest.approx((person.eye_x, 0), abs=0.05)
    assert face[62] == pytest.approx((0, person.mouth_y), abs=0.07)
    assert face[8] == pytest.approx((0, person.chin_y), abs=0.12)


def test_a_variant_is_another_picture_of_the_same_person():
    first, again, variant, other = (
        draw_portrait(*who).astype(int) for who in [(5,), (5,), (5, 1), (6,)]
    )
    assert np.array_equal(first, again)
    assert 1 < np.abs(first - variant).mean() < np.abs(first - other).mean()
    assert len(find_faces(variant.astype(np.uint8))) == 1
