import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pcdata.imaging.geometry import (
    Warper,
    homography_between,
    outline_of,
    overlap,
    pixels_to_mm,
    project,
    rectangle,
    scaling,
)


@given(st.integers(0, 10**6))
def test_a_homography_maps_its_corners(seed):
    source = rectangle(0, 0, 85.6, 54)
    target = source * 20 + np.random.default_rng(seed).uniform(-200, 200, (4, 2))
    assert np.allclose(project(homography_between(source, target), source), target, atol=0.01)
    assert overlap(target, target[::-1]) > 0.999


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_an_image_covers_its_rectangle_exactly(width, height):
    outline = outline_of(np.empty((height, width), np.uint8))
    in_mm = project(pixels_to_mm((3, 9, 28, 36), (width, height)), outline)
    assert np.allclose(in_mm, rectangle(3, 9, 28, 36))


@given(st.floats(1, 9), st.integers(150, 250))
def test_shrinking_moves_nothing(factor, centre):
    y, x = np.mgrid[:401, :403]
    spot = (255 * np.exp(-((x - centre) ** 2 + (y - 200) ** 2) / 800)).astype(np.uint8)
    small = Warper(spot).warp(scaling(factor), (int(400 / factor),) * 2).astype(float)
    y, x = np.mgrid[: len(small), : len(small)]
    found = project(
        scaling(factor), [(x * small).sum() / small.sum(), (y * small).sum() / small.sum()]
    )
    assert np.allclose(found, (centre, 200), atol=0.1 + 0.04 * factor)
