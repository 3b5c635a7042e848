"""Cleaning of bars: time normalisation, exclusion, validation and resampling.

`bars` is the frame that `layouts.read_bars` yields. `source` is its path, for error messages.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.calendars import format_time, is_intraday
from seedproof.harness.prices.anomalies import (
    TOTAL_LOSS,
    PriceError,
    find_series_errors,
    reject_errors,
)
from seedproof.harness.prices.settings import CALENDAR_FREQUENCIES, DataSettings
from seedproof.parsing.option_names import format_option

PRICE_RANGE = (1e-15, 1e15)
"""Wide enough for any coin or currency, and narrow enough that no return overflows."""
MAX_VALUE_TRADED = 1e13
"""An upper bound on any coin's daily value traded, in any currency."""


def normalize_times(bars: pd.DataFrame, settings: DataSettings, source: Path) -> pd.DataFrame:
    """Replace `written` and `utc` by the trading `day` and the bar's `time`.

    A daily bar's time is its day. An intraday bar's is in UTC if the file gives a zone.
    """
    local, utc = bars["written"], bars["utc"]
    bars, has_offset = bars.drop(columns=["written", "utc"]), utc.notna()
    if not has_offset.any() and not is_intraday(pd.DatetimeIndex(local)):
        return bars.assign(day=local, time=local)
    time = utc.fillna(local)
    market_time = local
    if settings.timezone:
        converted = utc.dt.tz_localize("UTC").dt.tz_convert(settings.timezone).dt.tz_localize(None)
        market_time = converted.fillna(local)
    bars = bars.assign(day=market_time.dt.normalize(), time=time)
    counts = bars.groupby("asset")[["time", "day"]].nunique()
    intraday = counts["time"] > 1.5 * counts["day"]
    if not intraday.any():
        day = _resolve_trading_days(bars, local, utc, settings, source)
        return bars.assign(day=day, time=day)
    daily = (counts["time"] == counts["day"]) & (counts["day"] > 2)
    if daily.any() and settings.resample not in CALENDAR_FREQUENCIES:
        raise InputError(
            f"{source}: {intraday.idxmax()} has intraday bars and {daily.idxmax()} daily ones. "
            f"Add {format_option('resample', 'day')}"
        )
    if has_offset.any() and not has_offset.all():
        raise InputError(
            f"{source}: {_describe_first_bar(bars[~has_offset])} has no UTC offset, unlike other "
            "bars. Give an offset for all bars or for none."
        )
    return bars


def _resolve_trading_days(
    bars: pd.DataFrame, local: pd.Series, utc: pd.Series, settings: DataSettings, source: Path
) -> pd.Series:
    """Return each bar's day. Timestamps that are always midnight, local or UTC, are plain dates."""
    day, undecided = bars["day"], pd.Series(True, bars.index)
    for timestamp in (utc, local):
        midnight = (timestamp == timestamp.dt.normalize()).groupby(bars["asset"]).transform("all")
        day, undecided = day.mask(midnight, timestamp), undecided & ~midnight
    weekdays = day[undecided & utc.notna()].dt.day_name()
    if not settings.timezone and (weekdays == "Sunday").sum() > 1 and "Friday" not in set(weekdays):
        raise InputError(
            f"{source}: the daily bars fall on Sundays but never on Fridays, which suggests a time "
            "zone conversion. Give the market's time zone, for example "
            f"{format_option('timezone', 'Asia/Tokyo')}"
        )
    return day


def resolve_volume_unit(bars: pd.DataFrame, source: Path, notes: list[str]) -> pd.DataFrame:
    """Resolve a coin's volume unit: money at Yahoo and CoinMarketCap, but coins at exchanges."""
    if "quoted" not in bars:
        return bars
    if not (bars.groupby("asset")["volume"].quantile(0.9) > MAX_VALUE_TRADED).any():
        raise InputError(
            f"{source}: the market trades every day, and vendors give such volume either in money "
            "(Yahoo, CoinMarketCap) or in units (exchanges). Specify the unit with "
            f"{format_option('columns.value_traded', 'volume')} or "
            f"{format_option('columns.volume', 'volume')}"
        )
    notes.append("Volume is read as money: as units, it would be more than any market trades.")
    return bars.assign(volume=bars["quoted"].fillna(bars["volume"])).drop(columns="quoted")


