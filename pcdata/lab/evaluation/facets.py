"""Sorting probes into a few named groups, by a label or by a measure."""

from collections import Counter
from itertools import pairwise

import numpy as np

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
