import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pcdata.imaging.copies import copies_among

CARD = np.array([0, 856, 856 + 540j, 540j])


def outlines(*views):
    return [np.c_[view.real, view.imag].tolist() for view in views]


@given(st.floats(0, 6.3), st.floats(0.3, 2), st.integers(0, 3), st.booleans())
def test_a_copy_is_found_however_it_was_cut_or_turned(angle, scale, turns, mirrored):
    photo = (CARD + np.array([0, 30j, -20j, 9])) * np.exp(1j * angle) + 2000
    copy = (photo.conj() if mirrored else photo) * 1j**turns * scale - 700j
    again = photo * np.exp(0.01j)  # the same pose by hand, half a degree off
    assert list(copies_among(outlines(photo, again, copy), [[0]] * 3)) == [(2, 0)]


def test_views_from_a_hand_are_no_copies():
    rng = np.random.default_rng(0)
    views = [CARD + rng.normal(0, 12, (4, 2)) @ (1, 1j) for _ in range(500)]
    assert not list(copies_among(outlines(*views), [[0]] * 500))
    assert not list(copies_among([], []))


def test_each_copy_is_named_once_and_other_light_makes_none():
    colours = [[100], [102], [150], [99]]
    assert sorted(copies_among(outlines(*[CARD] * 4), colours)) == [(1, 0), (3, 0)]


def test_a_toned_copy_is_told_from_a_second_exposure_by_its_time():
    times = ["2026-03-01T14:05:09", "2026-03-01T14:05:09", None, "2026-03-01T14:07:30"]
    colours = [[100], [140], [60], [180]]
    assert sorted(copies_among(outlines(*[CARD] * 4), colours, times)) == [(1, 0), (2, 0)]
