import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats as reference

from seedproof import stats
from seedproof.stats.resampling import sample_run_counts

ATARI = Path(__file__).parents[3] / "shared" / "data" / "scores" / "atari100k.csv"


def compute_reference_aggregates(table, gamma=1):
    means = table.mean(axis=0)
    iqm = reference.trim_mean(table, 0.25, axis=None)
    return [iqm, means.mean(), np.median(means), gamma - np.minimum(table, gamma).mean()]


def compute_estimates(table, reps=2_000, **options):
    return stats.interval_estimates({"a": table}, reps, **options)["a"]


def get_point_estimates(result):
    return [result[key].estimate for key in stats.AGGREGATES]


@pytest.mark.parametrize("shape", [(2, 1), (3, 1), (5, 3), (7, 2), (10, 26), (60, 4)])
def test_point_estimates_match_definitions(shape):
    table = np.random.default_rng(0).normal(size=shape).round(1)
    assert get_point_estimates(compute_estimates(table, 10, gamma=0.3)) == pytest.approx(
        compute_reference_aggregates(table, 0.3), abs=1e-12
    )


@pytest.mark.skipif(not ATARI.exists(), reason="the Atari 100k scores are not distributed with us")
@pytest.mark.parametrize(
    ("agent", "expected"),
    {
        "SPR": [0.3366, 0.6158, 0.3956, 0.5773],
        "DrQ(eps)": [0.2796, 0.4647, 0.3129, 0.6305],
        "CURL": [0.1128, 0.2615, 0.0923, 0.7680],
        "SimPLe": [0.1296, 0.3320, 0.1341, 0.7289],
        "IRIS": [0.5012, 1.0459, 0.2888, 0.5117],
        "DIAMOND": [0.6408, 1.4590, 0.3734, 0.4802],
    }.items(),
)
def test_interval_estimates_match_atari_100k(agent, expected):
    rows = pd.read_csv(ATARI).query("algorithm == @agent")
    tasks = dict(list(rows.groupby("task")["human_normalized_score"]))
    assert get_point_estimates(compute_estimates(tasks, 10)) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("runs", [1, 2, 5, 48, 49])
def test_run_counts_are_multinomial(runs):
    counts = sample_run_counts(runs, 20_000, np.random.default_rng(0))
    assert (counts.sum(axis=0) == runs).all()
    assert counts.mean(axis=1) == pytest.approx(1, abs=0.03)
    assert np.atleast_2d(np.cov(counts)) == pytest.approx(np.eye(runs) - 1 / runs, abs=0.06)


@pytest.mark.parametrize("together", [False, True])
def test_intervals_match_enumerated_bootstrap(together):
    table = np.random.default_rng(1).normal(size=(3, 2))
    picks = list(product(range(3), repeat=3))
    pairs = zip(picks, picks, strict=True) if together else product(picks, picks)
    draws = np.array(
        [compute_reference_aggregates(table[np.transpose(pair), [0, 1]]) for pair in pairs]
    )
    result = compute_estimates(table, 50_000, together=together, confidence=0.8)
    for key, column in zip(stats.AGGREGATES, draws.T, strict=True):
        for end, share in zip(result[key].bootstrap_interval, (0.1, 0.9), strict=True):
            low, high = np.quantile(column, [share - 0.005, share + 0.005], method="inverted_cdf")
            assert low - 1e-12 <= end <= high + 1e-12


def test_joint_resampling_ignores_duplicate_task():
    runs = np.random.default_rng(0).normal(size=(12, 1))
    copies = runs.repeat(9, axis=1)
    alone = compute_estimates(runs)["mean"].interval
    assert compute_estimates(copies, together=True)["mean"].interval == pytest.approx(alone)
    assert np.ptp(compute_estimates(copies)["mean"].interval) < np.ptp(alone) / 2.5


def test_joint_resampling_uses_t_intervals_for_few_seeds():
    runs = np.random.default_rng(0).normal(size=(8, 1))
    alone, copied = (
        compute_estimates(runs),
        compute_estimates(runs.repeat(4, axis=1), together=True),
    )
    for key in ("iqm", "mean", "optimality_gap"):
        assert copied[key].method == alone[key].method != "percentile bootstrap"
        assert copied[key].interval == pytest.approx(alone[key].interval)


