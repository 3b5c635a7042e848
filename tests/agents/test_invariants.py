"""Invariants of every agent, on prices with listings, halts and delistings."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from seedproof.agents import AGENTS
from seedproof.agents.training import generator, optimizer

VARIANTS = [
    ("ppo_her", {"hindsight": "none"}),
    ("ppo_her", {"hindsight": "duplicate"}),
    ("ppo_her", {"encoder": "cnn"}),
    ("ppo_her", {"changepoint": None}),
    ("ppo_her", {"liquidity": None}),
    ("ppo_her", {"reward": "printed"}),
    ("ppo_her", {"patch_assets": 8}),
    ("ddpg", {"network": "timesformer"}),
    ("topk_ppo", {"policy": "softmax", "reward": "simple", "normalise": "universe"}),
    ("topk_ppo", {"policy": "variable", "position_cap": 0.4, "sector_cap": 0.6}),
    ("topk_ppo", {"k": 4, "temperature": 0.01, "position_cap": 0.3, "sector_cap": 0.5}),
    ("topk_ppo", {"ratio": "per_pick", "one_hot_sectors": True, "earnings_surprise": False}),
    ("topk_ppo", {"ensemble": 2, "rebalance": "month"}),
    ("random_topk", {"k": 2, "sector_cap": 0.5}),
]


@pytest.fixture
def market_of(market_of):
    """Add two sectors to the market, for the variants that use them."""

    def make_market(prices):
        sectors = np.tile(np.arange(prices.shape[1]) % 2, (len(prices), 1))
        return replace(market_of(prices), sectors=sectors, sector_names=("A", "B"))

    return make_market


def parametrize_variants(predicate=lambda agent: True):
    """Parametrize over the default settings and variants of the agents that match `predicate`."""
    cases = [
        pytest.param(
            name,
            overrides,
            id=f"{name}{overrides or ''}",
            marks=[pytest.mark.slow] * bool(overrides),
        )
        for name, overrides in [*((name, {}) for name in AGENTS), *VARIANTS]
        if predicate(AGENTS[name])
    ]
    return pytest.mark.parametrize(("name", "overrides"), cases)


def assert_frames_identical(left, right):
    pd.testing.assert_frame_equal(left, right, check_exact=True)


@parametrize_variants()
@pytest.mark.parametrize("lag", [0, 1])
def test_returns_do_not_depend_on_later_prices(
    prices, market_of, task_of, tiny, play, name, overrides, lag, device
):
    changed, day = prices.copy(), prices.index[370]
    changed.iloc[371:] *= np.random.default_rng(0).uniform(0.5, 2, changed.iloc[371:].shape)
    tasks = (task_of(market_of(item), lag=lag) for item in (prices, changed))
    before, after = (play(tiny(name, **overrides), task, [0, 1], device) for task in tasks)
    assert_frames_identical(*(item.activity.query(f"date <= '{day}'") for item in (before, after)))
    assert not before.activity.equals(after.activity)
    if before.weights is not None:
        # The next bar's weights were bought at that close, before the first changed price.
        query = f"date <= '{prices.index[371]}'"
        assert_frames_identical(before.weights.query(query), after.weights.query(query))


@parametrize_variants(lambda agent: agent.seeded)
def test_seed_is_independent_of_other_seeds_in_block(task, tiny, play, name, overrides, device):
    # Two seeds may well agree on a few quarterly picks out of so few stocks.
    agent = tiny(name, **{"rebalance": "week"} | overrides if name == "topk_ppo" else overrides)
    one, other = (play(agent, task, s, device).activity for s in ([0, 1, 2], [8, 1, 9]))
    assert_frames_identical(one.loc[1], other.loc[1])
    assert not one.loc[0].equals(one.loc[1])


@pytest.mark.parametrize("name", [name for name, agent in AGENTS.items() if agent.holds_assets])
@pytest.mark.parametrize("cash", [False, True])
def test_weights_are_long_only_and_never_levered(
    prices, market_of, task_of, tiny, play, name, cash
):
    evaluation = play(tiny(name), task_of(market_of(prices), cash=cash), [0, 1])
    invested = evaluation.weights.sum(axis=1)
    assert (evaluation.weights >= 0).all(axis=None)
    assert (invested <= 1 + 1e-5).all()
    assert not evaluation.weights["G002"].any()
    in_validation = invested.xs("validation", level="split")
    if cash and "window" in AGENTS[name].model_fields:
        assert (in_validation < 0.99).all()
    else:
        assert in_validation.to_numpy() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("name", AGENTS)
def test_returns_are_finite_without_members_or_price_changes(
    prices, market_of, task_of, tiny, play, name
):
    prices.iloc[:, 5] = 1.0
    universe = np.ones(prices.shape, bool)
    universe[20:140] = universe[345:355] = False
    evaluation = play(tiny(name), task_of(replace(market_of(prices), universe=universe)), [0, 1])
    assert np.isfinite(evaluation.activity["return"]).all()


def test_no_seed_diverges_on_dates_without_members(task, task_of, tiny, train, learner):
    universe = np.ones_like(task.market.universe)
    universe[20:200] = False
    trained = train(tiny(learner), task_of(replace(task.market, universe=universe)), [0, 1])
    assert not trained.runs["diverged"].any()


@pytest.mark.parametrize("name", ["ppo", "ddpg", "sac"])
def test_flat_network_trains_with_weekly_rebalancing(task, tiny, train, name):
    trained = train(tiny(name, network="flat", rebalance="week"), task, [0, 1])
    assert np.isfinite(trained.curves["validation_sharpe"]).all()


class SingleDeviceMode(TorchDispatchMode):
    """Rejects operands on different devices, which many meta kernels accept and CUDA does not."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf)]
        # CUDA accepts a CPU scalar as an operand, and a copy is how data reaches the device.
        devices = {tensor.device.type for tensor in tensors if tensor.ndim or tensor.is_meta}
        assert len(devices) < 2 or operation.overloadpacket.__name__ == "copy_", operation
        return operation(*arguments, **options or {})


