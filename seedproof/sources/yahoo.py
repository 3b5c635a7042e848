"""Download of daily prices through yfinance into a market directory."""

import re
import time
from collections.abc import Callable
from datetime import date, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from seedproof.errors import InputError
from seedproof.sources.coverage import coverage
from seedproof.sources.folder import require_empty_directory, write_folder
from seedproof.sources.yahoo_responses import PricesUnavailableError, check_chart_responses

RETRY_DELAYS = (2, 15, 60)
"""The delay before each retry, in seconds."""


def download_prices(
    tickers: pd.DataFrame,
    output_directory: Path,
    start: date,
    end: date,
    progress_callback: Callable[[str], None],
) -> tuple[Path, str]:
    """Download daily prices from Yahoo Finance to a market directory.

    Parameters
    ----------
    tickers : DataFrame
        The result of `names.read_tickers`.
    output_directory : Path
        A new or empty directory.
    start, end : date
        The first and last day, both included.
    progress_callback : callable
        Receives a line of text for each ticker and retry.

    Returns
    -------
    params_path : Path
        The market's parameter file.
    report : str
        The coverage report.
    """
    require_empty_directory(
        output_directory, " Yahoo revises its history, so a snapshot is never written over."
    )
    if start >= end:
        raise InputError(f"--start ({start}) must be before --end ({end}).")
    has_membership = "start_date" in tickers
    if has_membership:
        has_left = tickers["end_date"] <= pd.Timestamp(start)
        tickers = tickers[~has_left & (tickers["start_date"] <= pd.Timestamp(end))]
        if tickers.empty:
            raise InputError(f"the membership file has no member between {start} and {end}.")
    yfinance = _import_yfinance()
    parts, missing, ticker_groups = [], {}, tickers.groupby("ticker")
    for number, (ticker, intervals) in enumerate(ticker_groups, 1):
        progress_callback(f"{number}/{len(ticker_groups)} {ticker}")
        try:
            bars = _download_bars(yfinance, str(ticker), start, end, progress_callback)
            if has_membership and not _overlaps_membership(bars["date"], intervals):
                raise PricesUnavailableError(
                    "no prices while a member: the symbol may have been reassigned"
                )
            parts.append(bars)
        except PricesUnavailableError as reason:
            missing[str(ticker)] = str(reason)
    reasons = [f"  {ticker}: {reason}" for ticker, reason in missing.items()]
    if not parts:
        raise InputError(f"Yahoo has prices for none of the tickers ({reasons[0].strip()}).")
    prices = pd.concat(parts, ignore_index=True)
    tables = {"prices": prices} | ({"membership": tickers} if has_membership else {})
    sections = [
        f"Yahoo Finance: {len(parts):,} of {len(ticker_groups):,} tickers, "
        f"{prices['date'].min():%Y-%m-%d} to {prices['date'].max():%Y-%m-%d}.\n"
        "Yahoo drops most delisted names and has no delisting returns, which causes survivorship "
        "bias.",
        coverage(prices, "adj_close", tables.get("membership")),
        *(["\n".join([f"Could not get {len(missing):,}:", *reasons])] if missing else []),
    ]
    report = "\n\n".join(sections)
    metadata = {
        "yfinance": yfinance.__version__,
        "downloaded": str(date.today()),
        "start": str(start),
        "end": str(end),
        "missing": missing,
    }
    return write_folder(output_directory, "yahoo", tables, report, metadata), report


def _import_yfinance() -> Any:
    try:
        yfinance = import_module("yfinance")
        # By default it turns a failed connection into an empty table, as for a delisted ticker.
        yfinance.config.debug.hide_exceptions = False
    except (ImportError, AttributeError) as error:
        raise InputError("downloads need yfinance 1.9 or later: pip install -U yfinance") from error
    return yfinance


def _download_bars(
    yfinance: Any, ticker: str, start: date, end: date, progress_callback: Callable[[str], None]
) -> pd.DataFrame:
    # A share class is BRK-B at Yahoo, where a dot starts an exchange, as in VOD.L.
    history = _fetch_history(
        yfinance, re.sub(r"\.([ABC])$", r"-\1", ticker), start, end, progress_callback
    )
    if history.empty:
        raise PricesUnavailableError("no prices in the period")
    timestamps = pd.DatetimeIndex(history.index)
    days = timestamps.tz_localize(None).normalize().as_unit("us")
    # Close and Volume are both adjusted for splits alone. A coin's volume is already money.
    unit = 1.0 if re.search(r"-[A-Z]{3}$", ticker) else history["Close"]
    traded = history["Volume"] * unit
    bars = pd.DataFrame(
        {
            "date": days,
            "ticker": ticker,
            "adj_close": history["Adj Close"].to_numpy("float64"),
            "dollar_volume": traded.where(traded > 0).to_numpy("float64"),
        }
    )
    # Today's bar is not a close yet.
    today = pd.Timestamp.now(timestamps.tz).tz_localize(None).normalize()
    bars = bars[(days < today) & (days <= pd.Timestamp(end))].dropna(subset="adj_close")
    if len(bars) < 2:
        raise PricesUnavailableError("fewer than two prices in the period")
    return bars.drop_duplicates("date", keep="last")


def _fetch_history(
    yfinance: Any, symbol: str, start: date, end: date, progress_callback: Callable[[str], None]
) -> pd.DataFrame:
    """Fetch prices with retries. A connection failure raises: it is not a delisting."""
    transient_errors = (
        OSError,
        yfinance.exceptions.YFRateLimitError,
        yfinance.exceptions.YFDataException,
    )
    delays = list(RETRY_DELAYS)
    while True:
        try:
            with check_chart_responses(yfinance.data.YfData()):
                return yfinance.Ticker(symbol).history(
                    start=str(start), end=str(end + timedelta(1)), auto_adjust=False, actions=False
                )
        except yfinance.exceptions.YFTickerMissingError as error:
            raise PricesUnavailableError(error.rationale) from error
        except (*transient_errors, ValueError) as error:
            if not delays:
                raise InputError(
                    f"Yahoo did not answer for {symbol} ({error}). Nothing was written: try later."
                ) from error
            progress_callback(f"{symbol}: {str(error).rstrip('.')}. Trying again in {delays[0]} s.")
            time.sleep(delays.pop(0))
        except (LookupError, TypeError, AttributeError) as error:
            raise PricesUnavailableError(
                f"yfinance could not read Yahoo's answer ({error!r})"
            ) from error


def _overlaps_membership(dates: pd.Series, intervals: pd.DataFrame) -> bool:
    pairs = zip(intervals["start_date"], intervals["end_date"], strict=True)
    return any(((dates >= start) & ~(dates >= end)).any() for start, end in pairs)
