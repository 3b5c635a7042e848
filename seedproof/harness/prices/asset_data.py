"""Point-in-time joins of per-asset data other than prices.

Each `add_*` function returns the market with one more kind of data.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.harness.calendars import DAY
from seedproof.harness.features.fundamentals import EARNINGS_FIELDS, EARNINGS_ONLY
from seedproof.harness.market import Market
from seedproof.harness.prices.auxiliary_table import AuxiliaryTable
from seedproof.harness.prices.columns import ASSET_NAMES, CAP_NAMES, RETURN_NAMES
from seedproof.harness.prices.settings import (
    DEFAULT_DELISTING_POLICY,
    DELISTING_RETURNS_BY_POLICY,
    ColumnSelectionSettings,
    DataSettings,
)
from seedproof.parsing.cells import convert_to_text, read_flags, read_identifiers
from seedproof.parsing.tables import DATE_NAMES, check_size

FUNDAMENTAL_FIELDS = (
    *("revenue", "gross_profit", "operating_income", "net_income", "operating_cash_flow"),
    *("free_cash_flow", "total_assets", "book_equity", "total_debt", "market_cap"),
    *("eps_estimate", "eps_actual"),
)
MAX_SIGNAL_CELLS = 500_000_000
MAX_FILINGS = 1_000
"""The maximum number of filings per company."""
_OPEN_END_PATTERN = r"^9999\D?12\D?31|\D9999$"
"""Databases end an open membership interval in the year 9999."""
_PLACEHOLDER_SECTORS = ("unknown", "unclassified", "not available", "missing", "delisted")
"""Vendors assign these to delisted companies, so as sectors they would leak future delistings."""
_AVAILABLE_DATE_NAMES = ("available date", "snapshot date", "start date", *DATE_NAMES)


def add_membership(market: Market, settings: DataSettings, file: Path) -> Market:
    table = AuxiliaryTable.from_file(file, market, settings)
    start_column = table.require_column("start_date", "start")
    end_column = table.require_column("end_date", "end")
    starts = table.read_times(start_column).to_numpy()
    is_open = convert_to_text(table.cells[end_column]).str.contains(_OPEN_END_PATTERN).to_numpy()
    has_end = table.find_filled_rows(end_column) & ~is_open
    ends = np.full_like(starts, (market.dates[-1] + DAY).to_datetime64())
    if has_end.any():
        ends[has_end] = table.select_rows(has_end).read_times(end_column)
    if (is_invalid := has_end & (ends < starts)).any():
        raise table.make_cell_error(end_column, is_invalid, "is before the start date of that row.")
    tickers = table.read_tickers()
    names = pd.Index(market.assets)
    if not settings.assets:
        names = names.append(tickers.categories.difference(names))
    columns = names.get_indexer(tickers.categories)[tickers.codes]
    spans = market.dates.searchsorted(starts), market.dates.searchsorted(ends)
    is_member = np.zeros((len(market.dates), len(names)), bool)
    for column, start, end in zip(columns, *spans, strict=True):
        if column >= 0:
            is_member[start:end, column] = True
    universe, unpriced = np.hsplit(is_member, [len(market.assets)])
    if not (universe & market.priced).any():
        raise table.make_error(
            "no membership interval covers a date on which its ticker has a price."
        )
    return replace(market, universe=universe.copy(), unpriced_members=unpriced.sum(1))


def add_sectors(market: Market, settings: DataSettings, files: tuple[Path, ...]) -> Market:
    codes: dict[str, int] = {}
    has_dates = False
    dated, undated = (np.full(market.returns.shape, np.nan) for _ in range(2))
    for file in files:
        table = AuxiliaryTable.from_file(file, market, settings)
        column = table.require_column("sector", "gics sector", "gsector")
        text = convert_to_text(table.cells[column]).str.lower()
        placeholder = text.isin(_PLACEHOLDER_SECTORS).to_numpy()
        table = table.select_rows(table.find_filled_rows(column) & ~placeholder)
        if table.cells.empty:
            raise table.make_error("the column of sectors is empty.")
        labels = pd.Series(read_identifiers(table, column)).astype("str").str.title()
        for label in sorted(labels.unique()):
            codes.setdefault(label, len(codes))
        date = table.find_column(*_AVAILABLE_DATE_NAMES)
        has_dates |= date is not None
        before_first_bar = pd.DatetimeIndex([market.dates[0] - DAY]).repeat(len(labels))
        times = before_first_bar if date is None else table.read_times(date)
        sector_codes = table.forward_fill_values(
            column, labels.map(codes).to_numpy(float), times, table.read_asset_indices()
        )
        destination = undated if date is None else dated
        np.copyto(destination, sector_codes, where=np.isnan(destination))
    sectors = dated
    if settings.backfill_sectors or not has_dates:
        sectors = pd.DataFrame(dated).bfill().fillna(pd.DataFrame(undated)).to_numpy()
    if (filled := np.isnan(dated) & ~np.isnan(sectors) & market.member).any():
        years = market.dates[filled.any(1)].year
        market = market.with_note(
            f"Sectors are back-filled from a later or undated record for "
            f"{filled.sum() / market.member.sum():.0%} of members' bars, between {years[0]} and "
            f"{years[-1]}: there they are not point in time."
            if has_dates
            else "Sectors have no dates, so each is taken to be constant over the whole period."
        )
    elif not settings.backfill_sectors and not np.isnan(undated).all():
        market = market.with_note("Undated sectors are left out, because dated ones are given.")
    if np.isnan(sectors).all():
        return market.with_note("Sectors are left out: none is dated before the last price.")
    sectors = np.nan_to_num(sectors, nan=-1).astype("int16")
    return replace(market, sectors=np.ascontiguousarray(sectors), sector_names=tuple(codes))


def add_caps(market: Market, settings: DataSettings, file: Path) -> Market:
    return replace(market, caps=_read_caps(market, settings, file))


def add_company_caps(market: Market, settings: DataSettings, file: Path) -> Market:
    return replace(market, company_caps=_read_caps(market, settings, file))


def _read_caps(market: Market, settings: DataSettings, file: Path) -> np.ndarray:
    table = AuxiliaryTable.from_file(file, market, settings)
    column = table.require_column("market_cap", *CAP_NAMES)
    if ((caps := table.read_numbers(column)) < 0).any():
        raise table.make_cell_error(column, caps < 0, "is below zero.")
    times = table.read_times(table.find_date_column())
    return table.forward_fill_values(column, caps, times, table.read_asset_indices())


def add_delistings(market: Market, settings: DataSettings, file: Path) -> Market:
    """Compound each delisting return into its bar, at whose end the holding becomes cash."""
    table = AuxiliaryTable.from_file(file, market, settings, may_be_empty=True)
    date = table.require_column(*DATE_NAMES)
    column = table.require_column(*RETURN_NAMES, "delisting return")
    if table.cells.empty:
        return market.with_note(f"Delisting returns: {file.name} lists none.")
    reported = table.read_numbers(column)
    times, assets = table.read_times(date), table.read_asset_indices()
    if (reported < -1).any():
        raise table.make_cell_error(
            column, reported < -1, "is a loss of over 100%. Write -0.3 for -30%."
        )
    rows = table.find_available_rows(times)
    table.find_unique_rows(date, [np.asarray(table.read_tickers())], times.to_numpy())
    is_used = table.find_unique_rows(column, [np.asarray(table.read_tickers())], reported)
    is_used &= (assets >= 0) & (rows < len(market.dates))
    if (is_invalid := is_used & (rows < market.find_last_priced_rows()[assets])).any():
        raise table.make_cell_error(
            date, is_invalid, "is a delisting, but the asset has later prices."
        )
    rows, assets, reported = rows[is_used], assets[is_used], reported[is_used]
    assumed = DELISTING_RETURNS_BY_POLICY[settings.delisting_policy]
    returns, universe = market.returns.copy(), market.universe.copy()
    returns[rows, assets] += np.nan_to_num(reported, nan=assumed) * (1 + returns[rows, assets])
    universe[:, assets] &= np.arange(len(universe))[:, None] < rows
    note = _format_delisting_note(table, is_used, reported)
    return replace(market, returns=returns, universe=universe).with_note(note)


def _format_delisting_note(table: AuxiliaryTable, is_used: np.ndarray, reported: np.ndarray) -> str:
    """Format the report note. An import has already filled and flagged its unknown returns."""
    policy, unknown = table.settings.delisting_policy, np.isnan(reported)
    flag, name = table.find_column("assumed"), table.find_column("policy")
    if flag is None or name is None:
        origin = f"set to {DELISTING_RETURNS_BY_POLICY[policy]:.0%} (policy {policy})"
    else:
        import_policy = ", ".join(sorted(set(convert_to_text(table.cells[name]))))
        if unknown.any() or policy != DEFAULT_DELISTING_POLICY:
            raise table.make_error(
                f"its unknown returns were filled on import, under policy {import_policy}. Fill "
                "every return and omit data.delisting_policy, or run "
                "`seedproof data wrds-import` again with --delisting."
            )
        unknown = read_flags(table, flag)[is_used] == 1
        origin = f"filled on import (policy {import_policy})"
    filled = unknown.sum()
    given_count = len(reported) - filled
    return f"Delisting returns: {given_count:,} given, and {filled:,} unknown and {origin}."


def add_fundamentals(market: Market, settings: DataSettings, file: Path) -> Market:
    table = AuxiliaryTable.from_file(file, market, settings)
    ends, assets = (
        table.read_times(table.require_column("period_end")),
        table.read_asset_indices(),
    )
    available_dates = _read_available_dates(table, table.require_column("available_date"), ends)
    earnings_dates = available_dates.copy()
    earnings_column = table.find_column("earnings_available_date")
    if earnings_column is not None and (dated := table.find_filled_rows(earnings_column)).any():
        earnings_dates[dated] = _read_available_dates(
            table.select_rows(dated), earnings_column, ends[dated]
        )
    first_dates = pd.DatetimeIndex(np.minimum(available_dates, earnings_dates))
    is_used = (assets >= 0) & (table.find_available_rows(first_dates) < len(market.dates))
    keys = [np.asarray(table.read_tickers()), ends.to_numpy(), available_dates]
    figures = {}
    for name in (*FUNDAMENTAL_FIELDS, "sue"):
        if (column := table.find_column(name)) is not None:
            values = table.read_numbers(column)
            is_used &= table.find_unique_rows(column, keys, values)
            if np.isfinite(values[is_used]).any():
                figures[name] = values
    if not figures:
        raise table.make_error(
            f"it has none of {', '.join(FUNDAMENTAL_FIELDS)} by the time of the last price."
        )
    filing_count = int(np.bincount(assets[is_used]).max())
    check_size(table.path, filing_count, MAX_FILINGS, "rows for one ticker")
    days = ends.to_numpy("datetime64[D]").astype(int)
    reports = pd.DataFrame(
        {"known": available_dates, "asset": assets, "period_end": days, **figures}
    )[is_used]
    if earnings_column is not None:
        reports = _split_reports(reports, earnings_dates[is_used])
    reports = reports.sort_values(["known", "asset", "period_end"])
    rows = table.find_available_rows(pd.DatetimeIndex(reports.pop("known")))
    filings = np.column_stack([rows, reports.to_numpy(float)])[rows < len(market.dates)]
    return replace(market, filings=filings, filing_names=tuple(reports.columns[2:]))


def _read_available_dates(table: AuxiliaryTable, column: int, ends: pd.DatetimeIndex) -> np.ndarray:
    available_dates = table.read_times(column)
    if (is_invalid := available_dates <= ends).any():
        raise table.make_cell_error(
            column,
            is_invalid,
            "is not after period_end. Give the date on which the report was published.",
        )
    return available_dates.to_numpy()


def _split_reports(reports: pd.DataFrame, earnings_dates: np.ndarray) -> pd.DataFrame:
    """Split a report whose earnings and statements have different dates into two filings."""
    earnings = reports.columns.intersection(list(EARNINGS_FIELDS))
    accounts = reports.columns[3:].difference(earnings)
    available_dates = reports["known"].to_numpy()
    complete = reports.assign(known=np.maximum(available_dates, earnings_dates))
    accounts_only = reports[available_dates < earnings_dates].drop(columns=earnings)
    earnings_only = reports.assign(known=earnings_dates)[earnings_dates < available_dates]
    parts = [complete, accounts_only, earnings_only.drop(columns=accounts)]
    return pd.concat(
        part.assign(**{EARNINGS_ONLY: flag}) for part, flag in zip(parts, (0, 0, 1), strict=True)
    )


def add_signals(
    market: Market, settings: DataSettings, files: tuple[ColumnSelectionSettings, ...]
) -> Market:
    signals: dict[str, np.ndarray] = {}
    for selection in files:
        table = AuxiliaryTable.from_file(selection.file, market, settings)
        date = table.find_date_column()
        names = [table.find_column(name) for name in ASSET_NAMES]
        is_market_wide = all(name is None for name in names)
        times = table.read_times(date)
        assets = np.zeros(len(times), int) if is_market_wide else table.read_asset_indices()
        columns = table.select_numeric_columns(selection.columns, date, *names)
        for column in range(len(table.names)) if is_market_wide else ():
            text = convert_to_text(table.cells[column]).str.upper()
            if text.isin(market.assets).mean() > 0.5:
                name = table.names[column]
                raise table.make_error(f"{name!r} seems to hold tickers. Name that column ticker.")
        size = (len(signals) + len(columns)) * market.returns.size
        check_size(table.path, size, MAX_SIGNAL_CELLS, "dates times assets times features")
        for column in columns:
            if (name := table.names[column]) in signals:
                raise table.make_error(f"there is already a feature named {name!r}.")
            values = table.forward_fill_values(
                column, table.read_numbers(column), times, assets
            ).astype("float32")
            signals[name] = (
                np.broadcast_to(values[:, :1], values.shape) if is_market_wide else values
            )
    stacked = np.stack(list(signals.values()), axis=1)
    return replace(market, signals=stacked, signal_names=tuple(signals)).with_note(
        f"Your own features are taken to be known at the close of their date: {', '.join(signals)}."
    )
