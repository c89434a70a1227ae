"""Which databases hold a copy of a dataset, so that an erasure can reach them all."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pcdata.fiftyone_app.database import mongod_in, users_uri, without_password
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.store.personal_data import Derived
from pcdata.store.shelf import Shelf
from pcdata.store.store import Store

INFO_KEY = "pcdata"  # in a FiftyOne dataset's info: whose copy it is


class Place(Frozen):
    """A database: at a server's address, which is kept without its password, or in a folder."""

    address: str | None = None
    folder: Path | None = None
    database: str = "fiftyone"

    @contextmanager
    def reached(self) -> Iterator[str]:
        """Yield its server's address, with the password."""
        given = users_uri() or ""
        address = given if without_password(given) == self.address else self.address
        with mongod_in(self.folder) if self.folder else nullcontext(address) as uri:
            assert uri
            yield uri


def own_folder(store: Store) -> Path:
    return Derived.FIFTYONE.within(store.root)


def places(store: Store) -> Shelf[Place]:
    """Precious, since a copy elsewhere outlasts the cache."""
    return Shelf(store.root / "store" / "fiftyone", Place)


def remember(store: Store, place: Place) -> None:
    key = digest(place.model_dump_json())
    if place.folder != own_folder(store) and key not in places(store):
        places(store).put(key, place)


def copies_in(database: Any, store: Store) -> list[dict[str, Any]]:
    """FiftyOne's records of its copies of this dataset, under whatever folder."""
    return list(database.datasets.find({f"info.{INFO_KEY}.dataset_id": store.record.dataset_id}))


def is_of_this_folder(copy: dict[str, Any], store: Store, place: Place) -> bool:
    """It is after a move, too; but a duplicate of the folder has a FiftyOne dataset of its own."""
    folder = Path(copy["info"][INFO_KEY]["folder"])
    return folder == store.root or place.folder == own_folder(store) or not Store.exists(folder)


@contextmanager
def sole_viewer(store: Store, fix: str) -> Iterator[None]:
    lock = FileLock(store.root / ".locks" / "view")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PcdataError(f"`pcdata view` is showing {store.root.name}. {fix}.") from None
    try:
        yield
    finally:
        lock.release()
