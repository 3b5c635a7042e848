"""Conversion of wide, long and grouped price tables to bars: one row per asset and time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.calendars import infer_periods_per_year
from seedproof.harness.prices.columns import (
    CLOSE_NAMES,
    RAW_CLOSE_NAMES,
    RETURN_NAMES,
    find_column,
    find_returns_column,
    find_timestamps,
    make_column_error,
)
from seedproof.harness.prices.settings import DataSettings
from seedproof.parsing.cells import (
    NumberParser,
    convert_to_text,
    is_row_number_column,
    normalize_identifier,
    read_flags,
    read_identifiers,
)
from seedproof.parsing.counter_columns import is_counter_column
from seedproof.parsing.dates import Timestamps, read_timestamps
from seedproof.parsing.option_names import format_option
from seedproof.parsing.table_files import get_table_stem
from seedproof.parsing.tables import RawTable, normalize_column_name

_ADJUSTED_NAME_PATTERN = re.compile(r"(?!.*unadj)(?=.*adj).*(clos|price|prc|last).*")
_INDICATOR_NAMES = ("vix", "turbulence", "riskfree", "riskfreerate")
_FIELD_NAME_PATTERN = re.compile(r"(?i)(.*[\W_])?(volume|high)|.*[\W_](open|low|ret|returns?)")
"""Matches the name of a field, not a ticker. LOW and OPEN on their own are tickers."""


def read_bars(table: RawTable, settings: DataSettings, notes: list[str]) -> Iterator[pd.DataFrame]:
    """Yield frames of bars, and append remarks for the report to `notes`.

    The columns are `written` and `utc` (see `Timestamps`), `asset`, either `close` or `return` and,
    where available, `high`, `low`, `volume` (value traded), `cap` and `member`. A volume whose unit
    is ambiguous is also kept unconverted as `quoted`.
    """
    if table.groups:
        yield from _read_grouped_table(table, table.groups, settings, notes)
        return
    if table.has_inferred_names and (settings.columns.close or "").isdecimal():
        table = replace(table, names=tuple(str(number + 1) for number in range(len(table.names))))
    if not table.has_header and not (settings.columns.date and settings.columns.close):
        raise InputError(
            f"{table.path}: the table has no header. Number its columns from 1, for example "
            f"{format_option('columns.date', '1')} "
            f"{format_option('columns.close', '5' if len(table.names) > 4 else '2')}"
        )
    date, timestamps = find_timestamps(table, settings)
    if (
        find_column(table, settings, "close") is None
        and find_returns_column(table, settings) is None
    ):
        yield from _read_wide_table(table, date, timestamps, settings, notes)
    else:
        yield _read_long_table(table, timestamps, get_table_stem(table.path), settings, notes)


def _make_bars(
    timestamps: Timestamps, asset: "str | pd.Categorical[str]", **values: Any
) -> pd.DataFrame:
    if isinstance(asset, str):
        asset = pd.Categorical([normalize_identifier(asset)]).repeat(len(timestamps.written))
    return pd.DataFrame({**timestamps._asdict(), "asset": asset, **values}, copy=False)


def _read_closes(parser: NumberParser, column: int, notes: list[str]) -> np.ndarray:
    closes = parser.read_column(column)
    for marker in sorted(set(convert_to_text(parser.table.cells[column][np.isnan(closes)])) - {""}):
        notes.append(f"Price cells that hold {marker!r} count as bars without a price.")
    return closes


def _read_long_table(
    table: RawTable, timestamps: Timestamps, name: str, settings: DataSettings, notes: list[str]
) -> pd.DataFrame:
    """Read a table of closes or returns. The asset is `name` unless there is a ticker column."""
    parser = NumberParser(table, settings.decimal)
    asset, close, volume_column, value_column, cap, member = (
        find_column(table, settings, role)
        for role in ("asset", "close", "volume", "value_traded", "cap", "member")
    )
    if (
        asset is not None
        and not settings.columns.asset
        and _is_row_id_column(table, asset, timestamps)
    ):
        asset = None
    raw_close_column = table.find_column(*RAW_CLOSE_NAMES)
    if (returns := find_returns_column(table, settings)) is not None:
        values = {"return": _read_closes(parser, returns, notes)}
        if (is_invalid := values["return"] < -1).any():
            cause = "is a loss of over 100%. Write -0.3 for -30%, and leave a missing return empty."
            raise table.make_cell_error(returns, is_invalid, cause)
        if (values["return"] > 0.5).mean() > 0.5:
            raise make_column_error(
                table, "close", f"{table.names[returns]!r} does not look like returns"
            )
        notes.append(f"The column {table.names[returns]!r} is read as simple total returns.")
        raw_closes = None if raw_close_column is None else abs(parser.read_column(raw_close_column))
    else:
        assert close is not None
        values = {"close": _read_closes(parser, close, notes)}
        if close == raw_close_column:
            if not settings.columns.close:
                _reject_ambiguous_close(parser, close, timestamps, asset)
            notes.append(
                f"Returns come from the column {table.names[close]!r}, which is taken to be "
                "adjusted for any splits and dividends."
            )
        # Volumes, highs and lows refer to the unadjusted price.
        raw_closes = (
            values["close"]
            if raw_close_column is None or raw_close_column == close
            else parser.read_column(raw_close_column)
        )
        for role in ("high", "low"):
            column = find_column(table, settings, role)
            if column is not None and (
                raw_close_column is not None or getattr(settings.columns, role)
            ):
                values[role] = parser.read_column(column) * (
                    values["close"] / np.where(raw_closes, raw_closes, np.nan)
                )
    if value_column is not None and (settings.columns.value_traded or not settings.columns.volume):
        values["volume"] = _read_amounts(parser, value_column)
    elif volume_column is not None and raw_closes is not None:
        amounts = _read_amounts(parser, volume_column)
        values["volume"] = amounts * raw_closes
        if not settings.columns.volume and _trades_every_day(timestamps):
            values["quoted"] = amounts
        else:
            notes.append(
                f"Value traded is price times {table.names[volume_column]!r}, read as units."
            )
    if cap is not None:
        values["cap"] = _read_amounts(parser, cap)
    if member is not None:
        values["member"] = read_flags(table, member)
        has_price = ~np.isnan(values["close" if returns is None else "return"])
        if (is_invalid := np.isnan(values["member"]) & has_price).any():
            raise table.make_cell_error(
                member, is_invalid, "does not say whether the asset is a member."
            )
    return _make_bars(
        timestamps, name if asset is None else read_identifiers(table, asset), **values
    )


def _is_row_id_column(table: RawTable, column: int, timestamps: Timestamps) -> bool:
    """Return whether a column such as `id` is a unique row identifier instead of a ticker."""
    return is_counter_column(table, column, timestamps.written) and table.cells[column].is_unique


def _reject_ambiguous_close(
    parser: NumberParser, close: int, timestamps: Timestamps, asset: int | None
) -> None:
    """Reject a plain close, which may be unadjusted, if another column may be the adjusted one."""
    table = parser.table
    for name in table.names:
        if _ADJUSTED_NAME_PATTERN.fullmatch(normalize_column_name(name)):
            raise make_column_error(table, "close", f"{name!r} may be the adjusted close", name)
    if (returns := table.find_column("total return", *RETURN_NAMES)) is None:
        return
    assets = 0 if asset is None else read_identifiers(table, asset).codes
    bars = pd.DataFrame(
        {"time": timestamps.written, "asset": assets, "close": parser.read_column(close)}
    )
    closes = bars.drop_duplicates().sort_values("time").groupby("asset")["close"]
    moves = closes.pct_change().reindex(bars.index)
    try:
        reported_returns = parser.read_column(returns)
    except InputError:  # such as CRSP's letters, or percent signs
        reported_returns = np.full(len(moves), np.inf)
    if (abs(moves - reported_returns) > 1e-3).any():
        name = table.names[returns]
        raise InputError(
            f"{table.path}: {name!r} differs from the moves of {table.names[close]!r}, which may "
            f"be unadjusted. Select the column with {format_option('columns.returns', name)} "
            f"or {format_option('columns.close', table.names[close])}"
        )


def _trades_every_day(timestamps: Timestamps) -> bool:
    """Return whether daily bars cover weekends, as for coins, whose volume unit is ambiguous."""
    dates = pd.DatetimeIndex(pd.unique(timestamps.written)).sort_values()
    return len(dates) > 60 and infer_periods_per_year(dates) == 365


def _read_amounts(parser: NumberParser, column: int) -> np.ndarray:
    amounts = parser.read_column(column, scaled=True)
    if (amounts < 0).any():
        raise parser.table.make_cell_error(column, amounts < 0, "is below zero.")
    return amounts


def _read_wide_table(
    table: RawTable, date: int, timestamps: Timestamps, settings: DataSettings, notes: list[str]
) -> Iterator[pd.DataFrame]:
    """Read a table with one column per asset."""
    parser = NumberParser(table, settings.decimal)
    candidates = [
        n for n in range(len(table.names)) if n != date and not is_row_number_column(table, n)
    ]
    price_columns = [n for n in candidates if parser.has_numbers(n)]
    numeric = set(price_columns)
    tickers = find_column(table, settings, "asset")
    if tickers is not None and (settings.columns.asset or tickers not in price_columns):
        raise make_column_error(table, "close", "found no column of prices or returns")
    if settings.assets:
        selected_assets = {*settings.assets, settings.index}
        price_columns = [
            n for n in price_columns if normalize_identifier(table.names[n]) in selected_assets
        ]
    else:
        for column in candidates:
            name = table.names[column]
            if column not in numeric:
                notes.append(f"The column {name!r} holds no numbers and was left out.")
            elif len(numeric) > 1 and is_counter_column(table, column, timestamps.written):
                notes.append(f"The column {name!r} counts rows or dates and was left out.")
                price_columns.remove(column)
            elif not normalize_identifier(name):
                raise InputError(f"{table.path}: a column of numbers has no name in the header.")
            elif _FIELD_NAME_PATTERN.fullmatch(name) and not normalize_column_name(name).endswith(
                "totalreturn"
            ):
                raise InputError(
                    f"{table.path}: {name!r} does not look like an asset's prices. List the "
                    f"assets with {format_option('assets', '[A,B]')} or, if the table is about "
                    f"one asset, name its closes with {format_option('columns.close', 'NAME')}"
                )
    closes = [_read_closes(parser, column, notes) for column in price_columns]
    if len(closes) >= 4 and not settings.assets and _is_ohlc(*closes[:4]):
        problem = "this looks like one asset's open, high, low and close"
        raise make_column_error(table, "close", problem, table.names[price_columns[3]])
    for column, close in zip(price_columns, closes, strict=True):
        name = table.names[column]
        is_selected = settings.assets or normalize_identifier(name) == settings.index
        if not is_selected and _is_indicator(name, close, table.names):
            raise InputError(
                f"{table.path}, column {name!r}: this looks like an indicator, not an asset's "
                f"prices. Remove it, or list the assets with {format_option('assets', '[A,B]')}"
            )
        yield _make_bars(timestamps, table.names[column], close=close)


def _is_indicator(name: str, values: np.ndarray, header: tuple[str, ...]) -> bool:
    """Return whether a column is a 0/1 flag, a volatility index or a risk-free rate."""
    # RF is also a ticker, so it counts only if it is spelt unlike the upper-case tickers.
    is_rate = name in ("rf", "Rf") and any(map(str.isupper, header))
    is_flag = values[0] in (0, 1) and set(values.tolist()) == {0, 1}
    return is_rate or is_flag or normalize_column_name(name) in _INDICATOR_NAMES


def _is_ohlc(start: np.ndarray, high: np.ndarray, low: np.ndarray, close: np.ndarray) -> bool:
    """Return whether two series cross often between two bounds, unlike distinct assets."""
    is_in_range = (np.maximum(start, close) <= high) & (np.minimum(start, close) >= low)
    crossings = np.count_nonzero(np.diff(close > start))
    return bool(is_in_range.mean() > 0.9 and crossings > max(5, len(close) / 4))


def _read_grouped_table(
    table: RawTable, groups: tuple[str, ...], settings: DataSettings, notes: list[str]
) -> Iterator[pd.DataFrame]:
    """Read yfinance's layout: dates, then a two-level header of field and ticker in any order."""
    closes = {
        normalize_column_name(name) for name in (*CLOSE_NAMES, settings.columns.close) if name
    }
    fields, tickers = groups, table.names
    if closes.isdisjoint(map(normalize_column_name, fields[1:])):
        fields, tickers = tickers, fields
    if closes.isdisjoint(map(normalize_column_name, fields[1:])):
        raise make_column_error(table, "close", "neither row of the header names a close")
    timestamps = read_timestamps(table, 0, settings.date_order)
    by_field = replace(table, names=fields)
    for ticker in dict.fromkeys(tickers[1:]):
        ticker_table = by_field.select_columns(
            [n for n, name in enumerate(tickers) if n and name == ticker]
        )
        if not normalize_identifier(ticker) or find_column(ticker_table, settings, "close") is None:
            raise InputError(f"{table.path}: the header gives no close for the ticker {ticker!r}.")
        yield _read_long_table(ticker_table, timestamps, ticker, settings, notes)
