"""`history` and `undo`. Nothing leaves the journal: an undo is one more decision."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pcdata.lab.curation.decisions import Outcome, SampleIds, apply, curator, find_samples, new_step
from pcdata.lab.curation.labels import label_of
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation, Decision
from pcdata.store.ledger import Ledger


class History(Frozen):
    steps: list[Decision]
    """Oldest first."""
    titles: dict[str, str]
    """For each card or original that they name: its number and subject."""


def history(name: str | Path, sample_id: str) -> History:
    """List who changed what about a sample, and when.

    Args:
        name: The dataset's folder.
        sample_id: The sample.

    Example:
        >>> [step.who for step in pcdata.history("lab", "3f9c0a1e5b7d2c48").steps]
    """
    with open_dataset(name, "indexed", reading=True) as store:
        steps = _steps(store.journal.ledger().history.on_samples({sample_id}))
        samples = (
            store.index.samples(sample_id=sample_id) if steps else find_samples(store, sample_id)
        )
        named = {step.after.card_id or step.after.original_id for step in steps} - {None}
        known = filter(None, (label_of(store, s, key) for s in samples for key in named))
        return History(steps=steps, titles={label.label_id: label.title for label in known})


def undo(name: str | Path, sample_ids: SampleIds = (), *, who: str | None = None) -> Outcome:
    """Take back the last step on each of these samples or, with none, the last step of all.

    Args:
        name: The dataset's folder.
        sample_ids: One sample's id, or several, which change together or not at all.
        who: Who decides; by default the system's user.

    Example:
        >>> pcdata.undo("lab")
    """
    wanted = {sample_ids} if isinstance(sample_ids, str) else set(sample_ids)

    def last_of_each(ledger: Ledger) -> list[Decision]:
        return list({step.sample_id: step for step in _not_undone(ledger, wanted)}.values())

    return _take_back(name, last_of_each if wanted else _last_step, who)


def undo_own(name: str | Path, step: str | None = None, *, who: str | None = None) -> Outcome:
    """Take back this curator's last step, or the one named, and keep what others did since."""
    return _take_back(name, partial(_last_step, who=curator(who), step=step), who)


def describe(step: Decision, titles: Mapping[str, str]) -> str:
    """Say what a step changed, such as `status: rejected; reason: creased`."""
    before, after = _said(step.before), _said(step.after)
    changes = [
        f"{field.removesuffix('_id')}: {_words(titles.get(new, new))}"
        for field, new in after.items()
        if new != before[field]
    ]
    return ("undo, to " if step.undoes else "") + ("; ".join(changes) or "no change")


def _said(curation: Curation) -> dict[str, Any]:
    said = dict(curation)
    if said.pop("if_it_fits"):
        said["status"] = "accepted if it fits"
    return said


def _words(value: str | Collection[object] | None) -> str:
    if not value:
        return "unset"
    return value if isinstance(value, str) else ", ".join(map(str, value))


def _take_back(
    name: str | Path, choose: Callable[[Ledger], list[Decision]], who: str | None
) -> Outcome:
    with open_dataset(name, "indexed") as store:
        with store.journal.lock:
            ledger, stamp = store.journal.ledger(), {"step": new_step(), "who": curator(who)}
            if not (steps := choose(ledger)):
                raise PcdataError(
                    "There is no decision to undo. `pcdata history` lists a sample's."
                )
            for step in steps:
                _check_not_overruled(step, ledger.history.latest(step.sample_id) or step)
            store.journal.append(*(_reversal(step, stamp) for step in steps))
        samples = list(store.index.samples(sample_id=[step.sample_id for step in steps]))
        return apply(store, samples, len(steps), stamp["step"])


def _check_not_overruled(step: Decision, latest: Decision) -> None:
    before, after, now = (
        said.model_dump(exclude={"tags", "note"})
        for said in (step.before, step.after, latest.after)
    )
    if before != after != now:
        raise PcdataError(f"{latest.who} has decided on that sample since. Decide on it again.")


def _reversal(step: Decision, stamp: dict[str, str]) -> Decision:
    place = step.model_dump(include={"sample_id", "source", "frame", "outline"})
    return Decision(**place, **stamp, undoes=step.step, before=step.after, after=step.before)


def _steps(decisions: list[Decision]) -> list[Decision]:
    """One decision for each sample of each step; a relabel writes two."""
    merged: dict[tuple[str, str], Decision] = {}
    for decision in decisions:
        first = merged.pop((decision.step, decision.sample_id), None)
        whole = decision.model_copy(update={"before": first.before}) if first else decision
        merged[decision.step, decision.sample_id] = whole
    return list(merged.values())


def _not_undone(ledger: Ledger, sample_ids: Collection[str]) -> list[Decision]:
    """List the steps on these samples that could be undone, oldest first."""
    decisions = ledger.history.on_samples(sample_ids)
    undone = {(decision.undoes, decision.sample_id) for decision in decisions}
    return [step for step in _steps(decisions) if _can_undo(ledger, step, undone)]


def _last_step(ledger: Ledger, who: str | None = None, step: str | None = None) -> list[Decision]:
    """Find what could be undone of the last step, reading back no further than that."""
    undone = set()
    for last in reversed(ledger.history.of_step(step) if step else ledger.history):
        undone.add((last.undoes, last.sample_id))
        if who in (None, last.who) and _can_undo(ledger, last, undone):
            samples = {each.sample_id for each in ledger.history.of_step(last.step)}
            return [each for each in _not_undone(ledger, samples) if each.step == last.step]
    return []


def _can_undo(ledger: Ledger, step: Decision, undone: set[tuple[str | None, str]]) -> bool:
    is_live = ledger.present(step.source) in ledger.sources
    return is_live and not step.undoes and (step.step, step.sample_id) not in undone
