"""From a matcher's scored pairs to its figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcdata.lab.evaluation import metrics
from pcdata.lab.evaluation.corpus import QUALITY, Corpus, group_names
from pcdata.lab.evaluation.metrics import FMR_TARGETS, supports
from pcdata.lab.evaluation.protocols.pairs import GENUINE, OTHER_PICTURE, Population
from pcdata.lab.evaluation.results import (
    DiscardCurve,
    Estimate,
    Figures,
    FoldResult,
    Group,
    MatcherResult,
    OtherPictures,
)
from pcdata.lab.evaluation.scoring import ScoredFold, ScoredPairs, as_digital, error_curve, pooled
from pcdata.model.arrays import Array

FEW_SUBJECTS = 30
STARTING_FNMR = 0.1  # of an error-against-discard curve, which needs errors to begin with
_FEW_FALSE_MATCHES = 10
_LEAST_LEFT = 20
_DISCARD_POINTS = 100


def summarise(
    corpus: Corpus, scored: Sequence[ScoredFold], seed: int, notes: Sequence[str], **fields: Any
) -> MatcherResult:
    """Pool the folds' scores into a result, whose other `fields` are given."""
    every, people = pooled(scored), corpus.people
    pairs = every.take(every.labels != OTHER_PICTURE)
    failed = np.concatenate([fold.failed for fold in scored])
    whole, genuine = figures(pairs, people, seed), pairs.take(pairs.labels == GENUINE)
    digital = as_digital(pairs, corpus) if people.printed is None else None
    groups = {
        facet: _groups(pairs, group_names(facet, values), failed, people, seed, facet)
        for facet, values in corpus.facets.items()
    }
    return MatcherResult(
        **dict(whole),
        digital=figures(digital, people, seed) if digital else None,
        shift=_shift(genuine, people, seed),
        failed=len(failed),
        failed_samples=tuple(corpus.probes.ids[failed]),
        folds=tuple(_fold_result(fold, people, seed) for fold in scored),
        groups={facet: parts for facet, parts in groups.items() if parts},
        discard=_discard_curves(genuine, corpus),
        other_pictures=_other_pictures(every, people),
        notes=(*_notes(whole, scored, len(failed), fields["matcher"]), *notes),
        **fields,
    )


def figures(pairs: ScoredPairs, people: Population, seed: int) -> Figures:
    """Work out the headline rates of some pairs, with their intervals."""
    pairs = pairs.take(pairs.labels != OTHER_PICTURE)
    rates, is_genuine = metrics.headline_rates(error_curve(pairs)), pairs.labels == GENUINE
    owners = people.reference_subjects[pairs.references], people.probe_subjects[pairs.probes]
    genuine, impostor = int(is_genuine.sum()), int((~is_genuine).sum())
    subjects = len(np.unique(owners[1][is_genuine]))
    unreachable = [target for target in FMR_TARGETS if not supports(impostor, target)]
    d_prime, spread = metrics.d_prime(pairs.scores, is_genuine, owners[1], seed)
    intervals = metrics.rate_intervals(pairs.scores, is_genuine, *owners, seed) | {
        "d_prime": spread
    }
    cautions = {name: _caution(name, impostor, subjects) for name in rates}
    return Figures(
        auc=rates["auc"],
        eer=rates["eer"],
        fnmr_at_fmr={t: None if t in unreachable else rates[t] for t in FMR_TARGETS},
        d_prime=d_prime,
        genuine=genuine,
        impostor=impostor,
        subjects=subjects,
        intervals={name: i for name, i in intervals.items() if i and name not in unreachable},
        cautions={name: caution for name, caution in cautions.items() if caution},
    )


def _caution(rate: str, impostor: int, subjects: int) -> str | None:
    needed = round(1 / float(rate)) if rate in FMR_TARGETS else 0
    if impostor < needed:
        return f"too few impostor pairs to measure: it takes {needed:,}"
    if impostor < _FEW_FALSE_MATCHES * needed:
        return f"too few impostor pairs to trust: it takes {_FEW_FALSE_MATCHES * needed:,}"
    if subjects < FEW_SUBJECTS:
        return f"too few subjects to trust: it takes {FEW_SUBJECTS}"
    return None


