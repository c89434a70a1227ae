"""`review`, `accept`, `reject` and `annotate`, and the way that every decision takes.

It goes into the journal first, and from there into the manifest.
"""

import getpass
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.pipeline.job import attach
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation, Decision
from pcdata.model.progress import Progress, silent
from pcdata.model.sample import Finding, Sample
from pcdata.model.terms import Status
from pcdata.store.store import Busy, Store

SampleIds: TypeAlias = str | Iterable[str]
WHEN_BUSY = "Saved in the journal. It shows once the build that is running has ended."
READ_ONLY = "This is a release or a read-only folder, so it takes no decisions."
USUAL_REASONS = (
    "portrait-blurred", "portrait-covered", "portrait-cut-off", "portrait-differs",
    "portrait-glare", "poor-alignment", "too-small",
)  # fmt: skip
_CLOSED_REASONS = ("withdrawn", "no-consent", "foreign-card", "digital-copy")


class SampleState(Frozen):
    """What the manifest says of a sample."""

    sample_id: str
    source: str
    status: Status
    reason: str | None
    card_id: str | None
    card_number: int | None
    subject: str | None
    tags: tuple[str, ...]
    note: str | None

    @classmethod
    def of(cls, sample: Sample) -> "SampleState":
        return cls(**{name: getattr(sample, name) for name in cls.model_fields})

    @property
    def verdict(self) -> str:
        """Such as `accepted` or `rejected (portrait-glare)`."""
        return f"{self.status} ({self.reason})" if self.reason else self.status


class Outcome(Frozen):
    changed: int
    """How many samples the journal has a new entry for."""
    applied: bool
    """False if another command holds the dataset: the journal has it, the manifest not yet."""
    samples: list[SampleState]
    step: str | None = None
    """Names the change in the journal, if there was one."""


@dataclass(frozen=True)
class Target:
    """A sample, where it lies, and what people have said of it so far."""

    sample: Sample
    finding: Finding
    identity: str
    curation: Curation

    def but(self, **changes: object) -> Curation:
        """A new status is outright, unless it comes with a condition of its own."""
        outright = {"if_it_fits": False} if "status" in changes else {}
        return Curation(**self.curation.model_dump() | outright | changes)


Change: TypeAlias = Callable[[Target], Curation]


def decide(name: str | Path, sample_ids: SampleIds, change: Change, who: str | None) -> Outcome:
    """Change the curation of all these samples, or of none if `change` refuses one."""
    with open_dataset(name, "indexed") as store:
        samples, step = find_samples(store, sample_ids), new_step()
        return apply(store, samples, record(store, samples, change, who, step), step)


def find_samples(store: Store, sample_ids: SampleIds) -> list[Sample]:
    wanted = {sample_ids} if isinstance(sample_ids, str) else set(sample_ids)
    if not wanted:
        raise PcdataError("No sample was chosen. Choose at least one.")
    samples = list(store.index.samples(sample_id=wanted))
    if unknown := wanted - {sample.sample_id for sample in samples}:
        fix = "Run `pcdata build`, and take the id from `pcdata review` or the manifest"
        raise PcdataError(f"{store.root.name} has no sample '{min(unknown)}'. {fix}.")
    return samples


def new_step() -> str:
    return secrets.token_hex(6)


def curator(who: str | None) -> str:
    return (who or "").strip() or getpass.getuser()


def record(
    store: Store, samples: Sequence[Sample], change: Change, who: str | None, step: str
) -> int:
    """Write one journal entry for the samples that `change` changes, and count them."""
    if store.is_stand_in:
        raise PcdataError(READ_ONLY)
    with store.journal.lock:
        decisions = [
            Decision(
                step=step,
                who=curator(who),
                sample_id=target.sample.sample_id,
                source=target.identity,
                frame=target.finding.frame,
                outline=target.finding.outline,
                before=target.curation,
                after=after,
            )
            for target in _targets(store, samples)
            if (after := change(target)) != target.curation
        ]
        if decisions:
            store.journal.append(*decisions)
    return len(decisions)


def apply(store: Store, samples: Sequence[Sample], changed: int, step: str) -> Outcome:
    """Make the rows follow the journal, unless another command holds the dataset."""
    applied = False
    with suppress(Busy):
        refresh(store, only=(), wait=False)
        applied = True
    now = store.index.samples(sample_id=[sample.sample_id for sample in samples])
    states = list(map(SampleState.of, now))
    return Outcome(changed=changed, applied=applied, samples=states, step=step if changed else None)


def _targets(store: Store, samples: Sequence[Sample]) -> Iterable[Target]:
    ledger = store.journal.ledger()
    for sample in samples:
        identity = ledger.identity(sample.source_sha256)
        findings = store.index.analysis(sample.source_sha256).findings
        attached = attach(
            ledger.history.latest_on(identity), [(f.frame, f.outline) for f in findings]
        )
        ids = [(attached.get(at) or each).sample_id for at, each in enumerate(findings)]
        if sample.sample_id not in ids:
            raise PcdataError(f"{sample.source} is being read again. Try again after the build.")
        at = ids.index(sample.sample_id)
        curation = attached[at].after if at in attached else Curation()
        yield Target(sample, findings[at], identity, curation)


