"""The precious records: each lies beside the file that it describes."""

import math
import random
from typing import Any

from pydantic import Field

from pcdata.model.base import Frozen
from pcdata.model.ids import Sha256
from pcdata.model.recipe import SplitSettings
from pcdata.model.terms import Corners, Kind, Origin, Paper, Point, Role, Split

FORMAT_VERSION = 2


class DatasetRecord(Frozen):
    format_version: int
    dataset_id: str
    secret: str
    """Keys the opaque ids of subjects and cards. It never leaves the dataset."""


class SubjectRecord(Frozen):
    subject_id: str
    """Opaque and stable; a release's pseudonym."""
    name: str
    position: int
    """The subject's place in the order of joining, which decides the split."""
    given_split: Split | None = None
    """The split that an import came with, or that keeps the people of a picture together."""

    def split(self, settings: SplitSettings) -> Split:
        """One seeded pick from each run of 1/fraction positions: exact, and stable as it grows."""
        if self.given_split:
            return self.given_split
        run = math.floor(self.position * settings.test_fraction + 1e-9)
        start, end = (math.ceil(n / settings.test_fraction - 1e-6) for n in (run, run + 1))
        pick = start + int(random.Random(f"{settings.seed}/{run}").random() * (end - start))
        return "test" if self.position == pick else "train"


class NameRecord(Frozen):
    """A name that a subject was given later. The journal says whose it is."""

    name: str


class OriginalRecord(Frozen):
    original_id: str
    sha256: Sha256
    suffix: str
    name: str
    """The file's path within the folder of originals."""
    subject_id: str
    landmarks: tuple[Point, ...]
    """68 points, in the decoded picture's pixels. The face may lie sideways there."""


class PictureRecord(Frozen):
    """A row of the lab's table of further pictures. It is revised when that row is."""

    picture_id: str
    sha256: Sha256
    suffix: str
    name: str
    """The file's path from the table's folder."""
    subject_id: str
    """The subject whom it claims to show."""
    kind: Kind
    pictured: tuple[str, ...]
    """Ids of all the subjects whose faces are in it."""
    attributes: dict[str, str] = Field(default_factory=dict)
    landmarks: tuple[Point, ...]
    """68 points, in the decoded picture's pixels."""
    consent: bool = True
    """False while its row names somebody who is no subject, and so has given no consent."""

    @property
    def people(self) -> set[str]:
        return {self.subject_id, *self.pictured}


class RunRecord(Frozen):
    """Cards that were laid out to be printed together."""

    run: int
    paper: Paper
    printer: str | None = None
    stock: str | None = None


class CardRecord(Frozen):
    card_id: str
    number: int
    run: int
    paper: Paper
    printer: str | None = None
    stock: str | None = None
    slot: int
    """The card's place in its run, from 0."""
    layout_id: str
    artwork_sha256: Sha256
    subject_id: str
    """The subject whom the card claims to show."""
    original_id: str
    kind: Kind = "genuine"
    pictured: tuple[str, ...]
    """Ids of the subjects whose faces appear."""
    donor_id: str | None = None
    """The original of a forgery's other face."""
    picture_id: str | None = None
    """The lab's own picture that is printed in place of the original."""
    replaces: str | None = None
    """The card of which this is a reprint, on the same printer and paper."""
    has_text: bool = False
    """Whether a name or other personal text is printed and in the Graphic Code."""
    filled: float = 0
    """The share of the portrait that its picture does not reach, which has a plain fill."""
    landmarks_mm: tuple[Point, ...]
    """The printed face's 68 points, from the card's top left."""

    @property
    def people(self) -> set[str]:
        return {self.subject_id, *self.pictured}

    @property
    def print_run(self) -> RunRecord:
        return RunRecord(run=self.run, paper=self.paper, printer=self.printer, stock=self.stock)


class Camera(Frozen):
    """What a file's metadata says. GPS and serial numbers are never read."""

    model: str | None = None
    taken_at: str | None = None
    """Local time, as `2026-03-01T14:05:09`."""
    exposure_s: float | None = None
    f_number: float | None = None
    iso: int | None = None
    focal_length_mm: float | None = None


class CardBend(Frozen):
    """How a card that does not lie flat departs from the homography of its corners."""

    mm: float
    """The furthest that any of its print does."""
    portrait_corners: Corners
    """In the upright source."""
    plane: Corners | None = None
    """The card's outline on the plane from which `weights` shift it. Null in older records."""
    weights: tuple[tuple[float, float], ...] = ()
    """Millimetres across and down for each term of the surface: see rectification/surface.py."""
    crease: tuple[float, float] | None = None
    """Its normal's angle in radians, and its distance from the card's centre in millimetres."""


class KeptCard(Frozen):
    """A card that stays in a blanked copy, as it was found in the file that was ingested."""

    sample_id: str
    frame: int | None
    layout_id: str
    outline: Corners
    bend: CardBend | None = None


class SourceRecord(Frozen):
    """An ingested file."""

    sha256: Sha256
    suffix: str
    name: str
    """The file's name as it was ingested."""
    size_bytes: int
    role: Role = "capture"
    origin: Origin = "real"
    camera: Camera = Camera()
    subject_id: str | None = None
    """Whose portrait or selfie it is said to be; for a simulated photo, whose card."""
    original_id: str | None = None
    truth: dict[str, Any] | None = None
    """For a simulated photo: `card_id`, `corners`, `rig`, `seed` and the drawn `parameters`."""
    live: bool = False
    """A frame from the live page's camera stream, not a file that a camera saved."""
    released: bool = False
    """A portrait that was imported from a release, whose makers had accepted it as a capture."""
    first_sha256: Sha256 | None = None
    """If this is a copy with a card blanked, the hash of the file that was ingested."""
    kept: tuple[KeptCard, ...] = ()
    """In such a copy, the cards that remain. They are not searched for again."""

    @property
    def identity(self) -> str:
        """What sample ids and decisions hang on. It outlasts an erasure."""
        return self.first_sha256 or self.sha256


class SubjectFacts(Frozen):
    """A subject's row in the lab's own table."""

    attributes: dict[str, str] = Field(default_factory=dict)
    consent: bool = True
    publish: bool = True
    card_text: str | None = None
    has_row: bool = True
