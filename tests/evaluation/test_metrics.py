import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from pcdata.lab.evaluation.corpus import group_names
from pcdata.lab.evaluation.metrics import ErrorCurve, rate_intervals, share_interval

tied_scores = st.lists(st.integers(0, 12), min_size=1, max_size=40).map(np.float32)


@given(tied_scores, tied_scores)
def test_auc_is_scikit_learns(genuine, impostor):
    labels = np.repeat([1, 0], [len(genuine), len(impostor)])
    expected = roc_auc_score(labels, np.r_[genuine, impostor])
    assert ErrorCurve.of_scores(genuine, impostor).auc() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_eer_is_pyeers(seed):
    from pyeer.eer_stats import calculate_roc, get_eer_values

    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(3, 1, 200).round(seed), rng.normal(0, 1, 3000).round(seed)
    expected = get_eer_values(*calculate_roc(genuine.tolist(), impostor.tolist())[1:])[-1]
    assert ErrorCurve.of_scores(genuine, impostor).eer() == pytest.approx(expected)


def test_fnmr_at_an_fmr_allows_exactly_that_many_false_matches():
    curve = ErrorCurve.of_scores(np.array([97.5, 98, 98.5, 99.5]), np.arange(100.0))
    assert [curve.fnmr_at(fmr) for fmr in (0.02, 0.01, 0.001)] == [0, 0.5, 0.75]


def test_separate_scores_give_no_error_and_a_threshold_midway():
    curve = ErrorCurve.of_scores(np.array([8.0, 9.0]), np.array([1.0, 2.0]))
    assert (curve.eer(), curve.auc(), curve.best_threshold()) == (0, 1, 5)
    assert curve.thinned().eer() == 0


def test_errors_in_one_subject_give_a_wider_interval_than_errors_in_all():
    owners = np.repeat(np.arange(20), 20)
    genuine = np.repeat([True, False], 400)
    subjects = np.r_[owners, (owners + 1) % 20], np.r_[owners, owners]

    def interval(failing):
        scores = np.r_[np.where(failing, -1.0, 2.0), np.linspace(0, 1, 400)]
        return rate_intervals(scores, genuine, *subjects, seed=0)["0.01"]

    assert interval(np.arange(400) % 20 == 0) == pytest.approx((0.05, 0.05))
    assert interval(owners == 0) == pytest.approx((0, 0.15))
    assert share_interval(owners == 0, owners, seed=0) == pytest.approx((0, 0.15))


def test_measures_and_many_numbers_are_grouped_in_ranges():
    names, groups = group_names("tilt_deg", np.array([3, 15, 70, np.nan]))
    assert [names[n] for n in groups] == ["under 15", "15 to 30", "45 or more", "unknown"]
    names, groups = group_names("subject age", np.array([*map(str, range(20, 41)), ""], object))
    assert [names[n] for n in groups[[0, 5, -1]]] == ["under 25", "25 to 30", "unknown"]


def test_rare_labels_share_a_group():
    names, groups = group_names("device", np.array([f"d{n}" for n in range(300)], object))
    assert len(names) < 30 and names[groups[-1]] == "all others"
