import os
import shutil
from contextlib import contextmanager

import pytest

from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.copies import Place, own_folder
from pcdata.fiftyone_app.database import URI_VARIABLE, find_mongod, without_password
from pcdata.store.store import Store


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
