"""Synthetic prices with a known signal or none, for positive and negative controls."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from seedproof.harness.market import Market
from seedproof.harness.rewards import compute_log_return
from seedproof.harness.task import Task
from seedproof.harness.weighting import equal_weights

MIN_RECOVERY, MIN_PASSING_SHARE = 0.5, 0.8
"""A control passes if MIN_PASSING_SHARE of seeds reach MIN_RECOVERY of the momentum gain."""


def make_synthetic_market(
    seed: int,
    *,
    assets: int = 12,
    days: int = 5000,
    signal: float = 0.002,
    noise: float = 0.012,
    half_life: float = 252,
    shocks: Literal["normal", "rough"] = "normal",
    volumes: bool = False,
) -> Market:
    """Generate a market whose daily returns are an AR(1) drift plus noise.

    `signal` and `noise` are their standard deviations. "rough" shocks have fat tails, a common
    factor, volatility clustering and unequal volatilities. `volumes` adds values traded that are
    independent of the prices.
    """
    rng = np.random.default_rng(seed)
    drift = signal * _simulate_ar1(rng, (days, assets), half_life)
    if shocks == "normal":
        innovations = rng.standard_normal((days, assets))
    else:
        idiosyncratic, common = (rng.standard_t(5, (days, n)) * np.sqrt(3 / 5) for n in (assets, 1))
        volatility = np.exp(0.3 * _simulate_ar1(rng, (days, 1), half_life=30) - 0.09)
        innovations = volatility * (idiosyncratic * rng.uniform(0.6, 1.4, assets) + 0.7 * common)
    prices = pd.DataFrame(
        100 * np.cumprod(1 + (drift + noise * innovations).clip(-0.9), axis=0),
        index=pd.bdate_range("2000-01-03", periods=days),
        columns=[f"G{asset:03}" for asset in range(assets)],
    )
    return Market.from_prices(
        prices,
        periods_per_year=252,
        volume=1e8 * np.exp(0.4 * _simulate_ar1(rng, (days, assets), 1)) if volumes else None,
        name="generated control",
        notes=("These prices are generated. They are a control, not a market.",),
    )


def compute_momentum_returns(task: Task, rows: range) -> np.ndarray:
    """Compute `[dates]` net returns of the top quartile by 50-bar return, equally weighted.

    This rule is the controls' reference for how much of the signal is recoverable.
    """
    growth = pd.DataFrame(np.log1p(task.market.returns)).rolling(50, min_periods=1).sum()
    ranks = growth.where(task.market.member).rank(axis=1, method="first", pct=True)
    targets = equal_weights(task.seen((ranks > 0.75).to_numpy()))
    result = task.ledger.run_backtest(rows, rows, lambda row, _: targets[None, row], runs=1)
    return result.returns[0]


def compute_momentum_gain(task: Task) -> float:
    """Compute the momentum rule's mean log return above equal weights on the test split."""
    return float(_compute_gain(task, compute_momentum_returns(task, task.splits.test)))


def compute_recovery_ratios(task: Task, returns: np.ndarray) -> np.ndarray:
    """Divide the gains of `[seeds, dates]` net test returns by the momentum rule's gain."""
    return _compute_gain(task, returns) / compute_momentum_gain(task)


def passes_control(recovery_ratios: np.ndarray) -> bool:
    """Return whether the `[seeds]` recovery ratios pass the control."""
    return bool(np.mean(recovery_ratios >= MIN_RECOVERY) >= MIN_PASSING_SHARE)


def _compute_gain(task: Task, returns: np.ndarray) -> np.ndarray:
    rows, equal = task.splits.test, equal_weights(task.member)
    baseline_returns = task.ledger.run_backtest(
        rows, rows, lambda row, _: equal[None, row], runs=1
    ).returns
    return compute_log_return(returns).mean(-1) - compute_log_return(baseline_returns).mean()


def _simulate_ar1(rng: np.random.Generator, shape: tuple[int, int], half_life: float) -> np.ndarray:
    """Simulate a stationary AR(1) process with unit variance in each column."""
    persistence = 0.5 ** (1 / half_life)
    shocks = rng.standard_normal(shape)
    shocks[1:] *= np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], shocks, axis=0)
