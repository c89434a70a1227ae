"""A rig with known values stands in for the lab, and calibration must find those values."""

from functools import cache

import cv2
import numpy as np
import pytest

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.lab.calibration import calibrate as fitting
from pcdata.lab.calibration.calibrate import calibrate
from pcdata.lab.importing import import_portraits
from pcdata.model.errors import PcdataError
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.portraits import draw_portrait
from pcdata.simulation.rig import Rig, load_rig
from pcdata.store.files import write_atomic
from pcdata.workers import IN_PROCESS

LAB = Rig(
    picture_mm=30,
    print={"gamut": {"saturation": 0.7, "black": 0.2, "white": 0.8}},
    capture={
        "defocus": {"sigma_mm": 0.15},
        "white_balance": {"exposure_ev": [-0.6, 0]},
        "grain": {"lightness": {1: -52, 100: -52}, "on_bare_paper": 1},
        "misalignment": {"x_mm": [-0.5, 0.5]},
    },
)
CHECKING_ONLY = Rig(print={"gamut": {"saturation": 0}}, capture={"defocus": {"sigma_mm": 0.3}})


@cache
def portrait(seed):
    return cv2.resize(draw_portrait(seed)[90:610, 90:510], (252, 312), interpolation=cv2.INTER_AREA)


def shoot(folder, split, seeds, rig, frames):
    for seed in seeds:
        original = portrait(seed)
        write_atomic(folder / f"{split}/originals/s{seed}/o.png", png_bytes(original))
        for frame in frames:
            pixels = simulate_picture(original, rig, (seed, frame), print_seed=seed).pixels
            write_atomic(folder / f"{split}/captures/s{seed}/{frame}.jpg", jpeg_bytes(pixels, 90))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    shoot(folder / "main", "train", range(6), LAB, range(4))
    shoot(folder / "main", "test", [6, 7], CHECKING_ONLY, range(4))
    shoot(folder / "spare", "train", [0], LAB, [9])
    for part, device in (("main", "Phone A/1"), ("spare", "old phone")):
        import_portraits(folder / "lab", folder / part, device=device, jobs=IN_PROCESS)
    return folder / "lab"


@pytest.fixture(scope="module")
def calibration(lab):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "_MOST_SIMULATIONS_OF_A_PRINT", 5)
        return calibrate(lab, lab.parent / "rig.yaml", jobs=IN_PROCESS)


def test_train_subjects_are_fitted_together_and_by_device(calibration):
    fitted = [(rig.path.name, rig.device, rig.prints, rig.captures) for rig in calibration.rigs]
    assert fitted == [("rig.yaml", None, 6, 25), ("rig-phone-a-1.yaml", "Phone A/1", 6, 24)]
    assert calibration.too_few == ("old phone",)
    assert read_image(calibration.rigs[0].sheet).shape[0] > 6 * 300
    assert calibration.rigs[0].path.stat().st_size < 30_000


def test_the_known_values_are_found(calibration):
    rig = load_rig(calibration.rigs[0].path)
    assert (rig.basis, rig.picture_mm) == ("fitted", pytest.approx(30, abs=0.3))
    assert rig.capture["compression"]["quality"] == 90
    for frequency in (0.6, 1.1, 1.8):
        gaussian = np.exp(-2 * (np.pi * 0.15 * frequency) ** 2)
        gain = np.median(rig.capture["detail"]["lightness"][frequency])
        assert gain == pytest.approx(gaussian, abs=0.07)
    assert 0.4 < np.ptp(rig.capture["misalignment"]["x_mm"][1:4]) < 0.9
    exposure = rig.links["capture.rendering.brightness"]
    assert np.square(exposure.frame).sum() > 2 * np.square(exposure.print).sum()


def test_the_fitted_rig_makes_an_unseen_face_look_as_the_lab_does(calibration):
    def figures(rig):
        faces = np.array(
            [simulate_picture(portrait(20), rig, n).pixels[100:220, 70:180] for n in range(30)],
            float,
        )
        colour, spread = faces.mean(axis=(0, 1, 2)), faces.mean(axis=(1, 2, 3)).std()
        return colour, spread, np.diff(faces, axis=1).std()

    (colour, spread, roughness), wanted = figures(load_rig(calibration.rigs[0].path)), figures(LAB)
    assert colour == pytest.approx(wanted[0], abs=5)
    assert spread == pytest.approx(wanted[1], rel=0.35)
    assert roughness == pytest.approx(wanted[2], rel=0.25)


def test_too_few_captures_says_how_many_are_needed(lab, tmp_path):
    with pytest.raises(PcdataError, match=r"at least 20 real captures of 5 .* there are 1 "):
        calibrate(lab, tmp_path / "rig.yaml", device="old phone")
    with pytest.raises(PcdataError, match="Phone A/1, old phone"):
        calibrate(lab, tmp_path / "rig.yaml", device="tablet")


def test_another_file_is_not_overwritten(lab):
    with pytest.raises(PcdataError, match="not a fitted rig"):
        calibrate(lab, lab / "recipe.yaml")


def test_photos_of_the_datasets_own_cards_calibrate_too(built, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "MIN_CAPTURES", 12)
    monkeypatch.setattr(fitting, "_MOST_SIMULATIONS_OF_A_PRINT", 2)
    (fitted,) = calibrate(built, tmp_path / "rig.yaml", jobs=IN_PROCESS).rigs
    train = pcdata.open(built).samples(split="train", status="accepted")
    assert fitted.captures == len(list(train))
    pixels = simulate_picture(draw_portrait(0), load_rig(fitted.path), 0).pixels
    assert pixels[350:400, 250:350].mean() == pytest.approx(
        0.8 * draw_portrait(0)[350:400, 250:350].mean() + 22.5, abs=5
    )


def test_black_and_white_captures_give_a_black_and_white_rig(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "MIN_CAPTURES", 5)
    monkeypatch.setattr(fitting, "_MOST_SIMULATIONS_OF_A_PRINT", 2)
    grey = Rig(print={"gamut": {"saturation": 0}}, capture={"defocus": {"sigma_mm": 0.2}})
    shoot(tmp_path / "grey", "train", range(5), grey, [0])
    import_portraits(tmp_path / "lab", tmp_path / "grey", jobs=IN_PROCESS)
    (fitted,) = calibrate(tmp_path / "lab", tmp_path / "rig.yaml", jobs=IN_PROCESS).rigs
    pixels = simulate_picture(portrait(20), load_rig(fitted.path), 0).pixels
    assert np.ptp(pixels, axis=2).mean() < 0.1 * np.ptp(portrait(20), axis=2).mean()
