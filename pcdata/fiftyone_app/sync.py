"""Making a FiftyOne dataset's samples equal to the index, writing only what differs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import orjson
from pymongo import DeleteOne, InsertOne, UpdateOne

from pcdata.fiftyone_app.documents import Document, GroupMaker
from pcdata.fiftyone_app.previews import make_previews, preview_folder, preview_name
from pcdata.fiftyone_app.schema import declare
from pcdata.fiftyone_app.unsaved import ALL_SAVED
from pcdata.lab.evaluation.sample_scores import sample_scores
from pcdata.model.progress import Progress, silent, track
from pcdata.store.store import Store

Held = dict[Any, str | None]  # a group's documents: the fingerprint of each, by its id
_GROUPS_AT_ONCE = 500


def sync(
    store: Store,
    dataset: Any,
    *,
    with_no_card: bool = False,
    only: Collection[str] | None = None,
    progress: Progress = silent,
) -> int:
    """Returns how many groups were written or dropped. `only` limits the work to those samples."""
    maker, collection = GroupMaker(store), dataset._sample_collection
    declare(dataset, maker.attributes, maker.slices)
    wanted, held = _wanted(store, maker, with_no_card, only), _held(collection, only)
    gone = [key for sample_id in held.keys() - wanted.keys() for key in held[sample_id]]
    for keys in _chunks(iter(gone), 100 * _GROUPS_AT_ONCE):
        collection.delete_many({"_id": {"$in": keys}})
    stale = {key: mark for key, mark in wanted.items() if {*held.get(key, {}).values()} != {mark}}
    if not preview_folder(store.root).exists():
        stale = wanted
    if stale:
        _write(store, dataset, maker, stale, held, progress)
    return len(stale) + len(held.keys() - wanted.keys())


def _wanted(
    store: Store, maker: GroupMaker, with_no_card: bool, only: Collection[str] | None
) -> dict[str, str]:
    """Each sample's fingerprint. A photo with no card in it may well be a private one."""
    filters = {} if only is None else {"sample_id": list(only)}
    return {
        line.sample_id: maker.fingerprint(line.sample_id, line.subject, line.json)
        for line in store.index.lines(**filters)
        if line.reason != "withdrawn" and (with_no_card or not line.shows_no_card)
    }


def _held(collection: Any, only: Collection[str] | None) -> dict[str, Held]:
    held: dict[str, Held] = defaultdict(dict)
    chosen = {} if only is None else {"sample_id": {"$in": list(only)}}
    for document in collection.find(chosen, ["sample_id", "fingerprint"]):
        held[document.get("sample_id")][document["_id"]] = document.get("fingerprint")
    return dict(held)


def _write(
    store: Store,
    dataset: Any,
    maker: GroupMaker,
    stale: dict[str, str],
    held: dict[str, Held],
    progress: Progress,
) -> None:
    scores, originals = sample_scores(store.root, stale), set()
    stamp = {"_dataset_id": dataset._doc.id, "last_modified_at": datetime.now(UTC)}
    for chunk in _chunks(track(stale, "Filling FiftyOne", len(stale), progress), _GROUPS_AT_ONCE):
        writes: list[Any] = []
        for line in list(store.index.lines(sample_id=chunk)):
            sample_id, row = line.sample_id, orjson.loads(line.json)
            fingerprint = maker.fingerprint(sample_id, line.subject, line.json)
            documents = maker.documents(row, scores.get(sample_id), fingerprint)
            writes += _writes(documents, held.get(sample_id, {}), stamp)
            originals.add(maker.original_of(row))
        if writes:
            dataset._sample_collection.bulk_write(writes)
    # The App asks for their shapes before it asks for the pictures.
    make_previews(store.root, map(preview_name, filter(None, originals)), progress)


def _writes(documents: list[Document], held: Held, stamp: Document) -> Iterator[Any]:
    """A document with a tag or note that the journal lacks is left for the next sync."""
    for document in documents:
        if document["_id"] in held:
            yield UpdateOne(
                {"_id": document["_id"], "$expr": ALL_SAVED}, {"$set": document | stamp}
            )
        else:
            filled = {name: value for name, value in document.items() if value is not None}
            yield InsertOne(filled | stamp | {"created_at": stamp["last_modified_at"]})
    for key in held.keys() - {document["_id"] for document in documents}:
        yield DeleteOne({"_id": key, "$expr": ALL_SAVED})


def _chunks(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    while chunk := list(islice(items, size)):
        yield chunk
