import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from pcdata.cli.app import app
from pcdata.docface import descent
from pcdata.docface.backbones import load_backbone
from pcdata.docface.pretraining import pretrain_face_resnet
from pcdata.docface.settings import Pretraining
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.evaluation.docface.pretrain import pretrain
from pcdata.model.errors import PcdataError
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.files import write_atomic


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for person in range(2):
        for variant in range(2):
            picture = cv2.resize(draw_portrait(person, variant), None, fx=0.4, fy=0.4)
            write_atomic(folder / f"p{person}/{variant}.jpg", jpeg_bytes(picture))
    write_atomic(folder / "p0/wall.jpg", jpeg_bytes(np.full((200, 200, 3), 128, np.uint8)))
    write_atomic(folder / "p1/broken.jpg", b"not a picture")
    return folder


def test_pretraining_lowers_the_loss_and_learns_the_scale(blobs):
    faces = blobs(2, 2, (96, 112))
    first = pretrain_face_resnet(faces, Pretraining(steps=1))
    later = pretrain_face_resnet(faces, Pretraining(steps=3, learning_rate=0.01))
    assert later.loss < 0.7 * first.loss
    assert later.scale != first.scale


def test_the_command_resumes_and_leaves_a_backbone_and_no_faces(people, tmp_path, monkeypatch):
    def stop(task, done, total):
        if (task, done) == ("Training", 1):
            raise KeyboardInterrupt

    monkeypatch.setattr(descent, "SAVE_EVERY_S", 0)
    out = tmp_path / "base"
    with pytest.raises(KeyboardInterrupt):
        pretrain(people, out, steps=2, progress=stop)
    words = ["pretrain", str(people), "--out", str(out), "--steps", "2", "--json"]
    run = CliRunner().invoke(app, words)
    result = json.loads(run.stdout)
    assert "Embedding" not in run.stderr
    assert (result["subjects"], result["faces"]) == (2, 4)
    assert result["left_out"] == ["p0/wall.jpg", "p1/broken.jpg"]
    assert [path.name for path in out.iterdir()] == ["face-resnet.safetensors"]
    assert load_backbone(str(out)).fingerprint() != load_backbone("face-resnet").fingerprint()
    with pytest.raises(PcdataError, match="holds a model"):
        pretrain(people, out, steps=2)


def test_loose_pictures_are_refused(faces, tmp_path):
    with pytest.raises(PcdataError, match="a folder of their own"):
        pretrain(faces, tmp_path / "base")
