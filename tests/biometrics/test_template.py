import hashlib

import cv2
import numpy as np
import pytest

from pcdata.biometrics.default_matcher import CARD_THRESHOLD, card_score
from pcdata.biometrics.landmarks import fitted_arrays, portrait_landmarks, shape_at
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_codec import as_carried, pack_template, unpack_template
from pcdata.biometrics.template_layout import GEOMETRY, TEMPLATE_KINDS
from pcdata.model.errors import PcdataError


def test_a_template_is_296_floats_or_none(templates):
    assert (templates.shape, templates.dtype) == ((3, 296), np.float32)
    assert extract_template(np.zeros((570, 440, 3), np.uint8)) is None


def test_turning_and_scaling_the_picture_changes_nothing(portraits, templates):
    move = cv2.getRotationMatrix2D((200, 300), 20, 0.8)
    moved = cv2.warpAffine(portraits[0], move, portraits[0].shape[1::-1])
    template = extract_template(
        moved, cv2.transform(portrait_landmarks(portraits[0])[None], move)[0]
    )
    assert template[GEOMETRY] == pytest.approx(templates[0][GEOMETRY], abs=1e-5)
    assert template == pytest.approx(templates[0], abs=0.05)


def test_what_printed_cards_depend_on_is_frozen():
    """If this fails, issued cards no longer verify: undo the change, or add a template version."""
    arrays = [
        a for name in ("mean_shape", "quantisers") for _, a in sorted(fitted_arrays(name).items())
    ]
    fingerprint = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12]
    assert (TEMPLATE_VERSION, fingerprint) == (1, "19b110564e7a")
    y, x = np.mgrid[:300, :300]
    ripples = (128 + 60 * np.sin(x * y / 900) + 50 * np.cos(x / 7 - y / 11)).astype(np.uint8)
    values = extract_template(ripples, shape_at(70, (150, 140)) * (1, 1.1))
    assert values[1::37] == pytest.approx(
        [-0.004, 0.004, -0.005, -0.001, 0.4, 0.264, 0.276, 0.263], abs=3e-3
    )


@pytest.mark.parametrize(
    ("kind", "length"), list(zip(TEMPLATE_KINDS, [222, 210, 195, 207, 192], strict=True))
)
def test_a_card_carries_its_own_face_and_no_other(kind, length, templates, captured_templates):
    packed = pack_template(templates[0], kind)
    reference = unpack_template(packed, kind)
    assert len(packed) == length == TEMPLATE_KINDS[kind].length
    assert reference == pytest.approx(as_carried(templates, kind)[0], abs=1e-6)
    assert card_score(reference, captured_templates[:1]) > CARD_THRESHOLD
    assert card_score(reference, captured_templates[1:2]) < CARD_THRESHOLD


def test_quantising_loses_less_than_capturing_does(templates, captured_templates):
    lost = np.abs(as_carried(templates) - templates).mean()
    assert lost < np.abs(captured_templates - templates).mean()


def test_wild_values_are_clamped_not_wrapped():
    low, high = (unpack_template(pack_template(np.full(296, value))) for value in (-9.0, 9.0))
    assert (low < high).all()


def test_a_wrong_kind_or_length_is_refused(templates):
    with pytest.raises(PcdataError, match="120g160t"):
        pack_template(templates[0], "tiny")
    with pytest.raises(ValueError, match="222 bytes"):
        unpack_template(bytes(200))


def test_frames_are_fused_between_the_best_and_the_worst(templates, captured_templates):
    own, other = (card_score(templates[0], captured_templates[[n]]) for n in (0, 1))
    assert other < card_score(templates[0], captured_templates[[0, 0, 1]]) < own


def test_two_faces_are_not_alike_just_for_being_unusual(templates):
    unusual = 30 * (templates[2] - templates[:2].mean(axis=0))
    assert card_score(templates[0] + unusual, templates[1:2] + unusual) < CARD_THRESHOLD