def convert_returns_to_closes(bars: pd.DataFrame) -> pd.DataFrame:
    """Replace `return` by closes. An empty row just before an asset's first return is its start."""
    bars = bars.sort_values("time", ignore_index=True)
    has_return = bars["return"].notna()
    return_count = has_return.groupby(bars["asset"]).cumsum()
    start = (return_count == 0) & (return_count.groupby(bars["asset"]).shift(-1) == 1)
    # After a total loss the close must stay above zero, as every close does.
    growth = (1 + bars["return"]).clip(lower=TOTAL_LOSS).mask(start, 1.0)
    return bars.drop(columns="return").assign(close=growth.groupby(bars["asset"]).cumprod())


def exclude_bars(
    bars: pd.DataFrame, settings: DataSettings, source: Path, notes: list[str]
) -> pd.DataFrame:
    """Mask the bars that `data.exclude` names, and list them in `notes`."""
    is_excluded = np.zeros(len(bars), dtype=bool)
    for asset, periods in sorted(settings.exclude.items()):
        rows = np.flatnonzero(bars["asset"] == asset)
        for text in periods:
            period = pd.Period(text)
            is_in_period = bars["time"].iloc[rows].between(period.start_time, period.end_time)
            if not is_in_period.any():
                raise InputError(
                    f"{source}: data.exclude names {asset} on {text}: no such bar. Correct or "
                    "remove that entry."
                )
            is_excluded[rows[is_in_period]] = True
        notes.append(f"Bars of {asset} excluded on request: {', '.join(periods)}.")
    if not is_excluded.any():
        return bars
    values = bars.columns.difference(["time", "day", "asset", "member"])
    return bars.assign(**{name: bars[name].mask(is_excluded) for name in values})


def check_prices(
    bars: pd.DataFrame, settings: DataSettings, source: Path, spellings: Mapping[str, str]
) -> None:
    """Reject returns passed as prices, and prices outside `PRICE_RANGE`."""
    close = bars["close"]
    if ((close < 0).sum() > max(1, close.count() / 5)) or _are_growth_factors(bars):
        raise InputError(
            f"{source}: the values look like returns, not prices. Give adjusted closes, the "
            "running product of 1 + return, or a long table with the columns date, ticker, return."
        )
    invalid_bars = bars[(bars["close"] < PRICE_RANGE[0]) | (bars["close"] > PRICE_RANGE[1])]
    if len(invalid_bars):
        bar = invalid_bars.sort_values(["time", "asset"]).iloc[0]
        remainder = (
            f" (and {len(invalid_bars) - 1:,} more like it)" if len(invalid_bars) > 1 else ""
        )
        rule = "Prices must be above zero" if bar["close"] <= 0 else "That cannot be a price"
        option = _format_period_option("exclude", settings.exclude, bar["asset"], bar["time"])
        raise InputError(
            f"{source}: {_describe_first_bar(invalid_bars)} closes at {bar['close']:g}{remainder}. "
            f"{rule}. "
            f"{_format_spelling(bar['asset'], spellings)}Correct it, or exclude it with {option}"
        )


def check_moves(
    bars: pd.DataFrame, settings: DataSettings, source: Path, spellings: Mapping[str, str]
) -> list[str]:
    """Reject the errors that `anomalies` detects, and return the note on accepted ones."""
    if settings.accept_moves == "all":
        return []
    errors = list(_find_bar_errors(bars))
    with prefix_errors(source):
        return reject_errors(
            errors,
            settings.accept_moves,
            lambda error: (
                _format_spelling(error.asset, spellings) + format_move_advice(error, settings)
            ),
        )


def _format_spelling(asset: str, spellings: Mapping[str, str]) -> str:
    return f"The file spells it {spellings[asset]!r}. " if asset in spellings else ""


def format_move_advice(
    error: PriceError, settings: DataSettings, *, can_exclude: bool = True
) -> str:
    """Format the advice to correct, exclude or accept `error` through the data settings."""
    accepted = {} if settings.accept_moves == "all" else settings.accept_moves
    repair = "Correct the values."
    if can_exclude and error.kind in ("bad_tick", "missing_code"):
        option = _format_period_option("exclude", settings.exclude, error.asset, error.time)
        repair = f"Correct it, or exclude it with {option}"
    option = _format_period_option("accept_moves", accepted, error.asset, error.time)
    return f"{repair}\nIf the move is real, accept it with {option}"


