"""Finding, starting and reaching the MongoDB that FiftyOne needs. Imports no FiftyOne."""

import importlib.util
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from pcdata.fiftyone_app import mongod_watchdog
from pcdata.model.errors import PcdataError

LOOPBACK = "127.0.0.1"
URI_VARIABLE = "FIFTYONE_DATABASE_URI"
HOW_TO_GET_MONGOD = (
    "Install MongoDB (`conda install -c conda-forge mongodb`) and put its mongod on PATH, "
    f"or set {URI_VARIABLE} to a MongoDB that is running."
)
_KEY = "--keyFile"
_START_S = 60
_ANSWER_MS = 3000


def find_mongod() -> Path | None:
    """FiftyOne's own, or else one on PATH."""
    found = fiftyones_mongod() or shutil.which("mongod")
    return Path(found) if found else None


def fiftyones_mongod() -> str | None:
    package = importlib.util.find_spec("fiftyone")
    folders = (package and package.submodule_search_locations) or []
    return shutil.which("mongod", path=os.pathsep.join(f"{each}/db/bin" for each in folders))


def users_uri() -> str | None:
    return unless_ours(os.environ.get(URI_VARIABLE))


def unless_ours(uri: str | None) -> str | None:
    """Our own server's address is passed on to other processes just as a user's is."""
    return uri if uri and uri != os.environ.get("FIFTYONE_PCDATA_URI") else None


def own_settings(uri: str) -> dict[str, object]:
    """FiftyOne's settings for a server that pcdata started."""
    return {"database_uri": uri, "pcdata_uri": uri}


def without_password(uri: str) -> str:
    return re.sub(r"//.*@", "//", uri).partition("?")[0]


@contextmanager
def client_of(uri: str) -> Iterator[Any]:
    """A pymongo client of a server that answers."""
    from pymongo import MongoClient
    from pymongo.errors import PyMongoError

    try:
        client: Any = MongoClient(uri, serverSelectionTimeoutMS=_ANSWER_MS)
        client.list_database_names()
    except (PyMongoError, ValueError) as error:
        fix = f"Start it, or correct {URI_VARIABLE}"
        cause = f"MongoDB at {without_password(uri)} cannot be used ({type(error).__name__})"
        raise PcdataError(f"{cause}. {fix}.") from None
    with client:
        yield client


def check_answers(uri: str) -> None:
    """FiftyOne itself would wait for half a minute, and end in a traceback."""
    with client_of(uri):
        pass


@contextmanager
def mongod_in(folder: Path) -> Iterator[str]:
    """The address of a server on this folder. One that is started here ends with the block."""
    if uri := running_in(folder):
        yield uri
        return
    # Outside the dataset, whose disk may have no permissions, and which people copy.
    with tempfile.TemporaryDirectory(prefix="pcdata-mongod-") as private:
        key = Path(private) / "key"
        key.touch(mode=0o600)
        key.write_text(secrets.token_hex(32))
        started = _start(folder, key)
        try:
            yield _wait_for(started, folder)
        finally:
            started.communicate()


def running_in(folder: Path) -> str | None:
    """The address of the mongod that has this folder open, if one has, with its password."""
    try:
        process = psutil.Process(int((folder / "mongod.lock").read_text()))
        words = process.cmdline()
        if str(folder) not in words:  # the lock was left behind, or copied
            return None
        key = Path(words[words.index(_KEY) + 1]).read_text() if _KEY in words else None
        listening = [c for c in process.net_connections("tcp4") if c.status == psutil.CONN_LISTEN]
    except (OSError, ValueError, psutil.Error):
        return None
    if not listening:
        return None
    host = f"{LOOPBACK}:{listening[0].laddr.port}"
    return f"mongodb://__system:{key}@{host}/?authSource=local" if key else f"mongodb://{host}"


def _start(folder: Path, key: Path) -> subprocess.Popen[bytes]:
    if not (mongod := find_mongod()):
        raise PcdataError(f"FiftyOne needs MongoDB, and there is none here. {HOW_TO_GET_MONGOD}")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    command = [str(mongod), "--dbpath", str(folder), "--bind_ip", LOOPBACK, "--port", "0"]
    # The key is the password of the built-in user. So the database stores no user, each run has a
    # new password, and there is no first moment in which anybody may enter.
    command += [_KEY, str(key), "--setParameter", "enableLocalhostAuthBypass=false"]
    command += ["--wiredTigerCacheSizeGB", "0.5"]
    command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    command += [] if sys.platform == "win32" else ["--nounixsocket"]
    with (folder / "mongod.log").open("wb") as log:
        # In a session of its own, so that after Ctrl-C the last tags can still be read from it.
        return subprocess.Popen(
            [sys.executable, "-P", mongod_watchdog.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows' way
        )


def _wait_for(started: subprocess.Popen[bytes], folder: Path) -> str:
    deadline = time.monotonic() + _START_S
    while started.poll() is None and time.monotonic() < deadline:
        if uri := running_in(folder):
            return uri
        time.sleep(0.05)
    raise PcdataError(
        f"MongoDB did not start: see {folder / 'mongod.log'}. If the database is damaged or "
        f"from another version, delete {folder}; decisions are kept in the journal."
    )
