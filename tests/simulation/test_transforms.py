import pickle
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pcdata.model.errors import PcdataError
from pcdata.simulation.portraits import draw_portrait
from pcdata.simulation.rig import Rig
from pcdata.simulation.transforms import PrintCapture

A = pytest.importorskip("albumentations")  # after pcdata has turned its update check off

FACES = [cv2.resize(draw_portrait(seed), (120, 150)) for seed in range(2)]
SHAKY = Rig(capture={"misalignment": {"x_mm": [2, 4], "y_mm": -3, "roll_deg": [5, 9]}})


def test_keypoints_masks_and_boxes_follow_the_pixels():
    image, mask = np.zeros((200, 160, 3), np.uint8), np.zeros((200, 160), np.int32)
    image[55:66, 35:46], mask[55:66, 35:46] = 255, 70_000
    pipeline = A.Compose(
        [PrintCapture(SHAKY)],
        keypoint_params=A.KeypointParams("xy"),
        bbox_params=A.BboxParams("pascal_voc"),
        seed=0,
    )
    moved = pipeline(image=image, mask=mask, keypoints=[(40, 60)], bboxes=[(35, 55, 46, 66)])
    spot = np.argwhere(moved["image"][..., 0] > 127).mean(axis=0)[::-1]
    assert np.linalg.norm(spot - (40, 60)) > 10
    assert moved["keypoints"][0] == pytest.approx(spot, abs=0.3)
    assert np.argwhere(moved["mask"] == 70_000).mean(axis=0)[::-1] == pytest.approx(spot, abs=0.3)
    assert np.reshape(moved["bboxes"][0], (2, 2)).mean(axis=0) - 0.5 == pytest.approx(spot, abs=0.3)


def test_a_sample_seed_gives_the_same_pixels_in_any_worker_and_order():
    pipeline = A.Compose([PrintCapture()])
    worker = pickle.loads(pickle.dumps(pipeline))
    worker(image=FACES[1])
    first = pipeline(image=FACES[0], sample_seed=7)["image"]
    assert np.array_equal(first, worker(image=FACES[0], sample_seed=7)["image"])
    assert not np.array_equal(first, worker(image=FACES[0], sample_seed=8)["image"])


def test_loader_workers_do_not_repeat_each_other(monkeypatch):
    loading = pytest.importorskip("torch.utils.data")
    seen = set()
    for seed in (11, 12):
        monkeypatch.setattr(loading, "get_worker_info", lambda s=seed: SimpleNamespace(seed=s))
        pipeline = A.Compose([PrintCapture()], seed=0)
        seen |= {pipeline(image=FACES[0])["image"].tobytes() for _ in range(2)}
    assert len(seen) == 4


def test_grey_stays_grey_and_stages_can_be_chosen():
    grey = FACES[0][..., 1].copy()
    printed = PrintCapture(stages=["gamut"])(image=grey)["image"]
    assert printed.shape == grey.shape and printed.min() > grey.min() + 15
    with pytest.raises(PcdataError, match="Choose among"):
        PrintCapture(stages=["moire"])
    with pytest.raises(PcdataError, match="before Normalize"):
        PrintCapture()(image=FACES[0].astype(np.float32))


def test_a_sample_may_have_no_annotations():
    pipeline = A.Compose(
        [PrintCapture()],
        keypoint_params=A.KeypointParams("xy"),
        bbox_params=A.BboxParams("pascal_voc"),
        strict=True,
    )
    result = pipeline(image=FACES[0], keypoints=[], bboxes=[], sample_seed=1)
    assert len(result["keypoints"]) == len(result["bboxes"]) == 0
