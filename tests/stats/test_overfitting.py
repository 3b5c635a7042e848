from itertools import combinations

import numpy as np
import pytest
from scipy.stats import f_oneway, rankdata

from seedproof import stats


@pytest.mark.parametrize("seed", range(4))
def test_overfitting_matches_reference_loop(seed):
    rng = np.random.default_rng(seed)
    field = {str(i): rng.normal(0, 0.02, (i + 1, 24)) for i in range(4)}
    field["copy"] = field["0"]
    overfit = []
    for blocks in combinations(range(6), 3):
        half = np.isin(np.arange(24) // 4, blocks)
        inside, outside = (
            np.array([stats.sharpe(r[:, part], periods_per_year=1).mean() for r in field.values()])
            for part in (half, ~half)
        )
        omega = rankdata(outside)[inside == inside.max()] / 6
        overfit.append(np.mean((omega < 0.5) + (omega == 0.5) / 2))
    assert stats.backtest_overfitting(field, blocks=6).estimate == pytest.approx(np.mean(overfit))


def test_overfitting_reaches_extreme_values():
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 3, 48))
    clear = stats.backtest_overfitting({"good": noise[0] + 0.1, "bad": noise[1]})
    assert (clear.estimate, clear.interval) == (0, None)
    assert stats.backtest_overfitting({"a": np.zeros(48), "b": np.zeros(48)}).estimate == 0.5
    with pytest.raises(ValueError, match="at least 12 periods"):
        stats.backtest_overfitting({"a": np.ones(11), "b": np.ones(11)})
    with pytest.raises(ValueError, match="even number"):
        stats.backtest_overfitting({"a": noise[0], "b": noise[1]}, blocks=40)


def test_best_of_k_matches_mean_over_subsets():
    scores = np.random.default_rng(0).normal(size=7)
    expected = [np.mean([max(c) for c in combinations(scores, k)]) for k in range(1, 8)]
    result = stats.best_of_k(scores)
    assert result.expected_best == pytest.approx(expected)
    assert result.gain == pytest.approx(expected - scores.mean())
    assert stats.best_of_k([0.3]).gain == (0,)
    assert stats.best_of_k(np.arange(2_000)).expected_best[-1] == pytest.approx(1_999)


def test_variance_components_recover_unbalanced_design():
    rng = np.random.default_rng(0)
    groups = {str(i): rng.normal(rng.normal(0, 0.2), 0.4, 1 + i % 9) for i in range(2_000)}
    result = stats.variance_components(groups)
    assert (result.seed_sd, result.configuration_sd) == pytest.approx((0.4, 0.2), abs=0.015)
    assert result.seed_share == pytest.approx(0.8, abs=0.03)
    few = dict(list(groups.items())[:5])
    assert stats.variance_components(few).p_value == pytest.approx(f_oneway(*few.values()).pvalue)


def test_variance_components_handle_constant_scores():
    assert stats.variance_components({"a": [0.1] * 3, "b": [0.1] * 2}).seed_share is None
    fixed = stats.variance_components({"a": [0.1] * 3, "b": [0.2] * 3})
    assert (fixed.seed_share, fixed.p_value) == (0, None)
    with pytest.raises(ValueError, match="two seeds"):
        stats.variance_components({"a": [1], "b": [2]})
