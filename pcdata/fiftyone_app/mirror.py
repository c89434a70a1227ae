"""A dataset's copy in FiftyOne, kept in step with its folder in both directions."""

import logging
import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import Any

import fiftyone as fo
from bson import ObjectId

from pcdata.fiftyone_app.copies import INFO_KEY, Place, copies_in, is_of_this_folder, remember
from pcdata.fiftyone_app.internals import collection_of, connection, id_of
from pcdata.fiftyone_app.saved_views import save_views, save_workspaces
from pcdata.fiftyone_app.sync import sync
from pcdata.fiftyone_app.unsaved import save_marks
from pcdata.lab.curation.decisions import Outcome, curator
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.run import rows_are_current
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store

_LOOK_EVERY_S = 1
_SLOW_WRITE = timedelta(seconds=2)  # an edit is stamped before it is stored
_MIRRORS: dict[ObjectId, "Mirror"] = {}
logger = logging.getLogger(__name__)


class Mirror:
    def __init__(self, dataset: Any) -> None:
        self._lock = threading.RLock()
        self._synced: object
        self._attach(dataset)

    @classmethod
    def of(cls, dataset: Any) -> "Mirror":
        """Give the one that this process has for a FiftyOne dataset.

        It goes by the id, as FiftyOne makes a second `Dataset` if two requests load it at once.
        """
        return _MIRRORS.get(key := id_of(dataset)) or _MIRRORS.setdefault(key, cls(dataset))

    @classmethod
    def open(
        cls,
        store: Store,
        place: Place,
        *,
        who: str | None = None,
        with_no_card: bool = False,
        progress: Progress = silent,
    ) -> "Mirror":
        """Find or make the copy in the database that FiftyOne is connected to, and fill it."""
        remember(store, place)
        if not store.is_stand_in:  # whose copy is its own, and passes with it
            _adopt(store, place)
        dataset = fo.load_dataset(_name(store), create_if_necessary=True)
        dataset.persistent = True
        dataset.info[INFO_KEY] = {
            "dataset_id": store.record.dataset_id,
            "folder": str(store.root),
            "copy": str(id_of(dataset)),  # a clone takes all this along, but has an id of its own
            "who": curator(who),
            "with_no_card": with_no_card,
        }
        dataset.save()
        mirror = cls.of(dataset)
        mirror._attach(dataset)  # its folder, curator or connection may be new
        mirror.refresh(progress)
        for field in ("sample_id", "status", "reason", "subject"):
            mirror.collection.create_index(field)
        save_workspaces(dataset)
        dataset.reload()
        return mirror

    @property
    def with_no_card(self) -> bool:
        return bool(self.dataset.info[INFO_KEY]["with_no_card"])

    def show_no_card(self, shown: bool) -> None:
        with self._lock:
            self.dataset.info[INFO_KEY]["with_no_card"] = shown
            self.dataset.save()
            self.refresh()

    def sample_ids(self, document_ids: Collection[str]) -> list[str]:
        """Name the samples that these documents belong to, in the order of their files."""
        chosen = {"_id": {"$in": list(map(ObjectId, document_ids))}}
        found = sorted(
            self.collection.find(chosen, ["sample_id", "source"]), key=itemgetter("source")
        )
        return list(dict.fromkeys(document["sample_id"] for document in found))

    def documents(self, sample_ids: list[str], fields: list[str] | None = None) -> list[Any]:
        """Of every slice."""
        return list(self.collection.find({"sample_id": {"$in": sample_ids}}, fields))

    def decide(self, action: Callable[[], Outcome]) -> Outcome:
        """Run a curation verb, and show its result."""
        with self._own_change() as touched:
            outcome = action()
            touched += [sample.sample_id for sample in outcome.samples]
        if not outcome.applied or not outcome.samples:
            self._synced = None
        return outcome

    def save_marks(self, since: datetime | None = None) -> None:
        """Journal the tags and notes that were edited in FiftyOne, and copy them to every slice."""
        with self._own_change() as touched:
            touched += save_marks(self.folder, self.collection, self.who, since)

    def refresh(self, progress: Progress = silent) -> None:
        """Bring everything in step."""
        with self._lock:
            if not self._exists():  # it was erased, and must not be filled again
                return
            save_marks(self.folder, self.collection, self.who)
            with open_dataset(self.folder, "indexed") as store:
                state = self._state() if rows_are_current(store) else None
                sync(store, self.dataset, with_no_card=self.with_no_card, progress=progress)
            save_views(self.dataset)
            self._synced = state

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Meanwhile, save edits as they are made, and show what other commands change."""
        stop = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[stop], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()
            if self._exists():
                self.save_marks()

    def _attach(self, dataset: Any) -> None:
        with self._lock:
            self.dataset, self.collection = dataset, collection_of(dataset)
            self.folder = Path(dataset.info[INFO_KEY]["folder"])
            self.who: str = dataset.info[INFO_KEY]["who"]
            self.is_read_only = Store(self.folder).is_stand_in
            self._synced = None

    def _watch(self, stop: threading.Event) -> None:
        since, trouble = datetime.now(UTC), None
        while not stop.wait(_LOOK_EVERY_S):
            try:
                if not self._exists():
                    return
                now = datetime.now(UTC)
                self.save_marks(since - _SLOW_WRITE)
                since = now
                self._follow_folder()
            except Exception as error:  # such as a recipe that is being edited: try again
                if str(error) != trouble:
                    logger.warning("FiftyOne is out of step with %s: %s", self.folder, error)
                trouble = str(error)

    def _follow_folder(self) -> None:
        with self._lock:
            if self._state() != self._synced:
                with open_dataset(self.folder, "indexed") as store:
                    if rows_are_current(store):
                        self.refresh()

    def _exists(self) -> bool:
        return bool(connection().datasets.find_one({"_id": id_of(self.dataset)}, ["_id"]))

    @contextmanager
    def _own_change(self) -> Iterator[list[str]]:
        """Sync the samples that the block lists, which spares a look at all the others."""
        touched: list[str] = []
        with self._lock:
            was_in_step = self._state() == self._synced
            yield touched
            if touched:
                state = self._state()
                self._sync_around(touched)
                self._synced = state if was_in_step else None

    def _sync_around(self, sample_ids: list[str]) -> None:
        """A decision also reaches its subject's samples: near duplicates and the selfie slice."""
        shown = self.collection.distinct("subject", {"sample_id": {"$in": sample_ids}})
        with open_dataset(self.folder, "stored") as store:
            now = store.index.count_by("subject", sample_id=sample_ids)
            kin = store.index.rows(subject=set(filter(None, [*shown, *now])))
            only = {*sample_ids, *(row.sample_id for row in kin)}
            sync(store, self.dataset, with_no_card=self.with_no_card, only=only)

    def _state(self) -> object:
        store = Store(self.folder)
        paths = store.journal.folder, store.manifest_path, store.selfies_path
        return [path.stat().st_mtime_ns if path.exists() else None for path in paths]


def _name(store: Store) -> str:
    words = re.sub(r"[^A-Za-z0-9]+", "-", store.root.name).strip("-")[:60] or "pcdata"
    return f"{words}-{digest(store.record.dataset_id, store.root, length=6)}"


def _adopt(store: Store, place: Place) -> None:
    """Take over the copy that was left earlier, and save its edits in that curator's name."""
    database = connection()
    ours = [copy for copy in copies_in(database, store) if is_of_this_folder(copy, store, place)]
    ours = [copy for copy in ours if copy["info"][INFO_KEY].get("copy") == str(copy["_id"])]
    ours.sort(key=lambda copy: copy["name"] != _name(store))
    for copy in ours:
        who = copy["info"][INFO_KEY]["who"]
        save_marks(store.root, database[copy["sample_collection_name"]], who)
    for surplus in ours[1:]:
        fo.delete_dataset(surplus["name"])
    if ours:
        fo.load_dataset(ours[0]["name"]).name = _name(store)
