"""The faces that an evaluation compares, with what is known of each. No dataset is needed."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.lab.evaluation.protocols.pairs import Population
from pcdata.model.arrays import Array

# Each quality measure: 1 if more is better, and -1 if less is.
QUALITY = {
    "px_per_mm": 1,
    "tilt_deg": -1,
    "sharpness": 1,
    "blur_mm": -1,
    "glare": -1,
    "brightness": 1,
    "occlusion": -1,
    "mismatch": -1,
    "likeness": 1,
}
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


@dataclass(frozen=True)
class Corpus:
    references: Faces
    """The printed pictures, or the selfies."""
    probes: Faces
    """The captures, forged ones included."""
    digital: Faces
    """The pictures that were printed, to be scored in their captures' place."""
    people: Population
    names: list[str | None]
    """For each subject; None for one whom a report must neither name nor show."""
    shows: Array
    """For each probe, its row in `digital`; -1 if the dataset lacks the picture."""
    claims: Array
    """The same for the original that the probe's card claims to show."""
    columns: dict[str, Array]
    """Each probe's `kind`, `card_id` and the like, as text, with "" for null."""
    labels: dict[str, Array]
    """The same for what the results are broken down by: conditions and attributes."""
    measures: dict[str, Array]
    """Each probe's quality measures; NaN where unknown."""
    code_read: Array
    merged_into: Array | None = None
    """For each reference, the one that stands for its subject, if their selfies are fused."""

    @property
    def facets(self) -> dict[str, Array]:
        """Every way to break the results down."""
        return self.labels | {name: self.measures[name] for name in MEASURE_EDGES}

    def with_people(self, **changes: Any) -> "Corpus":
        return replace(self, people=replace(self.people, **changes))

    def against_selfies(self, selfies: Faces, subjects: Array) -> "Corpus":
        """Put selfies in the references' place, and leave out the subjects who have none."""
        people = self.people
        has_selfie = np.isin(people.probe_subjects, subjects)
        return replace(self, references=selfies).with_people(
            reference_subjects=subjects,
            printed=None,
            may_train=people.may_train & has_selfie,
            may_test=people.may_test & has_selfie,
        )

    def with_fused_references(self) -> "Corpus":
        """Let each subject's first reference stand for the average of them all."""
        owners = self.people.reference_subjects
        _, firsts, group = np.unique(owners, return_index=True, return_inverse=True)
        is_first = firsts[group] == np.arange(len(owners))
        merged = replace(self, merged_into=firsts[group])
        return merged.with_people(reference_subjects=np.where(is_first, owners, -1))


def group_names(facet: str, values: Array) -> tuple[list[str], Array]:
    """Give the groups' names, and each probe's group number. The last group is the unknown."""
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
