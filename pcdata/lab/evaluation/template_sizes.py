"""Matching on compressed or quantised templates, and the paper's Table 1 of their sizes."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from pcdata.biometrics.matcher import Faces, Matcher, Training
from pcdata.biometrics.template_codec import TemplatePca, as_carried
from pcdata.biometrics.template_layout import TEMPLATE_KINDS, template_kind
from pcdata.lab.evaluation.results import Figures, Published, TableRow
from pcdata.model.arrays import Array
from pcdata.model.progress import Progress, track

# Medvedev et al. (2021), Table 1: AUC, FNMR at FMR 1%, and EER, for each template size in turn.
_PUBLISHED = {
    "Aberdeen": [
        (0.999438, 0.0027, 0.0047), (0.999465, 0.0034, 0.0047), (0.999452, 0.0027, 0.0054),
        (0.999262, 0.0068, 0.0074), (0.999297, 0.0075, 0.0081),
    ],
    "Aberdeen v2": [
        (0.999179, 0.0036, 0.0048), (0.999394, 0.0059, 0.0073), (0.999277, 0.0063, 0.0077),
        (0.998991, 0.0061, 0.0077), (0.99912, 0.0081, 0.0087),
    ],
    "Utrecht": [
        (0.99592, 0.023, 0.016), (0.998035, 0.027, 0.018), (0.995276, 0.033, 0.020),
        (0.992228, 0.044, 0.024), (0.991232, 0.059, 0.026),
    ],
    "AR": [
        (0.994624, 0.029, 0.023), (0.992643, 0.073, 0.018), (0.994577, 0.078, 0.024),
        (0.987724, 0.030, 0.043), (0.982557, 0.038, 0.047),
    ],
}  # fmt: skip


class OnSmallerTemplates(Matcher):
    """Another matcher, given templates from which something was dropped.

    As a card: the references alone, by the card's own frozen codec. Otherwise both sides, by a PCA
    of the fold's train subjects.
    """

    def __init__(self, matcher: Matcher, kind: str, as_card: bool) -> None:
        self._matcher, self._kind, self._as_card = matcher, kind, as_card
        self._size, self._has_pca = template_kind(kind), kind != "full" and not as_card
        self.arrays, self.chosen_threshold = matcher.arrays, matcher.chosen_threshold

    @property
    def needs_training(self) -> bool:
        return self._has_pca or self._matcher.needs_training

    def fit(self, training: Training) -> None:
        if self._has_pca:
            seen = np.concatenate(training.template_pairs())
            self._pca = TemplatePca.fit(seen[~np.isnan(seen[:, 0])])
        references, probes = self._smaller(training.references), self._smaller(training.probes)
        self._matcher.fit(replace(training, references=references, probes=probes))
        self.arrays, self.chosen_threshold = self._matcher.arrays, self._matcher.chosen_threshold

    def describe(self, faces: Faces) -> Array:
        return self._matcher.describe(self._smaller(faces))

    def score(self, reference: Array, probes: Array) -> Array:
        return self._matcher.score(reference, probes)

    def _smaller(self, faces: Faces) -> Faces:
        if self._has_pca:
            values = self._pca.compress(faces.templates, self._size)
            return replace(faces, templates=self._pca.expand(values, self._size))
        if self._as_card and faces.role == "reference":
            return replace(faces, templates=as_carried(faces.templates, self._kind))
        return faces


def table_1(
    matchers: Mapping[str, Matcher],
    figures_of: Callable[[str, Matcher, str], Figures],
    progress: Progress,
) -> tuple[TableRow, ...]:
    """Set the paper's figures beside those of each named matcher, at each size of template."""
    rows = []
    for row, kind in enumerate(track(TEMPLATE_KINDS, "Table 1", len(TEMPLATE_KINDS), progress)):
        ours = {name: figures_of(name, matcher, kind) for name, matcher in matchers.items()}
        paper = {
            dataset: Published(**dict(zip(Published.model_fields, column[row], strict=True)))
            for dataset, column in _PUBLISHED.items()
        }
        rows.append(TableRow(template=kind, paper=paper, ours=ours))
    return tuple(rows)