def _format_period_option(
    key: str, periods: Mapping[str, Sequence[str]], asset: str, time: pd.Timestamp
) -> str:
    # --set replaces the whole mapping, so the advice keeps what is already in it.
    extended = {**periods, asset: [*periods.get(asset, ()), format_time(time)]}
    return format_option(key, json.dumps(extended, ensure_ascii=False))


def _find_bar_errors(bars: pd.DataFrame) -> Iterator[PriceError]:
    end_time = bars["time"].max()
    columns = ["time", "close", *(["volume"] if "volume" in bars else [])]
    selected = bars[columns]
    for asset, rows in bars.groupby("asset").indices.items():
        series = selected.take(np.asarray(rows)).set_index("time").sort_index()
        yield from find_series_errors(str(asset), series["close"], end_time, series.get("volume"))


def _are_growth_factors(bars: pd.DataFrame) -> bool:
    """Return whether the values are 1 + return: near 1 and, unlike prices, not autocorrelated."""
    close = bars["close"]
    median = close[:: 1 + len(close) // 100_000].dropna().median()
    if not 0.97 < median < 1.03 or close.count() < 50 * bars["asset"].nunique():
        return False
    by_asset = bars.dropna(subset="close").sort_values("time").groupby("asset")["close"]
    return bool((by_asset.diff().groupby(bars["asset"]).var() > 1.4 * by_asset.var()).all())


def drop_duplicate_bars(bars: pd.DataFrame, source: Path) -> pd.DataFrame:
    """Keep one bar per asset and time. Raise InputError if duplicates differ in any value."""
    times, assets = bars["time"].to_numpy(), bars["asset"].cat.codes.to_numpy()
    # Most files are in order one way or the other, which rules out repeats without a sort.
    for major, minor in ((assets, times), (times, assets)):
        if ((major[1:] > major[:-1]) | (major[1:] == major[:-1]) & (minor[1:] > minor[:-1])).all():
            return bars
    key = pd.factorize(times)[0] * len(bars["asset"].cat.categories) + assets
    ordered = np.sort(key)
    repeated = np.isin(key, ordered[1:][ordered[1:] == ordered[:-1]])
    if not repeated.any():
        return bars
    repeats = bars[repeated].groupby(["time", "asset"])
    for name in bars.columns.difference(["time", "day", "asset"]):
        low, high = repeats[name].min(), repeats[name].max()
        if (low < high).any():
            time, asset = location = low.index[low < high][0]
            raise InputError(
                f"{source}: {asset} on {format_time(time)} has two values for {name}, "
                f"{low[location]:.10g} and {high[location]:.10g}. Remove one or, if they are "
                "different "
                f"assets, name the column of tickers with {format_option('columns.asset', 'NAME')}"
            )
    return pd.concat([bars[~repeated], repeats.first().reset_index()], ignore_index=True)


def resample_bars(bars: pd.DataFrame, length: str) -> pd.DataFrame:
    """Aggregate to bars of `length`, each dated at its last input bar to avoid look-ahead."""
    bars = bars.sort_values("time")
    if length in CALENDAR_FREQUENCIES:
        timestamp = bars["day"]
        bucket = timestamp.dt.to_period(CALENDAR_FREQUENCIES[length])
    else:
        timestamp = bars["time"]
        bucket = timestamp.dt.floor(length)
    end = timestamp.where(bars["close"].notna()).groupby(bucket).transform("max")
    groups = bars.assign(time=end)[timestamp <= end].groupby(["time", "asset"])
    resampled = groups.last()
    if "volume" in bars:
        resampled["volume"] = groups["volume"].sum(min_count=1)
    for name, extreme in (("high", "max"), ("low", "min")):
        if name in bars:
            resampled[name] = groups[name].agg(extreme)
    return resampled.reset_index()


def _describe_first_bar(bars: pd.DataFrame) -> str:
    bar = bars.sort_values(["time", "asset"]).iloc[0]
    return f"{bar['asset']} on {format_time(bar['time'])}"
