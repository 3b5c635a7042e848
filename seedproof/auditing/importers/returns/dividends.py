"""Infer whether a series in a result file omits dividends."""

import numpy as np

from seedproof.auditing.importers.context import ColumnReader
from seedproof.auditing.importers.returns.columns import has_ohlc_columns
from seedproof.auditing.importers.returns.values import ValueSeries
from seedproof.harness.prices.price_indices import (
    is_fund_name,
    is_price_index,
    is_total_return_name,
)

CENT_TOLERANCE = 0.01
"""In cents. Some vendors store prices as 32-bit floats."""


def omits_dividends(
    series: ValueSeries, names: list[str], reader: ColumnReader, *, is_baseline: bool
) -> bool:
    """Return whether a verdict on `series` must allow for an unknown dividend yield.

    `names` are its ticker, header, file stem and agent name, the most specific first. As in
    `run`, a baseline's prices omit dividends unless there is evidence that they include them.
    """
    is_price = series.header.role == "price"
    if not is_baseline:
        # An agent's file is often named after the index that it trades.
        return any(map(is_price_index, names if is_price else names[-1:]))
    for name in names:
        if is_fund_name(name):
            break
        if is_price_index(name, is_baseline=True):
            return True
        if is_total_return_name(name) or name.startswith("^"):
            return False
    is_unknown = not any(map(is_fund_name, names))
    if not is_price or series.trades_on_weekends:
        return False
    table = reader.table
    if series.header.words & {"adj", "adjusted"}:
        # Yahoo gives a price index an adjusted close too, equal to its close.
        close = None if table.groups else table.find_column("close")
        is_copy = close is not None and np.isin(series.values, reader.read_numbers(close)).all()
        return is_unknown and bool(is_copy)
    # yfinance adjusts its closes. Its exports have two header rows or a column of dividends.
    if table.groups or table.find_column("dividends") is not None:
        return False
    cents = 100 * series.values.dropna()
    is_quoted = np.mean(abs(cents - cents.round()) < CENT_TOLERANCE) > 0.9
    return is_unknown or has_ohlc_columns(table) or bool(is_quoted)
