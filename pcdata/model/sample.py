"""What the build sees in a source, and the manifest row that it becomes."""

from typing import Annotated

import orjson
from pydantic import BeforeValidator, Field

from pcdata.model.base import Frozen
from pcdata.model.events import Presentation
from pcdata.model.records import Camera, CardBend, SourceRecord
from pcdata.model.terms import Corners, Kind, Origin, Point, Role, Split, Status

Matrix = tuple[tuple[float, float, float], ...]


def _as_text(value: object) -> object:
    return value if isinstance(value, str | None) else orjson.dumps(value).decode()


class Measures(Frozen):
    """Of the portrait; null where it cannot be measured."""

    px_per_mm: float | None = None
    """The photo's resolution on the portrait."""
    tilt_deg: float | None = None
    """How far the card is turned from facing the camera."""
    sharpness: float | None = None
    """The share of the artwork's fine detail that is left: 0 is none, about 1 is all."""
    blur_mm: float | None = None
    """The sigma of the Gaussian blur that would lose as much detail."""
    glare: float | None = None
    """The share of the face that is burnt out."""
    brightness: float | None = None
    """The face's mean grey, from 0 to 1."""
    occlusion: float | None = None
    """The share of the face that is covered or outside the photo."""
    mismatch: float | None = None
    """The share of the face that shows other detail than was printed."""
    likeness: float | None = None
    """Correlation of the portrait's detail with that of what was printed."""
    contrast: float | None = None
    """The share of the face's printed contrast that the print's tone curve keeps. A printer that
    prints dark lowers it, most for dark skin. It is no fault of the photo."""


class Stray(Frozen):
    """A printed portrait that no code names. It serves erasure, and is never a label."""

    frame: int | None
    layout_id: str
    corners: Corners
    """Of its whole card, most of which may be hidden."""
    card_id: str | None
    """The card whose portrait it is. Null if that is not sure."""
    sample_id: str | None = None
    """The finding that it belongs to, if its card was found but not read, or is another's."""
    likeliest: str | None = None
    """Failing `card_id`, the card that a part of it matches, as beside a thumb or glare."""
    is_foreign: bool = False
    """Whether it is clear enough to be sure that it is on no card of the dataset."""


class Finding(Frozen):
    """A card, portrait or selfie as read from pixels, before thresholds and people's verdicts."""

    sample_id: str
    frame: int | None = None
    source_size: tuple[int, int] | None = None
    problem: str | None = None
    """A key of `pcdata.model.reasons.REASONS`."""
    detail: str | None = None
    card_id: str | None = None
    original_id: str | None = None
    subject_id: str | None = None
    """For a portrait or a selfie; a card's subject comes from its record."""
    candidates: tuple[str, ...] = ()
    """The likeliest card ids, or original ids for an imported portrait, where it is in doubt."""
    layout_id: str | None = None
    outline: Corners | None = None
    """Where the build found the card, before any correction."""
    corners: Corners | None = None
    bend: CardBend | None = None
    card_to_photo: Matrix | None = None
    mirrored: bool = False
    qr_read: bool = False
    graphic_code_read: bool = False
    measures: Measures = Measures()
    bilevel: bool = False
    """Whether the picture has only black and white, as a scanner's text mode gives."""
    colours: tuple[int, ...] = ()
    """A few mean colours of the card, which tell near duplicates from a change of light."""
    landmarks: Annotated[str | None, BeforeValidator(_as_text)] = None
    """68 points as JSON text, in a tenth of their room, since a long clip has many thousands."""
    template: bytes | None = None
    """296 little-endian float32 values."""
    card: str | None = None
    face: str | None = None
    strays: tuple[Stray, ...] = ()
    """A source's first finding holds those of all its frames."""

    @property
    def is_cut_off(self) -> bool:
        """Whether a corner of the card lies outside the photo."""
        width, height = self.source_size or (0, 0)
        return not all(-1 < x < width and -1 < y < height for x, y in self.corners or ())


class ClipView(Frozen):
    """Where a clip's survey saw a card, in a frame that was chosen for it."""

    frame: int
    card_id: str | None
    layout_id: str
    card_to_photo: Matrix
    corners: Corners
    shows_enough: bool
    """Whether the portrait is in the frame, and the code that names it."""
    passed: bool
    """False for the best view of a card that has no good one."""


class ClipPlan(Frozen):
    """What a clip's survey came to. With it, a correction costs one frame and not the clip."""

    views: tuple[ClipView, ...]
    strays: tuple[Stray, ...]
    corrected: dict[int, str] = Field(default_factory=dict)
    """For each frame that was read with corrections, their hash."""


class Analysis(Frozen):
    source: SourceRecord
    findings: tuple[Finding, ...]
    is_clip: bool = False
    plan: ClipPlan | None = None

    @property
    def strays(self) -> tuple[Stray, ...]:
        return self.findings[0].strays


class Sample(Frozen):
    """A row of `manifest.jsonl`."""

    sample_id: str
    """Unchanged by a rebuild, a relabel, corrected corners or a renamed source."""
    source: str
    """The file's name as it was ingested."""
    source_sha256: str
    frame: int | None = None
    """The video frame, from 0, or the page, from 1."""
    source_size: tuple[int, int] | None = None
    """Upright width and height; null if unreadable."""
    origin: Origin
    role: Role = "capture"
    status: Status
    reason: str | None = None
    """Why, unless accepted: a short code, or a curator's own words."""
    advice: str | None = None
    """What the reason means and what to do about it."""
    card_id: str | None = None
    card_number: int | None = None
    subject: str | None = None
    """The claimed subject."""
    original_id: str | None = None
    split: Split | None = None
    kind: Kind | None = None
    pictured: tuple[str, ...] = ()
    """The subjects whose faces appear."""
    attributes: dict[str, str] = Field(default_factory=dict)
    picture_id: str | None = None
    """Set if the card shows one of the lab's own pictures."""
    picture_attributes: dict[str, str] = Field(default_factory=dict)
    """The other columns of that picture's row, such as the tool that made it."""
    candidates: tuple[str, ...] = ()
    """The likeliest card ids, or original ids for an imported portrait, where it is in doubt."""
    layout_id: str | None = None
    corners: Corners | None = None
    """The card's top left, top right, bottom right and bottom left in the upright source."""
    bend: CardBend | None = None
    """Null for a card that lies flat."""
    card_to_photo: Matrix | None = None
    """The homography from millimetres on the card to pixels of the upright source."""
    mirrored: bool = False
    qr_read: bool = False
    graphic_code_read: bool = False
    """Decoded from these pixels, with a signature that holds."""
    card: str | None = None
    face: str | None = None
    landmarks: tuple[Point, ...] | None = None
    """68 points in the pixels of `face`."""
    measures: Measures = Measures()
    batch: int
    rig: str | None = None
    device: str | None = None
    """As named at ingest, or else the camera's model."""
    operator: str | None = None
    lighting: str | None = None
    presentation: Presentation = "direct"
    """What the camera saw: the print itself, or a screen, a copy or a reprint of it."""
    instrument: str | None = None
    """The screen, copier or printer of a recapture."""
    live: bool = False
    """Whether this is a frame that `pcdata capture` kept."""
    camera: Camera = Camera()
    print_run: int | None = None
    printer: str | None = None
    stock: str | None = None
    near_duplicate_of: str | None = None
    decided: bool = False
    """Whether a person set the status, the label or the corners."""
    decided_by: str | None = None
    tags: tuple[str, ...] = ()
    note: str | None = None
    simulation: dict[str, object] | None = None
    """A simulated photo's true corners and parameters."""
