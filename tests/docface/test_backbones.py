import cv2
import dlib
import numpy as np
import pytest
import torch

from pcdata.biometrics.landmarks import (
    FIVE_POINTS,
    aligned_face,
    five_points,
    portrait_landmarks,
    similarity_between,
)
from pcdata.biometrics.matchers.dlib_resnet import DlibMatcher
from pcdata.docface.backbones import load_backbone
from pcdata.docface.dlib_resnet import read_dlib_resnet
from pcdata.docface.runtime import choose_device
from pcdata.imaging.geometry import project
from pcdata.model.errors import PcdataError
from pcdata.simulation.portraits import draw_portrait

TURN = np.vstack([cv2.getRotationMatrix2D((300, 370), 25, 0.8), (0, 0, 1)])


@pytest.fixture(scope="module")
def face():
    picture = draw_portrait(3)
    return picture, portrait_landmarks(picture)


@pytest.fixture(scope="module")
def turned(face):
    return cv2.warpAffine(face[0], TURN[:2], (600, 750)), project(TURN, face[1])


def difference(first, second):
    return cv2.absdiff(*(cv2.GaussianBlur(chip, (0, 0), 1.5) for chip in (first, second))).mean()


def test_a_similarity_is_recovered():
    assert similarity_between(FIVE_POINTS, project(TURN, FIVE_POINTS)) == pytest.approx(TURN)


@pytest.mark.parametrize(
    ("framing", "shape"), [("dlib", (150, 150)), ("paper", (112, 96)), ("square", (112, 112))]
)
def test_alignment_undoes_a_turn_and_a_change_of_size(face, turned, framing, shape):
    chip = aligned_face(*face, framing)
    assert chip.shape == (*shape, 3)
    assert difference(chip, aligned_face(*turned, framing)) < 1.5


def test_the_papers_chip_has_the_five_points_in_place(face):
    large = cv2.resize(aligned_face(*face, "paper"), None, fx=4, fy=4)
    assert np.abs(five_points(portrait_landmarks(large)) / 4 - FIVE_POINTS).mean() < 2.5


def test_dlibs_chip_is_framed_as_dlib_frames_it(turned):
    points = [dlib.point(*point) for point in turned[1].round().astype(int).tolist()]
    theirs = dlib.get_face_chip(turned[0], dlib.full_object_detection(dlib.rectangle(), points))
    assert difference(aligned_face(*turned, "dlib"), theirs) < 4


def test_the_resnet_gives_dlibs_own_descriptor(face, dlib_weights):
    chip = aligned_face(*face, "dlib")
    theirs = dlib.face_recognition_model_v1(str(dlib_weights)).compute_face_descriptor(chip)
    with torch.no_grad():
        ours = load_backbone("dlib")(torch.from_numpy(chip[None]))[0, :128]
    assert ours.numpy() == pytest.approx(np.array(theirs), abs=1e-4)
    assert DlibMatcher().embedder.embed(*face) == pytest.approx(np.array(theirs), abs=1e-4)


@pytest.mark.parametrize("kept", [0, 350, 10_000_000])
def test_a_cut_off_model_file_is_reported(dlib_weights, tmp_path, kept):
    (tmp_path / "cut.dat").write_bytes(dlib_weights.read_bytes()[:kept])
    with pytest.raises(PcdataError, match="damaged"):
        read_dlib_resnet(tmp_path / "cut.dat")


def test_the_face_resnet_is_seeded_and_leaves_torchs_generator_alone():
    state, backbone = torch.get_rng_state(), load_backbone("face-resnet", seed=1)
    assert torch.equal(state, torch.get_rng_state())
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in backbone.modules()) == 27
    assert backbone(torch.zeros(1, 112, 96, 3, dtype=torch.uint8)).shape == (1, 512)
    assert backbone.fingerprint() == load_backbone("face-resnet", seed=1).fingerprint()
    assert backbone.fingerprint() != load_backbone("face-resnet", seed=2).fingerprint()


def test_a_local_model_brings_its_own_size_and_colours(tiny_model):
    backbone = load_backbone(tiny_model)
    assert (backbone.size, backbone.side) == (24, 32)
    assert backbone.mean.tolist() == pytest.approx([127.5, 102, 76.5])


def test_pickled_weights_are_not_read(tiny_model, tmp_path):
    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_bytes((tmp_path / tiny_model / name).read_bytes())
    torch.save(load_backbone(tiny_model).network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(PcdataError, match="safetensors"):
        load_backbone(str(tmp_path))


def test_an_unknown_backbone_or_device_is_refused(tmp_path):
    for name in ("resnet", str(tmp_path)):
        with pytest.raises(PcdataError, match="There is no backbone"):
            load_backbone(name)
    with pytest.raises(PcdataError, match="--accelerator cpu"):
        choose_device("cuda:99")
