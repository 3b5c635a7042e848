"""Small versions of benchmarks/controls.py."""

import pytest

from seedproof.agents import AGENTS
from seedproof.harness.synthetic import (
    MIN_RECOVERY,
    compute_momentum_gain,
    compute_recovery_ratios,
    make_synthetic_market,
)
from seedproof.stats import compare


def compute_test_returns(play, agent, task, device="cpu"):
    returns = play(agent, task, [0, 1, 2], device).activity["return"].xs("test", level="split")
    return returns.to_numpy().reshape(-1, len(task.splits.test))


def make_agent(name, budget_share):
    return AGENTS[name](steps=int(AGENTS[name]().steps * budget_share), checkpoints=2)


def test_learner_recovers_synthetic_signal(task_of, play, learner, device):
    task = task_of(make_synthetic_market(11, assets=8, days=3000))
    returns = compute_test_returns(play, make_agent(learner, 0.4), task, device)
    assert compute_momentum_gain(task) > 5e-4
    assert (compute_recovery_ratios(task, returns) >= MIN_RECOVERY).all()


@pytest.mark.parametrize("lag", [0, 1])
def test_learner_does_not_beat_baseline_without_signal(task_of, play, learner, lag):
    task = task_of(make_synthetic_market(12, assets=8, days=3000, signal=0), lag=lag)
    returns = compute_test_returns(play, make_agent(learner, 0.1), task)
    passive = compute_test_returns(play, AGENTS["equal_weight"](), task)
    assert compare(returns, passive, periods_per_year=252).verdict in ("worse", "inconclusive")
