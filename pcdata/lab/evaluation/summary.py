"""From scored pairs to the figures of an `Evaluation`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pcdata.biometrics.default_matcher import CARD_THRESHOLD, CardMatcher
from pcdata.biometrics.matcher import Matcher
from pcdata.biometrics.template_codec import TemplatePca, as_carried
from pcdata.biometrics.template_layout import TEMPLATE_KINDS, template_kind
from pcdata.lab.evaluation.corpus import Corpus, group_names
from pcdata.lab.evaluation.dataset_corpus import ORIGINS, DatasetCorpus
from pcdata.lab.evaluation.metrics import (
    FMR_TARGETS,
    headline_rates,
    rate_intervals,
    share_interval,
)
from pcdata.lab.evaluation.protocols.folds import Fold
from pcdata.lab.evaluation.protocols.pairs import (
    GENUINE,
    IMPOSTOR,
    OTHER_PICTURE,
    Pairs,
    Population,
)
from pcdata.lab.evaluation.results import (
    Evaluation,
    Figures,
    FoldResult,
    ForgeryResult,
    Group,
    OtherPictures,
    Published,
    TableRow,
)
from pcdata.lab.evaluation.scoring import ScoredFold, ScoredPairs, error_curve, pooled, score_folds
from pcdata.model.arrays import Array
from pcdata.model.progress import Progress, track

FEW_SUBJECTS = 30
_FEW_FALSE_MATCHES = 10


def summarise(
    corpus: Corpus, scored: Sequence[ScoredFold], *, seed: int, **described: Any
) -> Evaluation:
    """The folds' scores are pooled. `described` holds the other fields of an Evaluation."""
    pairs, people = pooled(scored), corpus.people
    failed = np.concatenate([fold.failed for fold in scored])
    whole = figures(pairs, people, seed)
    notes = (*_notes(whole, scored, len(failed)), *described.pop("notes", ()))
    groups = {
        facet: _groups(pairs, group_names(facet, values), failed, people, seed)
        for facet, values in corpus.facets.items()
    }
    return Evaluation(
        **dict(whole),
        seed=seed,
        failed=len(failed),
        failed_samples=tuple(corpus.probes.ids[failed]),
        folds=tuple(_fold_result(fold, people, seed) for fold in scored),
        groups={
            facet: parts
            for facet, parts in groups.items()
            if len(parts) > 1 or facet in ("device", "lighting")
        },
        other_pictures=_other_pictures(pairs, people),
        notes=notes,
        **described,
    )


def figures(pairs: ScoredPairs, people: Population, seed: int) -> Figures:
    pairs = pairs.take(pairs.labels != OTHER_PICTURE)
    rates, is_genuine = headline_rates(error_curve(pairs)), pairs.labels == GENUINE
    owners = people.reference_subjects[pairs.references], people.probe_subjects[pairs.probes]
    genuine, impostor = int(is_genuine.sum()), int((~is_genuine).sum())
    subjects = len(np.unique(owners[1][is_genuine]))
    unreachable = [target for target in FMR_TARGETS if impostor < round(1 / float(target))]
    intervals = rate_intervals(pairs.scores, is_genuine, *owners, seed)
    cautions = {name: _caution(name, impostor, subjects) for name in rates}
    return Figures(
        auc=rates["auc"],
        eer=rates["eer"],
        fnmr_at_fmr={t: None if t in unreachable else rates[t] for t in FMR_TARGETS},
        genuine=genuine,
        impostor=impostor,
        subjects=subjects,
        intervals={
            name: (min(low, rates[name]), max(high, rates[name]))
            for name, (low, high) in intervals.items()
            if name not in unreachable
        },
        cautions={name: caution for name, caution in cautions.items() if caution},
    )


def _caution(rate: str, impostor: int, subjects: int) -> str | None:
    needed = round(1 / float(rate)) if rate in FMR_TARGETS else 0
    if impostor < needed:
        return f"too few impostor pairs: needs {needed:,}"
    if impostor < _FEW_FALSE_MATCHES * needed:
        return f"too few impostor pairs to trust: wants {_FEW_FALSE_MATCHES * needed:,}"
    return f"too few subjects to trust: wants {FEW_SUBJECTS}" if subjects < FEW_SUBJECTS else None


def _notes(whole: Figures, scored: Sequence[ScoredFold], failed: int) -> list[str]:
    notes = []
    if whole.eer == 0:
        bound = 1 - 0.05 ** (1 / whole.subjects)
        notes.append(
            "No error was seen, so resampling gives no interval. With 95% confidence, at most "
            f"{bound:.1%} of such subjects would show one."
        )
    if failed:
        share = failed / (failed + whole.genuine)
        notes.append(
            f"The rates leave out the captures that could not be scored ({failed:,}). As false "
            f"non-matches they would add up to {share:.2%} to each FNMR."
        )
    if any(fold.fold.is_sampled for fold in scored):
        notes.append("The impostor pairs are a seeded sample. Raise --max-pairs to score them all.")
    return notes


def _groups(
    pairs: ScoredPairs,
    naming: tuple[list[str], Array],
    failed: Array,
    people: Population,
    seed: int,
) -> tuple[Group, ...]:
    names, group_of = naming
    of_pair = group_of[pairs.probes]
    parts = [(name, of_pair == n, (group_of[failed] == n).sum()) for n, name in enumerate(names)]
    return tuple(
        _group(name, pairs.take(np.flatnonzero(members)), people, int(failures), seed)
        for name, members, failures in parts
        if failures or members.any()
    )


def _group(name: str, pairs: ScoredPairs, people: Population, failed: int, seed: int) -> Group:
    genuine, impostor = pairs.labels == GENUINE, pairs.labels == IMPOSTOR
    missed, owners = ~pairs.matched[genuine], people.probe_subjects[pairs.probes[genuine]]
    subjects = len(np.unique(owners))
    return Group(
        name=name,
        subjects=subjects,
        genuine=len(missed),
        impostor=int(impostor.sum()),
        eer=error_curve(pairs).eer() if subjects and impostor.any() else None,
        fnmr=float(missed.mean()) if subjects else None,
        fnmr_interval=share_interval(missed, owners, seed) if subjects > 1 else None,
        fmr=float(pairs.matched[impostor].mean()) if impostor.any() else None,
        failed=failed,
        too_few=subjects < FEW_SUBJECTS,
    )


def _fold_result(scored: ScoredFold, people: Population, seed: int) -> FoldResult:
    group = _group(scored.fold.name, scored.pairs, people, len(scored.failed), seed)
    trained_on = np.unique(people.probe_subjects[scored.fold.train.probes])
    return FoldResult(**dict(group), train_subjects=len(trained_on), threshold=scored.threshold)


def _other_pictures(pairs: ScoredPairs, people: Population) -> OtherPictures | None:
    others = pairs.take(pairs.labels == OTHER_PICTURE)
    if not len(others):
        return None
    subjects = len(np.unique(people.probe_subjects[others.probes]))
    return OtherPictures(pairs=len(others), subjects=subjects, matched=float(others.matched.mean()))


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
        pca = TemplatePca.fit(seen[~np.isnan(seen[:, 0])])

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
