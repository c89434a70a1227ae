"""Withdrawn and forgotten people leave every FiftyOne database."""

import shutil
import sys

import numpy as np
import pytest

import pcdata
from pcdata.fiftyone_app import database
from pcdata.fiftyone_app.copies import own_folder, places
from pcdata.fiftyone_app.database import URI_VARIABLE, client_of, mongod_in, running_in
from pcdata.fiftyone_app.erase import erase_own_copy
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def index_faces(dataset):
    import fiftyone.brain

    embeddings = np.random.default_rng(0).random((len(dataset), 8))
    faces = dataset.select_group_slices("face")
    fiftyone.brain.compute_similarity(faces, embeddings=embeddings[: len(faces)], brain_key="faces")


def tags(root, source):
    (sample,) = pcdata.open(root).samples(source=source)
    return list(sample.tags)


def test_erasing_saves_tags_and_removes_the_own_database(built, mirrored):
    store = Store(built)
    with mirrored(built) as mirror:
        mirror.dataset.match({"source": "swapped.jpg"}).tag_samples("forged")
        with pytest.raises(PcdataError, match="open in FiftyOne"):
            erase_own_copy(store)
    erase_own_copy(store)
    assert tags(built, "swapped.jpg") == ["forged"]
    assert not own_folder(store).exists()


def test_an_own_database_that_had_no_password_opens_with_its_tags(
    built, mirrored, with_no_password
):
    with with_no_password(own_folder(Store(built))), mirrored(built) as mirror:
        mirror.dataset.match({"source": "swapped.jpg"}).tag_samples("forged")
    assert tags(built, "swapped.jpg") == []
    with mirrored(built):
        assert tags(built, "swapped.jpg") == ["forged"]


def test_withdraw_takes_this_dataset_alone_from_the_users_database_embeddings_and_all(
    built, mirrored, with_no_password, tmp_path, monkeypatch
):
    with with_no_password(tmp_path / "theirs") as uri, client_of(uri) as client:
        monkeypatch.setenv(URI_VARIABLE, uri)
        with mirrored(built) as mirror:
            theirs = sys.modules["fiftyone"].Dataset("lab")  # not persistent, and yet it stays
            theirs.save_view("all", theirs.view())
            collection = mirror.dataset._sample_collection_name
            index_faces(mirror.dataset)
            mirror.dataset.clone("mine", persistent=True)
        assert client.fiftyone.fs.chunks.count_documents({}) == 2
        assert not own_folder(Store(built)).exists()
        monkeypatch.delenv(URI_VARIABLE)
        assert pcdata.withdraw(built, "subject-b", jobs=IN_PROCESS).erased
        assert client.fiftyone.datasets.distinct("name") == ["lab"]
        assert client.fiftyone.views.distinct("name") == ["all"]
        assert collection not in client.fiftyone.list_collection_names()
        assert not any(client.fiftyone[name].find_one() for name in ("fs.chunks", "runs"))
    assert not places(Store(built)).keys()


def test_forget_leaves_no_embedding(built, mirrored):
    with mirrored(built) as mirror, client_of(running_in(own_folder(Store(built)))) as client:
        index_faces(mirror.dataset)
        assert client.fiftyone.fs.chunks.find_one()
        pcdata.forget(built, "card-1-a.jpg", jobs=IN_PROCESS)
        assert not client.fiftyone.fs.chunks.find_one()
        shown = mirror.collection.distinct("source")
        assert "card-1-a.jpg" not in shown and "card-1-b.jpg" in shown


def test_erasures_that_arrive_with_another_store_reach_both_databases(
    built, mirrored, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(database, "_ANSWER_MS", 500)
    laptop = shutil.copytree(built, tmp_path / "laptop")
    with mirrored(built) as mirror:
        mirror.dataset.match({"source": "card-3-a.jpg"}).tag_samples("like subject-b")
    with mongod_in(tmp_path / "theirs") as uri, client_of(uri) as client:
        monkeypatch.setenv(URI_VARIABLE, uri)
        with mirrored(built) as mirror:
            index_faces(mirror.dataset)
        pcdata.forget(laptop, "nothing.jpg", jobs=IN_PROCESS)
        pcdata.withdraw(laptop, "subject-b", jobs=IN_PROCESS)
        shutil.copytree(laptop / "store", built / "store", dirs_exist_ok=True)

        monkeypatch.delenv(URI_VARIABLE)  # without its password, that server is out of reach
        pcdata.build(built, jobs=IN_PROCESS)
        assert "A FiftyOne database holds a copy of lab" in caplog.text
        assert not own_folder(Store(built)).exists()
        assert tags(built, "card-3-a.jpg") == ["like withdrawn"]
        files = [path.read_bytes() for path in built.rglob("*") if path.is_file()]
        assert not any(b"subject-b" in file or b"nothing.jpg" in file for file in files)

        monkeypatch.setenv(URI_VARIABLE, uri)
        shutil.rmtree(built / "cache")
        pcdata.build(built, jobs=IN_PROCESS)
        assert not any(client.fiftyone[name].find_one() for name in ("datasets", "fs.chunks"))
    caplog.clear()
    pcdata.build(built, jobs=IN_PROCESS)
    assert not caplog.text
