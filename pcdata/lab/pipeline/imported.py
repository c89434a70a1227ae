"""A portrait that was rectified elsewhere, checked against the original that it is filed under."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.misfiled import Filing, check_filing, face_detail, landmarks_by_likeness
from pcdata.card.reading.digital_copy import SmallOriginal
from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import grey
from pcdata.lab.pipeline.crops import face_fields, save_face
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.events import Curation
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Finding, Measures
from pcdata.store.store import Store


class _Gallery:
    """What a worker keeps warm about the originals. Each is decoded when first needed."""

    def __init__(self, store: Store) -> None:
        self._store, self.originals = store, store.originals.all()
        self._details: dict[str, Array] = {}
        self._small: dict[str, SmallOriginal] = {}
        self.of_subject: dict[str | None, list[str]] = defaultdict(list)
        for original in self.originals.values():
            self.of_subject[original.subject_id].append(original.original_id)

    def details(self, original_ids: Iterable[str]) -> dict[str, Array]:
        return {original_id: self._detail(original_id) for original_id in original_ids}

    def is_copy(self, original_id: str, pixels: Image, landmarks: Points | None) -> bool:
        self._detail(original_id)
        return self._small[original_id].is_copied_by(pixels, landmarks)

    def subject_name(self, original_id: str) -> str:
        return self._store.subjects[self.originals[original_id].subject_id].name

    def _detail(self, original_id: str) -> Array:
        if original_id not in self._details:
            original = self.originals[original_id]
            picture = read_image(self._store.original_path(original))
            self._details[original_id] = face_detail(picture, np.array(original.landmarks))
            self._small[original_id] = SmallOriginal.of(picture, np.array(original.landmarks))
        return self._details[original_id]


def analyse_portrait(
    store: Store, source: SourceRecord, sample_id: str, curation: Curation, originals_key: str
) -> Finding:
    """Runs in a worker. `curation.original_id` is a person's relabel, which is not doubted."""
    gallery = _gallery(store, originals_key)
    relabel = curation.original_id if curation.original_id in gallery.originals else None
    own = [relabel] if relabel else gallery.of_subject[source.subject_id]
    if not own and source.subject_id in store.people().withdrawn:
        return Finding(sample_id=sample_id, problem="withdrawn")
    if not own:  # their originals were given to somebody else
        detail = "The subject whom it is filed under has no original."
        return Finding(
            sample_id=sample_id, subject_id=source.subject_id, problem="misfiled", detail=detail
        )
    portrait = read_image(store.source_path(source))
    pixels = grey(portrait)
    landmarks = portrait_landmarks(pixels)
    if landmarks is None:
        landmarks = landmarks_by_likeness(pixels, gallery.details(own).values())
    if landmarks is None:
        filing = Filing(own[0], 0, is_confirmed=False)
    else:
        everybody = partial(gallery.details, gallery.originals)
        filing = check_filing(pixels, landmarks, gallery.details(own), everybody)
    doubt = {} if relabel or filing.is_confirmed else _doubt(gallery, filing, landmarks)
    simulated = source.origin == "simulated"
    # A relabel says whose it is, not that it was photographed.
    likely = {filing.original_id, *filing.candidates[:1], *gallery.of_subject[source.subject_id]}
    if not simulated and any(gallery.is_copy(key, pixels, landmarks) for key in likely):
        doubt = {"problem": "digital-copy"}
    return Finding(
        sample_id=sample_id,
        source_size=portrait.shape[1::-1],
        subject_id=gallery.originals[filing.original_id].subject_id,
        original_id=filing.original_id,
        measures=Measures(
            likeness=round(filing.likeness, 3), brightness=_brightness(pixels, landmarks)
        ),
        face=save_face(store, sample_id, portrait, simulated=simulated),
        **face_fields(pixels, landmarks),
        **doubt,
    )


@lru_cache(maxsize=1)
def _gallery(store: Store, originals_key: str) -> _Gallery:
    return _Gallery(store)


def _doubt(gallery: _Gallery, filing: Filing, landmarks: Points | None) -> dict[str, Any]:
    if landmarks is None:
        return {"problem": "no-face"}
    likely = filing.candidates[0] if filing.candidates else None
    detail = f"The likely subject is {gallery.subject_name(likely)}." if likely else None
    return {
        "problem": "misfiled",
        "candidates": filing.candidates,
        "detail": detail or "It is like none of the originals.",
    }


def _brightness(pixels: Image, landmarks: Points | None) -> float | None:
    if landmarks is None:
        return None
    left, top = landmarks.min(axis=0).clip(0).astype(int)
    right, bottom = landmarks.max(axis=0).clip(0).astype(int)
    face = pixels[top:bottom, left:right]
    return round(float(face.mean()) / 255, 3) if face.size else None
