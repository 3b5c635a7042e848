"""The input of an external agent's decision: a read-only copy of the past data."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from seedproof.harness.environment import FeatureTable, build_observation
from seedproof.harness.features.observations import View
from seedproof.harness.market import Market


@dataclass(frozen=True)
class Past:
    """The data that is available to one decision."""

    market: Market
    """The market up to the last bar that the decision sees, which `trading.lag` sets."""
    member: np.ndarray
    """Shape (n_assets,): whether each asset is investable."""
    holdings: np.ndarray
    """Shape (n_assets,): the portfolio's weights as of that bar. Each split starts in cash."""
    _row: int = field(repr=False)
    _features: Callable[[View], FeatureTable] = field(repr=False)

    @cached_property
    def returns(self) -> pd.DataFrame:
        """Simple returns of shape (n_dates, n_assets), oldest first; 0 where there was no price."""
        market = self.market
        return pd.DataFrame(market.returns, market.dates, pd.Index(market.assets), copy=False)

    def observation(self, view: View | None = None) -> np.ndarray:
        """Return the observation that a `PortfolioEnv` with this `view` gives for this decision."""
        return build_observation(self._features(view or View()), self._row, self.holdings)


class IncrementalMarket:
    """A copy of a market that is filled in row by row.

    A slice of the market would expose the future through its `base` attribute.
    """

    def __init__(self, market: Market) -> None:
        self._market = market
        arrays = {attribute.name: getattr(market, attribute.name) for attribute in fields(market)}
        self._copies = {
            name: np.zeros(array.shape, array.dtype)
            for name, array in arrays.items()
            if isinstance(array, np.ndarray)
        }
        self._filled_row_counts = dict.fromkeys(self._copies, 0)

    def advance_to_row(self, row_count: int) -> Market:
        """Return the first `row_count` bars, read-only. `row_count` must never decrease."""
        head, views = self._market.head(row_count), {}
        for name, copy in self._copies.items():
            array, start = getattr(head, name), self._filled_row_counts[name]
            copy[start : len(array)], self._filled_row_counts[name] = array[start:], len(array)
            views[name] = make_read_only(copy[: len(array)])
        return replace(head, **views)  # type: ignore[arg-type]


def make_read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
