import numpy as np
import pytest

from seedproof.harness.synthetic import (
    compute_momentum_returns,
    compute_recovery_ratios,
    make_synthetic_market,
    passes_control,
)


def test_synthetic_drift_has_requested_size_and_half_life():
    drift = make_synthetic_market(0, assets=400, days=600, noise=0, half_life=50).returns[1:]
    assert drift.std() == pytest.approx(0.002, rel=0.05)
    assert (drift[50:] * drift[:-50]).mean() / drift.var() == pytest.approx(0.5, abs=0.05)


def test_momentum_rule_holds_top_quartile(task_of):
    task = task_of(make_synthetic_market(0, days=200), cost=0)
    returns = task.market.returns
    expected = [
        returns[row, np.prod(1 + returns[row - 51 : row - 1], 0).argsort()[-3:]].mean()
        for row in range(100, 200)
    ]
    assert compute_momentum_returns(task, range(100, 200)) == pytest.approx(expected)


def test_recovery_ratio_is_zero_for_equal_weight_and_one_for_momentum(task_of, play, tiny):
    task = task_of(make_synthetic_market(0, days=600))
    equal = play(tiny("equal_weight"), task, [0]).activity["return"].xs("test", level="split")
    returns = np.stack([equal, compute_momentum_returns(task, task.splits.test)])
    assert compute_recovery_ratios(task, returns) == pytest.approx([0, 1])


def test_control_requires_four_of_five_seeds_to_recover_half():
    assert passes_control(np.array([0.5, 0.5, 0.5, 0.5, -9]))
    assert not passes_control(np.array([9, 9, 9, 0.49, np.nan]))
