"""Training on one dataset and testing on another."""

from dataclasses import replace

import numpy as np

from pcdata.biometrics.default_matcher import CardMatcher
from pcdata.lab.evaluation.dataset_corpus import DatasetCorpus
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.store.store import subject_key

_AT_ONCE = 1000
_SAME_PICTURE = 0.85  # saved again or cropped, but not printed, a picture scores above this


def trained_on(
    tested: DatasetCorpus, other: DatasetCorpus, *, whole: bool = False
) -> tuple[DatasetCorpus, int]:
    """With the other's train subjects in place of its own; and how many were in both, and left.

    `whole` sets both splits aside, to train on all of the one and test on all of the other.
    """
    shared, is_train = _in_both(tested, other), ~other.corpus.people.is_test | whole
    if (is_train & ~shared).sum() < 2:
        raise PcdataError(
            "Fewer than 2 train subjects are left without the people who are in both datasets, "
            "by name or by picture. Train on a dataset of other people."
        )
    people = replace(tested.corpus.people, is_test=tested.corpus.people.is_test | whole)
    corpus = replace(tested.corpus, people=people).trained_on(other.corpus, is_train & ~shared)
    return replace(tested, corpus=corpus), int((is_train & shared).sum())


def _in_both(tested: DatasetCorpus, other: DatasetCorpus) -> Array:
    """For each of the other's subjects: the same name, or the same picture however saved."""
    names = {subject_key(subject.name) for subject in tested.subjects}
    shared = np.array([subject_key(subject.name) in names for subject in other.subjects])
    matcher = CardMatcher()
    ours, theirs = (matcher.describe(each.corpus.references) for each in (tested, other))
    for start in range(0, len(theirs), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        alike = (matcher.score_all(ours, theirs[rows]) >= _SAME_PICTURE).any(axis=1)
        shared[other.corpus.people.reference_subjects[rows][alike]] = True
    return shared
