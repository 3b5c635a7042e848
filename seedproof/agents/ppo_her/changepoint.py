"""PPO-HER's Changepoint-LSTM: it raises an alarm when its hidden state departs from its EMA."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from torch import Tensor

from seedproof.agents.ppo_her.forecaster import fit_forecaster
from seedproof.harness.market import Market
from seedproof.harness.rewards import compute_log_return
from seedproof.harness.task import Task
from seedproof.harness.weighting import equal_weights
from seedproof.parsing.settings import Settings
from seedproof.stats.detection import (
    DetectorFunction,
    calibrate_threshold,
    compute_alarms,
    compute_rolling_chow,
)

WINDOW_BARS = 50
"""Bars in the hidden state's moving average, and in the two windows of a Chow statistic."""
RECENT_WINDOW_BARS = 10
"""Bars in the later window of the Chow statistic."""
UPDATE_COUNT = 50
"""With more updates the network overfits, and detects synthetic breaks later."""
MAX_STANDARDIZED_RETURN = 10.0
"""Returns are clipped at this many standard deviations, so that no outlier dominates the loss."""
MIN_THRESHOLD = 1e-6
"""Prevents rounding errors from raising alarms on constant prices."""


class ChangepointDetection(NamedTuple):
    """Row `t` is known at the close of `dates[t]`."""

    distance: np.ndarray
    """`[dates]` from the hidden state to its moving average."""
    threshold: float
    """The paper's delta."""
    alarms: np.ndarray
    """`[dates]` true where an alarm is raised."""


class ChangepointSettings(Settings):
    """The detector of regime changes."""

    false_alarms: float = Field(0.01, gt=0, le=0.04)
    """The alarm rate per bar on the training split, which sets the threshold."""

    def detect_changepoints(self, task: Task) -> ChangepointDetection:
        returns, train = compute_market_returns(task.market), task.splits.train
        distance = fit_changepoint_lstm(returns[train])(returns)
        threshold = max(calibrate_threshold(distance[train], self.false_alarms), MIN_THRESHOLD)
        return ChangepointDetection(distance, threshold, compute_alarms(distance, threshold))


def compute_market_returns(market: Market) -> np.ndarray:
    """Compute `[dates]` gross log returns of equal weights in the previous close's members."""
    holdings = equal_weights(market.member[:-1])
    return compute_log_return(np.concatenate([[0.0], (holdings * market.returns[1:]).sum(1)]))


def fit_changepoint_lstm(history: np.ndarray) -> DetectorFunction:
    """Train on `[dates]` returns to forecast the next one's mean and variance."""
    scale = history.std() or 1.0

    def standardize_returns(returns: np.ndarray) -> np.ndarray:
        return (returns / scale).clip(-MAX_STANDARDIZED_RETURN, MAX_STANDARDIZED_RETURN)

    standardized = standardize_returns(history)
    network = fit_forecaster(
        _build_inputs(standardized)[:-1],
        standardized[1:, None],
        _compute_gaussian_nll,
        outputs=2,
        updates=UPDATE_COUNT,
    )

    def compute_scores(returns: np.ndarray) -> np.ndarray:
        return compute_ema_distance(
            network.compute_hidden_states(_build_inputs(standardize_returns(returns)))[:, 0]
        )

    return compute_scores


def compute_ema_distance(hidden: np.ndarray) -> np.ndarray:
    """Compute the paper's trigger ||h - EMA(h)|| from `[dates, units]` hidden states."""
    average = pd.DataFrame(hidden, dtype=float).ewm(span=WINDOW_BARS).mean().to_numpy()
    return np.sqrt(np.asarray(sum(np.square(hidden - average).T)))


def _build_inputs(standardized: np.ndarray) -> np.ndarray:
    """Build `[dates, 1, 3]` inputs: the absolute return, and Eq. 4 for returns and their squares.

    The sign is omitted because it perturbs the hidden state at every bar, which masks breaks.
    """
    chow = (
        compute_rolling_chow(series, WINDOW_BARS - RECENT_WINDOW_BARS, RECENT_WINDOW_BARS)
        for series in (standardized, standardized**2)
    )
    return np.stack([abs(standardized) - 1, *(np.log1p(item) / 2 for item in chow)], 1)[:, None]


def _compute_gaussian_nll(forecast: Tensor, target: Tensor) -> Tensor:
    mean, log_variance = forecast.unbind(-1)
    return log_variance + (target - mean).square() * (-log_variance).exp()
