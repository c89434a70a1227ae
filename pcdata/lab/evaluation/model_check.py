"""Whether a pretrained model tells the digital originals apart, as it must if it is set up well."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matchers.pretrained import PretrainedMatcher
from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.lab.evaluation.sources import Source
from pcdata.model.arrays import Array

_MOST_PEOPLE, _LEAST_PEOPLE = 100, 4
_WORST_EER = 0.05
_SAME_COSINE = 0.98
_GAMMA, _SHIFT = 1.3, 0.02


def model_warnings(name: str, matcher: PretrainedMatcher, source: Source) -> list[str]:
    """Match one clean picture of each person against a mirrored and darkened copy of each.

    Wrong settings raise no error. They give everybody the same embedding, or one that follows the
    light more than the face.
    """
    owners, embedder = source.corpus.people.reference_subjects, matcher.embedder
    people, firsts = np.unique(owners, return_index=True)
    faces = source.corpus.references.take(firsts[people >= 0][:_MOST_PEOPLE])
    fingerprint = f"{embedder.fingerprint}-altered"
    altered = replace(embedder, fingerprint=fingerprint, encode=partial(_altered, embedder))
    plain, copies = (matcher.describe(source.cache.embed(faces, e)) for e in (embedder, altered))
    if len(faces) < _LEAST_PEOPLE:
        return []
    scores, is_own = np.nan_to_num(plain @ copies.T), np.eye(len(faces), dtype=bool)
    eer = ErrorCurve.of_scores(scores[is_own], scores[~is_own]).eer()
    alike = np.median((plain @ plain.T)[~is_own])
    if eer > _WORST_EER:
        sign = f"its EER against their own mirrored and darkened copies is {eer:.0%}"
    elif alike > _SAME_COSINE:
        sign = f"different people have a cosine of {alike:.3f}"
    else:
        return []
    return [f"{name} cannot tell the digital originals apart: {sign}. {matcher.advice}."]


def _altered(embedder: Embedder, chips: Array) -> Array:
    tones = (255 * np.linspace(0, 1, 256) ** _GAMMA).round().astype(np.uint8)
    shift = round(_SHIFT * chips.shape[1])
    moved = [cv2.copyMakeBorder(c[shift:], 0, shift, 0, 0, cv2.BORDER_REPLICATE) for c in chips]
    return embedder.encode(tones[np.array(moved)[:, :, ::-1]])
