"""Removing a dataset from every FiftyOne database that holds it. Imports no FiftyOne."""

import shutil
from typing import Any

from pcdata.fiftyone_app.database import running_in
from pcdata.fiftyone_app.unsaved import save_marks
from pcdata.fiftyone_app.whereabouts import (
    INFO_KEY,
    Place,
    copies_in,
    is_of_this_folder,
    own_folder,
    places,
    sole_viewer,
)
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store

_BELONGINGS = ("views", "workspaces", "runs", "execution_store", "delegated_ops")


def erase_from_fiftyone(store: Store) -> None:
    """Unsaved tags and notes go to the journal first. The next `view` makes a fresh copy."""
    own, elsewhere = own_folder(store), places(store)
    with sole_viewer(store, "Stop it with Ctrl-C, then run this command again"):
        if running_in(own):
            fix = "Shut down its kernel, then run this command again"
            raise PcdataError(f"A notebook has {store.root.name} open in FiftyOne. {fix}.")
        for key, place in elsewhere.all().items():
            try:
                _erase_at(place, store)
            except PcdataError as error:
                raise PcdataError(
                    f"A FiftyOne database holds a copy of {store.root.name}. {error} If that "
                    f"database is gone for good, delete {elsewhere.path(key, '.record.json')}."
                ) from error
            elsewhere.erase(key)
        _erase_at(Place(folder=own), store)
        if own.exists():
            shutil.rmtree(own)


def _erase_at(place: Place, store: Store) -> None:
    if place.folder and not (place.folder / "WiredTiger").exists():
        return
    with place.opened() as database:
        for copy in copies_in(database, store):
            if is_of_this_folder(copy, store, place):
                who = copy["info"][INFO_KEY]["who"]
                save_marks(store.root, database[copy["sample_collection_name"]], who)
            _drop(database, copy)


def _drop(database: Any, copy: dict[str, Any]) -> None:
    database.drop_collection(copy["sample_collection_name"])
    owned = {"$or": [{"_dataset_id": copy["_id"]}, {"dataset_id": copy["_id"]}]}
    for name in _BELONGINGS:
        database[name].delete_many(owned)
    database.datasets.delete_one({"_id": copy["_id"]})
