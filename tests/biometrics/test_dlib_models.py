import bz2

import pooch
import pytest

from pcdata.biometrics import dlib_models
from pcdata.biometrics.dlib_models import LANDMARK_MODEL, installed_model, model_path
from pcdata.model.errors import PcdataError


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("PCDATA_MODELS", raising=False)
    monkeypatch.setattr(dlib_models, "SYSTEM_FOLDER", tmp_path / "system")
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    return tmp_path


def test_the_chosen_folder_comes_before_the_systems(bare_machine, monkeypatch):
    assert installed_model(LANDMARK_MODEL) is None
    for folder in ("system", "chosen"):
        (bare_machine / folder).mkdir()
        (bare_machine / folder / LANDMARK_MODEL).touch()
    assert model_path(LANDMARK_MODEL).parent.name == "system"
    monkeypatch.setenv("PCDATA_MODELS", str(bare_machine / "chosen"))
    assert model_path(LANDMARK_MODEL).parent.name == "chosen"


def test_a_download_is_pinned_unpacked_and_kept(bare_machine, monkeypatch):
    def retrieve(url, known_hash, path):
        assert url.startswith("https://dlib.net/") and len(known_hash) == len("sha256:") + 64
        (bare_machine / "archive").write_bytes(bz2.compress(b"model"))
        return str(bare_machine / "archive")

    monkeypatch.setattr(pooch, "retrieve", retrieve)
    assert model_path(LANDMARK_MODEL).read_bytes() == b"model"
    assert installed_model(LANDMARK_MODEL) == bare_machine / "cache" / LANDMARK_MODEL


@pytest.mark.parametrize("failure", [ConnectionError("offline"), ValueError("wrong hash")])
def test_a_failed_download_names_the_fix(bare_machine, monkeypatch, failure):
    def retrieve(*_, **__):
        raise failure

    monkeypatch.setattr(pooch, "retrieve", retrieve)
    with pytest.raises(PcdataError, match=r"libdlib-data.*PCDATA_MODELS"):
        model_path(LANDMARK_MODEL)
