"""Market-wide series: the benchmark, the risk-free rate and factor returns."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.calendars import DAY, TRADING_DAYS_PER_YEAR, compute_median_gap, is_intraday
from seedproof.harness.market import MAX_UNPRICED_BARS, Market
from seedproof.harness.prices import demo
from seedproof.harness.prices.anomalies import check_closes
from seedproof.harness.prices.auxiliary_table import AuxiliaryTable
from seedproof.harness.prices.bars import format_move_advice
from seedproof.harness.prices.columns import CLOSE_NAMES
from seedproof.harness.prices.settings import (
    ColumnSelectionSettings,
    DataSettings,
    RateSettings,
    SeriesSettings,
)
from seedproof.parsing.cells import normalize_identifier
from seedproof.parsing.option_names import format_option
from seedproof.parsing.tables import normalize_column_name

_ANNUAL_PERCENT_PATTERN = re.compile(r"d(tb|gs)\d.*|tb\dms|dff|fedfunds|effr|sofr|.*(pct|percent)")
"""Matches FRED's yield series, and names that state their unit."""
_FRENCH_MISSING_CODES = (-99.99, -999)
_MAX_RATE_AGE = 45 * DAY
"""The maximum time for which a rate is forward-filled: a monthly series is published late."""
_QUOTED_SERIES_LABELS = ("the index", "the risk-free rate")
"""The columns of `Market.unquoted`."""


def require_quotes(market: Market, split: str, rows: range) -> None:
    """Raise InputError if the index or the risk-free rate has no data in `rows` of `split`."""
    if market.unquoted is None:
        return
    for name, is_missing in zip(_QUOTED_SERIES_LABELS, market.unquoted[rows].T, strict=True):
        if is_missing.any():
            raise InputError(
                f"split.{split}: {name} has no data for "
                f"{_format_date_range(market.dates[rows][is_missing])}. "
                "Provide a series that covers validation and test, change the split, or omit the "
                "series."
            )


def add_index_returns(market: Market, levels: pd.Series, source: Path) -> Market:
    """Add the returns of `levels`. A move on a date without asset prices counts in the next bar."""
    levels, dates = levels.dropna(), market.dates
    if levels.empty or (dates > levels.index[-1]).sum() > MAX_UNPRICED_BARS:
        raise InputError(
            f"{source}: the index {levels.name} has no prices for the last part of the data, which "
            f"ends on {dates[-1]:%Y-%m-%d}, so it cannot serve as a baseline."
        )
    quote_dates = pd.DatetimeIndex(levels.index)
    ends = _align_bar_ends(dates, quote_dates)
    # Bars since the last quote, which allows for holidays that the assets do not keep.
    latest = quote_dates.searchsorted(ends, "right")
    age = np.arange(len(dates)) - latest.searchsorted(latest) + (latest == 0)
    max_age = MAX_UNPRICED_BARS * market.periods_per_year // TRADING_DAYS_PER_YEAR
    is_stale = np.isin(latest, latest[age > max_age]) & (age > 0)
    returns = levels.reindex(ends, method="ffill").pct_change().fillna(0.0)
    return _mark_unquoted(replace(market, index=returns.to_numpy(copy=True)), 0, is_stale)


def add_benchmark(market: Market, settings: DataSettings, selection: SeriesSettings) -> Market:
    table, date = _read_series_table(selection.file, market, settings)
    column = _find_value_column(table, date, selection, "benchmark", *CLOSE_NAMES)
    if (is_invalid := table.read_numbers(column) <= 0).any():
        raise table.make_cell_error(
            column, is_invalid, "is not an index level, which is above zero."
        )
    levels = _read_dated_columns(table, date, [column]).iloc[:, 0].dropna()
    if compute_median_gap(levels.index) > 2 * compute_median_gap(market.dates):
        option = format_option("resample", "month")
        raise table.make_error(
            f"the benchmark has fewer dates than the prices. Add {option} or week."
        )
    _require_closing_dates(table, levels.index)
    format_advice = partial(format_move_advice, settings=settings, can_exclude=False)
    with prefix_errors(table.path):
        closes = levels.to_frame(normalize_identifier(str(levels.name)))
        for note in check_closes(closes, settings.accept_moves, format_advice):
            market = market.with_note(note)
    market = market.with_note(f"The index is {levels.name!r} in {selection.file.name}.")
    return add_index_returns(market, levels, table.path)


