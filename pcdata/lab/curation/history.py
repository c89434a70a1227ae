"""`history` and `undo`. Nothing leaves the journal: an undo is one more decision."""

from collections.abc import Collection
from pathlib import Path

from pcdata.lab.curation.decisions import Outcome, SampleIds, apply, curator, find_samples, new_step
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation, Decision
from pcdata.store.ledger import Ledger
from pcdata.store.store import Store


class History(Frozen):
    steps: list[Decision]
    """Oldest first."""


def history(name: str | Path, sample_id: str) -> History:
    """List who changed what about a sample, and when.

    Args:
        name: The dataset's folder.
        sample_id: The sample.

    Example:
        >>> [step.who for step in pcdata.history("lab", "3f9c0a1e5b7d2c48").steps]
    """
    with open_dataset(name, "indexed", reading=True) as store:
        steps = [step for step in _steps(store.journal.ledger()) if step.sample_id == sample_id]
        if not steps:
            find_samples(store, sample_id)
        return History(steps=steps)


def undo(name: str | Path, sample_ids: SampleIds = (), *, who: str | None = None) -> Outcome:
    """Take back the last step on each of these samples or, with none, the last step of all.

    Args:
        name: The dataset's folder.
        sample_ids: One sample's id, or several, which change together or not at all.
        who: Who decides; by default the system's user.

    Example:
        >>> pcdata.undo("lab")
    """
    with open_dataset(name, "indexed") as store:
        with store.journal.lock:
            steps, stamp = last_steps(store, sample_ids), {"step": new_step(), "who": curator(who)}
            store.journal.append(*(_reversal(step, stamp) for step in steps))
        ledger, identities = store.journal.ledger(), {step.source for step in steps}
        sources = [source for source in ledger.sources if ledger.identity(source) in identities]
        outcome = apply(store, list(store.index.samples(source_sha256=sources)), len(steps))
    undone = {step.sample_id for step in steps}
    samples = [sample for sample in outcome.samples if sample.sample_id in undone]
    return outcome.model_copy(update={"samples": samples})


def last_steps(store: Store, sample_ids: SampleIds = ()) -> list[Decision]:
    """What `undo` would take back."""
    standing = standing_steps(store.journal.ledger())
    if wanted := {sample_ids} if isinstance(sample_ids, str) else set(sample_ids):
        last = list({s.sample_id: s for s in standing if s.sample_id in wanted}.values())
    else:
        last = [step for step in standing if step.step == standing[-1].step]
    if not last:
        raise PcdataError("There is no decision to undo. `pcdata history` lists a sample's.")
    return last


def describe(step: Decision) -> str:
    """Such as `status: rejected; reason: creased`."""
    changes = [
        f"{field}: {_words(getattr(step.after, field))}"
        for field in Curation.model_fields
        if getattr(step.after, field) != getattr(step.before, field)
    ]
    return ("undo, to " if step.undoes else "") + ("; ".join(changes) or "no change")


def _words(value: str | Collection[object] | None) -> str:
    if not value:
        return "unset"
    return value if isinstance(value, str) else ", ".join(map(str, value))


def _reversal(step: Decision, stamp: dict[str, str]) -> Decision:
    place = step.model_dump(include={"sample_id", "source", "frame", "outline"})
    return Decision(**place, **stamp, undoes=step.step, before=step.after, after=step.before)


def _steps(ledger: Ledger) -> list[Decision]:
    """One decision for each sample of each step; a relabel writes two."""
    merged: dict[tuple[str, str], Decision] = {}
    for decision in ledger.history:
        first = merged.pop((decision.step, decision.sample_id), decision)
        whole = decision.model_copy(update={"before": first.before})
        merged[decision.step, decision.sample_id] = whole
    return list(merged.values())


def standing_steps(ledger: Ledger) -> list[Decision]:
    """Those that have not been undone, oldest first."""
    undone = {(decision.undoes, decision.sample_id) for decision in ledger.history}
    live = set(map(ledger.identity, ledger.sources))
    return [
        step
        for step in _steps(ledger)
        if not step.undoes and (step.step, step.sample_id) not in undone and step.source in live
    ]
