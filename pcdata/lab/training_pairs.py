"""What was printed for each sample, on the pixel grid of its rectified portrait."""

import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, overload

import cv2
import numpy as np

from pcdata.biometrics.landmarks import inner_face_alignment
from pcdata.card.design.drawing import region
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.geometry import MM_PER_INCH, Warper, grey, project, shrunk, size_at
from pcdata.lab.release_reader import PRINTED
from pcdata.model.arrays import Homography, Image
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.model.sample import Sample
from pcdata.model.terms import Point, Rect
from pcdata.rectification.align import MIN_SUPPORT
from pcdata.rectification.features import FeatureFinder, align_picture
from pcdata.rectification.reference import locate
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store
from pcdata.workers import map_tasks, workers_for

Pair: TypeAlias = tuple[Image, Image, Sample]
_WARM_ORIGINALS, _LONGEST_WARM_PX = 96, 1400
_REGISTERED = "registered originals, version 1"  # the index's note


class Printed(NamedTuple):
    """A file that holds what was printed."""

    path: Path
    face_to_file: list[list[float]] | None = None
    """The homography from the portrait's pixels, or None if the file shows just the portrait."""

    def beside(self, face: Image) -> Image:
        """Read it on the pixel grid of the sample's portrait."""
        size = face.shape[1], face.shape[0]
        if not self.face_to_file:
            return _resized(read_image(self.path), size)
        picture, to_picture = _warm_original(self.path)
        return Warper(picture, to_picture).warp(np.array(self.face_to_file), size, cubic=True)


class TrainingPairs(Sequence[Pair]):
    """`(printed, captured, sample)`: two uint8 RGB arrays of one shape, and the manifest's row.

    It holds only paths and rows, so it can be pickled and sent to other processes.
    """

    def __init__(self, entries: list[tuple[Printed, Path, str]], size: tuple[int, int] | None):
        self._entries, self._size = entries, size
        self.owner: object = None
        """Whatever must live as long as the files are read."""

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingPairs, (self._entries, self._size)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<{len(self):,} pairs of (printed, captured, sample)>"

    @overload
    def __getitem__(self, at: int) -> Pair: ...
    @overload
    def __getitem__(self, at: slice) -> "TrainingPairs": ...
    def __getitem__(self, at: int | slice) -> "Pair | TrainingPairs":
        if isinstance(at, slice):
            some = TrainingPairs(self._entries[at], self._size)
            some.owner = self.owner
            return some
        # PyTorch's own way to extend its batching, by which a batch's rows stay a list.
        if batching := sys.modules.get("torch.utils.data._utils.collate"):
            batching.default_collate_fn_map[Sample] = lambda rows, **_: list(rows)
        printed, face, row = self._entries[at]
        captured = read_image(face)
        pictures = printed.beside(captured), captured
        first, second = (
            np.require(_resized(each, self._size), None, ["C", "W"]) for each in pictures
        )
        return first, second, Sample.model_validate_json(row)

    def __getitems__(self, positions: Iterable[int]) -> list[Pair]:
        """A DataLoader's batch, which must have one shape: the middle that all its pairs have."""
        pairs = [self[at] for at in positions]
        height, width = np.min([captured.shape[:2] for _, captured, _ in pairs], axis=0)

        def middle(picture: Image) -> Image:
            top, left = (picture.shape[0] - height) // 2, (picture.shape[1] - width) // 2
            return picture[top : top + height, left : left + width]

        return [(middle(printed), middle(captured), row) for printed, captured, row in pairs]


def training_pairs(
    store: Store,
    filters: dict[str, Any],
    size: tuple[int, int] | None,
    jobs: int | None,
    progress: Progress,
) -> TrainingPairs:
    """Pair the samples that pass the filters, less those of which it is unknown what they show."""
    if store.is_release and not store.originals.keys():
        raise PcdataError(
            "This release holds no printed pictures. Ask its makers for one that was exported "
            "with --with-originals."
        )
    rows = {line.sample_id: line.json for line in store.index.lines(**filters)}
    faces = {row.sample_id: row.face for row in store.index.rows(**filters)}
    printed = find_printed(store, map(Sample.model_validate_json, rows.values()), jobs, progress)
    entries = [
        (printed[key], _real(store, str(faces[key])), rows[key]) for key in rows if key in printed
    ]
    return TrainingPairs(entries, size)


