from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from pcdata.biometrics import dlib_models

collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def dlib_weights():
    """The path of dlib's face ResNet: as installed, or else a package's copy."""
    with pytest.MonkeyPatch.context() as patch:
        if not dlib_models.installed_model(dlib_models.RECOGNITION_MODEL):
            package = find_spec("face_recognition_models")
            if not package:
                pytest.skip("dlib's face ResNet is not installed")
            patch.setenv(dlib_models.FOLDER_VARIABLE, str(Path(package.origin).parent / "models"))
        yield dlib_models.model_path(dlib_models.RECOGNITION_MODEL)


@pytest.fixture(scope="package")
def tiny_model(tmp_path_factory):
    """The folder of a small, random transformers model."""
    transformers = pytest.importorskip("transformers")
    from pcdata.docface.runtime import seeded

    folder = tmp_path_factory.mktemp("tiny")
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1])
    with seeded(0):
        transformers.ResNetModel(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.2, 0.2], "size": 32}'
    )
    return str(folder)


@pytest.fixture
def blobs():
    """blobs(subjects, each, size): chips of smooth symmetric patterns, one for each subject."""
    import cv2

    from pcdata.docface.siblings import Inputs

    def make(subjects, each, size, seed=0):
        owners, rng = np.repeat(np.arange(subjects), each), np.random.default_rng(seed + 1)
        patterns = np.random.default_rng(0).uniform(40, 215, (subjects, 3, 3, 3))
        noisy = patterns[owners] + rng.normal(0, 12, (len(owners), 3, 3, 3))
        noisy[:, :, 2] = noisy[:, :, 0]
        chips = np.stack([cv2.resize(small, size) for small in noisy.clip(0, 255)])
        return Inputs(chips.astype(np.uint8), np.arange(len(owners)), owners)

    return make