def _notes(whole: Figures, scored: Sequence[ScoredFold], failed: int, matcher: str) -> list[str]:
    notes = []
    if failed:
        share = failed / (failed + whole.genuine)
        notes.append(
            f"The rates of {matcher} leave out the captures that it could not score ({failed:,}). "
            f"As false non-matches they would add up to {share:.2%} to each FNMR."
        )
    for rate, caution in whole.cautions.items():
        if rate == "eer":
            notes.append(f"The rates have {caution}.")
        elif rate in FMR_TARGETS and caution != whole.cautions.get("eer"):
            notes.append(f"FNMR at FMR {100 * float(rate):g}% has {caution}.")
    if any(fold.fold.is_sampled for fold in scored):
        notes.append("The impostor pairs are a seeded sample. Raise --max-pairs to score them all.")
    return notes


def _groups(
    pairs: ScoredPairs,
    naming: tuple[list[str], Array],
    failed: Array,
    people: Population,
    seed: int,
    facet: str,
) -> tuple[Group, ...]:
    """Nothing, if all pairs fall in one group, but a device and a lighting are always named."""
    names, group_of = naming
    of_pair = group_of[pairs.probes]
    present = np.union1d(of_pair[pairs.labels == GENUINE], group_of[failed])
    if len(present) == 1 and facet not in ("device", "lighting"):
        return ()
    failures = np.bincount(group_of[failed], minlength=len(names)).tolist()
    return tuple(
        _group(names[n], pairs.take(np.flatnonzero(of_pair == n)), people, failures[n], seed)
        for n in present
    )


def _group(name: str, pairs: ScoredPairs, people: Population, failed: int, seed: int) -> Group:
    is_genuine, owners = pairs.labels == GENUINE, people.probe_subjects[pairs.probes]
    genuine, impostors = pairs.take(is_genuine), int((~is_genuine).sum())
    subjects, missed = len(np.unique(owners[is_genuine])), ~genuine.matched
    has_both = bool(subjects and impostors)
    gap = metrics.d_prime(pairs.scores, is_genuine, owners, seed) if has_both else (None, None)
    return Group(
        name=name,
        subjects=subjects,
        genuine=len(genuine),
        impostor=impostors,
        eer=error_curve(pairs).eer() if has_both else None,
        fnmr=float(missed.mean()) if subjects else None,
        fnmr_interval=metrics.share_interval(missed, owners[is_genuine], seed)
        if subjects
        else None,
        fmr=float(pairs.matched[~is_genuine].mean()) if impostors else None,
        d_prime=None if gap[0] is None else Estimate(value=gap[0], interval=gap[1]),
        shift=_shift(genuine, people, seed),
        failed=failed,
        too_few=subjects < FEW_SUBJECTS,
    )


def _shift(genuine: ScoredPairs, people: Population, seed: int) -> Estimate | None:
    if not (known := genuine.take(~np.isnan(genuine.digital))):
        return None
    shifts = known.scores.astype(float) - known.digital
    interval = metrics.mean_interval(shifts, people.probe_subjects[known.probes], seed)
    return Estimate(value=shifts.mean(), interval=interval)


def _fold_result(scored: ScoredFold, people: Population, seed: int) -> FoldResult:
    pairs = scored.pairs.take(scored.pairs.labels != OTHER_PICTURE)
    group = _group(scored.fold.name, pairs, people, len(scored.failed), seed)
    trained_on = scored.fold.train_subjects
    return FoldResult(**dict(group), train_subjects=trained_on, threshold=scored.threshold)


def _discard_curves(genuine: ScoredPairs, corpus: Corpus) -> dict[str, DiscardCurve]:
    """For each measure that varies, over the genuine pairs whose capture has it."""
    curves = {}
    for name, sign in QUALITY.items():
        quality = sign * corpus.measures[name][genuine.probes]
        scores, quality = genuine.scores[~np.isnan(quality)], quality[~np.isnan(quality)]
        if len(scores) > _LEAST_LEFT:
            missed = scores < np.sort(scores)[round(STARTING_FNMR * len(scores))]
            discarded, fnmr = metrics.error_against_discard(missed, quality, _LEAST_LEFT)
            kept = np.unique((discarded * 2 * _DISCARD_POINTS).astype(int), return_index=True)[1]
            if len(kept) > 1:
                curves[name] = DiscardCurve(discarded=discarded[kept], fnmr=fnmr[kept])
    return curves


def _other_pictures(pairs: ScoredPairs, people: Population) -> OtherPictures | None:
    if not (others := pairs.take(pairs.labels == OTHER_PICTURE)):
        return None
    subjects = len(np.unique(people.probe_subjects[others.probes]))
    return OtherPictures(pairs=len(others), subjects=subjects, matched=float(others.matched.mean()))
