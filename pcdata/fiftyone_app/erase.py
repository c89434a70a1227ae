"""Removing a dataset, or samples of it, from every database that holds it. Imports no FiftyOne.

`pcdata.lab.erasure.finish` calls these functions by name.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pcdata.fiftyone_app.copies import (
    INFO_KEY,
    Place,
    copies_in,
    is_of_this_folder,
    own_folder,
    places,
    sole_viewer,
)
from pcdata.fiftyone_app.database import client_of, find_mongod, running_in
from pcdata.fiftyone_app.deletion import Deletion
from pcdata.fiftyone_app.unsaved import save_marks
from pcdata.lab.opening import open_dataset
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store


def erase_own_copy(store: Store) -> None:
    """Delete the database in the dataset's cache, after saving its tags and notes."""
    with _not_shown(store):
        _in_own_database(store, _delete_copies)
        _delete_own_database(store)


def erase_other_copies(store: Store) -> None:
    """Delete the dataset from every other database that it was put in."""
    with _not_shown(store):
        _in_other_databases(store, _delete_copies)
        for key in places(store).keys():  # noqa: SIM118
            places(store).erase(key)


def drop_own_samples(store: Store) -> None:
    """Delete the samples that the index no longer has, and all runs. The App may be open."""
    _in_own_database(store, _drop_samples)


def drop_other_samples(store: Store) -> None:
    """Do as `drop_own_samples` does, in every other database."""
    _in_other_databases(store, _drop_samples)


@contextmanager
def _not_shown(store: Store) -> Iterator[None]:
    with sole_viewer(store, "Stop it with Ctrl-C, then run this command again"):
        if running_in(own_folder(store)):
            fix = "Shut down its kernel, then run this command again"
            raise PcdataError(f"A notebook has {store.root.name} open in FiftyOne. {fix}.")
        yield


def _delete_copies(store: Store, place: Place, uri: str) -> None:
    with client_of(uri) as client:
        database = client[place.database]
        copies = copies_in(database, store)
        for copy in copies:
            if is_of_this_folder(copy, store, place):
                who = copy["info"][INFO_KEY]["who"]
                save_marks(store.root, database[copy["sample_collection_name"]], who)
    if copies and place.folder != own_folder(store):  # that folder is about to go whole
        names = [copy["name"] for copy in copies]
        Deletion(uri=uri, database=place.database, datasets=names, what="datasets").carry_out()


def _drop_samples(store: Store, place: Place, uri: str) -> None:
    with client_of(uri) as client:
        database = client[place.database]
        copies = [c for c in copies_in(database, store) if is_of_this_folder(c, store, place)]
        for copy in copies:
            with open_dataset(store.root, "indexed") as indexed:
                kept = {row.sample_id for row in indexed.index.rows()}
            documents = database[copy["sample_collection_name"]]
            gone = set(documents.distinct("sample_id")) - kept
            documents.delete_many({"sample_id": {"$in": list(gone)}})
    # A run's results, such as a similarity index, keep their own copy of every embedding.
    if names := [copy["name"] for copy in copies if copy.get("brain_methods") or copy.get("runs")]:
        Deletion(uri=uri, database=place.database, datasets=names, what="runs").carry_out()


def _in_own_database(store: Store, erase: Callable[[Store, Place, str], None]) -> None:
    if running_in(own_folder(store)) or find_mongod():
        _in_place(store, Place(folder=own_folder(store)), erase)
    else:  # it was made on another machine
        _delete_own_database(store)


def _in_other_databases(store: Store, erase: Callable[[Store, Place, str], None]) -> None:
    """One that is out of reach does not spare the rest."""
    troubles = []
    for key, place in places(store).all().items():
        try:
            _in_place(store, place, erase)
        except PcdataError as error:
            troubles.append(
                f"A FiftyOne database holds a copy of {store.root.name}. {error} If that "
                f"database is gone for good, delete {places(store).path(key, '.*.record.json')}."
            )
    if troubles:
        raise PcdataError("\n".join(troubles))


def _in_place(store: Store, place: Place, erase: Callable[[Store, Place, str], None]) -> None:
    if not place.folder or (place.folder / "WiredTiger").exists():
        with place.reached() as uri:
            erase(store, place, uri)


def _delete_own_database(store: Store) -> None:
    if own_folder(store).exists():
        shutil.rmtree(own_folder(store))
