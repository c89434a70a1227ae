"""What a release says about a sample. A field that is not named here never leaves the dataset."""

from collections.abc import Collection
from functools import cache
from pathlib import PureWindowsPath
from typing import Any, TypeAlias

import orjson
from pydantic import Field

from pcdata.lab.release_reader import NO_SPLIT, PICTURE_PREFIX, SUBJECT_PREFIX
from pcdata.model.errors import PcdataError
from pcdata.model.events import Presentation
from pcdata.model.ids import keyed_digest
from pcdata.model.package_data import preset_names
from pcdata.model.records import SubjectFacts
from pcdata.model.sample import Measures
from pcdata.model.terms import Corners, Kind, Origin, Point, Role
from pcdata.store.store import Store

Row: TypeAlias = dict[str, Any]
# Typed by the lab, so they may name it.
LABELS = ("device", "lighting", "rig", "printer", "stock", "instrument")


class ReleaseRow(Measures):
    """A line of a release's `metadata.jsonl`, which also has a column for each revealed attribute.

    A column that no sample of the table's part has is left out. Elsewhere, unknown text is "" and
    an unknown number is -1, so that a column has the same type in every split.
    """

    model_config = Measures.model_config | {"extra": "allow"}

    file_name: str
    """The sample's picture, from the folder that holds this table."""
    card_file_name: str | None = None
    """The rectified card."""
    printed_file_name: str | None = None
    """What was printed, on the pixel grid of the sample's picture."""
    sample_id: str
    """The same as in the dataset's manifest."""
    subject: str
    """The pseudonym of the claimed subject."""
    pictured: list[str] = Field(default_factory=list)
    """The pseudonyms of the subjects whose faces appear."""
    split: str
    """train or test; mixed for a picture whose people are in different splits."""
    origin: Origin
    """real, simulated or imported."""
    kind: Kind
    """genuine, or the kind of attack that was printed."""
    presentation: Presentation = "direct"
    """direct, or how a recapture showed the card: screen, colour-copy, grey-copy or reprint."""
    instrument: str | None = None
    """A recapture's screen or copier: a pseudonym, unless revealed."""
    picture_id: str | None = None
    """The lab's own picture, such as a morph, that was printed in the original's place."""
    role: Role
    """capture, portrait (rectified elsewhere) or selfie."""
    original_id: str | None = None
    """The picture that the card claims to show: see originals.jsonl."""
    card_id: str | None = None
    """The physical card."""
    print_run: int | None = None
    """Cards of one run were printed together."""
    batch: int
    """Samples of one batch were ingested together."""
    shot: str
    """Shared by the samples of one photo, scan or clip."""
    frame: int | None = None
    """The video frame, from 0, or the page, from 1."""
    near_duplicate_of: str | None = None
    """The better sample of the same burst."""
    decided: bool
    """Whether a person set the status, the label or the corners."""
    masked: bool
    """Whether the card's text and Graphic Code are masked."""
    covered: bool
    """Whether part of the card is grey because it did not show the card's own artwork."""
    mirrored: bool
    """Whether the photo was mirrored. The rectified portrait and card never are."""
    qr_read: bool
    """Whether the QR code was read."""
    graphic_code_read: bool
    """Whether the Graphic Code was decoded from the photo, with a signature that holds."""
    device: str | None = None
    """The camera's model, or a pseudonym for the lab's own name for the device."""
    lighting: str | None = None
    """A pseudonym, unless revealed."""
    rig: str | None = None
    """A preset's name, or else a pseudonym unless revealed."""
    printer: str | None = None
    """A pseudonym, unless revealed."""
    stock: str | None = None
    """The kind of paper: a pseudonym, unless revealed."""
    camera_model: str | None = None
    """As the file's metadata says."""
    exposure_s: float | None = None
    """The exposure time."""
    f_number: float | None = None
    """The aperture."""
    iso: int | None = None
    """The sensitivity."""
    focal_length_mm: float | None = None
    """The lens's focal length."""
    source_size: tuple[int, int] | None = None
    """The photo's upright width and height."""
    corners: Corners | None = None
    """The card's top left, top right, bottom right and bottom left in the upright photo."""
    landmarks: list[Point] | None = None
    """68 points on the rectified portrait. (0, 0) is the centre of the first pixel."""


_AS_THEY_ARE = (
    "origin", "kind", "role", "original_id", "card_id", "print_run", "batch", "frame", "decided",
    "near_duplicate_of", "mirrored", "qr_read", "graphic_code_read", "source_size", "corners",
    "presentation", "picture_id",
)  # fmt: skip
_OF_THE_CAMERA = ("exposure_s", "f_number", "iso", "focal_length_mm")


class RowWriter:
    """Turns rows of the manifest into ReleaseRow's fields, as plain dicts for speed."""

    def __init__(
        self, store: Store, facts: dict[str, SubjectFacts], reveal: Collection[str]
    ) -> None:
        self._secret, self._facts, self._reveal = store.record.secret, facts, set(reveal)
        self._presets = preset_names()
        self._label = cache(self._make_label)
        self.withheld: set[str] = set()
        """The labels and attributes that the lab could reveal."""
        of_subjects = {name for each in facts.values() for name in each.attributes}
        of_pictures = {name for each in store.pictures.all().values() for name in each.attributes}
        attributes = of_subjects | of_pictures
        if unknown := self._reveal - {*LABELS, *attributes}:
            known = ", ".join([*LABELS, *sorted(attributes)])
            raise PcdataError(f"There is no label or attribute '{min(unknown)}'. Use: {known}.")
        self._of_subjects = sorted(of_subjects & self._reveal)
        self._of_pictures = sorted(of_pictures & self._reveal)
        self.withheld |= attributes - self._reveal

    def row(self, sample: Row, subject_id: str, pictured: list[str], masked: bool) -> Row:
        camera, landmarks = sample["camera"], sample["landmarks"]
        row: Row = {"sample_id": sample["sample_id"], "subject": subject_id, "pictured": pictured}
        row["split"] = sample["split"] or NO_SPLIT
        row |= {field: sample[field] for field in _AS_THEY_ARE}
        row |= {"shot": keyed_digest(self._secret, "shot", sample["source_sha256"])}
        row |= {"masked": masked, "covered": False, "camera_model": camera["model"]}
        row |= {label: self._label(label, sample[label], camera["model"]) for label in LABELS}
        row |= {field: camera[field] for field in _OF_THE_CAMERA} | sample["measures"]
        for name in self._of_subjects:
            row[SUBJECT_PREFIX + name] = self._facts[subject_id].attributes.get(name)
        for name in self._of_pictures:
            column = PICTURE_PREFIX + name + "_" * (name == "id")  # picture_id is taken
            row[column] = sample["picture_attributes"].get(name)
        # As JSON text they take a tenth of the memory.
        return row | {"landmarks": landmarks and orjson.dumps(landmarks).decode()}

    def _make_label(self, label: str, text: str | None, camera_model: str | None) -> str | None:
        if not text or (label, text) == ("device", camera_model):
            return text
        if label == "rig" and text in self._presets:
            return text
        if label in self._reveal:  # a rig may be named by its file's path
            return PureWindowsPath(text).name if label == "rig" else text
        self.withheld.add(label)
        return f"{label}-{keyed_digest(self._secret, label, text)[:8]}"