def add_risk_free(market: Market, settings: DataSettings, selection: RateSettings) -> Market:
    table, date = _read_series_table(selection.file, market, settings)
    column = _find_value_column(table, date, selection, "risk_free", "rf")
    name, premium = table.names[column], table.find_column("mkt rf")
    unit = selection.unit
    if unit is None and premium is not None:
        unit = (
            "percent" if _is_in_percent(_read_dated_columns(table, date, [premium])) else "fraction"
        )
    elif unit is None and _ANNUAL_PERCENT_PATTERN.fullmatch(
        normalize_column_name(name.replace("%", "pct"))
    ):
        unit = "annual_percent"
    elif unit is None:
        raise table.make_error(
            f"the unit of {name!r} is not known. Write data.risk_free as {{file: {selection.file}, "
            "unit: UNIT}, with annual_percent, annual_fraction, or percent or fraction per row."
        )
    rates = _read_dated_columns(table, date, [column]).iloc[:, 0].dropna()
    rates = rates / (100 if "percent" in unit else 1)
    dates, rate_dates = market.dates, pd.DatetimeIndex(rates.index)
    if len(rates) < 2 or rate_dates[-1] + _MAX_RATE_AGE < dates[-1] or rate_dates[0] > dates[-1]:
        raise table.make_error(f"{name!r} does not reach the last price, on {dates[-1]:%Y-%m-%d}.")
    if unit.startswith("annual"):
        daily = rates / 365
    else:
        # A period's return is earned over the days since the row before it.
        days = (rate_dates[1:] - rate_dates[:-1]) / DAY
        daily = pd.Series(np.log1p(rates.to_numpy()[1:]) / days, rate_dates[:-1])
    if daily.abs().median() * 365 > 1:
        raise table.make_error(f"as {unit}, {name!r} is over 100% a year. Set data.risk_free.unit.")
    latest = rate_dates.searchsorted(dates, "right") - 1
    is_stale = dates - rate_dates[latest] > max(_MAX_RATE_AGE, 1.5 * compute_median_gap(rate_dates))
    market = _mark_unquoted(market, 1, (latest < 0) | is_stale)
    return _accrue_risk_free(market, daily).with_note(
        f"The risk-free rate is {name!r} in {selection.file.name}, read as "
        f"{unit.replace('_', ' ')}."
    )


def add_demo_risk_free(market: Market) -> Market:
    """Return the demonstration `market` with the Treasury bill rate as its risk-free series."""
    return _accrue_risk_free(market, demo.get_bill_rates() / 365).with_note(demo.RATE_NOTE)


def _accrue_risk_free(market: Market, daily_rates: pd.Series) -> Market:
    log_growth = _accrue_log_growth(daily_rates, market.dates)
    return replace(market, risk_free=np.expm1(np.diff(log_growth, prepend=log_growth[0])))


def add_factors(
    market: Market, settings: DataSettings, selection: ColumnSelectionSettings
) -> Market:
    table, date = _read_series_table(selection.file, market, settings)
    columns = table.select_numeric_columns(selection.columns, date, table.find_column("rf"))
    returns = _read_dated_columns(table, date, columns)
    returns = returns.mask(returns.isin(_FRENCH_MISSING_CODES))
    _require_closing_dates(table, returns.index)
    percent = _is_in_percent(returns)
    growth = pd.DataFrame(np.log1p((returns / (100 if percent else 1)).clip(-0.9999)))
    ends = _align_bar_ends(market.dates, pd.DatetimeIndex(returns.index))
    total, gaps = (
        values.cumsum().reindex(ends).diff() for values in (growth.fillna(0), growth.isna() * 1)
    )
    factors = np.expm1(total.where(gaps == 0).to_numpy())
    if np.isnan(factors).all():
        raise table.make_error(
            "no bar starts and ends on dates of the factors. Daily bars need daily factors; for "
            "monthly ones, set data.resample to month."
        )
    return replace(market, factors=factors, factor_names=tuple(returns.columns)).with_note(
        f"The factors in {selection.file.name} are read as {'percent' if percent else 'fractions'}."
    )