def accept(name: str | Path, sample_ids: SampleIds, *, who: str | None = None) -> Outcome:
    """Accept samples under the label that they have.

    Args:
        name: The dataset's folder.
        sample_ids: One sample's id, or several, which change together or not at all.
        who: Who decides; by default the system's user.

    Example:
        >>> pcdata.accept("lab", "3f9c0a1e5b7d2c48")
    """
    return decide(name, sample_ids, accepted, who)


def reject(
    name: str | Path, sample_ids: SampleIds, reason: str, *, who: str | None = None
) -> Outcome:
    """Reject samples, with a reason.

    Args:
        name: The dataset's folder.
        sample_ids: One sample's id, or several, which change together or not at all.
        reason: One of the build's own, such as `portrait-glare`, or any words.
        who: Who decides; by default the system's user.

    Example:
        >>> pcdata.reject("lab", "3f9c0a1e5b7d2c48", "creased")
    """
    if not (words := " ".join(reason.split())):
        raise PcdataError("A rejection needs a reason. Say why, in a word or two.")
    if words.casefold() == "withdrawn":
        raise PcdataError("A rejection erases nobody. Use `pcdata withdraw`, or another reason.")
    return decide(name, sample_ids, lambda target: target.but(status="rejected", reason=words), who)


def check_open_to_decision(sample: Sample) -> None:
    """Refuse what is not a curator's to overrule: consent, and a picture's origin."""
    if sample.reason in _CLOSED_REASONS and sample.advice:
        raise PcdataError(f"{sample.source} must stay rejected. {sample.advice}")


def check_can_accept(sample: Sample, said: Curation) -> None:
    """Refuse to accept what has no face or no label, or is about to get another of either."""
    check_open_to_decision(sample)
    if not sample.face:
        fix = "Correct its corners first" if sample.role == "capture" else "Take the picture again"
        raise PcdataError(f"{sample.source} shows no portrait to accept. {fix}.")
    if _correction_waits(sample, said):
        fix = "Let `pcdata build` finish, then accept it"
        raise PcdataError(f"The correction of {sample.source} is not applied yet. {fix}.")
    if not sample.subject:
        raise PcdataError(f"{sample.source} has no label to accept. Relabel it, which accepts it.")


def is_waiting(sample: Sample, said: Curation) -> bool:
    """Tell whether the journal has a decision that the sample's row does not show yet."""
    if sample.reason in _CLOSED_REASONS and sample.advice:
        return False
    is_possible = said.status != "accepted" or bool(sample.face and sample.subject)
    status_waits = is_possible and not said.if_it_fits and said.status not in (None, sample.status)
    return status_waits or said.is_verdict != sample.decided or _correction_waits(sample, said)


def _correction_waits(sample: Sample, said: Curation) -> bool:
    is_named = (said.card_id or said.original_id) in (None, sample.card_id, sample.original_id)
    return not is_named or said.corners not in (None, sample.corners)


def accepted(target: Target) -> Curation:
    """Return the target's curation with an acceptance, if it may have one."""
    check_can_accept(target.sample, target.curation)
    return target.but(status="accepted", reason=None)


@dataclass(frozen=True)
class Marks:
    """A change to a sample's tags and note. A note of None stays as it is; an empty one goes."""

    add: frozenset[str] = frozenset()
    remove: frozenset[str] = frozenset()
    note: str | None = None

    def then(self, other: "Marks") -> "Marks":
        note = self.note if other.note is None else other.note
        return Marks(self.add | other.add, self.remove | other.remove, note)

    def __call__(self, target: Target) -> Curation:
        tags = sorted(filter(None, {*target.curation.tags} - self.remove | self.add))
        note = target.curation.note if self.note is None else self.note.strip() or None
        return target.but(tags=tags, note=note)


def annotate(
    name: str | Path,
    sample_ids: SampleIds,
    *,
    tags: Iterable[str] = (),
    untag: Iterable[str] = (),
    note: str | None = None,
    who: str | None = None,
) -> Outcome:
    """Tag samples, or write a note on them.

    Args:
        name: The dataset's folder.
        sample_ids: One sample's id, or several, which change together or not at all.
        tags: Tags to add.
        untag: Tags to remove.
        note: The new note. An empty one removes it, and None leaves it.
        who: Who decides; by default the system's user.

    Example:
        >>> pcdata.annotate("lab", "3f9c0a1e5b7d2c48", tags=["dim"], note="shot at dusk")
    """
    return decide(name, sample_ids, Marks(_tidied(tags), _tidied(untag), note), who)


def _tidied(tags: Iterable[str]) -> frozenset[str]:
    return frozenset(map(str.strip, [tags] if isinstance(tags, str) else tags))


class Queue(Frozen):
    samples: list[SampleState]


def review(name: str | Path, *, progress: Progress = silent) -> Queue:
    """List the samples that need a person's decision.

    Args:
        name: The dataset's folder.
        progress: Hears of the work if a lost index must be made again.

    Example:
        >>> [sample.source for sample in pcdata.review("lab").samples]
    """
    with open_dataset(name, "indexed", reading=True, progress=progress) as store:
        return Queue(samples=list(map(SampleState.of, store.index.samples(status="review"))))
