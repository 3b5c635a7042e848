"""Loading of a market from the `data:` section of a parameter file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from seedproof.errors import InputError
from seedproof.harness.calendars import format_time, infer_periods_per_year, list_calendar_warnings
from seedproof.harness.market import MAX_UNPRICED_BARS, Market
from seedproof.harness.prices import asset_data, demo, market_series, survivorship
from seedproof.harness.prices.bars import (
    check_moves,
    check_prices,
    convert_returns_to_closes,
    drop_duplicate_bars,
    exclude_bars,
    normalize_times,
    resample_bars,
    resolve_volume_unit,
)
from seedproof.harness.prices.columns import find_ticker_spellings
from seedproof.harness.prices.layouts import read_bars
from seedproof.harness.prices.settings import DataSettings
from seedproof.parsing.table_files import (
    MAX_TABLE_BYTES,
    TABLE_SUFFIXES,
    count_content_bytes,
    get_table_stem,
    read_table,
)
from seedproof.parsing.tables import check_size, normalize_column_name

MAX_PANEL_CELLS = 100_000_000
"""The maximum number of dates times assets."""
_AUXILIARY_JOINS: dict[str, Callable[[Market, DataSettings, Any], Market]] = {
    "membership": asset_data.add_membership,
    "delistings": asset_data.add_delistings,
    "sectors": asset_data.add_sectors,
    "caps": asset_data.add_caps,
    "company_caps": asset_data.add_company_caps,
    "fundamentals": asset_data.add_fundamentals,
    "features": asset_data.add_signals,
    "benchmark": market_series.add_benchmark,
    "risk_free": market_series.add_risk_free,
    "factors": market_series.add_factors,
}


def load_market(settings: DataSettings) -> Market:
    """Read, validate and align the files of a market.

    Parameters
    ----------
    settings : DataSettings
        The files and how to read them. ``DataSettings()`` selects the demonstration data.

    Returns
    -------
    Market
        Dates are ascending and assets are sorted by name.

    Raises
    ------
    InputError
        If a file is unreadable or ambiguous, or contains a price error.
    """
    market = _load_prices(settings)
    for key, join in _AUXILIARY_JOINS.items():
        if files := getattr(settings, key):
            market = join(market, settings, files)
    if settings.uses_demo_risk_free:
        market = market_series.add_demo_risk_free(market)
    return survivorship.apply_survivor_policy(market, settings.survivor_fields)


def _load_prices(settings: DataSettings) -> Market:
    notes: list[str] = []
    spellings: dict[str, str] = {}
    if settings.prices is None:
        source, name = Path(demo.DEMO_NAME), demo.DEMO_NAME
        settings = settings.model_copy(update={"index": settings.index or demo.DEMO_INDEX})
        notes += demo.DEMO_NOTES
        bars = demo.load_demo_bars()
    else:
        source = settings.root / settings.prices
        name = get_table_stem(source.resolve())
        bars = resolve_volume_unit(
            _read_price_files(settings, source, notes, spellings), source, notes
        )
    bars = normalize_times(_select_assets(bars, settings, source), settings, source)
    if "return" in bars:
        bars = convert_returns_to_closes(drop_duplicate_bars(bars, source))
    bars = exclude_bars(bars, settings, source, notes)
    check_prices(bars, settings, source, spellings)
    bars = drop_duplicate_bars(bars, source)
    notes += check_moves(bars, settings, source, spellings)
    if settings.resample:
        bars = resample_bars(bars, settings.resample)
    panels = _pivot_bars(bars, source)
    del bars  # They are as large as the market that is about to be built.
    return _build_market(panels, settings, source, name, notes)


def _read_price_files(
    settings: DataSettings, source: Path, notes: list[str], spellings: dict[str, str]
) -> pd.DataFrame:
    """Read all bars. `spellings` receives each ticker as the files write it, for messages."""
    files = settings.list_price_files()
    if not files:
        raise InputError(
            f"{source}: the directory has no file that ends in {', '.join(TABLE_SUFFIXES)}."
        )
    byte_count = 0
    for file in files if len(files) > 1 else ():  # read_table checks a single file.
        byte_count += count_content_bytes(file) if file.is_file() else 0
        check_size(source, byte_count, MAX_TABLE_BYTES, "bytes")
    parts: list[pd.DataFrame] = []
    for file in files:
        table = read_table(file, encoding=settings.encoding)
        parts += read_bars(table, settings, notes)
        spellings |= find_ticker_spellings(table, settings)
        del table  # Its memory is released below.
    if not parts:
        asset_text = f" for {', '.join(settings.assets)}" if settings.assets else ""
        raise InputError(f"{source}: found no column of prices{asset_text}.")
    for name, kind in (("member", "membership"), ("return", "returns")):
        if len({name in part for part in parts}) > 1:
            raise InputError(f"{source}: some files have a {kind} column and others do not.")
    # Arrow keeps the memory of the tables that it read, and NumPy cannot use it.
    pa.default_memory_pool().release_unused()
    assets = union_categoricals([part.pop("asset") for part in parts], sort_categories=True)
    return pd.concat(parts, ignore_index=True).assign(asset=assets)


def _select_assets(bars: pd.DataFrame, settings: DataSettings, source: Path) -> pd.DataFrame:
    available = bars["asset"].cat.categories
    index = [settings.index] if settings.index else []
    for key, names in {"assets": settings.assets, "index": index}.items():
        if unknown := [name for name in names if name not in available]:
            raise InputError(
                f"{source}: data.{key} names {', '.join(unknown)}, for which there are no prices. "
                f"The available tickers are {_format_names(available)}."
            )
    if not settings.assets:
        return bars
    bars = bars[bars["asset"].isin([*settings.assets, *index])].reset_index(drop=True)
    return bars.assign(asset=bars["asset"].cat.remove_unused_categories())


def _format_names(names: pd.Index) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def _pivot_bars(bars: pd.DataFrame, source: Path) -> dict[str, pd.DataFrame]:
    """Pop each value column of `bars` into a `[dates, assets]` panel."""
    rows, dates = pd.factorize(bars["time"], sort=True)
    assets = bars["asset"].cat.categories
    check_size(source, len(dates) * len(assets), MAX_PANEL_CELLS, "dates times assets")
    panels = {}
    rows *= len(assets)
    rows += bars["asset"].cat.codes.to_numpy()
    for name in bars.columns.difference(["time", "day", "asset"]):
        values = np.full((len(dates), len(assets)), np.nan, dtype=bars[name].to_numpy().dtype)
        values.ravel()[rows] = bars.pop(name).to_numpy()
        panels[name] = pd.DataFrame(values, dates, assets, copy=False)
    return panels


def _reject_misspelt_tickers(priced: pd.DataFrame, source: Path) -> None:
    """Refuse a ticker such as `KO.` whose only price fills a gap in the prices of `KO`."""
    counts = priced.sum()
    established = {normalize_column_name(name): name for name in counts.index[counts > 1]}
    for name in counts.index[counts == 1]:
        time, match = priced[name].idxmax(), established.get(normalize_column_name(name))
        if match is not None and not priced.loc[time, match]:
            raise InputError(
                f"{source}: the ticker {name!r} has a price only on "
                f"{format_time(pd.Timestamp(time))}, when {match!r} has none. Correct its spelling."
            )


def _build_market(
    panels: dict[str, pd.DataFrame],
    settings: DataSettings,
    source: Path,
    name: str,
    notes: list[str],
) -> Market:
    closes = panels["close"]
    priced = closes.notna()
    if len(unpriced := closes.columns[~priced.any()]):
        notes.append(f"Omitted because they have no price: {_format_names(unpriced)}.")
    if len(single_priced := closes.columns[priced.sum() == 1]):
        notes.append(
            f"Only one price, as a misspelt ticker would have: {_format_names(single_priced)}."
        )
    _reject_misspelt_tickers(priced, source)
    if settings.index:
        priced[settings.index] = False
    rows, columns = priced.any(axis=1), priced.any()
    if not (priced.sum() > 1).any():
        raise InputError(
            f"{source}: no asset has prices on two dates, so there are no returns. "
            f"The assets found are {_format_names(closes.columns)}."
        )
    dates = pd.DatetimeIndex(closes.index[rows])

    def drop_unpriced(panel: pd.DataFrame) -> pd.DataFrame:
        return panel if rows.all() and columns.all() else panel.loc[rows, columns]

    def convert_to_array(panel: pd.DataFrame | None) -> np.ndarray | None:
        if panel is None or panel.isna().all(axis=None):
            return None
        return np.array(drop_unpriced(panel), order="C")

    universe = None
    if "member" in panels:
        # A row that is absent for a holiday does not put an asset out of the index.
        universe = convert_to_array(panels.pop("member").ffill(limit=MAX_UNPRICED_BARS) == 1)
        if universe is None or not universe.any():
            raise InputError(f"{source}: the membership column is false for every asset and date.")
    ranges: dict[str, Any] = {
        field: convert_to_array((panels[field] / closes).astype("float32"))
        for field in ("high", "low")
        if field in panels
    }
    if (periods := settings.periods_per_year) is None:
        periods = infer_periods_per_year(dates)
        notes += list_calendar_warnings(dates, periods)
    market = Market.from_prices(
        drop_unpriced(closes),
        universe,
        periods_per_year=periods,
        volume=convert_to_array(panels.get("volume")),
        caps=convert_to_array(panels.get("cap")),
        name=name,
        notes=tuple(dict.fromkeys(notes)),
        **ranges,
    )
    if settings.index:
        return market_series.add_index_returns(market, closes[settings.index], source)
    return market
