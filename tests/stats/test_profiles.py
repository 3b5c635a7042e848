import numpy as np
import pytest
from scipy.stats import binom, mannwhitneyu

from seedproof import stats


@pytest.mark.parametrize(("x_runs", "y_runs"), [(10, 10), (3, 7), (5, 1), (1, 5), (20, 250)])
def test_improvement_matches_mann_whitney(x_runs, y_runs):
    rng = np.random.default_rng(0)
    x, y = rng.integers(5, size=(x_runs, 4)), rng.integers(5, size=(y_runs, 4))
    expected = mannwhitneyu(x, y, method="asymptotic").statistic.mean() / (x_runs * y_runs)
    assert stats.probability_of_improvement(x, y).estimate == pytest.approx(expected)
    assert stats.probability_of_improvement(y, x).estimate == pytest.approx(1 - expected)


@pytest.mark.parametrize("y_runs", [8, 210])
def test_improvement_interval_matches_reference_bootstrap(y_runs):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0.3, 1, (6, 3)), rng.normal(0, 1, (y_runs, 3))

    def drawn(table):
        return np.take_along_axis(table, rng.integers(len(table), size=table.shape), axis=0)

    draws = [(drawn(x)[:, None] > drawn(y)).mean() for _ in range(4_000)]
    interval = stats.probability_of_improvement(x, y, reps=10_000).interval
    assert interval == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.015)


def test_named_tasks_are_matched_by_name():
    x, y = {"a": [1, 2], "b": [11, 12, 13]}, {"b": [10, 10.5], "a": [0, 0.5, 0.7]}
    assert stats.probability_of_improvement(x, y).estimate == 1


def test_improvement_of_one_has_nonzero_width():
    result = stats.probability_of_improvement([2, 3, 4, 5, 6], [0])
    assert (result.estimate, result.method, result.bootstrap_interval) == (
        1,
        "binomial bound",
        None,
    )
    assert result.interval == pytest.approx((0.025 ** (1 / 5), 1))
    low, high = stats.probability_of_improvement([1, 1, 1], [1, 1, 1]).interval
    assert 0 < low < 0.5 < high < 1


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 2, 3]], [[1, 2, 4]], "axes swapped"),
        (np.ones((3, 2)), np.ones((3, 4)), "2 tasks and y has 4"),
        ({"a": [1, 2]}, {"b": [1, 2]}, "only one of"),
        ([1, np.inf], [1, 2], "x holds inf"),
    ],
)
def test_improvement_rejects_invalid_scores(x, y, message):
    with pytest.raises(ValueError, match=message):
        stats.probability_of_improvement(x, y)


@pytest.mark.parametrize("task_means", [False, True])
def test_profiles_count_scores_strictly_above(task_means):
    table = np.random.default_rng(0).integers(5, size=(4, 7))
    levels = [-1, 0, 1.5, 2, 4]
    profile = stats.performance_profiles({"a": table}, levels, task_means=task_means)["a"]
    counted = table.mean(axis=0) if task_means else table
    expected = [(counted > level).mean() for level in levels]
    assert [share.estimate for share in profile.shares] == pytest.approx(expected)
    assert all(0 <= share.interval[0] < share.interval[1] <= 1 for share in profile.shares)


def test_single_task_profile_interval_is_binomial():
    profile = stats.performance_profiles({"a": np.arange(20)}, [11.5], reps=20_000)["a"]
    assert profile.shares[0].interval == pytest.approx(binom.ppf([0.025, 0.975], 20, 0.4) / 20)
