"""Dated returns and auxiliary data of a changing universe of assets."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

MAX_UNPRICED_BARS = 5
"""An asset remains investable for this many bars without a price, which covers a holiday."""


@dataclass(frozen=True)
class Market:
    """Aligned market data. Row `t` of every dated array is known at the close of `dates[t]`.

    Build one with `load_market` or `Market.from_prices`. Each field documents its shape.
    """

    dates: pd.DatetimeIndex
    assets: tuple[str, ...]
    returns: np.ndarray
    """`[dates, assets]` simple return since the asset's previous price; 0 where there is none.

    A delisting return may fall on a bar without a price.
    """
    priced: np.ndarray
    """`[dates, assets]` whether the asset has a price, and so can be traded, at this close."""
    universe: np.ndarray
    """`[dates, assets]` dated membership, such as an index's."""
    periods_per_year: float
    volume: np.ndarray | None = None
    """`[dates, assets]` value traded; NaN where unknown."""
    caps: np.ndarray | None = None
    """`[dates, assets]` market capitalisation; NaN where unknown."""
    index: np.ndarray | None = None
    """`[dates]` simple returns of the market's index."""
    high: np.ndarray | None = None
    """`[dates, assets]` the bar's high divided by its close; NaN where unknown."""
    low: np.ndarray | None = None
    """`[dates, assets]` the bar's low divided by its close; NaN where unknown."""
    risk_free: np.ndarray | None = None
    """`[dates]` simple risk-free return of each bar."""
    unquoted: np.ndarray | None = None
    """`[dates, 2]` where the index and the risk-free rate have no recent quote, if anywhere."""
    factors: np.ndarray | None = None
    """`[dates, factors]` simple returns; NaN where unknown."""
    factor_names: tuple[str, ...] = ()
    sectors: np.ndarray | None = None
    """`[dates, assets]` index into `sector_names`; -1 where unknown."""
    sector_names: tuple[str, ...] = ()
    signals: np.ndarray | None = None
    """`[dates, signals, assets]` the user's own features, as last known; NaN before that."""
    signal_names: tuple[str, ...] = ()
    filings: np.ndarray | None = None
    """`[filings, 3 + figures]` company reports, in the order in which they became known.

    A filing starts with the row at which it is known, the asset's column, and the end of its
    quarter in days since 1970.
    """
    filing_names: tuple[str, ...] = ()
    """The figures in `filings`."""
    unpriced_members: np.ndarray | None = None
    """`[dates]` the number of members that have no price at all, and so are not in `assets`."""
    withheld: tuple[str, ...] = ()
    """The fields that were dropped because their availability predicts survival."""
    name: str = "market"
    notes: tuple[str, ...] = ()
    """Sentences about this data for the report."""
    company_caps: np.ndarray | None = None
    """`[dates, assets]` value of all the issuer's share classes; NaN where `caps` applies."""

    @classmethod
    def from_prices(
        cls, prices: pd.DataFrame, universe: np.ndarray | None = None, **other_fields: Any
    ) -> Self:
        """Build a market from adjusted closes.

        Parameters
        ----------
        prices : DataFrame of shape (n_dates, n_assets)
            Adjusted closes on ascending dates; NaN where there is no price.
        universe : bool ndarray of shape (n_dates, n_assets), optional
            Dated membership. By default every asset is always a member.
        **other_fields
            Other fields of `Market`. `periods_per_year` is required.
        """
        closes = prices.to_numpy("float64")
        priced = np.ascontiguousarray(~np.isnan(closes))
        return cls(
            dates=pd.DatetimeIndex(prices.index),
            assets=tuple(map(str, prices.columns)),
            returns=_compute_returns(closes),
            priced=priced,
            universe=np.ones_like(priced) if universe is None else universe,
            **other_fields,
        )

    @cached_property
    def member(self) -> np.ndarray:
        """`[dates, assets]` mask of investable assets. It depends only on past data."""
        is_recently_priced = self.priced.copy()
        for age in range(1, MAX_UNPRICED_BARS + 1):
            is_recently_priced[age:] |= self.priced[:-age]
        return self.universe & is_recently_priced

    @cached_property
    def listed(self) -> np.ndarray:
        """`[dates, assets]` true up to an asset's last price: distinguishes halts from delistings.

        An asset with a pending delisting return stays listed. This uses future data, so only the
        ledger may read it.
        """
        is_listed = self.priced.copy()
        is_listed[:-1] |= self.returns[1:] != 0
        return np.logical_or.accumulate(is_listed[::-1])[::-1].copy()

    def find_last_priced_rows(self) -> np.ndarray:
        """Return the `[assets]` row of each asset's last price."""
        return len(self.dates) - 1 - self.priced[::-1].argmax(0)

    def with_note(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def head(self, rows: int) -> Self:
        """Return the market truncated to its first `rows` bars."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        truncated: dict[str, Any] = {
            name: value[:rows]
            for name, value in values.items()
            if isinstance(value, np.ndarray | pd.Index)
        }
        if self.filings is not None:
            truncated["filings"] = self.filings[self.filings[:, 0] < len(truncated["dates"])]
        return replace(self, **truncated)


def iter_row_chunks(values: np.ndarray) -> Iterator[slice]:
    """Yield row slices of `[dates, assets]` values, sized to bound temporary memory."""
    step = 1 + (1 << 18) // values.shape[1]
    return (slice(start, start + step) for start in range(0, len(values), step))


def _compute_returns(closes: np.ndarray) -> np.ndarray:
    returns, last_closes = np.empty(closes.shape), np.full(closes.shape[1], np.nan)
    for rows in iter_row_chunks(closes):
        filled = np.vstack([last_closes, closes[rows]])
        last_priced_rows = np.maximum.accumulate(
            np.arange(len(filled))[:, None] * ~np.isnan(filled)
        )
        filled = np.take_along_axis(filled, last_priced_rows, 0)
        changes, last_closes = closes[rows] / filled[:-1] - 1, filled[-1]
        returns[rows] = np.where(np.isnan(changes), 0.0, changes)
    return returns
