"""Fitting a matcher on each fold's train subjects, and scoring its test pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class ScoredPairs(Pairs):
    scores: Array
    matched: Array
    """Whether the score reaches its fold's threshold."""


@dataclass(frozen=True)
class ScoredFold:
    fold: Fold
    pairs: ScoredPairs
    threshold: float
    failed: Array
    """The rows of probes whose genuine pair could not be scored."""
    extra: ScoredPairs | None
    model: dict[str, Array] | None


def score_folds(
    matcher: Matcher,
    corpus: Corpus,
    folds: Sequence[Fold],
    *,
    seed: int = 0,
    prepare: Callable[[Corpus, Fold], Corpus] = lambda corpus, _: corpus,
    extra: Pairs | None = None,
    progress: Progress = silent,
) -> list[ScoredFold]:
    """`prepare` may change a fold's templates. Of the `extra` pairs, each fold scores those
    whose reference it tests, and keeps them apart.
    """
    return [
        _score_fold(matcher, prepare(corpus, fold), fold, seed, extra)
        for fold in track(folds, "Training and scoring", len(folds), progress)
    ]


def _score_fold(
    matcher: Matcher, corpus: Corpus, fold: Fold, seed: int, extra: Pairs | None
) -> ScoredFold:
    def scored(pairs: Pairs, threshold: float) -> ScoredPairs:
        scores = _score(matcher, corpus, pairs)
        every = ScoredPairs(
            pairs.references, pairs.probes, pairs.labels, scores, scores >= threshold
        )
        return every.take(~np.isnan(scores))

    matcher.fit(_training(corpus, fold.train, seed))
    some = np.random.default_rng(seed).permutation(len(fold.train))[:_THRESHOLD_PAIRS]
    threshold = error_curve(scored(fold.train.take(some), 0)).best_threshold()
    test = scored(fold.test, threshold)
    failed = np.setdiff1d(*(pairs.probes[pairs.labels == GENUINE] for pairs in (fold.test, test)))
    if extra is not None:
        extra = scored(extra.take(np.isin(extra.references, fold.test.references)), threshold)
    return ScoredFold(fold, test, threshold, failed, extra, matcher.arrays)


def pooled(scored: Sequence[ScoredFold]) -> ScoredPairs:
    return ScoredPairs.joined([fold.pairs for fold in scored])


def error_curve(pairs: ScoredPairs) -> ErrorCurve:
    genuine, impostor = pairs.labels == GENUINE, pairs.labels == IMPOSTOR
    if not genuine.any() or not impostor.any():
        fix = "Check in `pcdata view` that they show faces, or try another matcher"
        raise PcdataError(f"Too few of the captures and originals could be scored. {fix}.")
    return ErrorCurve.of_scores(pairs.scores[genuine], pairs.scores[impostor])


def _training(corpus: Corpus, pairs: Pairs, seed: int) -> Training:
    """Copies of the train rows alone, so that a matcher cannot see a test subject."""
    references, reference_rows = np.unique(pairs.references, return_inverse=True)
    probes, probe_rows = np.unique(pairs.probes, return_inverse=True)
    return Training(
        corpus.references.take(references),
        corpus.probes.take(probes),
        reference_rows,
        probe_rows,
        pairs.labels == GENUINE,
        corpus.people.reference_subjects[references],
        corpus.people.probe_subjects[probes],
        seed,
    )


def _score(matcher: Matcher, corpus: Corpus, pairs: Pairs) -> Array:
    """NaN where either face has no description."""
    scores = np.full(len(pairs), np.nan, np.float32)
    if not len(pairs):
        return scores
    references, reference_of = _describe(matcher, corpus.references, pairs.references)
    probes, probe_of = _describe(matcher, corpus.probes, pairs.probes)
    usable = np.flatnonzero((reference_of >= 0) & (probe_of >= 0))
    usable = usable[np.argsort(reference_of[usable], kind="stable")]
    for rows in np.split(usable, np.flatnonzero(np.diff(reference_of[usable])) + 1):
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            given = matcher.score(references[reference_of[some[0]]], probes[probe_of[some]])
            if np.shape(given) != some.shape or not np.isfinite(given).all():
                name = type(matcher).__name__
                raise PcdataError(f"{name}.score must give one finite number for each probe.")
            scores[some] = given
    return scores


def _describe(matcher: Matcher, faces: Faces, rows: Array) -> tuple[Array, Array]:
    """The distinct faces' descriptions, and each row's place among them, or -1."""
    distinct, place = np.unique(rows, return_inverse=True)
    for start in range(0, len(distinct), _AT_ONCE):
        some = faces.take(distinct[start : start + _AT_ONCE])
        given = np.asarray(matcher.describe(some))
        if given.ndim < 2 or len(given) != len(some):
            raise PcdataError(f"{type(matcher).__name__}.describe must give one row for each face.")
        if start == 0:
            described = np.empty((len(distinct), *given.shape[1:]), np.float32)
        described[start : start + _AT_ONCE] = given
    missing = np.isnan(described.reshape(len(distinct), -1)).any(axis=1)
    return described, np.where(np.take(missing, place), -1, place)
