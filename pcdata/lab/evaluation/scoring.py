"""Fitting a matcher on each fold's train subjects, and scoring its test pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcdata.biometrics.embedding import fused
from pcdata.biometrics.matcher import Faces, Matcher, Training
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.lab.evaluation.protocols.folds import Fold
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR, Pairs
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent, track

_AT_ONCE = 2048
_THRESHOLD_PAIRS = 4000
_NONE, _NOT_YET = -1, -2


@dataclass(frozen=True)
class ScoredPairs(Pairs):
    scores: Array
    digital: Array
    """The score with the printed picture in the capture's place; NaN if there is none."""
    matched: Array
    """Whether the score reaches its fold's threshold."""


@dataclass(frozen=True)
class ScoredFold:
    fold: Fold
    pairs: ScoredPairs
    threshold: float
    failed: Array
    """The rows of probes whose genuine pair could not be scored."""
    attacks: ScoredPairs
    model: dict[str, Array] | None


def score_folds(
    matcher: Matcher,
    corpus: Corpus,
    folds: Sequence[Fold],
    teachers: Corpus | None = None,
    *,
    seed: int = 0,
    attacks: Pairs | None = None,
    progress: Progress = silent,
) -> list[ScoredFold]:
    """Fit and score fold by fold. Each scores those `attacks` that show only its test subjects."""
    teachers, scored, scorer = teachers or corpus, [], Scorer(matcher, corpus)
    attacks = folds[0].test.take(np.arange(0)) if attacks is None else attacks
    for fold in track(folds, "Training and scoring", len(folds), progress):
        if matcher.needs_training:
            matcher.fit(_training(teachers, fold, seed))
            scorer = Scorer(matcher, corpus)
        test, threshold = scorer.scored(fold.test), matcher.chosen_threshold
        if threshold is None and len(fold.train):
            some = np.random.default_rng(seed).permutation(len(fold.train))[:_THRESHOLD_PAIRS]
            trainer = scorer if teachers is corpus else Scorer(matcher, teachers)
            threshold = error_curve(trainer.scored(fold.train.take(some))).best_threshold()
        elif threshold is None:
            threshold = error_curve(test).best_threshold()
        genuine = (pairs.probes[pairs.labels == GENUINE] for pairs in (fold.test, test))
        forged = scorer.scored(attacks.take(fold.division.test_probes[attacks.probes]))
        test, forged = (scorer.completed(pairs, threshold) for pairs in (test, forged))
        scored.append(
            ScoredFold(fold, test, threshold, np.setdiff1d(*genuine), forged, matcher.arrays)
        )
    return scored


def pooled(scored: Sequence[ScoredFold]) -> ScoredPairs:
    return scored[0].pairs if len(scored) == 1 else ScoredPairs.joined([f.pairs for f in scored])


def error_curve(pairs: ScoredPairs) -> ErrorCurve:
    genuine, impostor = pairs.labels == GENUINE, pairs.labels == IMPOSTOR
    if not genuine.any() or not impostor.any():
        fix = "Check in `pcdata view` that they show faces, or try another matcher"
        raise PcdataError(f"Too few of the captures and references could be scored. {fix}.")
    return ErrorCurve.of_scores(pairs.scores[genuine], pairs.scores[impostor])


def as_digital(pairs: ScoredPairs, corpus: Corpus) -> ScoredPairs:
    """Give the pairs with their digital scores. A picture counts once, however often captured."""
    pairs = pairs.take(~np.isnan(pairs.digital))
    _, firsts = np.unique(_picture_pairs(pairs, corpus), return_index=True)
    return replace(pairs, scores=pairs.digital).take(firsts)


