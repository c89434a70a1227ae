"""Embeddings kept on disk by model and picture, so that no picture is embedded twice.

A model's file is a run of equal records, and only grows. A run that is stopped keeps its work.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pcdata.biometrics.embedding import Embedder, Embeddings
from pcdata.biometrics.landmarks import Framing, aligned_face, portrait_landmarks
from pcdata.biometrics.matcher import Faces
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.errors import UnreadableFile
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import sha256_of
from pcdata.workers import map_in_order, workers_for

_Picture: TypeAlias = tuple[Path, Points | None]
_VERSION = 2  # raise it when the same picture and landmarks would give another chip
_AT_ONCE = 32


@dataclass
class EmbeddingCache:
    folder: Path
    jobs: int | None = None
    progress: Progress = silent
    searches: bool = False
    """Whether a picture that comes with no landmarks is searched for its face."""
    embedded: int = 0
    """How many pictures were not in the cache."""
    _hashes: dict[str, str] = field(default_factory=dict)

    def embed(self, faces: Faces, embedder: Embedder) -> Faces:
        """Give the faces back with their embeddings, working out only those that are new."""
        path, blank = self.folder / f"{embedder.fingerprint}.rows", embedder.blank()
        # The key comes last, so a record that has one is whole.
        fields = [("value", blank.dtype, blank.shape), ("found", bool), ("key", "S16")]
        form, keys = np.dtype(fields, align=True), self._keys(faces)
        known = set(_stored(path, form)["key"].tolist())
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            chips = zip(
                new, self._chips(faces.take(np.array([*new.values()])), embedder), strict=True
            )
            self.folder.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                if torn := file.tell() % form.itemsize:
                    file.truncate(file.tell() - torn)
                while batch := dict(islice(chips, _AT_ONCE)):
                    file.write(_records(batch, embedder, form).tobytes())
            self.embedded += len(new)
        table = _stored(path, form)
        row_of = {key: row for row, key in enumerate(table["key"].tolist())}
        rows = np.array([row_of[key] for key in keys], int)
        rows[~table["found"][rows]] = -1
        return replace(faces, embeddings=Embeddings(table["value"], table["key"], rows))

    def _keys(self, faces: Faces) -> list[bytes]:
        """A template is at hand and changes with the landmarks, so it stands in for them."""
        unread = [path for path in dict.fromkeys(faces.paths) if path not in self._hashes]
        for path in track(unread, "Checking faces", len(unread), self.progress):
            self._hashes[path] = sha256_of(Path(path))
        return [
            digest(_VERSION, self._hashes[path], template.tobytes().hex()).encode()
            for path, template in zip(faces.paths, faces.templates, strict=True)
        ]

    def _chips(self, faces: Faces, embedder: Embedder) -> Iterator[Image | None]:
        # In order, since a network's last digits may depend on what shares a batch.
        work = ((Path(path), faces.landmarks(row)) for row, path in enumerate(faces.paths))
        cut = partial(_chip, embedder.framing, embedder.size, self.searches)
        done = map_in_order(cut, work, jobs=workers_for(len(faces) // 10, self.jobs))
        return (chip for _, chip in track(done, "Embedding faces", len(faces), self.progress))


def _stored(path: Path, form: np.dtype) -> Array:
    count = path.stat().st_size // form.itemsize if path.exists() else 0
    return np.memmap(path, form, "r", shape=count) if count else np.zeros(0, form)


def _records(chips: dict[bytes, Image | None], embedder: Embedder, form: np.dtype) -> Array:
    records = np.zeros(len(chips), form)
    records["key"], records["found"] = list(chips), [chip is not None for chip in chips.values()]
    if found := [chip for chip in chips.values() if chip is not None]:
        records["value"][records["found"]] = embedder.encode(np.stack(found))
    return records


def _chip(
    framing: Framing, size: tuple[int, int] | None, searches: bool, item: _Picture
) -> Image | None:
    path, landmarks = item
    if landmarks is not None:
        return aligned_face(read_image(path), landmarks, framing, size)
    try:
        landmarks = portrait_landmarks(picture := read_image(path)) if searches else None
    except UnreadableFile:
        return None
    return None if landmarks is None else aligned_face(picture, landmarks, framing, size)
