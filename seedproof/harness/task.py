"""An agent's task: one market, its chronological splits and the trading rules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from seedproof.harness.calendars import SCHEDULE_PERIODS_PER_YEAR
from seedproof.harness.ledger import Ledger, TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.price_noise import add_price_noise
from seedproof.harness.splits import Schedule, Splits, select_scheduled_rows


@dataclass(frozen=True)
class Task:
    """A market with its splits and trading rules.

    Parameters
    ----------
    market : Market
        The data that agents observe.
    splits : Splits
        The rows of the train, validation and test periods.
    trading : TradingSettings
        Transaction costs, lag and other rules.
    """

    market: Market
    splits: Splits
    trading: TradingSettings
    window_splits: tuple[Splits, ...] = ()
    """The splits of each walk-forward window. Their test rows concatenate to `splits.test`."""
    true_market: Market | None = None
    """The market that the ledger uses if `market` has price noise."""

    def make_window_tasks(self) -> list[Self]:
        """Make one task per walk-forward window, with any price noise applied."""
        windows = [
            replace(self, splits=splits, window_splits=()) for splits in self.window_splits
        ] or [self]
        return [window.with_noise(self.splits.test.start) for window in windows]

    def with_noise(self, start: int) -> Self:
        """Return the task with `trading.price_noise` applied from row `start` on.

        Training rows are excluded, so statistics fitted on them are unchanged.
        """
        if not self.trading.price_noise or self.true_market:
            return self
        start = max(start, self.splits.train.stop)
        noisy = add_price_noise(self.market, self.trading.price_noise, start)
        return replace(self, market=noisy, true_market=self.market)

    def without_noise(self) -> Self:
        trading = self.trading.model_copy(update={"price_noise": 0.0})
        return replace(
            self, market=self.true_market or self.market, trading=trading, true_market=None
        )

    def format_summary(self) -> str:
        market = self.market
        first, last = market.dates[[0, -1]].astype(str)
        return (
            f"{len(market.assets):,} assets, {len(market.dates):,} bars from {first} to {last}, "
            f"{market.periods_per_year:,g} periods a year"
        )

    def without_test(self) -> Self:
        """Return the task for training: truncated after validation, and without price noise."""
        end, clean = self.splits.validation.stop, self.without_noise()
        return replace(
            clean,
            market=clean.market.head(end),
            splits=replace(self.splits, test=range(end, end)),
            window_splits=(),
        )

    def seen(self, values: np.ndarray) -> np.ndarray:
        """Shift dated values so that row `t` holds what is known to the decision for row `t`.

        This is the only function that applies `trading.lag` to market data.

        Parameters
        ----------
        values : ndarray of shape (n_dates, ...)
            Row `t` is known at the close of `market.dates[t]`.

        Returns
        -------
        ndarray of shape (n_dates, ...)
            `values` delayed by ``1 + trading.lag`` rows, and padded with zeros.
        """
        delay = 1 + self.trading.lag
        shifted = np.zeros_like(values)
        shifted[delay:] = values[:-delay]
        return shifted

    @cached_property
    def member(self) -> np.ndarray:
        """`[dates, assets]` mask of the assets available to the decision for each row."""
        return self.seen(self.market.member)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.from_market(self.true_market or self.market, self.trading)

    def get_rebalance_indices(self, schedule: Schedule, rows: range) -> list[int]:
        """Return the `rows` that open with a trade, always including the first."""
        return select_scheduled_rows(schedule, self.market.dates, rows)

    def get_rebalance_interval(self, schedule: Schedule) -> int:
        """Return the typical number of bars between trades."""
        if isinstance(schedule, int):
            return schedule
        if schedule == "bar":
            return 1
        if schedule == "never":
            return len(self.market.dates)
        return max(1, round(self.market.periods_per_year / SCHEDULE_PERIODS_PER_YEAR[schedule]))