class Descriptions:
    """What a matcher, as it is fitted now, makes of some faces. Each is described once."""

    def __init__(self, matcher: Matcher, faces: Faces, merged_into: Array | None = None) -> None:
        self._matcher, self._faces, self._merged_into = matcher, faces, merged_into
        self._places = np.full(len(faces), _NOT_YET, np.int32)
        self.values = np.empty(0, np.float32)

    def places(self, rows: Array) -> Array:
        """Give each row's place in `values`, or -1 for a face that has no description."""
        if len(new := np.unique(rows[self._places[rows] == _NOT_YET])):
            if self._merged_into is None:
                values = self._describe(new)
            else:
                members = np.flatnonzero(np.isin(self._merged_into, new))
                groups = np.searchsorted(new, self._merged_into[members])
                values = fused(self._describe(members), groups, len(new))
            missing = np.isnan(values.reshape(len(new), -1)).any(axis=1)
            self._places[new] = np.where(missing, _NONE, len(self.values) + np.arange(len(new)))
            self.values = np.concatenate([self.values, values]) if len(self.values) else values
        return self._places[rows]

    def _describe(self, rows: Array) -> Array:
        for start in range(0, len(rows), _AT_ONCE):
            some = self._faces.take(rows[start : start + _AT_ONCE])
            given = np.asarray(self._matcher.describe(some))
            if given.ndim < 2 or len(given) != len(some):
                name = type(self._matcher).__name__
                raise PcdataError(f"{name}.describe must give one row for each face.")
            if start == 0:
                values = np.empty((len(rows), *given.shape[1:]), np.float32)
            values[start : start + _AT_ONCE] = given
        return values


def score_pairs(
    matcher: Matcher, references: Descriptions, probes: Descriptions, pairs: Pairs
) -> ScoredPairs:
    """Score the pairs in which both faces have a description, and leave out the rest."""
    reference_of, probe_of = references.places(pairs.references), probes.places(pairs.probes)
    is_usable = (reference_of >= 0) & (probe_of >= 0)
    usable, scores = np.flatnonzero(is_usable), np.empty(len(pairs), np.float32)
    usable = usable[np.argsort(reference_of[usable], kind="stable")]
    for rows in np.split(usable, np.flatnonzero(np.diff(reference_of[usable])) + 1):
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            reference = references.values[reference_of[some[0]]]
            given = matcher.score(reference, probes.values[probe_of[some]])
            if np.shape(given) != some.shape or not np.isfinite(given).all():
                name = type(matcher).__name__
                raise PcdataError(f"{name}.score must give one finite number for each probe.")
            scores[some] = given
    unknown = np.full_like(scores, np.nan), np.zeros(len(pairs), bool)
    return ScoredPairs(pairs.references, pairs.probes, pairs.labels, scores, *unknown).take(
        is_usable
    )


class Scorer:
    """A matcher, as it is fitted now, on one corpus."""

    def __init__(self, matcher: Matcher, corpus: Corpus) -> None:
        self._matcher, self._corpus = matcher, corpus
        self._references = Descriptions(matcher, corpus.references, corpus.merged_into)
        self._probes = Descriptions(matcher, corpus.probes)
        self._digital = Descriptions(matcher, corpus.digital)

    def scored(self, pairs: Pairs) -> ScoredPairs:
        return score_pairs(self._matcher, self._references, self._probes, pairs)

    def completed(self, pairs: ScoredPairs, threshold: float) -> ScoredPairs:
        """Add the verdicts and the digital scores. Against originals, those of genuine pairs do."""
        corpus, count = self._corpus, max(1, len(self._corpus.digital))
        wanted = (pairs.labels == GENUINE) | (corpus.people.printed is None)
        wanted &= corpus.shows[pairs.probes] >= 0
        distinct, place = np.unique(_picture_pairs(pairs.take(wanted), corpus), return_inverse=True)
        numbered = Pairs(*np.divmod(distinct, count), labels=np.arange(len(distinct)))
        found = score_pairs(self._matcher, self._references, self._digital, numbered)
        scores, digital = np.full(len(distinct), np.nan), pairs.digital.copy()
        scores[found.labels] = found.scores
        digital[wanted] = scores[place]
        return replace(pairs, digital=digital, matched=pairs.scores >= threshold)


def _picture_pairs(pairs: Pairs, corpus: Corpus) -> Array:
    """One number for each reference and printed picture."""
    return pairs.references.astype(np.int64) * len(corpus.digital) + corpus.shows[pairs.probes]


def _training(corpus: Corpus, fold: Fold, seed: int) -> Training:
    """Copies of the train rows alone, so that a matcher cannot see a test subject."""
    pairs, merged_into = fold.train, corpus.merged_into
    leaders = np.arange(len(corpus.references)) if merged_into is None else merged_into
    references = np.flatnonzero(np.isin(leaders, pairs.references))
    probes, probe_rows = np.unique(pairs.probes, return_inverse=True)
    return Training(
        corpus.references.take(references),
        corpus.probes.take(probes),
        np.searchsorted(references, pairs.references),
        probe_rows,
        pairs.labels == GENUINE,
        corpus.people.reference_subjects[leaders[references]],
        corpus.people.probe_subjects[probes],
        seed,
        fold.name,
    )
