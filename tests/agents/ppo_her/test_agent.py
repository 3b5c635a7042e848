"""PPO-HER's batches, rewards, liquidity limit and ablations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch.testing import assert_close

from seedproof.agents.ppo_her import hindsight
from seedproof.agents.ppo_her.agent import PPOHER
from seedproof.agents.ppo_her.changepoint import ChangepointDetection
from seedproof.agents.ppo_her.rewards import (
    GoalRewardFunction,
    compute_risk_coefficients,
    flag_recent_alarms,
    redistribute_bonus,
)
from seedproof.agents.training.vec_env import Rollout
from seedproof.harness.synthetic import make_synthetic_market

SAMPLES = 16


@pytest.fixture
def make_batch(make_model):
    """Return a factory of a model, its rows, and a hindsight batch with unreachable goals."""

    @torch.no_grad()
    def build_batch(**overrides):
        model = make_model(samples=SAMPLES, **overrides)
        rows, goal = model.env.sample_episodes(), 90 + model.env.generator.uniform(1, 2, SAMPLES)
        rollout = model.collect_rollout(rows, model.actor.encode(rows[:, :-1].flatten(1)), goal)
        return model, rows[:, :-1], model.add_hindsight_trajectories(rows[:, :-1], rollout, goal)

    return build_batch


def match_copies(values):
    """Return the `[1, episodes, copies, originals]` mask of copies that equal an original."""
    same = values[:, :, :, SAMPLES:, None] == values[:, :, :, None, :SAMPLES]
    return same.reshape(*same.shape[:5], -1).all(-1).all(1)


def test_relabelled_copies_achieve_their_new_goals(make_batch):
    model, _, batch = make_batch(reward="sparse")
    assert (match_copies(batch.rollout.action) & match_copies(batch.original_goal)).any(-1).all()
    achieved = hindsight.is_goal_achieved(
        model.reward_function.compute_achieved_goals(batch.rollout), batch.goal
    ).any(1)
    assert not achieved[..., :SAMPLES].any()
    assert achieved[..., SAMPLES:].float().mean() > 0.9
    assert not batch.reward[..., :SAMPLES].any()
    assert batch.reward[..., SAMPLES:].any()


def test_duplicates_keep_their_goals_and_rewards(make_batch):
    batch = make_batch(hindsight="duplicate")[2]
    assert (
        (match_copies(batch.rollout.action) & match_copies(batch.goal) & match_copies(batch.reward))
        .any(-1)
        .all()
    )


def test_batch_without_hindsight_is_original_rollout(make_batch):
    original, doubled = (make_batch(hindsight=item)[2] for item in ("none", "relabel"))
    assert_close(original.reward, doubled.reward[..., :SAMPLES])
    assert_close(original.goal, doubled.goal[..., :SAMPLES])


def test_printed_reward_is_goal_difference_plus_variance(make_batch):
    model, rows, batch = make_batch(reward="printed", risk_penalty=(1000, 1000))
    change, net_returns = (
        (batch.goal - batch.original_goal)[..., SAMPLES:],
        batch.rollout.net_returns[..., SAMPLES:],
    )
    printed = change.sign() * change.abs() + 100 * 1000 * net_returns.var(
        1, correction=0, keepdim=True
    )
    assert_close(batch.reward[..., SAMPLES:].mean(1, keepdim=True), printed, atol=1e-3, rtol=0)
    default_reward = model.reward_function(rows, batch.rollout, batch.goal)
    assert_close(batch.reward[..., :SAMPLES], default_reward[..., :SAMPLES])
    with pytest.raises(ValidationError, match="needs hindsight: relabel"):
        PPOHER(reward="printed", hindsight="none")


def test_reward_penalises_variance_and_redistributes_bonus(make_model):
    rewards = make_model(changepoint=None, risk_penalty=(0.3, 0.3)).reward_function
    net_returns = torch.tensor([0.03, -0.01]).view(1, 2, 1, 1).expand(-1, -1, -1, 2)
    rollout, rows = (
        Rollout(net_returns, net_returns, net_returns, torch.ones_like(net_returns)),
        torch.tensor([[[50], [51]]]),
    )
    reward = rewards(rows, rollout, torch.tensor([1.0, 99.0]))[0, :, 0]
    assert_close(reward, torch.tensor([[1.238, 0.988], [1.238, 0.988]]))


def test_alarm_triggers_bonus_after_execution_lag(make_model):
    model, alarms = make_model(), np.isin(np.arange(400), [105, 122])
    rewards = GoalRewardFunction(
        model.settings, model.env, ChangepointDetection(1.0 * alarms, 0.5, alarms)
    )
    net_returns = 0.01 + 0.001 * model.env.generator.normal(32, 1, 1)
    bonus = rewards.compute_goal_bonus(
        torch.arange(100, 132).view(1, -1, 1), Rollout(*[net_returns] * 4), net_returns[:, :1]
    )
    # The first alarm precedes the first scored step, and the lag delays the second by two bars.
    assert bonus.flatten().nonzero().flatten().tolist() == [24, 31]
    assert_close(redistribute_bonus(bonus).flatten(), 0.5 / 32 + 0.5 / 25 * (torch.arange(32) < 25))


def test_flag_recent_alarms_covers_rebalance_interval():
    alarms = np.arange(8) == 2
    assert flag_recent_alarms(ChangepointDetection(alarms, 0.5, alarms), 3).tolist() == [
        0,
        0,
        1,
        1,
        1,
        0,
        0,
        0,
    ]


def test_observations_include_alarms_only_with_detector(task, tiny):
    agent = tiny("ppo_her")
    with_detector, without_detector = (
        a.compute_observations(task).indicators for a in (agent, tiny("ppo_her", changepoint=None))
    )
    alarms = task.seen(agent.changepoint.detect_changepoints(task).alarms)
    assert alarms.any()
    assert np.array_equal(with_detector[:, -2], alarms[:, None] * task.member)
    assert np.array_equal(with_detector[:, :-2], without_detector)


def test_risk_coefficient_follows_training_volatility_rank(task_of):
    market = make_synthetic_market(0, assets=3, days=400, signal=0)
    scale = np.select([np.arange(400) < 280, np.arange(400) < 340], [1, 10], 0.01)
    task = task_of(replace(market, returns=market.returns * scale[:, None]))
    beta = compute_risk_coefficients(task, 0.1, 0.5)
    assert np.quantile(beta[task.splits.train], [0.25, 0.5]) == pytest.approx([0.2, 0.3], abs=0.01)
    assert (beta[305:340] == 0.5).all()
    assert (beta[365:] == 0.1).all()


def test_training_limits_trades_and_stores_sampled_action(make_batch):
    def measure_median_trade(**overrides):
        rollout = make_batch(**overrides)[2].rollout
        moved = (
            rollout.observed_holdings[:, 1:, ..., 3:] - rollout.observed_holdings[:, :-1, ..., 3:]
        )
        return moved.abs().median(), rollout.action[:, 0, :, :SAMPLES]

    (limited, sampled), (unlimited, same) = (
        measure_median_trade(),
        measure_median_trade(liquidity=None),
    )
    assert limited < unlimited / 5
    assert_close(sampled, same)


def test_evaluation_limits_trades_only_with_volumes(task, task_of, make_model):
    def compute_turnover(task, **overrides):
        return make_model(task, **overrides).run_backtest(task.splits.validation).turnover[0]

    tight, no_volume = {"liquidity": {"limit": 0.001}}, task_of(replace(task.market, volume=None))
    limited, unlimited = compute_turnover(task, **tight), compute_turnover(task, liquidity=None)
    assert limited[0] == pytest.approx(1)
    assert limited[1:].sum() < unlimited[1:].sum() / 5
    assert_close(compute_turnover(no_volume, **tight), compute_turnover(no_volume, liquidity=None))
    assert task.ledger.trade_limit is None


@pytest.mark.parametrize("hindsight", ["relabel", "none"])
def test_curves_contain_entropy_value_loss_and_relabel_kl(task, tiny, train, hindsight):
    curves = train(tiny("ppo_her", hindsight=hindsight), task, [0]).curves
    # No Dirichlet over the five or six members has more entropy than the uniform one over five.
    assert (curves["entropy"] <= -np.log(24)).all()
    assert (curves["value_loss"] > 0).all()
    assert ("relabel_kl" in curves) == (hindsight == "relabel")
    assert hindsight == "none" or (curves["relabel_kl"] > 0).all()


def test_training_is_invariant_to_frequency_with_scaled_goals(task, task_of, make_model):
    def train_parameters(scale):
        market = replace(task.market, periods_per_year=252 * scale**2)
        model = make_model(task_of(market), goals=(0.5 * scale, 2 * scale))
        model.train_iteration()
        return model.optimizer.flat_parameters

    assert_close(train_parameters(1), train_parameters(16))
