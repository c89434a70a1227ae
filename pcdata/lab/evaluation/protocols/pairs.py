"""Lists of (reference, probe) pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pcdata.model.arrays import Array

IMPOSTOR, GENUINE, OTHER_PICTURE = 0, 1, 2
LABEL_NAMES = ("impostor", "genuine", "other-picture")


@dataclass(frozen=True)
class Population:
    """All that a protocol may know. Subjects are numbered from 0."""

    reference_subjects: Array
    """-1 for a reference that is not to be used."""
    probe_subjects: Array
    printed: Array | None
    """For each probe, the row of the very reference that it shows. With None, as for selfies,
    any reference of the same subject makes a genuine pair."""
    is_test: Array
    """For each subject: the dataset's own split."""
    may_train: Array
    may_test: Array
    devices: Array
    """For each probe, the device or printer that a protocol may leave out; "" where unknown."""
    pictured: Array = field(default_factory=lambda: np.empty((0, 2), int))
    """A row of (probe, subject) for each face in a forged picture."""

    def within(self, subjects: Array) -> Array:
        """For each probe: whether all whom it claims or shows are among the marked subjects."""
        inside = subjects[self.probe_subjects]
        probes, shown = self.pictured.T
        inside[probes[~subjects[shown]]] = False
        return inside


@dataclass(frozen=True)
class Pairs:
    references: Array
    probes: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        return cls(**{name: np.concatenate(arrays) for name, arrays in columns.items()})


def all_pairs(
    people: Population, references: Array, probes: Array, most: int, rng: np.random.Generator
) -> Pairs:
    """Each reference against each probe. Past `most` pairs, each probe meets a seeded sample of
    the other subjects' references, so that the work grows only with the number of probes.
    """
    each = min(len(references), max(2, most // max(1, len(probes))))
    starts = rng.integers(len(references), size=len(probes))
    circle = np.tile(rng.permutation(references).astype(np.int32), 2)
    met = np.lib.stride_tricks.sliding_window_view(circle, each)[starts]
    pairs = _labelled(people, met.ravel(), np.repeat(probes.astype(np.int32), each))
    impostors = pairs.take(pairs.labels == IMPOSTOR)
    return _in_order(Pairs.joined([_own_pairs(people, references, probes), impostors]))


def balanced_pairs(
    people: Population, references: Array, probes: Array, most: int, rng: np.random.Generator
) -> Pairs:
    """The paper's section 5.2: each genuine pair, and its probe against one other subject."""
    own = _own_pairs(people, references, probes)
    genuine = own.take(rng.permutation(np.flatnonzero(own.labels == GENUINE))[: most // 2])
    grouped, first, count = _own_block(people, references, genuine.probes)
    drawn = rng.integers(len(references) - count)
    others = grouped[drawn + count * (drawn >= first)]
    return _in_order(Pairs.joined([genuine, _labelled(people, others, genuine.probes)]))


def _own_pairs(people: Population, references: Array, probes: Array) -> Pairs:
    """Each probe against every reference of its own subject."""
    grouped, first, count = _own_block(people, references, probes)
    places = np.arange(count.sum()) + np.repeat(first - (count.cumsum() - count), count)
    return _labelled(people, grouped[places], np.repeat(probes, count))


def _own_block(people: Population, references: Array, probes: Array) -> tuple[Array, Array, Array]:
    """The references sorted by subject, where each probe's own begin, and how many they are."""
    grouped = references[np.argsort(people.reference_subjects[references], kind="stable")]
    owners, wanted = people.reference_subjects[grouped], people.probe_subjects[probes]
    first = np.searchsorted(owners, wanted)
    return grouped, first, np.searchsorted(owners, wanted, side="right") - first


def _labelled(people: Population, references: Array, probes: Array) -> Pairs:
    same_person = people.reference_subjects[references] == people.probe_subjects[probes]
    labels = np.where(same_person, GENUINE, IMPOSTOR).astype(np.int8)
    if people.printed is not None:
        labels[same_person & (people.printed[probes] != references)] = OTHER_PICTURE
    return Pairs(references.astype(np.int32), probes.astype(np.int32), labels)


def _in_order(pairs: Pairs) -> Pairs:
    return pairs.take(np.argsort((pairs.references.astype(np.int64) << 32) + pairs.probes))
