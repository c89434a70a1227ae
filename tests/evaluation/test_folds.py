from dataclasses import replace

import numpy as np
import pytest

from pcdata.lab.evaluation.protocols.folds import PROTOCOLS, divide, make_folds
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR, OTHER_PICTURE, Population
from pcdata.model.errors import PcdataError


def population(subjects=20, captures=6):
    """Each subject has two pictures, of which the first was printed. Every fifth is for testing."""
    owners = np.repeat(np.arange(subjects), captures)
    everything = np.ones(len(owners), bool)
    devices = np.resize(np.array(["a", "b", ""], object), len(owners))
    is_test = np.arange(subjects) % 5 == 0
    references = np.tile(np.arange(subjects), 2)
    return Population(references, owners, owners, is_test, everything, everything, devices)


def subjects_in(people, pairs):
    return {*people.reference_subjects[pairs.references], *people.probe_subjects[pairs.probes]}


@pytest.mark.parametrize("protocol", sorted(set(PROTOCOLS) - {"everyone"}))
def test_subjects_are_disjoint_and_labels_true(protocol):
    people = population()
    for fold in make_folds(protocol, people):
        assert not subjects_in(people, fold.train) & subjects_in(people, fold.test)
        assert fold.train.labels.mean() == 0.5
        for pairs in (fold.train, fold.test):
            same = (
                people.reference_subjects[pairs.references] == people.probe_subjects[pairs.probes]
            )
            assert np.array_equal(pairs.labels == IMPOSTOR, ~same)
            assert np.array_equal(
                pairs.labels == GENUINE, people.printed[pairs.probes] == pairs.references
            )


def test_all_pairs_holds_each_pair_once_with_other_pictures_apart():
    (fold,) = make_folds("all-pairs", population())
    assert (
        len({*zip(fold.test.references, fold.test.probes, strict=True)}) == len(fold.test) == 8 * 24
    )
    assert np.bincount(fold.test.labels)[[GENUINE, OTHER_PICTURE]].tolist() == [24, 24]
    assert not fold.is_sampled


def test_without_a_printed_picture_any_picture_of_the_person_is_genuine():
    (fold,) = make_folds("all-pairs", replace(population(), printed=None))
    assert np.bincount(fold.test.labels).tolist() == [144, 48]


def test_the_papers_protocol_is_balanced_and_seeded():
    first, again, other = (make_folds("paper", population(), seed=s)[0].test for s in (1, 1, 2))
    assert np.bincount(first.labels).tolist() == [24, 24]
    assert np.array_equal(first.references, again.references)
    assert not np.array_equal(first.references, other.references)


def test_k_fold_tests_each_capture_once():
    folds = make_folds("k-fold", population(), folds=3)
    tested = np.concatenate([fold.test.probes[fold.test.labels == GENUINE] for fold in folds])
    assert sorted(tested) == list(range(120))


def test_a_device_left_out_is_never_trained_on():
    people = population()
    seen = [
        ({*people.devices[fold.train.probes]}, {*people.devices[fold.test.probes]})
        for fold in make_folds("leave-device-out", people)
    ]
    assert seen == [({"b"}, {"a"}), ({"a"}, {"b"})]


def test_past_the_limit_impostors_are_sampled_and_every_genuine_pair_is_kept():
    (fold,) = make_folds("all-pairs", population(500), most_pairs=6000)
    impostor, genuine, _ = np.bincount(fold.test.labels)
    assert fold.is_sampled and genuine == 600 and 5500 < impostor <= 6000


@pytest.mark.parametrize(
    ("protocol", "people", "message"),
    [
        ("all-pairs", population(5), "needs 2 test subjects, not 1"),
        ("k-fold", population(9), "5 folds need 10 subjects"),
        ("paper", replace(population(), may_train=np.zeros(120, bool)), "No train subject has"),
        ("leave-device-out", replace(population(), devices=np.full(120, "a")), "two named devices"),
        ("random", population(), "all-pairs, paper"),
    ],
)
def test_what_cannot_be_done_is_explained(protocol, people, message):
    with pytest.raises(PcdataError, match=message):
        make_folds(protocol, people)


def test_everyone_is_tested_and_nobody_trained():
    people = population()
    (fold,) = make_folds("everyone", people)
    assert len(fold.train) == 0 and set(fold.test.probes) == set(np.flatnonzero(people.may_test))


def test_people_who_share_a_picture_share_a_fold():
    people, everybody = np.arange(20), np.ones(20, bool)
    pictured = np.c_[np.repeat(people[:10], 2), np.c_[people[:10], people[10:]].ravel()]
    linked = Population(people, people, None, people < 5, *[everybody] * 3, pictured)
    folds = divide("k-fold", linked, linked, folds=5, seed=3)
    assert [fold.test_subjects.sum() for fold in folds] == [4] * 5
    assert (sum(fold.test_probes for fold in folds) == 1).all()
    (split,) = divide("all-pairs", linked, linked, folds=5, seed=3)
    assert not split.test_probes.any() and split.train_probes.sum() == 15
