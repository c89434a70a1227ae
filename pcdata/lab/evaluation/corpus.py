"""The faces that an evaluation compares, with what is known of each. No dataset is needed."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.lab.evaluation.protocols.pairs import Population
from pcdata.model.arrays import Array

# Fixed, so that the groups of two datasets can be compared.
MEASURE_EDGES = {
    "tilt_deg": (15, 30, 45),
    "px_per_mm": (8, 16),
    "blur_mm": (0.1, 0.2),
    "brightness": (0.25, 0.5),
}
UNKNOWN = "unknown"
_MOST_GROUPS = 24
_MOST_NUMBERS = 8


def group_names(facet: str, values: Array) -> tuple[list[str], Array]:
    """The groups' names, and each probe's group number. The last group is the unknown."""
    if values.dtype.kind == "f":
        return _ranges(values, np.array(MEASURE_EDGES[facet]))
    counts = Counter(value for value in values if value)
    if len(counts) > _MOST_NUMBERS and all(v.replace(".", "", 1).isdecimal() for v in counts):
        numbers = np.array([float(value or "nan") for value in values])
        quartiles = np.nanquantile(numbers, [0.25, 0.5, 0.75], method="nearest")
        return _ranges(numbers, np.unique(quartiles))
    common = sorted(value for value, _ in counts.most_common(_MOST_GROUPS))
    number_of = {value: n for n, value in enumerate(common)} | {"": len(common) + 1}
    groups = np.array([number_of.get(value, len(common)) for value in values], np.int8)
    return [*common, "all others", UNKNOWN], groups


def _ranges(numbers: Array, edges: Array) -> tuple[list[str], Array]:
    between = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    names = [f"under {edges[0]:g}", *between, f"{edges[-1]:g} or more", UNKNOWN]
    groups = np.where(np.isnan(numbers), len(names) - 1, np.digitize(numbers, edges))
    return names, groups.astype(np.int8)


@dataclass(frozen=True)
class Corpus:
    references: Faces
    probes: Faces
    people: Population
    names: list[str | None]
    """For each subject; None for one whom a report must neither name nor show."""
    facets: dict[str, Array] = field(default_factory=dict)
    """Ways to break the results down: a value for each probe, "" or NaN where unknown."""

    def with_templates(self, references: Array, probes: Array) -> "Corpus":
        return replace(
            self,
            references=replace(self.references, templates=references),
            probes=replace(self.probes, templates=probes),
        )

    def trained_on(self, other: "Corpus", subjects: Array) -> "Corpus":
        """These test subjects, with the chosen subjects of another corpus in place of the rest."""
        ours, theirs, count = self.people, other.people, len(self.names)
        assert ours.printed is not None and theirs.printed is not None
        their_probes = theirs.may_train & subjects[theirs.probe_subjects]
        their_subjects = np.where(subjects, np.arange(len(subjects)) + count, -1)
        our_subjects = np.where(ours.is_test, np.arange(count), -1)
        people = Population(
            np.r_[our_subjects[ours.reference_subjects], their_subjects[theirs.reference_subjects]],
            np.r_[ours.probe_subjects, theirs.probe_subjects + count],
            np.r_[ours.printed, theirs.printed + len(self.references)],
            np.r_[ours.is_test, np.zeros(len(subjects), bool)],
            np.r_[np.zeros_like(ours.may_train), their_probes],
            np.r_[ours.may_test, np.zeros_like(their_probes)],
            np.r_[ours.devices, theirs.devices],
        )
        return Corpus(
            _joined(self.references, other.references),
            _joined(self.probes, other.probes),
            people,
            self.names + other.names,
            self.facets,
        )


def _joined(first: Faces, second: Faces) -> Faces:
    ours = set(first.ids)
    return Faces(
        first.role,
        np.concatenate([first.ids, second.ids]),
        np.concatenate([first.paths, second.paths]),
        np.concatenate([first.templates, second.templates]),
        lambda face: (first if face in ours else second).landmarks_of(face),
    )
