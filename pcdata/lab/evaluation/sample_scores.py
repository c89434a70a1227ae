"""Quick scores for a viewer, by the shipped matcher: nothing is trained, so any sample has one."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcdata.biometrics.default_matcher import CardMatcher
from pcdata.lab.evaluation.embeddings import EmbeddingCache
from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.lab.evaluation.protocols.folds import MOST_TEST_PAIRS
from pcdata.lab.evaluation.sources import CAPTURE_ROLES, ORIGINS, original_faces, read_samples
from pcdata.lab.opening import open_dataset
from pcdata.model.arrays import Array
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store

_AT_ONCE = 1000


class SampleScore(NamedTuple):
    genuine: float
    """Against the original that the sample is labelled with."""
    impostor: float | None
    """The highest against another subject's original; None if there is no other subject."""
    impostor_original_id: str | None
    impostor_subject: str | None


class DetPoints(NamedTuple):
    thresholds: list[float]
    fmr: list[float]
    fnmr: list[float]
    eer: float
    genuine: int
    impostor: int


def sample_scores(
    name: str | Path, sample_ids: Collection[str] | None = None
) -> dict[str, SampleScore]:
    """By sample id, for each sample of any status that has a label and a template."""
    scores = {}
    with open_dataset(name, "stored", reading=True, or_release=True) as store:
        names = {key: subject.name for key, subject in store.subjects.all().items()}
        originals = [(o.original_id, names[o.subject_id]) for o in store.originals.all().values()]
        for ids, genuine, others in _score_rows(store, _only(sample_ids)):
            rows = ids, genuine.tolist(), others.max(axis=1).tolist(), others.argmax(axis=1)
            for sample_id, own, best, column in zip(*rows, strict=True):
                closest = (best, *originals[column]) if best > -np.inf else (None, None, None)
                scores[sample_id] = SampleScore(own, *closest)
    return scores


def det_points(name: str | Path, sample_ids: Collection[str] | None = None) -> DetPoints | None:
    """Give the curve of the accepted, bona fide captures among `sample_ids`; None if too few.

    Simulated captures count only where no real one is among them.
    """
    with open_dataset(name, "stored", reading=True, or_release=True) as store:
        filters = {"status": "accepted", "kind": "genuine", "presentation": "direct"} | _only(
            sample_ids
        )
        counts = store.index.count_by("origin", role=CAPTURE_ROLES, **filters)
        origins = ORIGINS["simulated" if counts.keys() <= {"simulated"} else "real"]
        each, rng = MOST_TEST_PAIRS // max(1, sum(counts.values())), np.random.default_rng(0)
        genuine, impostor = [np.empty(0)], [np.empty(0)]
        for _, own, others in _score_rows(store, filters | {"origin": origins}):
            some = others[:, rng.permutation(others.shape[1])[: max(2, each)]]
            genuine.append(own)
            impostor.append(some[np.isfinite(some)])
    matches, non_matches = np.concatenate(genuine), np.concatenate(impostor)
    if not len(non_matches):
        return None
    curve = ErrorCurve.of_scores(matches, non_matches)
    thresholds, fmr, fnmr = (column[:-1].tolist() for column in curve.thinned())
    return DetPoints(thresholds, fmr, fnmr, curve.eer(), len(matches), len(non_matches))


def _only(sample_ids: Collection[str] | None) -> dict[str, Any]:
    return {} if sample_ids is None else {"sample_id": list(sample_ids)}


def _score_rows(store: Store, filters: dict[str, Any]) -> Iterator[tuple[Array, Array, Array]]:
    """Sample ids, their genuine scores, and a column for each original: -inf for their own."""
    matcher, originals = CardMatcher(), list(store.originals.all().values())
    column_of = {original.original_id: n for n, original in enumerate(originals)}
    _, owners = np.unique([original.subject_id for original in originals], return_inverse=True)
    cache = EmbeddingCache(Derived.FEATURES.within(store.root))
    references = matcher.describe(original_faces(store, cache))
    captures = read_samples(store, role=CAPTURE_ROLES, original_id=list(column_of), **filters)
    usable = np.flatnonzero(captures.faces.has_template())
    for start in range(0, len(usable), _AT_ONCE):
        rows = usable[start : start + _AT_ONCE]
        scores = matcher.score_all(references, matcher.describe(captures.faces.take(rows)))
        own = np.array([column_of[original] for original in captures.columns["original_id"][rows]])
        genuine = scores[np.arange(len(rows)), own]
        scores[owners[own][:, None] == owners] = -np.inf
        yield captures.faces.ids[rows], genuine, scores
