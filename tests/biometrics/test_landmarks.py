import cv2
import numpy as np
import pytest

from pcdata.biometrics.landmarks import (
    MIRRORED,
    face_radius,
    find_faces,
    frontality,
    landmarks_near,
    mean_shape,
    portrait_landmarks,
)


def error(found, expected):
    return np.linalg.norm(found - expected, axis=1).mean() / face_radius(expected)


def test_every_face_is_found_largest_first(portraits):
    large = portraits[0]
    small = cv2.resize(portraits[1], None, fx=0.7, fy=0.7)
    photo = np.full((large.shape[0], large.shape[1] + small.shape[1], 3), 200, np.uint8)
    photo[: small.shape[0], : small.shape[1]], photo[:, small.shape[1] :] = small, large
    first, second = find_faces(photo)
    assert error(first - (small.shape[1], 0), portrait_landmarks(large)) < 0.04
    assert error(second / 0.7, portrait_landmarks(portraits[1])) < 0.04


@pytest.mark.parametrize("shape", [(570, 440, 3), (1, 1, 3), (3, 900)])
def test_a_blank_picture_has_no_face(shape):
    blank = np.full(shape, 128, np.uint8)
    assert portrait_landmarks(blank) is None
    assert find_faces(blank) == []


def test_a_face_may_fill_the_frame(portraits):
    whole = portrait_landmarks(portraits[0])
    (left, top), (right, bottom) = whole.min(axis=0).astype(int), whole.max(axis=0).astype(int)
    tight = portrait_landmarks(portraits[0][top - 20 : bottom, left:right])
    assert error(tight + np.array([left, top - 20]), whole) < 0.08


def test_rough_landmarks_are_corrected(portraits):
    truth = portrait_landmarks(portraits[1])
    assert error(landmarks_near(portraits[1], truth * 1.04 + (6, -9)), truth) < 0.03


def test_turning_and_leaning_are_less_frontal():
    frontal = mean_shape()
    assert frontal[MIRRORED] * (-1, 1) == pytest.approx(frontal, abs=2e-3)
    turned = frontal.copy()
    turned[27:, 0] += 0.02
    leaning = frontal @ cv2.getRotationMatrix2D((0, 0), 15, 1)[:, :2]
    assert frontality(frontal) > 0.98 > max(frontality(turned), frontality(leaning))
