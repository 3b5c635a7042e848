"""PPO-HER's liquidity LSTM, and the limit that it puts on trades (Eq. 9)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from torch import Tensor

from seedproof.agents.ppo_her.forecaster import fit_forecaster
from seedproof.harness.impact import (
    IMPACT_WINDOW_BARS,
    MAX_IMPACT,
    estimate_bar_volatility,
    estimate_squared_spreads,
    fill_missing_costs,
)
from seedproof.harness.task import Task
from seedproof.parsing.settings import Settings

UPDATE_COUNT = 150
DEFAULT_IMPACT = 1.0
"""The coefficient of the square-root impact law when `trading.impact` is 0."""
MIN_COST = 1e-6
"""Keeps logarithms and limits finite with zero costs and constant prices."""
MAX_LOG_RATIO = 3.0
"""The network's inputs and targets, logs of a value over its recent average, are clipped here."""


class LiquidityForecast(NamedTuple):
    """Each is `[dates, assets]`. Row `t` is about a trade in bar `t + 1`."""

    predicted: np.ndarray
    """The cost per unit traded, forecast at the close of `dates[t]`."""
    realised: np.ndarray
    """The realised cost, or NaN. It is future information, for diagnostics only."""
    limit: np.ndarray
    """The largest change of weight."""


class LiquiditySettings(Settings):
    """The limit on trades."""

    limit: float = Field(0.2, ge=1e-3, le=1e6)
    """lambda: the largest trade in an asset of typical cost, as a multiple of an equal weight."""

    def forecast_liquidity(self, task: Task) -> LiquidityForecast:
        market, train = task.market, task.splits.train
        volatility = estimate_bar_volatility(market)
        cost = estimate_transaction_costs(task, volatility)
        rolling_mean = _compute_rolling_mean(cost)
        realised = np.vstack([cost[1:], np.full_like(cost[:1], np.nan)])
        inputs = np.empty((*cost.shape, 4), np.float32)
        inputs[..., 0] = np.isnan(cost)
        inputs[..., 1] = np.nan_to_num(_compute_log_ratio(cost, rolling_mean))
        for column, values in enumerate((_get_volume(task), volatility), 2):
            inputs[..., column] = np.nan_to_num(
                _compute_log_ratio(values, _compute_rolling_mean(values))
            )
        # The last training row's target lies in validation.
        rows = slice(train.start, train.stop - 1)
        targets = np.where(
            market.member[rows], _compute_log_ratio(realised[rows], rolling_mean[rows]), np.nan
        )
        network = fit_forecaster(
            inputs[rows], targets, _compute_gamma_loss, outputs=1, updates=UPDATE_COUNT
        )
        forecast = rolling_mean * np.exp(network.compute_forecasts(inputs)[..., 0])
        known = forecast[rows][~np.isnan(targets)]
        median_cost = (
            np.median(known) if len(known) else max(task.trading.transaction_cost_rate, MIN_COST)
        )
        predicted = fill_missing_costs(pd.DataFrame(forecast), market)
        predicted[predicted == 0] = median_cost
        return LiquidityForecast(
            predicted, realised, self.limit * median_cost / predicted * _compute_equal_weight(task)
        )


def estimate_transaction_costs(task: Task, volatility: np.ndarray) -> np.ndarray:
    """Estimate the `[dates, assets]` cost per unit of trading an equal weight; NaN if unknown.

    It is the fee, half the estimated spread, and the impact at that bar's volatility and volume.
    """
    trading, squared = task.trading, estimate_squared_spreads(task.market)
    spread = np.where(np.isnan(squared), trading.spread, np.sqrt(squared.clip(0)))
    participation = trading.capital * _compute_equal_weight(task) / _get_volume(task)
    impact = (trading.impact or DEFAULT_IMPACT) * volatility * np.sqrt(participation)
    return (trading.cost + spread / 2 + impact.clip(0, MAX_IMPACT)).clip(MIN_COST)


def _get_volume(task: Task) -> np.ndarray:
    assert task.market.volume is not None
    return np.where(task.market.priced, task.market.volume.clip(1.0), np.nan)


def _compute_equal_weight(task: Task) -> np.ndarray:
    """`[dates, 1]`"""
    return 1 / task.market.member.sum(1, keepdims=True).clip(1)


def _compute_rolling_mean(values: np.ndarray) -> np.ndarray:
    window = pd.DataFrame(values).rolling(IMPACT_WINDOW_BARS, min_periods=1)
    return window.mean().to_numpy().clip(MIN_COST)


def _compute_log_ratio(values: np.ndarray, rolling_mean: np.ndarray) -> np.ndarray:
    """Normalise by the asset's rolling mean, so that one network serves assets of any scale."""
    return np.log((values / rolling_mean).clip(*np.exp([-MAX_LOG_RATIO, MAX_LOG_RATIO])))


def _compute_gamma_loss(forecast: Tensor, log_ratio: Tensor) -> Tensor:
    """Compute a loss minimised at the log of the mean. Squared log errors are biased low."""
    return (log_ratio - forecast[..., 0]).exp() + forecast[..., 0]
