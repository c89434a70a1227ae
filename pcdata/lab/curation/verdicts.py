"""`accept` and `reject`."""

from pathlib import Path

from pcdata.lab.curation.recording import Outcome, SampleIds, Target, decide
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation
from pcdata.model.sample import Sample

USUAL_REASONS = (
    "portrait-blurred", "portrait-covered", "portrait-cut-off", "portrait-differs",
    "portrait-glare", "poor-alignment", "too-small",
)  # fmt: skip
_CLOSED_REASONS = ("withdrawn", "no-consent", "foreign-card", "digital-copy")


def accept(name: str | Path, sample_ids: SampleIds, *, who: str | None = None) -> Outcome:
    """Accept samples under the label that they have."""
    return decide(name, sample_ids, _accepted, who)


def reject(
    name: str | Path, sample_ids: SampleIds, reason: str, *, who: str | None = None
) -> Outcome:
    """The reason is one of the build's own, or any words."""
    if not (words := " ".join(reason.split())):
        raise PcdataError("A rejection needs a reason. Say why, in a word or two.")
    if words.casefold() == "withdrawn":
        raise PcdataError("A rejection erases nobody. Use `pcdata withdraw`, or another reason.")
    return decide(name, sample_ids, lambda target: target.but(status="rejected", reason=words), who)


def check_open_to_decision(sample: Sample) -> None:
    """Neither consent nor a picture's origin is a curator's to overrule."""
    if sample.reason in _CLOSED_REASONS and sample.advice:
        raise PcdataError(f"Sample {sample.sample_id} must stay rejected. {sample.advice}")


def _accepted(target: Target) -> Curation:
    sample, said = target.sample, target.curation
    check_open_to_decision(sample)
    if not sample.face:
        fix = "Correct its corners first" if sample.role == "capture" else "Take the picture again"
        raise PcdataError(f"Sample {sample.sample_id} shows no portrait to accept. {fix}.")
    if not sample.subject:
        fix = "Relabel it, which also accepts it"
        raise PcdataError(f"Sample {sample.sample_id} has no label to accept. {fix}.")
    if (said.card_id or said.original_id) not in (None, sample.card_id, sample.original_id):
        fix = "Let `pcdata build` finish, then accept it"
        raise PcdataError(f"The new label of {sample.sample_id} is not applied yet. {fix}.")
    return target.but(status="accepted", reason=None)