def find_printed(
    store: Store, samples: Iterable[Sample], jobs: int | None = None, progress: Progress = silent
) -> dict[str, Printed]:
    """Find what was printed, by sample id. The slow part of this is done once, and cached.

    A card's portrait is cut from its artwork. With no card at hand, the original is registered.
    """
    released = store.index.note(PRINTED) or {}
    found, card_of, unregistered = {}, {}, {}
    cards, originals = set(store.cards.keys()), store.originals.all()
    for sample in samples:
        key, original = sample.sample_id, originals.get(sample.original_id or "")
        if not sample.face or sample.role == "selfie":
            continue
        if key in released:
            found[key] = Printed(_real(store, released[key]))
        elif sample.card_id in cards:
            card_of[key] = sample.card_id
        elif original and sample.kind == "genuine" and not sample.picture_id:
            face, path = store.root / sample.face, _real(store, store.original_path(original))
            unregistered[key] = _Capture(path, original.landmarks, face, sample.landmarks)
    portraits = _card_portraits(store, set(card_of.values()), jobs, progress)
    found |= {key: Printed(portraits[card_id]) for key, card_id in card_of.items()}
    return found | _registered(store, unregistered, jobs, progress)


@lru_cache(maxsize=_WARM_ORIGINALS)
def _warm_original(path: Path) -> tuple[Image, Homography]:
    """Many captures share an original, whose decoding would take longer than all the rest."""
    return shrunk(read_image(path), _LONGEST_WARM_PX)


def _real(store: Store, path: str | Path) -> Path:
    """Past a stand-in's links, which go when it is closed."""
    return (store.root / path).resolve() if store.is_stand_in else store.root / path


def _resized(picture: Image, size: tuple[int, int] | None) -> Image:
    if size is None or size == picture.shape[1::-1]:
        return picture
    how = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(picture, size, interpolation=how)


def _card_portraits(
    store: Store, card_ids: set[str], jobs: int | None, progress: Progress
) -> dict[str, Path]:
    """Decoding a whole card takes three times as long as a pair should."""
    dpi, folder = store.recipe.output.face_dpi, Derived.PRINTED.within(store.root)
    paths = {card_id: folder / f"{card_id}.{dpi}.png" for card_id in card_ids}
    work = [
        (store.artwork_path(key), store.layouts[store.cards[key].layout_id].portrait_mm, dpi, path)
        for key, path in paths.items()
        if not path.exists()
    ]
    done = map_tasks(_cut_portrait, work, jobs=workers_for(len(work) // 2, jobs))
    for _ in track(done, "Cutting portraits from the artwork", len(work), progress):
        pass
    return {card_id: _real(store, path) for card_id, path in paths.items()}


def _cut_portrait(task: tuple[Path, Rect, int, Path]) -> None:
    artwork, portrait_mm, dpi, path = task
    size = size_at(portrait_mm, dpi / MM_PER_INCH)
    portrait = _resized(region(read_image(artwork), portrait_mm), size)
    write_atomic(path, png_bytes(portrait), durable=False)


class _Capture(NamedTuple):
    original: Path
    original_landmarks: tuple[Point, ...]
    face: Path
    face_landmarks: tuple[Point, ...] | None

    @property
    def key(self) -> str:
        return digest(self.original.name, self.face.name)


def _registered(
    store: Store, captures: dict[str, _Capture], jobs: int | None, progress: Progress
) -> dict[str, Printed]:
    known = (store.index.note(_REGISTERED) or {}) if captures else {}
    if work := sorted(
        (c for c in captures.values() if c.key not in known), key=lambda c: c.original
    ):
        done = map_tasks(_register, work, jobs=workers_for(len(work) // 2, jobs))
        for capture, matrix in track(done, "Registering captures", len(work), progress):
            known[capture.key] = matrix
        with store.index.transaction():
            store.index.set_note(_REGISTERED, known)
    return {key: Printed(c.original, known[c.key]) for key, c in captures.items() if known[c.key]}


def _register(capture: _Capture) -> list[list[float]] | None:
    """Landmarks give the start, and the pixels decide. Without a start, features are matched."""
    original, to_small = _warm_original(capture.original)
    original, landmarks = grey(original), project(to_small, capture.original_landmarks)
    face, found = grey(read_image(capture.face)), None
    if capture.face_landmarks:
        rough = inner_face_alignment(landmarks, np.array(capture.face_landmarks))
        found = align_picture(
            Warper(face), face.shape[::-1], rough, original, np.ones_like(original)
        )
    if not (found and found.support >= MIN_SUPPORT):
        found = locate(FeatureFinder(original), original, face)
    return np.linalg.inv(found.to_photo @ to_small).tolist() if found else None
