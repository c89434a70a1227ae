"""Making FiftyOne safe to import: a database that answers, no tracking, loopback only."""

import email
import importlib.metadata
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pcdata.fiftyone_app.database import LOOPBACK, check_answers, mongod_in, own_settings, users_uri
from pcdata.fiftyone_app.internals import connected

PLUGINS = Path(__file__).parent / "plugin"
SAFE_SETTINGS = {"do_not_track": True, "default_app_address": LOOPBACK}


@contextmanager
def fiftyone_database(folder: Path) -> Iterator[Any]:
    """Yield the `fiftyone` module, connected to the user's database or else to one in `folder`."""
    given = users_uri()
    with nullcontext(given) if given else mongod_in(folder.resolve()) as uri:
        assert uri
        check_answers(uri)
        database = {"database_uri": uri} if given else own_settings(uri)
        plugins = {"plugins_dir": str(PLUGINS), "plugins_cache_enabled": True}
        with configured({**SAFE_SETTINGS, **database, **plugins}), connected():
            yield sys.modules["fiftyone"]


@contextmanager
def configured(settings: Mapping[str, object]) -> Iterator[None]:
    """Import FiftyOne with these settings, which the processes that it starts inherit."""
    variables = {f"FIFTYONE_{name.upper()}": str(value) for name, value in settings.items()}
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        _import_eta()
        import fiftyone

        vars(fiftyone.config).update(settings)  # in case it had been imported already
        yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})


def _import_eta() -> None:
    """This part of FiftyOne looks up fields that its metadata lacks. That gives None, but raises
    once Dask has imported `importlib_metadata`.
    """
    fields = importlib.metadata.distribution("voxel51-eta").read_text("METADATA") or ""
    with patch("importlib.metadata.metadata", lambda _: email.message_from_string(fields)):
        importlib.import_module("eta")
