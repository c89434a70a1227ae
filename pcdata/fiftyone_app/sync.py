"""Making a FiftyOne dataset's samples equal to the index, writing only what differs.

A manifest row is a group, with one MongoDB document for each slice. They are written as plain
dictionaries, since making `fiftyone.Sample`s takes many times longer.
"""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import orjson
from bson import ObjectId
from pymongo import DeleteOne, InsertOne, UpdateOne
from pymongo.errors import BulkWriteError

from pcdata.fiftyone_app.internals import collection_of, id_of
from pcdata.fiftyone_app.previews import make_previews, preview_folder, preview_name, printed_path
from pcdata.fiftyone_app.schema import (
    CARD,
    FACE,
    ORIGINAL,
    PHOTO,
    SCALARS,
    SELFIE,
    attribute_fields,
    declare,
)
from pcdata.fiftyone_app.screens import attack_of, waiting_for
from pcdata.fiftyone_app.unsaved import ALL_SAVED
from pcdata.lab.curation.decisions import is_waiting
from pcdata.lab.evaluation.sample_scores import SampleScore, sample_scores
from pcdata.model.events import Curation
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.model.sample import Sample
from pcdata.store.files import write_atomic
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

Document: TypeAlias = dict[str, Any]
_DOCUMENTS_VERSION = 2  # raise it when the same row would give other documents
_NO_SCORE = (None,) * len(SampleScore._fields)
Held = dict[Any, str | None]  # a group's documents: the fingerprint of each, by its id
_GROUPS_AT_ONCE = 500
_ALREADY_THERE = 11000  # MongoDB's code


def sync(
    store: Store,
    dataset: Any,
    *,
    with_no_card: bool = False,
    only: Collection[str] | None = None,
    progress: Progress = silent,
) -> None:
    """Write and drop groups until the copy equals the index, or does for the samples in `only`."""
    maker, collection = _GroupMaker(store), collection_of(dataset)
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


def _wanted(
    store: Store, maker: "_GroupMaker", with_no_card: bool, only: Collection[str] | None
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
    maker: "_GroupMaker",
    stale: dict[str, str],
    held: dict[str, Held],
    progress: Progress,
) -> None:
    scores, originals = sample_scores(store.root, stale), set()
    stamp = {"_dataset_id": id_of(dataset), "last_modified_at": datetime.now(UTC)}
    for chunk in _chunks(track(stale, "Filling FiftyOne", len(stale), progress), _GROUPS_AT_ONCE):
        writes: list[Any] = []
        for line in list(store.index.lines(sample_id=chunk)):
            sample_id, row = line.sample_id, orjson.loads(line.json)
            fingerprint = maker.fingerprint(sample_id, line.subject, line.json)
            documents = maker.documents(row, scores.get(sample_id), fingerprint)
            writes += _writes(documents, held.get(sample_id, {}), stamp)
            originals.add(maker.printed(row))
        if writes:
            _send(collection_of(dataset), writes)
    # The App asks for their shapes before it asks for the pictures.
    make_previews(store.root, filter(None, originals), progress)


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


def _send(collection: Any, writes: list[Any]) -> None:
    """A notebook and its App are two processes, and both may add the same document at once."""
    try:
        collection.bulk_write(writes, ordered=False)
    except BulkWriteError as error:
        if {each["code"] for each in error.details["writeErrors"]} != {_ALREADY_THERE}:
            raise


