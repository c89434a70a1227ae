import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

import pcdata
from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.copies import Place, own_folder
from pcdata.fiftyone_app.database import URI_VARIABLE, find_mongod, running_in, without_password
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.ingestion.sources import open_batch
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def needed(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no {what}")
    return found


@pytest.fixture(autouse=True)
def no_database_of_the_users(monkeypatch, tmp_path):
    monkeypatch.delenv(URI_VARIABLE, raising=False)
    monkeypatch.setenv("FIFTYONE_CONFIG_PATH", str(tmp_path / "no-config.json"))
    monkeypatch.setenv("FIFTYONE_DATABASE_DIR", str(tmp_path / "default-database"))


@pytest.fixture(scope="session")
def mongod():
    return needed(find_mongod(), "mongod")


@pytest.fixture(scope="session")
def chromium():
    return needed(shutil.which("chromium"), "Chromium")


@pytest.fixture
def mirrored(mongod):
    """with mirrored(dataset) as mirror: the dataset, synced to the database that `view` uses."""

    @contextmanager
    def opened(root, **options):
        store, address = Store(root), without_password(os.environ.get(URI_VARIABLE, ""))
        with fiftyone_database(own_folder(store)):
            from pcdata.fiftyone_app.mirror import Mirror

            place = Place(address=address) if address else Place(folder=own_folder(store))
            yield Mirror.open(store, place, **options)

    return opened


@pytest.fixture(scope="session")
def doubtful_once(tmp_path_factory, built_once, faces, artwork, photograph, edit_recipe):
    """`built`, with more to curate. Do not change it.

    It adds codeless-2.jpg (card 2; review), forged.jpg (card 11, a swap), copy.jpg (a near
    duplicate) and a-selfie.jpg, gives card 10's subject a very long name, and calls card 6's 11.
    """
    root = shutil.copytree(built_once, tmp_path_factory.mktemp("doubtful") / "lab")
    edit_recipe(root, attacks={"swap": 1})
    pcdata.cards(root)
    pcdata.rename_subject(root, "subject-j", "<b>Maximiliane " + "von und zu " * 8 + "Ende")
    pcdata.rename_subject(root, "subject-f", "11")
    store, codeless = Store(root), artwork(root, 2).copy()
    codeless[30:310, 650:930] = codeless[330:920, 650:1690] = 230
    (twin,) = store.index.rows(source="card-3-a.jpg")
    with open_batch(store, "more") as batch:
        batch.add_bytes(jpeg_bytes(photograph([codeless], 31)[0]), "codeless-2.jpg")
        batch.add_bytes(jpeg_bytes(photograph([artwork(root, 11)], 32)[0]), "forged.jpg")
        content = store.source_path(store.sources[twin.source_sha256]).read_bytes()
        batch.add_bytes(content + b"\0", "copy.jpg")
        owner = {"role": "selfie", "subject_id": store.subject_id("subject-a")}
        batch.add_bytes((faces / "subject-a.jpg").read_bytes(), "a-selfie.jpg", **owner)
    pcdata.build(root, jobs=IN_PROCESS)
    return root


@pytest.fixture(scope="session")
def viewing(mongod):
    """with viewing(dataset, *options) as (url, processes): `pcdata view`, running."""

    @contextmanager
    def running(dataset, *options):
        words = [
            "view",
            str(dataset),
            "--port",
            "0",
            "--no-browser",
            "--who",
            "curator",
            "--json",
            *options,
        ]
        with psutil.Popen([sys.executable, "-m", "pcdata", *words], stdout=subprocess.PIPE) as view:
            try:
                url = json.loads(view.stdout.readline())["url"]
                started = view.children(recursive=True)
                yield url, [view, *started]
            finally:
                view.terminate()
        assert view.returncode == 0 or sys.platform == "win32"
        assert not psutil.wait_procs(started, timeout=10)[1]

    return running


@pytest.fixture(scope="session")
def with_no_password(mongod):
    """with with_no_password(folder) as uri: a server such as users run, and as pcdata once did."""

    @contextmanager
    def running(folder):
        folder.mkdir(parents=True, exist_ok=True)
        command = [mongod, "--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", "0"]
        command += [] if sys.platform == "win32" else ["--nounixsocket"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while not (uri := running_in(folder)):
                    assert server.poll() is None
                    time.sleep(0.05)
                yield uri
            finally:
                server.terminate()

    return running
