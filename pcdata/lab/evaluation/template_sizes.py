"""Evaluating with compressed or quantised templates, and the paper's Table 1."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pcdata.biometrics.compression import Compression
from pcdata.biometrics.matcher import Matcher
from pcdata.biometrics.template_codec import as_carried
from pcdata.biometrics.template_layout import TEMPLATE_KINDS, template_kind
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.protocols.folds import Fold
from pcdata.lab.evaluation.results import Published, TableRow
from pcdata.lab.evaluation.scoring import pooled, score_folds
from pcdata.lab.evaluation.summary import figures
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
_AT_ONCE = 10_000


def template_form(kind: str, as_card: bool) -> Callable[[Corpus, Fold], Corpus]:
    """As a card: the references alone, by the card's own frozen codec. Otherwise both sides, by
    a PCA of the fold's train subjects.
    """
    size = template_kind(kind)

    def prepare(corpus: Corpus, fold: Fold) -> Corpus:
        references, probes = corpus.references.templates, corpus.probes.templates
        if as_card:
            return corpus.with_templates(as_carried(references, kind), probes)
        if kind == "full":
            return corpus
        seen = np.concatenate([references[fold.train.references], probes[fold.train.probes]])
        pca = Compression.fit(seen[~np.isnan(seen[:, 0])])

        def reduced(templates: Array) -> Array:
            result = np.empty_like(templates)
            for start in range(0, len(templates), _AT_ONCE):
                rows = slice(start, start + _AT_ONCE)
                result[rows] = pca.expand(pca.compress(templates[rows], size), size)
            return result

        return corpus.with_templates(reduced(references), reduced(probes))

    return prepare


def table_1(
    matchers: Mapping[str, Matcher],
    corpus: Corpus,
    folds: Sequence[Fold],
    *,
    as_card: bool,
    seed: int,
    progress: Progress,
) -> tuple[TableRow, ...]:
    rows = []
    for row, kind in enumerate(track(TEMPLATE_KINDS, "Table 1", len(TEMPLATE_KINDS), progress)):
        ours, prepare = {}, template_form(kind, as_card)
        for name, matcher in matchers.items():
            scored = score_folds(matcher, corpus, folds, seed=seed, prepare=prepare)
            ours[name] = figures(pooled(scored), corpus.people, seed)
        paper = {
            dataset: Published(**dict(zip(Published.model_fields, column[row], strict=True)))
            for dataset, column in _PUBLISHED.items()
        }
        rows.append(TableRow(template=kind, paper=paper, ours=ours))
    return tuple(rows)
