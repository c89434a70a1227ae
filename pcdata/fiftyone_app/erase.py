"""Removing a dataset, or samples of it, from every database that holds it. Imports no FiftyOne."""

import shutil
from collections.abc import Iterator
from typing import Any

from pcdata.fiftyone_app.database import find_mongod, running_in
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
    with sole_viewer(store, "Stop it with Ctrl-C, then run this command again"):
        if running_in(own_folder(store)):
            fix = "Shut down its kernel, then run this command again"
            raise PcdataError(f"A notebook has {store.root.name} open in FiftyOne. {fix}.")
        for place, database in _databases(store):
            for copy in copies_in(database, store):
                if is_of_this_folder(copy, store, place):
                    who = copy["info"][INFO_KEY]["who"]
                    save_marks(store.root, database[copy["sample_collection_name"]], who)
                _drop(database, copy)
        for key in places(store).keys():  # noqa: SIM118
            places(store).erase(key)
        _delete_own_database(store)


def drop_removed_samples(store: Store) -> None:
    """Those that the index no longer has. The App may be open."""
    kept = {sample_id for (sample_id,) in store.index.select(["sample_id"])}
    for place, database in _databases(store):
        for copy in copies_in(database, store):
            if is_of_this_folder(copy, store, place):
                documents = database[copy["sample_collection_name"]]
                gone = set(documents.distinct("sample_id")) - kept
                documents.delete_many({"sample_id": {"$in": list(gone)}})


def _databases(store: Store) -> Iterator[tuple[Place, Any]]:
    own, elsewhere = own_folder(store), places(store)
    for key, place in elsewhere.all().items():
        try:
            yield from _opened(place)
        except PcdataError as error:
            raise PcdataError(
                f"A FiftyOne database holds a copy of {store.root.name}. {error} If that "
                f"database is gone for good, delete {elsewhere.path(key, '.record.json')}."
            ) from error
    if running_in(own) or find_mongod():
        yield from _opened(Place(folder=own))
    else:  # it was made on another machine
        _delete_own_database(store)


def _opened(place: Place) -> Iterator[tuple[Place, Any]]:
    if not place.folder or (place.folder / "WiredTiger").exists():
        with place.opened() as database:
            yield place, database


def _delete_own_database(store: Store) -> None:
    if own_folder(store).exists():
        shutil.rmtree(own_folder(store))


def _drop(database: Any, copy: dict[str, Any]) -> None:
    database.drop_collection(copy["sample_collection_name"])
    owned = {"$or": [{"_dataset_id": copy["_id"]}, {"dataset_id": copy["_id"]}]}
    for name in _BELONGINGS:
        database[name].delete_many(owned)
    database.datasets.delete_one({"_id": copy["_id"]})
