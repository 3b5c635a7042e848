"""Top-K PPO and its variants."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch.testing import assert_close

from seedproof.agents import AGENTS
from seedproof.errors import InputError
from seedproof.harness.synthetic import (
    MIN_RECOVERY,
    compute_momentum_gain,
    compute_recovery_ratios,
    make_synthetic_market,
)


def add_sectors(market, count=3):
    sectors = np.arange(len(market.assets)) % count * np.ones_like(market.priced, np.int8)
    return replace(market, sectors=sectors, sector_names=tuple("ABCDE"[:count]))


@pytest.fixture
def stock_task(task_of):
    return task_of(add_sectors(make_synthetic_market(0, assets=18, days=900)))


def make_model(agent, task, seeds=(0, 1), score_scale=1):
    """Build an untrained model whose scores are multiplied by `score_scale`."""
    model = agent.build_model(
        agent.make_env(task, agent.compute_observations(task), list(seeds), "cpu")
    )
    for scorer in model.scorers:
        scorer.heads.weight.data *= score_scale
    return model


def predict_decision(model, row=500):
    """Return `[seeds, assets]` scores and weights at `row`, where all assets are members."""
    rows = torch.full((len(model.env.seeds), 1), row)
    with torch.no_grad():
        scores = model.predict_scores(rows, model.candidates[rows])[:, 0, 0].double()
        return scores, model.make_policy(rows)(0, None)


def get_traded_weights(evaluation):
    return evaluation.weights[evaluation.activity["turnover"] > 0]


@pytest.mark.parametrize("turnover", ["drifted", "undrifted"])
@pytest.mark.parametrize("slots", [(3, 4), (1, 12)])
def test_vectorised_net_returns_match_rollout_loop(task_of, tiny, turnover, slots):
    market = make_synthetic_market(0, days=900)
    market = replace(market, risk_free=np.full(900, 1e-4), volume=np.full((900, 12), 1e7))
    task, agent = task_of(market, turnover=turnover, impact=1), tiny("topk_ppo")
    env = make_model(agent, task).env
    rows = env.sample_episodes()
    asset_indices = env.generator.uniform(env.step_count, 2, slots[0], 12).topk(slots[1]).indices
    weights = 0.9 * env.generator.normal(env.step_count, 2, 3, slots[1]).softmax(-1)
    dense = torch.zeros(2, env.step_count, 2, 3, 12).scatter(
        -1, asset_indices.expand_as(weights), weights
    )
    rollout = env.collect_rollout(rows, lambda step, _: (dense[:, step], dense[:, step]))
    actual = env.compute_net_returns(rows[:, :-1], asset_indices, weights)
    assert_close(actual[:, 1:], rollout.net_returns[:, 1:], atol=1e-6, rtol=0)
    assert rows[:, :-1].max() + env.bars_per_step <= task.splits.train.stop


def test_scores_and_values_match_equation_1_over_members(stock_task, task_of, tiny):
    universe = np.random.default_rng(0).random(stock_task.member.shape) < 0.5
    task = task_of(replace(stock_task.market, universe=universe))
    model, rows = make_model(tiny("topk_ppo"), task, [0], 100), torch.arange(300, 900)[None]
    candidates, (scorer,) = model.candidates[rows], model.scorers
    scores, value = scorer(rows, candidates)
    first, first_bias, last, last_bias = (
        item.detach()[0] for layer in (scorer.body, scorer.heads) for item in layer.parameters()
    )
    features = torch.tensor(tiny("topk_ppo").compute_observations(task).indicators[300:])
    expected = last @ torch.tanh(first @ features + first_bias) + last_bias
    member = torch.tensor(task.member[300:])
    assert_close(
        candidates.scatter_to_assets(scores * candidates.member, 18)[0, :, 0],
        expected[:, 0] * member,
    )
    assert_close(value[0, :, 0], (expected[:, 1] * member).sum(1) / member.sum(1))


@pytest.mark.parametrize("name", ["topk_ppo", "random_topk"])
@pytest.mark.parametrize(
    ("rebalance", "months"), [("quarter", [1, 4, 7]), ("month", [12, 1, 2, 3, 4, 5, 6, 7, 8, 9])]
)
def test_agent_holds_k_stocks_and_trades_on_schedule(task_of, tiny, play, name, rebalance, months):
    evaluation = play(
        tiny(name, k=4, rebalance=rebalance), task_of(make_synthetic_market(0, days=1500)), [0]
    )
    assert ((evaluation.weights > 0).sum(axis=1) == 4).all()
    dates = (
        get_traded_weights(evaluation).xs("test", level="split").index.get_level_values("date")[1:]
    )
    assert dates.month.tolist() == months
    assert (dates.day <= 3).all()


@pytest.mark.parametrize("temperature", [0.1, 1, 10])
def test_topk_weights_are_softmax_at_temperature(stock_task, tiny, temperature):
    agent = tiny("topk_ppo", k=5, temperature=temperature)
    scores, weights = predict_decision(make_model(agent, stock_task, score_scale=100))
    best, picks = scores.topk(5)
    assert_close(weights.gather(1, picks), (best / temperature).softmax(1))
    assert ((weights > 0).sum(1) == 5).all()


def test_softmax_policy_weights_all_scores(stock_task, tiny):
    scores, weights = predict_decision(
        make_model(tiny("topk_ppo", policy="softmax"), stock_task, score_scale=100)
    )
    assert_close(weights, (scores / 0.2).softmax(1))


def test_reward_setting_selects_simple_or_log_return(task_of, tiny):
    returns = np.tile([0.5, 0.0], (400, 1))
    market = replace(make_synthetic_market(0, assets=2, days=400), returns=returns)
    task, rewards = task_of(market, cost=0), {}
    for reward in ("simple", "log"):
        agent = tiny("topk_ppo", k=1, rebalance="bar", reward=reward)
        rewards[reward] = make_model(agent, task).train_iteration()["reward"]
    winner_share = (rewards["simple"] / 100 + 0.25) / 0.5
    assert ((winner_share > 0.3) & (winner_share < 0.7)).all()
    assert_close(
        rewards["log"], 100 * (winner_share * np.log(1.5) - np.log(1.25)), atol=1e-4, rtol=0
    )


def test_variable_policy_varies_count_and_weights(stock_task, tiny):
    agent = tiny("topk_ppo", policy="variable", k=4)
    counts = []
    for score_scale in (1, 30, 300):
        model = make_model(agent, stock_task, [0], score_scale)
        weights = torch.cat([predict_decision(model, row)[1] for row in range(300, 900, 30)])
        assert_close(weights.sum(1), torch.ones(20).double())
        assert len(weights.unique()) > 20
        counts.append((weights > 0).sum(1).float())
    assert counts[0].mean() > counts[1].mean() > counts[2].mean()
    assert len(counts[1].unique()) > 2


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("random_topk", {}),
        ("topk_ppo", {}),
        ("topk_ppo", {"temperature": 0.001}),
        ("topk_ppo", {"policy": "softmax", "learning_rate": 0.3, "target_kl": None}),
        ("topk_ppo", {"policy": "variable", "learning_rate": 0.3, "target_kl": None}),
    ],
)
def test_caps_hold_at_every_trade_and_are_exceeded_when_unset(
    stock_task, tiny, play, name, overrides
):
    def compute_max_exposures(**caps):
        agent = tiny(name, k=6, rebalance="month", **overrides, **caps)
        agent.validate_task(stock_task)
        weights = get_traded_weights(play(agent, stock_task, [0, 1])).to_numpy(float)
        assert weights.sum(1) == pytest.approx(1, abs=1e-6)
        return weights.max(), weights.reshape(-1, 6, 3).sum(1).max()

    position, sector = compute_max_exposures()
    assert sector > 0.41
    assert position > 0.21 or not overrides
    position, sector = compute_max_exposures(position_cap=0.2, sector_cap=0.4)
    assert position <= 0.2 + 1e-7
    assert sector <= 0.4 + 1e-7


@pytest.mark.parametrize("name", ["topk_ppo", "random_topk"])
@pytest.mark.parametrize(("cap", "weight"), [(None, 1 / 17), (1 / 18, 1 / 18)])
def test_unpriced_pick_does_not_push_others_over_cap(
    stock_task, task_of, tiny, play, name, cap, weight
):
    priced = stock_task.market.priced.copy()
    priced[stock_task.splits.test.start - 1, 0] = False
    task = task_of(replace(stock_task.market, priced=priced))
    weights = play(tiny(name, k=18, position_cap=cap), task, [0]).weights.xs("test", level="split")
    assert weights.iloc[0].tolist() == pytest.approx([0] + [weight] * 17)


@pytest.mark.parametrize(
    ("name", "overrides", "share"),
    [
        ("random_topk", {"position_cap": 0.1}, "60.0%"),
        ("random_topk", {"sector_cap": 0.3}, "50.0%"),
        ("topk_ppo", {"sector_cap": 0.1}, " 0.0%"),
        ("topk_ppo", {"sector_cap": 0.3, "policy": "softmax"}, "90.0%"),
        ("topk_ppo", {"position_cap": 0.05, "policy": "variable"}, "90.0%"),
    ],
)
def test_infeasible_caps_are_rejected(stock_task, tiny, name, overrides, share):
    with pytest.raises(InputError, match=f"cannot be met: on 2000-01-05, with 18 .*{share} of"):
        tiny(name, k=6, **overrides).validate_task(stock_task)


def test_cap_is_rejected_if_one_test_date_has_too_few_members(stock_task, task_of, tiny):
    universe = np.ones_like(stock_task.member)
    universe[850, 4:] = False
    task = task_of(replace(stock_task.market, universe=universe))
    with pytest.raises(InputError, match=f"{task.market.dates[852]:%Y-%m-%d}, with 4 members"):
        tiny("random_topk", k=6, position_cap=0.2).validate_task(task)


def test_exactly_feasible_cap_is_accepted(task_of, tiny):
    task = task_of(add_sectors(make_synthetic_market(0, assets=120, days=100), 4))
    agent = tiny("random_topk", k=100, sector_cap=0.29, position_cap=0.01)
    agent.validate_task(task)
    assert agent.get_sector_quota(task).max_picks == 29


@pytest.mark.parametrize("overrides", [{"sector_cap": 0.5}, {"one_hot_sectors": True}])
def test_sector_settings_require_sector_data(task, tiny, overrides):
    with pytest.raises(InputError, match=r"needs data\.sectors"):
        tiny("topk_ppo", **overrides).validate_task(task)


@pytest.mark.parametrize("overrides", [{"temperature": 1}, {"ratio": "per_pick"}])
def test_settings_inapplicable_to_policy_are_rejected(tiny, overrides):
    with pytest.raises(ValidationError, match="does not apply to policy variable"):
        tiny("topk_ppo", policy="variable", **overrides)


def test_per_pick_clipping_matches_first_step_then_has_larger_kl(stock_task, tiny):
    def run_iteration(epochs, ratio):
        agent = tiny("topk_ppo", k=9, epochs=epochs, ratio=ratio, target_kl=None, clip=0.05)
        model = make_model(agent, stock_task)
        return model.train_iteration()["kl"], model.scorers[0].optimizer.flat_parameters

    assert_close(run_iteration(1, "joint")[1], run_iteration(1, "per_pick")[1])
    assert (run_iteration(40, "per_pick")[0] > 1.5 * run_iteration(40, "joint")[0]).all()


def test_ensemble_averages_scores_of_independent_members(stock_task, tiny):
    ensemble = make_model(tiny("topk_ppo", k=5, ensemble=3), stock_task, [0, 1])
    members = [
        make_model(tiny("topk_ppo", k=5), stock_task, [index, 3 + index]) for index in range(3)
    ]
    for model in (ensemble, *members):
        model.train_iteration()
    mean = torch.stack([predict_decision(model)[0] for model in members]).mean(0)
    scores, weights = predict_decision(ensemble)
    assert_close(scores, mean, atol=1e-7, rtol=0)
    assert_close(weights.gather(1, mean.topk(5).indices), torch.full((2, 5), 0.2).double())


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        {"policy": "softmax", "reward": "simple", "normalise": "universe"},
        {"policy": "variable"},
        {"policy": "variable", "position_cap": 0.25, "sector_cap": 0.5},
        {"temperature": 1.0, "sector_cap": 0.5},
        {"ratio": "per_pick", "one_hot_sectors": True},
        {"ensemble": 2, "rebalance": "month"},
    ],
    ids=str,
)
def test_variant_recovers_synthetic_signal(task_of, play, overrides):
    task = task_of(add_sectors(make_synthetic_market(11, assets=24, days=3000)))
    agent = AGENTS["topk_ppo"](steps=50_000, checkpoints=2, **overrides)
    returns = play(agent, task, [0, 1, 2]).activity["return"].xs("test", level="split")
    assert compute_momentum_gain(task) > 5e-4
    assert (compute_recovery_ratios(task, returns.to_numpy().reshape(3, -1)) >= MIN_RECOVERY).all()
