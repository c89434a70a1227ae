import cv2
import numpy as np
import pytest

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.same_picture import check_filing, face_detail, landmarks_by_likeness
from pcdata.simulation.portraits import draw_portrait


@pytest.fixture(scope="module")
def originals():
    pictures = {name: draw_portrait(seed) for seed, name in enumerate("abc")}
    pictures["a2"] = draw_portrait(0, variant=1)
    return {name: face_detail(p, portrait_landmarks(p)) for name, p in pictures.items()}


@pytest.fixture(scope="module")
def capture():
    """Of original `a`: cropped, smaller, and dimmer towards one side."""
    small = cv2.resize(draw_portrait(0)[30:-30, 20:-20], None, fx=0.6, fy=0.6)
    return (small * np.linspace(0.4, 0.9, small.shape[1])[:, None]).astype(np.uint8)


def check(capture, originals, own, everybody=None):
    landmarks = portrait_landmarks(capture)
    chosen = {name: originals[name] for name in everybody or originals}
    return check_filing(capture, landmarks, {n: originals[n] for n in own}, lambda: chosen)


def test_the_printed_picture_is_told_from_the_persons_others(capture, originals):
    filing = check(capture, originals, ["a2", "a"])
    assert (filing.is_confirmed, filing.original_id) == (True, "a")


def test_a_misfiled_capture_keeps_its_claim_and_names_the_likely_original(capture, originals):
    filing = check(capture, originals, ["b"])
    assert (filing.is_confirmed, filing.original_id, filing.candidates[0]) == (False, "b", "a")


def test_a_stranger_is_not_confirmed(capture, originals):
    assert not check(capture, originals, ["b"], ["b", "c"]).is_confirmed


def test_a_face_is_found_by_its_original_without_the_detector(capture, originals):
    found = landmarks_by_likeness(capture, [originals["a"]])
    assert abs(found - portrait_landmarks(capture)).mean() < 2
    noise = np.random.default_rng(0).integers(0, 256, capture.shape, np.uint8)
    assert landmarks_by_likeness(noise, [originals["a"]]) is None
