"""A dataset's FiftyOne copy in a notebook or a script, where it stays open until exit."""

import atexit
import os
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcdata.fiftyone_app.connection import PLUGINS, SAFE_SETTINGS, configured
from pcdata.fiftyone_app.copies import Place, own_folder
from pcdata.fiftyone_app.database import (
    check_answers,
    fiftyones_mongod,
    mongod_in,
    own_settings,
    unless_ours,
    users_uri,
    without_password,
)
from pcdata.fiftyone_app.internals import connected, keep_launch_app_on_loopback
from pcdata.fiftyone_app.previews import make_previews
from pcdata.lab.opening import open_dataset
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store

if TYPE_CHECKING:
    from pcdata.fiftyone_app.mirror import Mirror

_UNTIL_EXIT = ExitStack()
_PLACE: list[Place] = []  # FiftyOne has one database for each process
_WATCHED: set[object] = set()


def to_fiftyone(
    folder: str | Path,
    *,
    who: str | None = None,
    with_no_card: bool = False,
    progress: Progress = silent,
) -> Any:
    """Return the dataset's FiftyOne copy, whose tags and notes are journalled until exit."""
    with open_dataset(folder, "indexed", progress=progress) as store:
        mirror = lasting_mirror(store, who=who, with_no_card=with_no_card, progress=progress)
        # FiftyOne's own server cannot make them as they are asked for.
        photos = mirror.dataset.distinct("filepath")
        make_previews(store.root, (Path(path).name for path in photos), progress)
    return mirror.dataset


def lasting_mirror(store: Store, **options: Any) -> "Mirror":
    """Open the copy as `Mirror.open` does, and keep it in step until exit."""
    if not _PLACE:
        _PLACE.append(_connect(store))
    from pcdata.fiftyone_app.mirror import Mirror

    mirror = Mirror.open(store, _PLACE[0], **options)
    if mirror not in _WATCHED:
        _WATCHED.add(mirror)
        until_exit(mirror.watched())
    return mirror


def until_exit(context: AbstractContextManager[object]) -> None:
    """Enter a context, and leave it when Python exits, while the database still answers."""
    _UNTIL_EXIT.enter_context(context)
    atexit.register(_UNTIL_EXIT.close)  # last, so that it runs before FiftyOne's own farewells


def _connect(store: Store) -> Place:
    """The database that this process would use anyway, so that its other datasets stay in reach."""
    plugins = os.environ.get("FIFTYONE_PLUGINS_DIR", str(PLUGINS))
    _UNTIL_EXIT.enter_context(configured(SAFE_SETTINGS | {"plugins_dir": plugins}))
    import fiftyone

    keep_launch_app_on_loopback()
    config = fiftyone.config
    if uri := users_uri() or unless_ours(config.database_uri):
        check_answers(uri)
        config.database_uri = uri
        return Place(address=without_password(uri), database=config.database_name)
    if fiftyones_mongod():
        return Place(folder=Path(config.database_dir), database=config.database_name)
    uri = _UNTIL_EXIT.enter_context(mongod_in(own_folder(store)))
    _UNTIL_EXIT.enter_context(configured(own_settings(uri)))
    _UNTIL_EXIT.enter_context(connected())
    return Place(folder=own_folder(store), database=config.database_name)
