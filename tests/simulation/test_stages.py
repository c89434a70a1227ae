import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcdata.model.package_data import preset_names
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.portraits import draw_portrait
from pcdata.simulation.rig import Rig, load_rig
from pcdata.simulation.stages.registry import CAPTURE_STAGES, PRINT_STAGES

PORTRAIT = draw_portrait(3)
GREY = np.full((400, 400, 3), 128, np.uint8)


def through(image, picture_mm=40, seed=0, print_seed=None, **stages):
    rig = Rig(
        picture_mm=picture_mm,
        print={name: values for name, values in stages.items() if name in PRINT_STAGES},
        capture={name: values for name, values in stages.items() if name in CAPTURE_STAGES},
    )
    return simulate_picture(image, rig, seed, print_seed=print_seed).pixels.astype(float)


def stripes(cycles_per_mm, px_per_mm):
    x_mm = np.arange(40 * px_per_mm) / px_per_mm
    row = 128 + 80 * np.sin(2 * np.pi * cycles_per_mm * x_mm)
    return np.tile(row[None, :, None], (64, 1, 3)).round().astype(np.uint8)


def test_every_stage_is_used_by_a_preset_and_changes_the_picture():
    unseen = {*PRINT_STAGES, *CAPTURE_STAGES}
    for rig in map(load_rig, preset_names()):
        for stage in unseen & {*rig.print, *rig.capture}:
            versions = (simulate_picture(PORTRAIT, rig.only([stage]), seed) for seed in range(12))
            assert any(not np.array_equal(one.pixels, PORTRAIT) for one in versions), stage
            unseen.remove(stage)
    assert not unseen


def test_a_rig_without_stages_changes_nothing():
    assert np.array_equal(through(PORTRAIT), PORTRAIT)


@pytest.mark.parametrize("name", preset_names())
def test_a_seed_decides_the_pixels_and_the_input_is_left_alone(name):
    image, rig = PORTRAIT.copy(), load_rig(name)
    first, again, other = (simulate_picture(image, rig, seed).pixels for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert np.array_equal(image, PORTRAIT)
    assert np.corrcoef(first[..., 1].ravel(), PORTRAIT[..., 1].ravel())[0, 1] > 0.7


@pytest.mark.parametrize("name", preset_names())
@given(height=st.integers(1, 70), width=st.integers(1, 70), level=st.sampled_from([0, 90, 255]))
def test_any_small_picture_comes_back_at_its_size(name, height, width, level):
    image = np.full((height, width), level, np.uint8)
    with np.errstate(invalid="raise", divide="raise"):
        assert simulate_picture(image, load_rig(name), 0).pixels.shape == (height, width, 3)


@pytest.mark.parametrize("px_per_mm", [10, 25])
def test_blur_is_in_millimetres_whatever_the_resolution(px_per_mm):
    image = stripes(1, px_per_mm)
    left = through(image, defocus={"sigma_mm": 0.15}).std() / image.std()
    assert left == pytest.approx(np.exp(-2 * (np.pi * 0.15) ** 2), abs=0.02)
    halved = through(image, detail={"lightness": {0.5: 0.5, 2: 0.5}})
    assert halved.std() / image.std() == pytest.approx(0.5, abs=0.02)


def test_the_screen_has_its_ruling():
    magenta = through(GREY, 20, screening={"lines_per_inch": 127})[..., 1]
    power = np.abs(np.fft.fft2(magenta - magenta.mean()))
    peak = np.fft.fftfreq(400, 1 / 20)[list(np.unravel_index(power.argmax(), power.shape))]
    assert np.hypot(*peak) == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("picture_mm", [20, 40])
def test_grain_has_its_stated_power(picture_mm):
    noisy = through(GREY, picture_mm, grain={"lightness": {1: -46, 100: -46}})[..., 1] / 255
    means = cv2.resize(noisy, (picture_mm, picture_mm), interpolation=cv2.INTER_AREA)
    assert means.std() == pytest.approx(10 ** (-46 / 20), rel=0.15)


def test_frames_of_one_print_share_its_grain_and_not_the_sensors():
    grain = {"lightness": {1: -40}, "fixed": 0.6}
    first, second = (through(GREY, seed=seed, print_seed=9, grain=grain) for seed in (1, 2))
    other_print = through(GREY, seed=2, print_seed=10, grain=grain)
    assert np.corrcoef(first.ravel(), second.ravel())[0, 1] == pytest.approx(0.6, abs=0.06)
    assert abs(np.corrcoef(first.ravel(), other_print.ravel())[0, 1]) < 0.06
