"""How often each kind of forged card gets through."""

from collections.abc import Sequence

import numpy as np

from pcdata.biometrics.default_matcher import CARD_THRESHOLD, CardMatcher
from pcdata.biometrics.template_codec import as_carried
from pcdata.lab.evaluation.dataset_corpus import ORIGINS, DatasetCorpus
from pcdata.lab.evaluation.protocols.pairs import IMPOSTOR, Pairs
from pcdata.lab.evaluation.results import ForgeryResult
from pcdata.lab.evaluation.scoring import ScoredFold
from pcdata.model.arrays import Array


def forged_pairs(dataset: DatasetCorpus) -> Pairs:
    """Each capture of a forged card, against the original whose template its code carries."""
    columns, printed = dataset.captures.columns, dataset.corpus.people.printed
    assert printed is not None
    is_tested = np.isin(columns["origin"], ORIGINS[dataset.origin])
    rows = np.flatnonzero(is_tested & (columns["kind"] != "genuine"))
    return Pairs(printed[rows], rows, np.full(len(rows), IMPOSTOR, np.int8))


def forgery_results(
    dataset: DatasetCorpus, forged: Pairs, scored: Sequence[ScoredFold]
) -> tuple[ForgeryResult, ...]:
    kinds, cards = (dataset.captures.columns[name][forged.probes] for name in ("kind", "card_id"))
    verified = _passes_verify(dataset, forged)
    matched = np.full(len(dataset.corpus.probes), np.nan)
    for fold in scored:
        if fold.extra is not None:
            matched[fold.extra.probes] = fold.extra.matched
    results = []
    for kind in sorted(set(kinds)):
        verdicts = matched[forged.probes[kinds == kind]]
        tested = verdicts[~np.isnan(verdicts)]
        result = ForgeryResult(
            kind=kind,
            cards=len(set(cards[kinds == kind])),
            captures=len(verdicts),
            passes_verify=float(verified[kinds == kind].mean()),
            tested=len(tested),
            passes_matcher=float(tested.mean()) if len(tested) else None,
        )
        results.append(result)
    return tuple(results)


def _passes_verify(dataset: DatasetCorpus, forged: Pairs) -> Array:
    """The shipped matcher was not fitted on this dataset, so any subject's cards may count."""
    matcher, corpus = CardMatcher(), dataset.corpus
    scores = matcher.score_each(
        matcher.project(as_carried(corpus.references.templates[forged.references])),
        matcher.project(corpus.probes.templates[forged.probes]),
    )
    return (scores >= CARD_THRESHOLD) & dataset.captures.code_read[forged.probes]
