"""From scored pairs to the figures of an `Evaluation`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.facets import group_names
from pcdata.lab.evaluation.intervals import rate_intervals, share_interval
from pcdata.lab.evaluation.metrics import FMR_TARGETS, headline_rates
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR, OTHER_PICTURE, Population
from pcdata.lab.evaluation.results import Evaluation, Figures, FoldResult, Group, OtherPictures
from pcdata.lab.evaluation.scoring import ScoredFold, ScoredPairs, error_curve, pooled
from pcdata.model.arrays import Array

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
