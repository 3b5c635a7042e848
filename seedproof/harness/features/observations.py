"""Observations of the allocation agents, without look-ahead.

Each value depends only on its own date and earlier dates. Scaling is fitted on the training rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from seedproof.harness.market import iter_row_chunks
from seedproof.harness.rewards import compute_log_return
from seedproof.harness.task import Task
from seedproof.harness.weighting import EPSILON, equal_weights
from seedproof.parsing.settings import Settings

MAX_Z_SCORE = 4.0
"""Features are in standard deviations, and are clipped here."""


@dataclass(frozen=True)
class Observations:
    """Features whose row `t` is known to that row's decision. Non-members' indicators are 0."""

    bars: np.ndarray
    """`[dates, channels, assets]` series that are observed through a trailing window."""
    indicators: np.ndarray
    """`[dates, indicators, assets]`"""
    window: int

    @classmethod
    def from_series(
        cls,
        task: Task,
        bars: list[np.ndarray],
        indicators: Iterable[np.ndarray],
        window: int,
        count: int,
    ) -> "Observations":
        """Build observations from `[dates, assets]` series, dated when they become known.

        The `count` indicators may come from a generator, which bounds memory for a large market.
        """

        def stack_series(series: Iterable[np.ndarray], count: int) -> np.ndarray:
            dates, assets = task.member.shape
            table = np.empty((dates, count, assets), np.float32)
            for column, values in zip(range(count), series, strict=True):
                table[:, column] = task.seen(values)
            for rows in iter_row_chunks(task.member):
                np.nan_to_num(table[rows], copy=False)
            return table.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=table)

        indicator_table = stack_series(indicators, count)
        indicator_table *= task.member[:, None]
        return cls(stack_series(bars, len(bars)), indicator_table, window)

    def build_table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Build a lookup table in which `values[row * stride + offset]` are the features of `row`.

        It avoids storing overlapping windows. The shapes are `[lines, assets]`, `[features]` and
        `[features]`. Each channel's window comes first, oldest bar first, then the indicators.
        """
        dates, channels, assets = self.bars.shape
        count = self.indicators.shape[1]
        padded = np.pad(self.bars, ((self.window - 1, 0), (0, 0), (0, 0))).reshape(-1, assets)
        values = np.concatenate([padded, self.indicators.reshape(dates * count, assets)])
        windows = np.arange(channels)[:, None] + channels * np.arange(self.window)
        stride = np.repeat([channels, count], [windows.size, count])
        return values, stride, np.concatenate([windows.ravel(), len(padded) + np.arange(count)])


class View(Settings):
    """The features that an allocation agent observes, in addition to its holdings."""

    window: int = Field(50, ge=1, le=1000)
    """The number of past bars of returns, and of volumes if available, in each observation."""
    indicators: bool = True
    """Whether to add momentum, volatility, RSI, MACD and distance from the recent high."""

    def compute_features(self, task: Task, extra: tuple[np.ndarray, ...] = ()) -> Observations:
        """Compute the observations for every row of a task.

        Parameters
        ----------
        task : Task
            Scaling is fitted on its training rows.
        extra : tuple of ndarray of shape (n_dates, n_assets)
            Additional indicators, dated when they become known.

        Returns
        -------
        Observations
            Lagged by `Task.seen`, and clipped to `MAX_Z_SCORE`.
        """
        returns = compute_scaled_returns(task)
        bars = [returns]
        if task.market.volume is not None:
            volume = pd.DataFrame(np.log1p(task.market.volume))
            bars.append((volume - volume.rolling(50, min_periods=1).mean()).to_numpy())
        # Scale a whole window to the variance of one indicator, so that it does not dominate.
        bars = [series.clip(-MAX_Z_SCORE, MAX_Z_SCORE) / np.sqrt(self.window) for series in bars]
        indicators = _compute_indicators(returns, task.market.member) if self.indicators else []
        indicators += [*iter_user_features(task), *extra]
        return Observations.from_series(task, bars, indicators, self.window, len(indicators))


def compute_scaled_returns(task: Task) -> np.ndarray:
    """Compute `[dates, assets]` log returns divided by the members' training standard deviation."""
    returns, train = compute_log_return(task.market.returns), task.splits.train
    return returns / (returns[train][task.market.member[train]].std() or 1.0)


def iter_user_features(task: Task) -> Iterator[np.ndarray]:
    """Yield each `[dates, assets]` user feature, standardised on the training rows."""
    if task.market.signals is None:
        return
    train = task.splits.train
    for values in task.market.signals.swapaxes(0, 1):
        train_values = values[train][task.market.member[train] & ~np.isnan(values[train])].astype(
            float
        )
        yield (
            (values - train_values.mean()) / (train_values.std() or 1.0)
            if len(train_values)
            else values * 0
        )


def make_rolling_window(values: pd.DataFrame, bars: int) -> pd.api.typing.Rolling:
    return values.rolling(bars, min_periods=1)


def _compute_indicators(scaled: np.ndarray, member: np.ndarray) -> list[np.ndarray]:
    """Compute indicators relative to the members' mean, then the mean's momentum and risk."""
    returns = pd.DataFrame(scaled)
    level = returns.cumsum()
    gain, move = (values.ewm(alpha=1 / 14).mean() for values in (returns, returns.abs()))
    frames: dict[int | str, Any] = {
        **{
            bars: make_rolling_window(returns, bars).sum() / np.sqrt(bars)
            for bars in (5, 21, 63, 126, 252)
        },
        "volatility": np.log(make_rolling_window(returns**2, 21).mean() + 1e-4) / 2,
        "rsi": 4 * gain / (move + EPSILON),
        "macd": level.ewm(span=12).mean() - level.ewm(span=26).mean(),
        "below_high": (level - make_rolling_window(level, 50).max()) / np.sqrt(50),
    }
    weights = equal_weights(member)
    per_asset = {name: np.asarray(frame) for name, frame in frames.items()}
    average = {name: (values * weights).sum(1, keepdims=True) for name, values in per_asset.items()}
    return [
        *(per_asset[name] - average[name] for name in per_asset),
        average[21],
        average["volatility"],
    ]