def _chunks(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    while chunk := list(islice(items, size)):
        yield chunk


def object_id(sample_id: str, part: str) -> ObjectId:
    """The same at every sync, so that a selection or a link in the App stays good."""
    return ObjectId(digest(sample_id, part, length=24))


class _GroupMaker:
    def __init__(self, store: Store) -> None:
        self._root, self._previews = store.root, preview_folder(store.root)
        self._history = store.journal.ledger().history
        facts = subject_facts(store).values()
        self.attributes = attribute_fields({name for each in facts for name in each.attributes})
        selfies = list(store.index.rows(role="selfie", status="accepted"))
        self._selfies = {row.subject: str(row.face) for row in reversed(selfies)}
        self._originals = _first_originals(store) if self._selfies else {}
        self._held_originals, self._cards = set(store.originals.keys()), set(store.cards.keys())
        self.slices = [FACE, CARD, ORIGINAL] if store.is_release else [PHOTO, CARD, FACE, ORIGINAL]
        self.slices += [SELFIE] if self._selfies else []
        self._key = digest(_DOCUMENTS_VERSION, store.root, self.attributes, store.originals.keys())

    def fingerprint(self, sample_id: str, subject: str | None, row: str) -> str:
        """Of all that a group's documents are made from."""
        return digest(self._key, row, self._said(sample_id), self._selfies.get(subject))

    def printed(self, row: Mapping[str, Any]) -> Path | None:
        """The preview of what was printed, which on a forged card is not the subject's original."""
        if row["card_id"] in self._cards and (row["kind"] != "genuine" or row["picture_id"]):
            return printed_path(self._root, row["card_id"])
        original = row["original_id"] or self._originals.get(row["subject"])
        is_it = row["kind"] == "genuine" and not row["picture_id"]
        return (
            self._previews / preview_name(original)
            if is_it and original in self._held_originals
            else None
        )

    def documents(
        self, row: Document, score: SampleScore | None, fingerprint: str
    ) -> list[Document]:
        sample_id = row["sample_id"]
        said = self._said(sample_id)
        tags, note = (list(said.tags), said.note) if said else (row["tags"], row["note"])
        values = row | row["measures"] | {"note": note}
        values["attack"] = attack_of(row["kind"], row["presentation"])
        if said and is_waiting(Sample.model_validate(row), said):
            values |= {"status": "waiting", "reason": waiting_for(said)}
        values["match_score"], values["impostor_score"], _, values["impostor_subject"] = (
            score or _NO_SCORE
        )
        shared = {name: values[name] for name in SCALARS}
        shared |= {field: row["attributes"].get(name) for name, field in self.attributes.items()}
        shared |= {"tags": tags, "saved_tags": tags, "saved_note": note, "fingerprint": fingerprint}
        shared |= {"outline": None, "landmarks": None, "metadata": None, "_media_type": "image"}
        # FiftyOne draws at random by this number, which it expects between 0.999 and 1.
        shared["_rand"] = 0.999 + int(digest(sample_id, length=8), 16) / 16**8 / 1000
        group = {"_cls": "Group", "_id": object_id(sample_id, "group")}
        return [
            shared | {"_id": object_id(sample_id, name), "group": group | {"name": name}} | own
            for name, own in self._slices(row)
        ]

    def _said(self, sample_id: str) -> Curation | None:
        """From the journal, which is ahead of the rows while a build holds the dataset."""
        decision = self._history.latest(sample_id)
        return decision.after if decision else None

    def _slices(self, row: Document) -> Iterator[tuple[str, Document]]:
        if PHOTO in self.slices:
            yield PHOTO, self._photo(row)
        if row["card"]:
            yield CARD, {"filepath": str(self._crop(row, "card"))}
        if row["face"]:
            yield FACE, self._face(row)
        if printed := self.printed(row):
            yield ORIGINAL, {"filepath": str(printed)}
        if selfie := self._selfies.get(row["subject"]):
            own = row["face"] if row["role"] == "selfie" and row["face"] else selfie
            yield SELFIE, {"filepath": str(self._root / own)}

    def _crop(self, row: Document, kind: str) -> Path:
        """A corrected crop gets a new name, or an open page would keep the old picture."""
        path, said = self._root / str(row[kind]), self._said(row["sample_id"])
        if not (said and said.corners and path.exists()):
            return path
        copy = (
            self._previews / f"{row['source_sha256']}-{digest(row['corners'])}-{kind}{path.suffix}"
        )
        write_atomic(copy, path.read_bytes(), durable=False)
        return copy

    def _photo(self, row: Document) -> Document:
        name, size = preview_name(row["source_sha256"], row["frame"]), row["source_size"]
        photo = {"filepath": str(self._previews / name), "metadata": size and _metadata(size)}
        if row["corners"]:
            points = [_relative(row["corners"], size)]
            photo["outline"] = _label(row, "Polyline", points=points, closed=True, filled=False)
        return photo

    def _face(self, row: Document) -> Document:
        path = self._crop(row, "face")
        face: Document = {"filepath": str(path)}
        if row["landmarks"] and path.exists():
            with path.open("rb") as png:
                size = struct.unpack(">16xII", png.read(24))
            face["landmarks"] = _label(row, "Keypoint", points=_relative(row["landmarks"], size))
            face["metadata"] = _metadata(size)
        return face


def _first_originals(store: Store) -> dict[str, str]:
    names = {key: subject.name for key, subject in store.subjects.all().items()}
    originals = sorted(store.originals.all().values(), key=lambda each: each.name, reverse=True)
    return {names[original.subject_id]: original.original_id for original in originals}


def _relative(points: list[list[float]], size: tuple[int, ...]) -> list[list[float]]:
    """FiftyOne's (0, 0) is the picture's corner, and ours the centre of its first pixel."""
    width, height = size
    return [[(x + 0.5) / width, (y + 0.5) / height] for x, y in points]


def _label(row: Document, kind: str, **shape: object) -> Document:
    identity = {"_id": object_id(row["sample_id"], kind), "_cls": kind}
    return identity | {"attributes": {}, "tags": [], **shape}


def _metadata(size: tuple[int, ...]) -> Document:
    return {"_cls": "ImageMetadata", "width": size[0], "height": size[1]}
