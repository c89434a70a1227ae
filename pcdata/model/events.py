"""What the journal records. Events hold opaque ids, never a subject's or a file's name."""

from datetime import UTC, datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from pcdata.model.base import Frozen
from pcdata.model.ids import Sha256
from pcdata.model.terms import Corners, Split, Status

Presentation: TypeAlias = Literal["direct", "screen", "colour-copy", "grey-copy", "reprint"]


class Timed(Frozen):
    when: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class BatchSettings(Frozen):
    """What is not given is unknown."""

    rig: str | None = None
    device: str | None = None
    operator: str | None = None
    lighting: str | None = None
    presentation: Presentation | None = None
    """What was in front of the camera. Null is `direct`: the print itself."""
    instrument: str | None = None
    """The screen, copier or printer that made a recapture."""


class BatchEvent(Timed):
    batch: int
    """The number that its writer knew. Two copies of a dataset may both have given it."""
    batch_id: str = ""
    """What names the batch in every copy. The journal fills it in."""


class BatchOpened(BatchEvent):
    event: Literal["batch-opened"] = "batch-opened"
    settings: BatchSettings
    request: str
    """A hash of what was asked for, by which an interrupted ingest finds its batch again."""


class SourcesAdded(BatchEvent):
    event: Literal["sources-added"] = "sources-added"
    sources: tuple[Sha256, ...]
    despite_forgotten: tuple[Sha256, ...] = ()
    """Those that the writer knew to be forgotten. The journal fills it in."""


class BatchClosed(BatchEvent):
    event: Literal["batch-closed"] = "batch-closed"


class BatchAmended(BatchEvent):
    event: Literal["batch-amended"] = "batch-amended"
    settings: BatchSettings


class SourcesRemoved(Timed):
    event: Literal["sources-removed"] = "sources-removed"
    why: Literal["undone", "forgotten", "withdrawn"]
    sources: tuple[Sha256, ...]


class SourceReplaced(Timed):
    """A source gave way to a lossless copy with a withdrawn person's card blanked."""

    event: Literal["source-replaced"] = "source-replaced"
    old: Sha256
    new: Sha256


class Curation(Frozen):
    """All that people have said about one sample. Null leaves a matter to the build."""

    status: Status | None = None
    if_it_fits: bool = False
    """The acceptance came with a relabel, before anybody saw the result. It holds only if the
    portrait is of use and is that card's."""
    reason: str | None = None
    card_id: str | None = None
    original_id: str | None = None
    """Relabels an imported portrait, which has no card."""
    corners: Corners | None = None
    tags: tuple[str, ...] = ()
    note: str | None = None

    @property
    def is_correction(self) -> bool:
        """Whether the pixels must be looked at again."""
        return bool(self.card_id or self.original_id or self.corners)

    @property
    def is_verdict(self) -> bool:
        return bool(self.status or self.is_correction)


class Decision(Timed):
    """A change to the curation of a place in a photo. The latest for a sample stands."""

    event: Literal["decision"] = "decision"
    step: str
    """Shared by the decisions of one action on a selection, which are undone together."""
    undoes: str | None = None
    """The step that this one takes back."""
    who: str
    sample_id: str
    source: Sha256
    """The source's identity: the hash of the file that was ingested."""
    frame: int | None
    outline: Corners | None
    """Where the build found the card, before any correction; null if it found none."""
    before: Curation
    after: Curation


class Withdrawal(Timed):
    event: Literal["withdrawal"] = "withdrawal"
    subject_id: str
    card_ids: tuple[str, ...]
    fingerprints: tuple[str, ...] = ()
    """Of their pictures, by which a copy is refused under any name."""


class PortraitsJudged(Timed):
    """A person's answer on the printed faces in a source that pcdata could not tell."""

    event: Literal["portraits-judged"] = "portraits-judged"
    source: Sha256
    """The source's identity."""
    are_withdrawn: bool


class SubjectRenamed(Timed):
    event: Literal["subject-renamed"] = "subject-renamed"
    subject_id: str
    name_id: str
    """The key of the new name, in `store/names`."""


class SubjectsMerged(Timed):
    event: Literal["subjects-merged"] = "subjects-merged"
    subject_id: str
    into: str


class PictureAssigned(Timed):
    event: Literal["picture-assigned"] = "picture-assigned"
    picture: str
    """An original's id, or the identity of a selfie's or an imported portrait's source."""
    subject_id: str


class TwinSuspected(Timed):
    """A newcomer looks like a known subject, and takes their split until a person answers."""

    event: Literal["twin-suspected"] = "twin-suspected"
    subject_id: str
    twin_id: str


class SubjectsDiffer(Timed):
    event: Literal["subjects-differ"] = "subjects-differ"
    subject_id: str
    twin_id: str


class SplitsDrawn(Timed):
    """Splits that were drawn while a picture's row was faulty are not yet for good."""

    event: Literal["splits-drawn"] = "splits-drawn"
    splits: dict[str, Split | None] = Field(default_factory=dict)
    """By subject, in place of their record's `given_split`."""
    may_move: tuple[str, ...]
    """All the subjects whose split may still change. A release ends that."""


class Release(Timed):
    event: Literal["release"] = "release"
    folder: str
    checksum: Sha256
    """The hash of the release's list of checksums."""
    subject_ids: tuple[str, ...]


class ResultsSaved(Timed):
    """Something that may show any subject was written where a withdrawal does not reach."""

    event: Literal["results-saved"] = "results-saved"
    path: str


SubjectEvent: TypeAlias = (
    SubjectRenamed | SubjectsMerged | PictureAssigned | TwinSuspected | SubjectsDiffer
)
Event: TypeAlias = Annotated[
    BatchOpened
    | SourcesAdded
    | BatchClosed
    | BatchAmended
    | SourcesRemoved
    | SourceReplaced
    | Decision
    | Withdrawal
    | PortraitsJudged
    | SubjectEvent
    | SplitsDrawn
    | Release
    | ResultsSaved,
    Field(discriminator="event"),
]


class JournalEntry(Frozen):
    """Events that happened together or not at all."""

    dataset_id: str
    follows: tuple[str, ...]
    """The names of the latest entries that its writer knew: several after copies were joined."""
    events: tuple[Event, ...]


class JournalFile(Frozen):
    checksum: str
    """The start of the SHA-256 of the entry's bytes, as they stand in the file."""
    entry: JournalEntry
