"""What a matcher makes of forged pictures: how many pass, and the MMPMR of morphs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pcdata.biometrics.default_matcher import CardMatcher
from pcdata.biometrics.template_codec import as_carried
from pcdata.lab.evaluation.corpus import Corpus, group_names
from pcdata.lab.evaluation.metrics import morph_successes, share_interval, supports, threshold_at
from pcdata.lab.evaluation.protocols.pairs import IMPOSTOR, Pairs
from pcdata.lab.evaluation.results import Estimate, ForgeryResult, MorphResult
from pcdata.lab.evaluation.scoring import ScoredFold, ScoredPairs, as_digital, pooled
from pcdata.lab.evaluation.sources import ORIGINS, Source
from pcdata.model.arrays import Array

MORPH_TARGETS = ("0.01", "0.001")


def forged_probes(source: Source) -> Array:
    """Give the rows of the captures of forged cards."""
    columns = source.corpus.columns
    is_tested = np.isin(columns["origin"], ORIGINS[source.origin])
    return np.flatnonzero(is_tested & (columns["kind"] != "genuine"))


def attack_pairs(corpus: Corpus, forged: Array) -> Pairs:
    """Pair each forged capture with the original that it claims to show, or else with the selfies
    of everyone whom it claims or shows.
    """
    people = corpus.people
    if people.printed is not None:
        pairs = [(corpus.claims[probe], probe) for probe in forged if corpus.claims[probe] >= 0]
    else:
        selfies = defaultdict(list)
        for row, subject in enumerate(people.reference_subjects.tolist()):
            selfies[subject].append(row)
        claimed = np.c_[forged, people.probe_subjects[forged]]
        named = np.r_[claimed, people.pictured[np.isin(people.pictured[:, 0], forged)]]
        pairs = [(row, probe) for probe, who in np.unique(named, axis=0) for row in selfies[who]]
    references, probes = np.array(pairs, np.int32).reshape(-1, 2).T
    return Pairs(references, probes, np.full(len(pairs), IMPOSTOR, np.int8))


def forgery_results(
    source: Source, corpus: Corpus, forged: Array, scored: Sequence[ScoredFold]
) -> tuple[ForgeryResult, ...]:
    """Count, for each kind, the captures that pass for the subject whom they claim to show."""
    kinds, cards = (corpus.columns[name][forged] for name in ("kind", "card_id"))
    pairs, people = _attacks(scored), corpus.people
    claimed = people.reference_subjects[pairs.references] == people.probe_subjects[pairs.probes]
    is_tested = np.isin(forged, pairs.probes[claimed])
    passes = np.isin(forged, pairs.probes[claimed & pairs.matched])
    verified, results = _passes_verify(source, forged), []
    for kind in sorted(set(kinds)):
        ours = kinds == kind
        checked, tested = verified[ours & ~np.isnan(verified)], passes[ours & is_tested]
        result = ForgeryResult(
            kind=kind,
            cards=len(set(cards[ours])),
            captures=int(ours.sum()),
            passes_verify=float(checked.mean()) if len(checked) else None,
            tested=len(tested),
            passes_matcher=float(tested.mean()) if len(tested) else None,
        )
        results.append(result)
    return tuple(results)


def morph_results(
    corpus: Corpus, forged: Array, scored: Sequence[ScoredFold], seed: int
) -> tuple[tuple[MorphResult, ...], list[str]]:
    """Give the MMPMR of each kind and group of morphs, and a note on any that were left out.

    A morph is any forged picture with two or more people in it.
    """
    people = corpus.people
    contributors = np.bincount(people.pictured[:, 0], minlength=len(corpus.probes))
    if not len(morphs := forged[contributors[forged] > 1]):
        return (), []
    if people.printed is not None:
        return (), ["For the morphs' MMPMR, add their contributors' selfies and --against selfies."]
    pairs, count = _attacks(scored), len(people.is_test)
    tries = pairs.probes.astype(np.int64) * count + people.reference_subjects[pairs.references]
    shown = np.isin(tries, people.pictured @ (count, 1))
    reached = np.bincount(np.unique(tries[shown]) // count, minlength=len(contributors))
    tested = morphs[reached[morphs] == contributors[morphs]]
    rates = _MorphRates(corpus, pairs.take(shown & np.isin(pairs.probes, tested)), scored, seed)
    results = []
    facets = {name: v for name, v in corpus.labels.items() if not name.startswith("subject ")}
    for facet, values in ({"kind": corpus.columns["kind"]} | facets).items():
        names, group_of = group_names(facet, values[tested])
        groups = np.unique(group_of)
        is_known = facet.startswith("picture ") and any(values[tested])
        if len(groups) > 1 or facet == "kind" or is_known:
            results += [rates.of(facet, names[n], tested[group_of == n]) for n in groups]
    note = (
        f"MMPMR leaves out {len(morphs) - len(tested):,} of {len(morphs):,} captures of morphs, as "
        "a contributor is not among the test subjects or has no selfie. With a pretrained matcher, "
        "--protocol everyone tests all subjects."
    )
    return tuple(results), [note] if len(tested) < len(morphs) else []


class _MorphRates:
    """Digital and printed morphs each meet the threshold of their own medium's impostor pairs."""

    def __init__(
        self, corpus: Corpus, pairs: ScoredPairs, scored: Sequence[ScoredFold], seed: int
    ) -> None:
        self._corpus, self._pairs, self._seed = corpus, pairs, seed
        columns, every = corpus.columns, pooled(scored)
        pictures = np.where(columns["picture_id"] != "", columns["picture_id"], columns["card_id"])
        self._morph_of = np.unique(pictures, return_inverse=True)[1]
        impostors = every.take(every.labels == IMPOSTOR)
        self._printed = _thresholds(impostors.scores)
        self._digital = _thresholds(as_digital(impostors, corpus).scores)

    def of(self, by: str, name: str, probes: Array) -> MorphResult:
        pairs = self._pairs.take(np.isin(self._pairs.probes, probes))
        return MorphResult(
            by=by,
            name=name,
            morphs=len(np.unique(self._morph_of[probes])),
            captures=len(probes),
            digital={t: self._rate(pairs, pairs.digital, at) for t, at in self._digital.items()},
            printed={t: self._rate(pairs, pairs.scores, at) for t, at in self._printed.items()},
        )

    def _rate(self, pairs: Pairs, scores: Array, threshold: float | None) -> Estimate | None:
        if threshold is None or np.isnan(scores).any():
            return None
        who = self._corpus.people.reference_subjects[pairs.references]
        shares = morph_successes(scores, pairs.probes, who, self._morph_of[pairs.probes], threshold)
        interval = share_interval(shares, np.arange(len(shares)), self._seed)
        return Estimate(value=shares.mean(), interval=interval)


def _thresholds(impostor: Array) -> dict[str, float | None]:
    return {
        target: threshold_at(impostor, float(target)) if supports(len(impostor), target) else None
        for target in MORPH_TARGETS
    }


def _attacks(scored: Sequence[ScoredFold]) -> ScoredPairs:
    return ScoredPairs.joined([fold.attacks for fold in scored])


def _passes_verify(source: Source, forged: Array) -> Array:
    """1 or 0 for each capture, or NaN without a signed code.

    The shipped matcher was not fitted on this dataset, so any subject's cards may count.
    """
    store, corpus, matcher = source.store, source.corpus, CardMatcher()
    cards = corpus.columns["card_id"][forged]
    signed = [
        c for c in set(cards) if c in store.cards and store.layouts[store.cards[c].layout_id].code
    ]
    rows, passes = np.isin(cards, signed), np.full(len(forged), np.nan)
    is_alike = matcher.passes(
        matcher.project(as_carried(corpus.digital.templates[corpus.claims[forged[rows]]])),
        matcher.project(corpus.probes.templates[forged[rows]]),
    )
    passes[rows] = is_alike & corpus.code_read[forged[rows]]
    return passes
