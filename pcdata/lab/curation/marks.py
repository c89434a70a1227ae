"""Tags and notes: what a curator says about a sample without deciding on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pcdata.lab.curation.recording import Outcome, SampleIds, Target, decide
from pcdata.model.events import Curation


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
    """Add and remove tags, and set the note. An empty note removes it."""
    return decide(name, sample_ids, Marks(_tidied(tags), _tidied(untag), note), who)


def _tidied(tags: Iterable[str]) -> frozenset[str]:
    return frozenset(map(str.strip, [tags] if isinstance(tags, str) else tags))