def test_tasks_have_equal_weight_for_any_run_count():
    few, many = np.array([0.1, 0.9]), np.array([0.2, 0.4, 1.5, 3.0, -1.0, 0.5])
    balanced = np.column_stack([few.repeat(3), many])
    assert get_point_estimates(compute_estimates({"few": few, "many": many})) == pytest.approx(
        compute_reference_aggregates(balanced)
    )


def test_estimates_depend_on_seed_and_not_on_other_agents():
    x, y = np.random.default_rng(0).normal(size=(2, 10, 3))
    assert stats.interval_estimates({"b": y, "a": x}, 2_000)["a"] == compute_estimates(x)
    assert compute_estimates(x, seed=1) != compute_estimates(x)


def test_iqm_keeps_precision_with_outlier():
    result = compute_estimates([-1e30, 1, 2, 3, 4, 5, 6, 1e30])
    assert result["iqm"].estimate == 3.5


def test_few_seeds_give_t_and_bootstrap_intervals():
    runs = [1.38, 1.23, 1.22, 1.40, 0.73]
    result = compute_estimates(runs)
    assert result["iqm"].estimate == pytest.approx(1.2767, abs=5e-5)
    # Winsorised: 1.22 twice, 1.23, 1.38 twice; three runs are kept.
    half = (
        reference.t.ppf(0.975, 2) * (4 * np.var([1.22, 1.22, 1.23, 1.38, 1.38], ddof=1) / 6) ** 0.5
    )
    assert result["iqm"].method == "trimmed t"
    assert result["iqm"].interval == pytest.approx(3.83 / 3 + np.array([-half, half]))
    assert result["iqm"].bootstrap_interval != result["iqm"].interval
    assert result["mean"].interval == pytest.approx(
        reference.ttest_1samp(runs, 0).confidence_interval()
    )
    assert result["optimality_gap"].interval[0] == 0
    assert compute_estimates(np.arange(10))["iqm"].method == "percentile bootstrap"


@pytest.mark.parametrize(
    "table", [np.full(3, 0.1), np.zeros(12), np.tile([1e3, -1e3, 0], (7, 1)) / 3]
)
def test_identical_runs_give_no_interval(table):
    for result in compute_estimates(table).values():
        assert np.isfinite(result.estimate)
        assert (result.interval, result.bootstrap_interval) == (None, None)
        assert result.method == "no variation"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[1.38, 1.23, 1.22, 1.40, 0.73]], {}, "axes swapped"),
        ([[1, 2], [np.nan, 3]], {}, r"nan at \[runs, tasks\] = \[1, 0\]"),
        (np.ma.masked_equal([1, 2, 3], 2), {}, "nan at"),
        ([[1, 2], [3]], {}, "unequal length"),
        ([], {}, "non-empty"),
        ({}, {}, "no tasks"),
        (["a", "b"], {}, "numbers"),
        ({"x": [1, 2], "y": [1, 2, 3]}, {"together": True}, "same runs"),
        ([1, 2], {"reps": 0}, "reps"),
        ([1, 2], {"confidence": 95}, "confidence"),
        ([1, 2], {"gamma": np.nan}, "gamma"),
    ],
)
def test_interval_estimates_rejects_invalid_scores(table, options, message):
    with pytest.raises(ValueError, match=message):
        compute_estimates(table, **options)


def test_bootstrap_memory_is_bounded():
    table = np.random.default_rng(0).normal(size=(100, 26))
    tracemalloc.start()
    compute_estimates(table, 5_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # All resamples at once would be 104 MB.


def test_sample_efficiency_matches_estimates_at_each_step():
    curves = np.random.default_rng(0).normal(size=(5, 3, 4))
    result = stats.sample_efficiency({"a": curves})["a"]
    for step in range(4):
        assert {key: curve[step] for key, curve in result.items()} == compute_estimates(
            curves[..., step]
        )
    with pytest.raises(ValueError, match="numbers of steps"):
        stats.sample_efficiency({"a": {"x": curves[:, 0], "y": curves[:, 1, :2]}})


def test_to_rliable_aligns_named_tasks():
    exported = stats.to_rliable({"a": {"y": [3, 4], "x": [1, 2]}, "b": [5, 6, 7]})
    assert exported["a"].tolist() == [[1, 3], [2, 4]]
    assert exported["b"].shape == (3, 1)
    with pytest.raises(ValueError, match="same number of runs"):
        stats.to_rliable({"a": {"x": [1, 2], "y": [3]}})
    with pytest.raises(ValueError, match="same tasks"):
        stats.to_rliable({"a": {"x": [1, 2]}, "b": {"y": [1, 2]}})