def _align_bar_ends(dates: pd.DatetimeIndex, quote_dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Map each month's last trading day to its last day, if `quote_dates` are month ends."""
    if not (quote_dates.is_month_end.all() and compute_median_gap(dates) > 20 * DAY):
        return dates
    month_ends = dates + pd.offsets.MonthEnd(0)
    return dates.where(month_ends - dates > 4 * DAY, month_ends)


def _require_closing_dates(table: AuxiliaryTable, quote_dates: pd.Index) -> None:
    """Reject a mix of conventions: Yahoo dates a monthly bar at its first day, not at its close."""
    if (
        table.market.dates.is_month_start.all()
        and not pd.DatetimeIndex(quote_dates).is_month_start.all()
    ):
        raise table.make_error(
            "the prices are dated at the first of each month and this series is not, so the two "
            "may be a month apart. Date the prices at their closes."
        )


def _mark_unquoted(market: Market, series: int, is_missing: np.ndarray) -> Market:
    """Record `[dates]` where one of `_QUOTED_SERIES_LABELS` has no data."""
    if not is_missing.any():
        return market
    unquoted = np.zeros((len(is_missing), len(_QUOTED_SERIES_LABELS)), bool)
    unquoted[:, series] = is_missing
    if market.unquoted is not None:
        unquoted |= market.unquoted
    return replace(market, unquoted=unquoted).with_note(
        f"{_QUOTED_SERIES_LABELS[series].capitalize()} has no data for "
        f"{_format_date_range(market.dates[is_missing])}. "
        "It keeps its last quote there, and earns nothing before its first."
    )


def _format_date_range(dates: pd.DatetimeIndex) -> str:
    return f"{len(dates):,} bars between {dates[0]:%Y-%m-%d} and {dates[-1]:%Y-%m-%d}"


def _read_series_table(
    file: Path, market: Market, settings: DataSettings
) -> tuple[AuxiliaryTable, int]:
    """Read a table and find its date column, which is unnamed in Ken French's files."""
    table = AuxiliaryTable.from_file(file, market, settings)
    unnamed = not table.names[0] and table.find_column("date") is None
    return table, 0 if unnamed else table.find_date_column()


def _find_value_column(
    table: AuxiliaryTable, date: int, selection: SeriesSettings, key: str, *default_names: str
) -> int:
    if selection.column:
        return table.require_column(selection.column)
    if (column := table.find_column(*default_names)) is not None:
        return column
    if len(columns := table.parser.find_numeric_columns(date)) != 1:
        names = ", ".join(table.names[column] for column in columns[:12]) or "none"
        raise table.make_error(
            f"its columns of numbers are {names}. Write data.{key} as "
            f"{{file: {selection.file}, column: NAME}}."
        )
    return columns[0]


def _read_dated_columns(table: AuxiliaryTable, date: int, columns: list[int]) -> pd.DataFrame:
    """Read `[dates, columns]` values, sorted by date."""
    times = table.read_times(date)
    if not is_intraday(table.market.dates) and times.normalize().nunique() == times.nunique():
        times = times.normalize()
    values = {table.names[column]: table.read_numbers(column) for column in columns}
    for column in columns:
        first = table.find_unique_rows(column, [times.to_numpy()], values[table.names[column]])
    return pd.DataFrame(values, times)[first].sort_index()


def _is_in_percent(returns: pd.DataFrame) -> bool:
    """Infer the unit: every factor's median move is below 10%, and some factor's is above 0.1%."""
    return bool(returns.abs().median().max() > 0.1)


def _accrue_log_growth(daily: pd.Series, dates: pd.DatetimeIndex) -> np.ndarray:
    """Compute `[dates]` cumulative log growth. Each daily rate applies until the next quote."""
    starts = pd.DatetimeIndex(daily.index)
    days, bar_days = (np.asarray((values - dates[0]) / DAY) for values in (starts, dates))
    days = np.append(days, max(days[-1], bar_days[-1]) + 1)
    return np.interp(bar_days, days, np.append(0, np.cumsum(daily.to_numpy() * np.diff(days))))
