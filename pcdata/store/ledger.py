"""The state that the journal's events add up to.

After two copies of a dataset are joined, an event may follow others that its writer never saw.
Each rule here gives the safe result in either order.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from pcdata.model import events
from pcdata.model.events import BatchSettings, Curation, Decision, Event
from pcdata.store.people import People

_FINALITY = {None: 0, "undone": 1, "forgotten": 2, "withdrawn": 3}
_VERDICT = ("status", "if_it_fits", "reason", "card_id", "original_id", "corners")


@dataclass(frozen=True)
class Batch:
    number: int
    batch_id: str
    when: str
    settings: BatchSettings
    request: str
    closed: bool = False


class DecisionLog(Sequence[Decision]):
    """Every decision, oldest first. One from a snapshot is parsed only when it is asked for."""

    def __init__(self, kept: Sequence[bytes] = (b"[[], {}, []]",)) -> None:
        self._sample_ids: list[str]
        self._positions: dict[str, list[int]]  # by source
        self._sample_ids, self._positions, corrected = orjson.loads(kept[0])
        self.corrected: set[str] = set(corrected)
        """The sources on which anybody has ever corrected a label or corners."""
        self._items: list[Decision | bytes] = list(kept[1:])
        self._latest = dict(zip(self._sample_ids, range(len(self)), strict=True))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        if isinstance(item := self._items[at], bytes):
            item = self._items[at] = Decision.model_validate_json(item)
        return item

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DecisionLog) and self[:] == other[:]

    def add(self, decision: Decision) -> None:
        self._latest[decision.sample_id] = len(self)
        self._positions.setdefault(decision.source, []).append(len(self))
        self._sample_ids.append(decision.sample_id)
        self._items.append(decision)
        if decision.after.is_correction:
            self.corrected.add(decision.source)

    def latest(self, sample_id: str) -> Decision | None:
        return self[self._latest[sample_id]] if sample_id in self._latest else None

    def all_latest(self) -> dict[str, Decision]:
        return {sample_id: self[at] for sample_id, at in self._latest.items()}

    def latest_on(self, identity: str) -> list[Decision]:
        """The latest decision on each sample of the source with this identity."""
        latest = {self._sample_ids[at]: at for at in self._positions.get(identity, ())}
        return [self[at] for at in latest.values()]

    def texts_on(self, identity: str) -> list[bytes]:
        """Every decision on that source as JSON, which is quicker than parsing them."""
        return [self._text(at) for at in self._positions.get(identity, ())]

    def sample_ids(self) -> list[str]:
        return list(self._latest)

    def all_on(self, identity: str, sample_id: str) -> list[Decision]:
        positions = self._positions.get(identity, ())
        return [self[at] for at in positions if self._sample_ids[at] == sample_id]

    def on_samples(self, sample_ids: Container[str]) -> list[Decision]:
        return [self[at] for at, key in enumerate(self._sample_ids) if key in sample_ids]

    def of_step(self, step: str) -> list[Decision]:
        text = orjson.dumps(step)
        likely = (self[at] for at in range(len(self)) if text in self._text(at))
        return [decision for decision in likely if decision.step == step]

    def kept(self) -> list[bytes]:
        """The lines of a snapshot."""
        texts = list(map(self._text, range(len(self))))
        self._items = list(texts)
        return [orjson.dumps([self._sample_ids, self._positions, sorted(self.corrected)]), *texts]

    def _text(self, at: int) -> bytes:
        item = self._items[at]
        return item if isinstance(item, bytes) else item.model_dump_json().encode()


@dataclass
class Ledger:
    batches: dict[int, Batch] = field(default_factory=dict)
    sources: dict[str, int] = field(default_factory=dict)  # hash -> batch
    removed: dict[str, str] = field(default_factory=dict)  # hash -> why, or "replaced"
    undone: dict[str, int] = field(default_factory=dict)  # hash -> batch
    added_again: Counter[str] = field(default_factory=Counter)  # perhaps under another name
    history: DecisionLog = field(default_factory=DecisionLog)
    identities: dict[str, str] = field(default_factory=dict)  # blanked copy -> ingested file
    people: People = field(default_factory=People)
    withdrawn_cards: set[str] = field(default_factory=set)
    withdrawn_pictures: set[str] = field(default_factory=set)  # fingerprints
    after_withdrawal: set[str] = field(default_factory=set)  # files ingested after the first
    judged: dict[str, bool] = field(default_factory=dict)  # file -> its doubtful faces withdrew
    releases: list[events.Release] = field(default_factory=list)
    results: set[str] = field(default_factory=set)  # paths
    others: list[Event] = field(default_factory=list)  # all events but the decisions
    _decisions: dict[str, Decision] | None = field(default=None, compare=False)
    _numbers: dict[str, int] = field(default_factory=dict)  # by batch id
    _copies: dict[str, str] = field(default_factory=dict)  # ingested file -> its present copy

    @property
    def withdrawn_subjects(self) -> set[str]:
        return self.people.withdrawn

    @property
    def changes(self) -> int:
        return len(self.others)

    @property
    def decisions(self) -> dict[str, Decision]:
        """The latest of each sample. For a few samples, `history` is quicker."""
        if self._decisions is None:
            self._decisions = self.history.all_latest()
        return self._decisions

    def identity(self, source: str) -> str:
        return self.identities.get(source, source)

    def apply(self, event: Event) -> None:
        if not isinstance(event, Decision):
            self.others.append(event)
        match event:
            case events.BatchOpened():
                self._open(event)
            case events.BatchClosed():
                self._change_batch(event.batch_id, closed=True)
            case events.BatchAmended():
                self._change_batch(event.batch_id, settings=event.settings)
            case events.SourcesAdded():
                self._add_all(event)
                if self.people.withdrawn:
                    self.after_withdrawal.update(event.sources)
            case events.SourcesRemoved():
                for source in event.sources:
                    self._remove(self.present(source), event.why)
            case events.SourceReplaced():
                self._replace(event.old, event.new)
            case Decision():
                self._decide(event)
            case events.Withdrawal():
                self.people.withdraw(event.subject_id)
                self.withdrawn_cards.update(event.card_ids)
                self.withdrawn_pictures.update(event.fingerprints)
                # A no was about other people.
                self.judged = {key: True for key, said in self.judged.items() if said}
            case events.PortraitsJudged():
                self.judged[event.source] = event.are_withdrawn
            case events.SplitsDrawn():
                self.people.splits |= event.splits
                self.people.may_move = set(event.may_move)
            case events.Release():
                self.releases.append(event)
                self.people.may_move = set()
            case events.ResultsSaved():
                self.results.add(event.path)
            case _:
                self.people.apply(event)

    def _open(self, event: events.BatchOpened) -> None:
        if event.batch_id not in self._numbers:
            number = max(self.batches) + 1 if event.batch in self.batches else event.batch
            self._numbers[event.batch_id] = number
            self.batches[number] = Batch(
                number, event.batch_id, event.when, event.settings, event.request
            )

    def _change_batch(self, batch_id: str, **changes: Any) -> None:
        number = self._numbers[batch_id]
        self.batches[number] = replace(self.batches[number], **changes)

    def present(self, source: str) -> str:
        """The file that now stands for this one: itself, or its latest blanked copy."""
        first = self.identity(source)
        return self._copies.get(first, first)

    def _add_all(self, event: events.SourcesAdded) -> None:
        batch = self._numbers[event.batch_id]
        for source in event.sources:
            if source in self.sources or source in self.removed or source in self.identities:
                self._add_again(source, event)
            else:
                self.sources[source] = batch

    def _add_again(self, named: str, event: events.SourcesAdded) -> None:
        source = self.present(named)
        why = self.removed.get(source)
        if why == "withdrawn" or (why == "forgotten" and named not in event.despite_forgotten):
            return
        if why == "forgotten":  # its blanked copies went with it
            self._copies.pop(self.identity(source), None)
            source = named
        if why or source in self.sources:
            self.added_again[source] += 1
        self.sources.setdefault(source, self._numbers[event.batch_id])
        self.removed.pop(source, None)
        self.undone.pop(source, None)

    def _remove(self, source: str, why: str) -> None:
        if _FINALITY[why] > _FINALITY[self.removed.get(source)]:
            self.removed[source] = why
            self.undone.pop(source, None)
            if (batch := self.sources.pop(source, None)) and why == "undone":
                self.undone[source] = batch

    def _replace(self, old: str, new: str) -> None:
        """The copy takes the old file's place, whatever that is. Of two copies, the first stays."""
        first = self.identities[new] = self.identity(old)
        if self.present(old) != old:
            if self.present(old) != new:
                self.removed[new] = "replaced"
            return
        self._copies[first] = new
        self.removed.pop(new, None)
        places: list[dict[str, Any]] = [self.sources, self.undone, self.removed]
        for place in places:
            if old in place:
                place[new] = place.pop(old)
        self.removed[old] = "replaced"

    def _decide(self, decision: Decision) -> None:
        last = self.history.latest(decision.sample_id)
        is_handed_on = decision.undoes or decision.before.status == "accepted"
        if last and last.after != decision.before and last.outline == decision.outline:
            joined = _joined(last.after, decision.before, decision.after)
            decision = decision.model_copy(update={"before": last.after, "after": joined})
        if decision.after.status == "accepted" and is_handed_on and not self._was_judged(decision):
            unjudged = decision.after.model_copy(update={"status": None, "if_it_fits": False})
            decision = decision.model_copy(update={"after": unjudged})
        self.history.add(decision)
        if self._decisions is not None:
            self._decisions[decision.sample_id] = decision

    def _was_judged(self, decision: Decision) -> bool:
        """Whether somebody has accepted this very crop. An acceptance holds for no other."""
        earlier = (each.after for each in self.history.all_on(decision.source, decision.sample_id))
        crops = [said.corners or decision.outline for said in earlier if said.status == "accepted"]
        return (decision.after.corners or decision.outline) in crops


def _joined(present: Curation, before: Curation, after: Curation) -> Curation:
    """Make a change whose curator did not see the present state, and keep what it leaves alone.

    A verdict goes whole, so that an acceptance never stands for a label that it did not judge.
    """
    changes: dict[str, Any] = {}
    for fields in (_VERDICT, ("note",)):
        if any(getattr(before, name) != getattr(after, name) for name in fields):
            changes |= {name: getattr(after, name) for name in fields}
    old, new = set(before.tags), set(after.tags)
    tags = set(present.tags) - (old - new) | (new - old)
    return present.model_copy(update=changes | {"tags": tuple(sorted(tags))})
