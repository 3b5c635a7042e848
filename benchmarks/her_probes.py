"""Test PPO-HER's relabelling and liquidity limit on synthetic prices with a known answer."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from seedproof.agents.ppo_her.agent import PPOHER
from seedproof.agents.trainer import train_block
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.rewards import PERCENT
from seedproof.harness.splits import SplitSettings, make_splits
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.harness.task import Task
from seedproof.pipeline.evaluation import evaluate_learner
from seedproof.pipeline.execution.devices import enable_determinism

MOVE, DAYS = 0.003, 900
HINDSIGHTS = ("relabel", "duplicate", "none")
SPARSE = {
    "reward": "sparse",
    "goals": (15, 20),
    "episode_length": 20,
    "minibatch": 20,
    "window": 8,
    "indicators": False,
    "changepoint": None,
    "steps": 25_600,
    "checkpoints": 1,
}
"""The one reward is the bonus for a Sharpe ratio that random weights almost never reach."""


def make_goal_task(decoys: int = 15, common_noise: float = 0.0) -> Task:
    """Make a task where one feature predicts which of three assets rises and which falls.

    `decoys` counts the uninformative features. `common_noise` is the SD of a shared return.
    """
    rng = np.random.default_rng(0)
    signals = rng.permuted(np.tile([-1.0, 0, 1], (DAYS, 1 + decoys, 1)), axis=2)
    returns = MOVE * np.roll(signals[:, 0], 1, axis=0) + rng.normal(0, common_noise, (DAYS, 1))
    prices = pd.DataFrame(np.cumprod(1 + returns, 0), pd.bdate_range("2000", periods=DAYS))
    market = Market.from_prices(prices, periods_per_year=252, signals=signals)
    return _make_task(market, cost=0, lag=0)


def measure_captured_return(task: Task, hindsight: str, seeds: int, **changes: Any) -> np.ndarray:
    """`[seeds]` the share of the rising asset's return that was earned, over all of training."""
    agent = PPOHER(**SPARSE | changes | {"hindsight": hindsight})
    rewards = train_block(agent, task, list(range(seeds)), "cpu").curves["reward"]
    return rewards.mean(1) / (PERCENT * MOVE)


def make_illiquid_task(always: bool = False, assets: int = 8, days: int = 5000) -> Task:
    """A planted signal, with a hundredth of the usual volume for 60 days in 240, or `always`."""
    market = make_synthetic_market(21, assets=assets, days=days, volumes=True)
    illiquid = always | (np.arange(days) // 60 % 4 == 0)
    volume = market.volume * np.where(illiquid, 0.01, 1)[:, None]
    return _make_task(replace(market, volume=volume), impact=1, capital=1e7)


def measure_costs_and_returns(
    task: Task, seeds: int, steps: int = 30_000, **changes: Any
) -> pd.DataFrame:
    """Each seed's mean daily test cost and return, in basis points, after its opening purchase."""
    agent = PPOHER(steps=steps, checkpoints=1, changepoint=None, **changes)
    trained = train_block(agent, task, list(range(seeds)), "cpu")
    test = evaluate_learner(agent, task, [trained], "cpu").activity.xs("test", level="split")
    return 1e4 * test.groupby("seed").tail(-1).groupby("seed")[["cost", "return"]].mean()


def _make_task(market: Market, **trading_settings: Any) -> Task:
    return Task(
        market, make_splits(SplitSettings(), market.dates), TradingSettings(**trading_settings)
    )


def print_relabelling(seeds: int) -> None:
    cases: dict[str, tuple[Task, dict[str, Any]]] = {
        "As described": (make_goal_task(), {}),
        "The paper's discount, 0.99": (make_goal_task(), {"gamma": 0.99}),
        "No decoys": (make_goal_task(decoys=0), {}),
        "All assets share noise of 1% a day": (make_goal_task(common_noise=0.01), {}),
    }
    print("| Probe |", " | ".join(HINDSIGHTS), "| Larger p |\n|---|---|---|---|---|")
    for label, (task, changes) in cases.items():
        relabelled, *controls = (
            measure_captured_return(task, item, seeds, **changes) for item in HINDSIGHTS
        )
        cells = (f"{item.mean():.0%}" for item in (relabelled, *controls))
        p = max(mannwhitneyu(relabelled, item).pvalue for item in controls)
        print(f"| {label} |", " | ".join(cells), f"| {p:.1g} |", flush=True)


def print_liquidity(seeds: int) -> None:
    print("| Thin | Cost, limited | Cost, free | Return, limited | Return, free |")
    print("|---|---|---|---|---|")
    for label, always in {"In spells": False, "Always": True}.items():
        sides = [
            measure_costs_and_returns(make_illiquid_task(always), seeds, **item)
            for item in ({}, {"liquidity": None})
        ]
        columns = (side[name] for name in ("cost", "return") for side in sides)
        cells = (f"{x.mean():.1f} ({x.min():.1f} to {x.max():.1f})" for x in columns)
        print(f"| {label} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    with enable_determinism():
        print_relabelling(seeds)
        print()
        print_liquidity(seeds)


if __name__ == "__main__":
    main()
