import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pymongo
import pytest

from pcdata.fiftyone_app import database
from pcdata.fiftyone_app.view import view
from pcdata.model.errors import PcdataError


def test_with_no_mongod_view_says_how_to_get_one(issued, monkeypatch):
    monkeypatch.setattr(database, "find_mongod", lambda: None)
    with pytest.raises(PcdataError, match="conda-forge mongodb"):
        view(issued, port=0)


def test_a_database_that_does_not_answer_is_named_without_its_password(issued, monkeypatch):
    monkeypatch.setattr(database, "_ANSWER_MS", 100)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv(database.URI_VARIABLE, f"mongodb://user:secret@{address}")
        with pytest.raises(PcdataError, match=f"at mongodb://{address} cannot be used"):
            view(issued, port=0)


def test_a_port_that_is_taken_is_refused(issued):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PcdataError, match="Port"):
        view(issued, port=taken.getsockname()[1])


def test_the_own_database_lets_in_no_one_else(mongod, tmp_path):
    with database.mongod_in(tmp_path / "db") as uri, database.client_of(uri) as ours:
        ours.fiftyone.people.insert_one({"name": "Ann"})
        with pymongo.MongoClient(database.without_password(uri)) as other:
            with pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"):
                other.fiftyone.people.find_one()
            with pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"):
                other.admin.command("createUser", "first", pwd="first", roles=["root"])
        words = psutil.Process(int((tmp_path / "db/mongod.lock").read_text())).cmdline()
        key = Path(words[words.index("--keyFile") + 1])
        assert sys.platform == "win32" or key.stat().st_mode & 0o077 == 0
    assert not key.exists()


def test_mongod_ends_with_a_parent_that_is_killed(mongod, tmp_path):
    script = f"""if True:
        import pathlib
        from pcdata.fiftyone_app.database import mongod_in
        with mongod_in(pathlib.Path({str(tmp_path / "db")!r})) as uri:
            input(uri + "\\n")"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", script], **pipes, text=True) as parent:
        assert parent.stdout.readline().strip() == database.running_in(tmp_path / "db")
        server = parent.children(recursive=True)[-1]
        parent.kill()
    server.wait(60)
    assert database.running_in(tmp_path / "db") is None


def test_erasing_a_dataset_that_was_never_shown_loads_no_fiftyone(issued):
    script = f"""if True:
        import sys
        from pcdata.fiftyone_app.erase import Store, erase_other_copies, erase_own_copy
        erase_other_copies(Store({str(issued)!r}))
        erase_own_copy(Store({str(issued)!r}))
        assert not {{"fiftyone", "pymongo"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
