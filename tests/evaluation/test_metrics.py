import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from pcdata.lab.evaluation.corpus import group_names
from pcdata.lab.evaluation.metrics import (
    ErrorCurve,
    d_prime,
    error_against_discard,
    morph_successes,
    rate_intervals,
    share_interval,
    threshold_at,
)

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

    in_all, in_some = np.random.default_rng(0).random(400) < 0.25, owners < 5
    assert np.ptp(interval(in_all)) < 0.12 < 0.3 < np.ptp(interval(in_some))
    assert share_interval(in_some, owners, seed=0) == pytest.approx(interval(in_some))


@pytest.mark.parametrize("errors", [0, 1, 2, 3])
def test_an_interval_is_never_a_point(errors):
    missed, people = np.arange(3) < errors, np.arange(3)
    low, high = share_interval(missed, people, seed=0)
    assert low <= errors / 3 <= high and high - low >= 1 - 0.05 ** (1 / 3) - 1e-9
    assert share_interval(missed, np.zeros(3, int), seed=0) != pytest.approx((errors / 3,) * 2)


def test_one_error_gives_no_lower_a_bound_than_none():
    owners = np.repeat(np.arange(59), 20)
    none, one = (share_interval(np.arange(1180) < n, owners, seed=0) for n in (0, 1))
    assert (
        none == one == pytest.approx((0, binomtest(0, 59, alternative="less").proportion_ci().high))
    )


def test_d_prime_on_paper_and_by_pyeer():
    from pyeer.eer_stats import get_decidability_value

    scores, genuine = np.array([4.0, 6, 0, 2]), np.array([True, True, False, False])
    assert d_prime(scores, genuine, np.array([0, 1, 0, 1]), 0)[0] == pytest.approx(4)
    assert d_prime(genuine * 1.0, genuine, np.array([0, 1, 0, 1]), 0) == (None, None)
    rng, genuine = np.random.default_rng(0), np.arange(3000) < 300
    scores = np.where(genuine, rng.normal(3, 0.5, 3000), rng.normal(0, 1, 3000))
    found, (low, high) = d_prime(scores, genuine, np.arange(3000) % 100, 0)
    moments = [moment(scores[side]) for moment in (np.mean, np.std) for side in (genuine, ~genuine)]
    assert found == pytest.approx(
        get_decidability_value(moments[0], moments[2], moments[1], moments[3])
    )
    assert low < 3 / np.sqrt(0.625) < high < low + 0.4


def test_mmpmr_on_paper():
    """Morph 7 has captures 0 and 1, and morph 8 has capture 2. Person 2 has two selfies."""
    morphs, captures, people, scores = np.array(
        [
            *[(7, 0, 1, 9), (7, 0, 2, 1), (7, 0, 2, 6)],
            *[(7, 1, 1, 9), (7, 1, 2, 5), (7, 1, 2, 2)],
            *[(8, 2, 1, 7), (8, 2, 3, 8), (8, 2, 4, 3)],
        ]
    ).T
    shares = [morph_successes(scores, captures, people, morphs, at).tolist() for at in (2, 5, 6)]
    assert shares == [[1, 1], [0.5, 0], [0, 0]]
    assert [threshold_at(np.arange(1000.0), fmr) for fmr in (0.01, 0.001)] == [989, 998]


def test_error_against_discard_on_paper():
    missed = np.array([1, 0, 1, 0, 0, 0, 1, 0], bool)
    discarded, fnmr = error_against_discard(missed, np.array([1.0, 2, 2, 3, 4, 5, 6, 7]), 2)
    assert (discarded * 8).tolist() == [0, 1, 3, 4]
    assert fnmr == pytest.approx([3 / 8, 2 / 7, 1 / 5, 1 / 4])


def test_measures_and_many_numbers_are_grouped_in_ranges():
    names, groups = group_names("tilt_deg", np.array([3, 15, 70, np.nan]))
    assert [names[n] for n in groups] == ["under 15", "15 to 30", "45 or more", "unknown"]
    names, groups = group_names("subject age", np.array([*map(str, range(20, 41)), ""], object))
    assert [names[n] for n in groups[[0, 5, -1]]] == ["under 25", "25 to 30", "unknown"]


def test_rare_labels_share_a_group():
    names, groups = group_names("device", np.array([f"d{n}" for n in range(300)], object))
    assert len(names) < 30 and names[groups[-1]] == "all others"
