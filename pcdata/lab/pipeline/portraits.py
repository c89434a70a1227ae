"""Findings of pictures that hold a face and no card: selfies, and imported portraits."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from pcdata.biometrics.landmarks import find_faces, landmarks_if_cropped, portrait_landmarks
from pcdata.biometrics.same_picture import (
    Filing,
    check_filing,
    face_chip,
    face_detail,
    landmarks_by_likeness,
)
from pcdata.biometrics.template import extract_template
from pcdata.card.design.portrait import passport_crop
from pcdata.card.reading.digital_copy import SmallOriginal, may_be_copy, may_be_toned
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import crop_png_bytes
from pcdata.imaging.geometry import grey, halved
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.events import Curation
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Finding, Measures
from pcdata.store.files import write_atomic
from pcdata.store.store import Store

_SELFIE_SIZE = (448, 576)
_GLANCE_PX = 64


def analyse_selfie(store: Store, source: SourceRecord, sample_id: str) -> Finding:
    """Crop a selfie's one face as a passport photo."""
    picture = read_image(store.source_path(source))
    faces = find_faces(picture)
    size = picture.shape[1::-1]
    known = partial(Finding, sample_id=sample_id, subject_id=source.subject_id, source_size=size)
    if len(faces) != 1:
        return known(problem="several-faces" if faces else "no-face")
    portrait = passport_crop(picture, faces[0], _SELFIE_SIZE)
    return known(
        face=save_crop(store, "faces", f"{sample_id}.png", crop_png_bytes(portrait.pixels)),
        **face_fields(portrait.pixels, portrait.landmarks),
    )


def analyse_portrait(
    store: Store, source: SourceRecord, sample_id: str, curation: Curation, originals_key: str
) -> Finding:
    """Check an imported portrait against its subject's originals. A relabel is not doubted."""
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
    landmarks, filing = _face_and_filing(pixels, gallery, own)
    doubt: dict[str, Any] = {"problem": "no-face"}
    if landmarks is not None:
        detail = "It is like none of the originals."
        if filing.candidates:
            likeliest = store.subjects[gallery.originals[filing.candidates[0]].subject_id]
            detail = f"The likely subject is {likeliest.name}."
        doubt = {"problem": "misfiled", "candidates": filing.candidates, "detail": detail}
    if relabel or filing.is_confirmed:
        doubt = {}
    simulated = source.origin == "simulated"
    # A relabel says whose it is, not that it was photographed.
    likely = {filing.original_id, *filing.candidates[:1], *gallery.of_subject[source.subject_id]}
    if not simulated:
        glances, own_original = _glances(pixels, landmarks), gallery.decoded(filing.original_id)
        may_ask = not (doubt or source.released)  # a release's crops were made square
        if _is_copy(pixels, landmarks, glances, map(gallery.decoded, likely)):
            doubt = {"problem": "digital-copy"}
        elif may_ask and _is_toned_copy(pixels, landmarks, glances, own_original):
            doubt = {"problem": "may-be-copy"}
    content = crop_png_bytes(portrait, simulated=simulated)
    return Finding(
        sample_id=sample_id,
        source_size=portrait.shape[1::-1],
        subject_id=gallery.originals[filing.original_id].subject_id,
        original_id=filing.original_id,
        measures=Measures(
            likeness=round(filing.likeness, 3), brightness=_brightness(pixels, landmarks)
        ),
        face=save_crop(store, "faces", f"{sample_id}.png", content),
        **face_fields(pixels, landmarks),
        **doubt,
    )


def save_crop(store: Store, folder: str, name: str, content: bytes) -> str:
    """Write one of a sample's pictures, and return its path within the dataset."""
    path = f"{store.crops.name}/{folder}/{name[:2]}/{name}"
    write_atomic(store.root / path, content, durable=False)
    return path


def face_fields(face: Image, landmarks: Points | None) -> dict[str, Any]:
    """Describe a face by a finding's `landmarks` and `template`."""
    if landmarks is None:
        return {}
    template = extract_template(face, landmarks)
    packed = None if template is None else template.astype("<f4").tobytes()
    return {"landmarks": landmarks.round(1).tolist(), "template": packed}


class _Original(NamedTuple):
    detail: Array
    small: SmallOriginal
    glances: list[Image]
    path: Path


def _is_copy(
    pixels: Image, landmarks: Points | None, glances: list[Image], originals: Iterable[_Original]
) -> bool:
    """A glance shows that most captures have lost the original's greys, which spares the check."""
    return any(
        original.small.is_copied_by(pixels, landmarks)
        for original in originals
        if any(map(may_be_copy, glances, original.glances))
    )


def _is_toned_copy(
    pixels: Image, landmarks: Points | None, glances: list[Image], original: _Original
) -> bool:
    if landmarks is None or not may_be_toned(glances[-1], original.glances[-1]):
        return False
    return original.small.is_toned_in(pixels, landmarks, lambda: grey(read_image(original.path)))


def _glances(pixels: Image, landmarks: Points | None) -> list[Image]:
    """The whole frame, and the face if there is one, each on a small grid of its own."""
    frame = pixels
    while min(frame.shape) >= 2 * _GLANCE_PX:
        frame = halved(frame)
    frame = cv2.resize(frame, (_GLANCE_PX, _GLANCE_PX), interpolation=cv2.INTER_AREA)
    return [frame] if landmarks is None else [frame, face_chip(pixels, landmarks)]


class _Gallery:
    """What a worker keeps warm about the originals. Each is decoded when first needed."""

    def __init__(self, store: Store) -> None:
        self._store, self.originals = store, store.originals.all()
        self.decoded = cache(self._decode)
        self.of_subject: dict[str | None, list[str]] = defaultdict(list)
        for original in self.originals.values():
            self.of_subject[original.subject_id].append(original.original_id)

    def details(self, original_ids: Iterable[str]) -> dict[str, Array]:
        return {original_id: self.decoded(original_id).detail for original_id in original_ids}

    def _decode(self, original_id: str) -> _Original:
        original = self.originals[original_id]
        pixels = grey(read_image(path := self._store.original_path(original)))
        points = np.array(original.landmarks)
        small = SmallOriginal.of(pixels, points)
        return _Original(face_detail(pixels, points), small, _glances(pixels, points), path)


@lru_cache(maxsize=1)
def _gallery(store: Store, originals_key: str) -> _Gallery:
    return _Gallery(store)


def _face_and_filing(
    pixels: Image, gallery: _Gallery, own: list[str]
) -> tuple[Points | None, Filing]:
    """Most portraits have the face in the usual place, which spares the search for it."""
    details, everybody = gallery.details(own), partial(gallery.details, gallery.originals)
    usual = landmarks_if_cropped(pixels)
    if (filing := check_filing(pixels, usual, details, everybody)).is_confirmed:
        return usual, filing
    if (found := portrait_landmarks(pixels)) is None:
        found = landmarks_by_likeness(pixels, details.values())
    if found is None:
        return None, Filing(own[0], 0, is_confirmed=False)
    return found, check_filing(pixels, found, details, everybody)


def _brightness(pixels: Image, landmarks: Points | None) -> float | None:
    if landmarks is None:
        return None
    left, top = landmarks.min(axis=0).clip(0).astype(int)
    right, bottom = landmarks.max(axis=0).clip(0).astype(int)
    face = pixels[top:bottom, left:right]
    return round(float(face.mean()) / 255, 3) if face.size else None