def test_single_device_mode_rejects_a_cpu_operand():
    values, indices = torch.ones(3, device="meta"), torch.zeros(2, dtype=torch.long)
    with SingleDeviceMode(), pytest.raises(AssertionError, match="gather"):
        values.gather(0, indices)


@parametrize_variants(lambda agent: agent.kind == "learner")
def test_every_tensor_stays_on_the_chosen_device(task, tiny, name, overrides, monkeypatch):
    """The meta device substitutes for CUDA: it rejects CPU operands and cannot be read."""
    agent, generator_class = tiny(name, episode_length=20, **overrides), torch.Generator
    # Before patching, fill the CPU forecaster cache and trigger torch's lazy import.
    agent.build_model(agent.make_env(task, agent.compute_observations(task), [0], "cpu"))
    import_module("torch._dynamo")
    monkeypatch.setattr(generator.torch, "Generator", lambda device: generator_class())
    monkeypatch.setattr(generator.torch, "_standard_gamma", lambda alpha, _: alpha)
    monkeypatch.setattr(optimizer, "adam", lambda *tensors, **options: None)
    model = agent.build_model(
        agent.make_env(task, agent.compute_observations(task), [0, 1], "meta")
    )
    with SingleDeviceMode():
        results = [
            *model.train_iteration().values(),
            *model.run_backtest(range(300, 303)),
            *model.parameters(),
        ]
    assert {item.device.type for item in results} == {"meta"}


@pytest.mark.parametrize(
    ("name", "overrides"),
    [("topk_ppo", {"k": 3, "rebalance": "bar"}), ("ppo", {"action_scale": 1e-9})],
)
def test_equal_weight_learner_matches_baseline_returns_exactly(
    prices, market_of, task_of, tiny, play, name, overrides
):
    task = task_of(market_of(prices.iloc[:, [3, 5, 6]]))
    agents = tiny(name, **overrides), tiny("equal_weight")
    learner_returns, baseline_returns = (
        play(agent, task, [0]).activity["return"].to_numpy() for agent in agents
    )
    assert learner_returns == pytest.approx(baseline_returns, abs=1e-15, rel=0)
