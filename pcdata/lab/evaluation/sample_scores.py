"""Quick scores for a viewer, by the shipped matcher: nothing is trained, so any sample has one."""

from collections.abc import Collection, Iterator
from functools import cache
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
from pcdata.model.ids import digest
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


class _Originals(NamedTuple):
    ids: list[str]
    owners: list[str]
    described: Array


_WARM: dict[str, _Originals] = {}


def sample_scores(
    name: str | Path, sample_ids: Collection[str] | None = None
) -> dict[str, SampleScore]:
    """By sample id, for each sample of any status that has a label and a template."""
    scores = {}
    with open_dataset(name, "stored", reading=True, or_release=True) as store:
        originals = _originals(store)
        name_of = cache(lambda subject_id: store.subjects[subject_id].name)
        for ids, genuine, others in _score_rows(store, originals, _only(sample_ids)):
            rows = ids, genuine.tolist(), others.max(axis=1).tolist(), others.argmax(axis=1)
            for sample_id, own, best, column in zip(*rows, strict=True):
                scores[sample_id] = (
                    SampleScore(own, best, originals.ids[column], name_of(originals.owners[column]))
                    if best > -np.inf
                    else SampleScore(own, None, None, None)
                )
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
        for _, own, others in _score_rows(store, _originals(store), filters | {"origin": origins}):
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


def _originals(store: Store) -> _Originals:
    """Kept for the next call, since the App asks again after each decision."""
    key = digest(store.root, store.originals.keys(), store.people().owners_key)
    if not (found := _WARM.get(key)):
        owners = {k: original.subject_id for k, original in store.originals.all().items()}
        faces = original_faces(store, EmbeddingCache(Derived.FEATURES.within(store.root)))
        _WARM.clear()
        found = _WARM[key] = _Originals(
            [*owners], [*owners.values()], CardMatcher().describe(faces)
        )
    return found


def _score_rows(
    store: Store, originals: _Originals, filters: dict[str, Any]
) -> Iterator[tuple[Array, Array, Array]]:
    """Sample ids, their genuine scores, and a column for each original: -inf for their own."""
    matcher, references = CardMatcher(), originals.described
    column_of = {original_id: n for n, original_id in enumerate(originals.ids)}
    _, owners = np.unique(originals.owners, return_inverse=True)
    captures = read_samples(store, role=CAPTURE_ROLES, original_id=list(column_of), **filters)
    usable = np.flatnonzero(captures.faces.has_template())
    for start in range(0, len(usable), _AT_ONCE):
        rows = usable[start : start + _AT_ONCE]
        scores = matcher.score_all(references, matcher.describe(captures.faces.take(rows)))
        own = np.array([column_of[original] for original in captures.columns["original_id"][rows]])
        genuine = scores[np.arange(len(rows)), own]
        scores[owners[own][:, None] == owners] = -np.inf
        yield captures.faces.ids[rows], genuine, scores
