"""Comparison of a paper's benchmark rows with a price file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.harness.calendars import DAY, compute_median_gap, infer_periods_per_year
from seedproof.harness.prices.layouts import read_bars
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.papers.claims.findings import Finding, get_metric_label
from seedproof.papers.claims.paper import Paper, PaperRow
from seedproof.papers.claims.printed import PrintedNumber
from seedproof.papers.claims.windows import DateRange, get_table_dates
from seedproof.parsing.cells import normalize_identifier
from seedproof.parsing.table_files import read_table
from seedproof.reports.formatting import (
    format_list,
    format_number,
    format_percent,
    format_signed_percent,
)

# The price file may hold a fund or another vendor's index, not the paper's exact series.
ANNUAL_RETURN_TOLERANCE = 0.01
METRIC_TOLERANCES = {
    "sharpe": 0.1,
    "max_drawdown": 0.02,
    "volatility": 0.02,
    "cagr": ANNUAL_RETURN_TOLERANCE,
}

MAX_HOLIDAY_GAP = 5 * DAY
RESAMPLING_RULES = {1: ("Y", "year"), 4: ("Q", "quarter"), 12: ("M", "month"), 52: ("W", "week")}
DEFAULT_FREQUENCIES = (52.0, 12.0, 4.0)
MAX_SHIFT_QUARTERS = 2


def check_benchmarks(paper: Paper, data: DataSettings) -> Iterator[Finding]:
    rows = [(name, method, row) for name, method, row in paper.iter_rows() if row.tickers]
    if data.prices and not rows:
        text = "A price file was given, but no method names its series under `tickers`."
        yield Finding("benchmark", "Benchmarks", "unchecked", text)
    tickers = {ticker for *_, row in rows for ticker in row.tickers}
    levels = _load_price_levels(data, tickers) if data.prices and rows else {}
    for name, method, row in rows:
        subject, dates = f"{method} ({name})", get_table_dates(paper, paper.tables[name])
        row_levels = {
            key: level for ticker in row.tickers for key, level in levels.get(ticker, {}).items()
        }
        covering_levels = {
            key: level for key, level in row_levels.items() if dates and _covers_range(level, dates)
        }
        if not data.prices:
            text = f"To check it, pass --prices a file that contains {format_list(row.tickers)}."
        elif not row_levels:
            text = f"The price file has no series named {format_list(row.tickers)}."
        elif not dates:
            text = "The table has no `window`, so its dates are unknown."
        elif not covering_levels:
            text = f"The prices of {format_list(list(row_levels))} do not cover {dates}."
        elif not any(map(row.get_value, ["total_return", *METRIC_TOLERANCES])):
            text = "The row has no metric that can be computed from prices."
        else:
            yield from _compare_benchmark(paper, subject, row, covering_levels, dates)
            continue
        yield Finding("benchmark", subject, "unchecked", text)


def _load_price_levels(data: DataSettings, tickers: set[str]) -> dict[str, dict[str, pd.Series]]:
    """Load each ticker's price levels by series name. SPY matches `spy` and `spy_adj_close`."""
    # Validate only the requested series: another column may be a negative interest rate.
    names = {
        name
        for file in data.list_price_files()
        for bars in read_bars(read_table(file), data, [])
        for name in bars["asset"].cat.categories
    }
    levels: dict[str, dict[str, pd.Series]] = {}
    for ticker in tickers:
        key = normalize_identifier(ticker)
        for name in sorted(n for n in names if n == key or n.startswith((f"{key}_", f"{key} "))):
            market = load_market(data.model_copy(update={"assets": (name,)}))
            level = pd.Series(stats.growth(market.returns[:, 0]), market.dates)
            levels.setdefault(ticker, {})[name] = level
    return levels


def _covers_range(level: pd.Series, dates: DateRange) -> bool:
    timestamps = _slice_range(level, dates).index
    if len(timestamps) < 3:
        return False
    tolerance = max(MAX_HOLIDAY_GAP, compute_median_gap(timestamps) / 2)
    return bool(
        abs(timestamps[0] - dates.start) <= tolerance and timestamps[-1] >= dates.stop - tolerance
    )


def _slice_range(level: pd.Series, dates: DateRange) -> pd.Series:
    """Slice `level` to `dates`, including the preceding close, which the first return needs."""
    first, last = level.index.searchsorted(pd.DatetimeIndex([dates.start, dates.stop]))
    return level.iloc[max(first - 1, 0) : last]


def _compute_metrics(paper: Paper, level: pd.Series, dates: DateRange) -> list[dict[str, Any]]:
    """Compute metrics at the file's frequency, then at the paper's or at each default one."""
    level = _slice_range(level, dates)
    native_periods = infer_periods_per_year(pd.DatetimeIndex(level.index))
    paths = [("bar", native_periods, level.to_numpy())]
    for periods in [paper.periods_per_year] if paper.periods_per_year else DEFAULT_FREQUENCIES:
        if periods < native_periods and periods in RESAMPLING_RULES:
            code, unit = RESAMPLING_RULES[int(periods)]
            period_closes = (
                level.iloc[1:].groupby(pd.DatetimeIndex(level.index[1:]).to_period(code)).last()
            )
            paths += [(unit, periods, np.r_[level.iloc[0], period_closes])] * (
                len(period_closes) > 1
            )
    metrics = []
    for unit, periods, path in paths:
        returns, total = path[1:] / path[:-1] - 1, path[-1] / path[0] - 1
        sharpes = [
            float(stats.sharpe(returns, periods_per_year=periods, risk_free=rate))
            for rate in paper.risk_free_range
        ]
        sharpe, sharpe_at_max_rate = (value if np.isfinite(value) else None for value in sharpes)
        metrics.append(
            {
                "unit": unit,
                "total_return": float(total),
                "cagr": float((1 + total) ** (1 / dates.years) - 1),
                "sharpe": sharpe,
                "sharpe_at_max_rate": sharpe_at_max_rate,
                "volatility": float(stats.volatility(returns, periods_per_year=periods)),
                "max_drawdown": float(stats.max_drawdown(returns)),
                "worst_return": float(returns.min()),
            }
        )
    return metrics


def _find_mismatched_metrics(
    row: PaperRow, metrics: list[dict[str, Any]], years: float
) -> list[str]:
    """List the printed metrics outside the measured range over frequencies and risk-free rates."""
    tolerances = METRIC_TOLERANCES | {
        "total_return": (1 + metrics[0]["total_return"]) * ANNUAL_RETURN_TOLERANCE * years
    }
    measured = [*metrics, *({"sharpe": each["sharpe_at_max_rate"]} for each in metrics)]
    return [
        metric
        for metric in sorted(tolerances, reverse=True)
        if (printed := row.get_value(metric))
        and (values := [each[metric] for each in measured if each.get(metric) is not None])
        and not printed.overlaps_range(
            min(values) - tolerances[metric], max(values) + tolerances[metric]
        )
    ]


def _format_metrics(metrics: dict[str, Any]) -> str:
    return (
        f"{format_signed_percent(metrics['total_return'])}, with a Sharpe ratio of "
        f"{format_number(metrics['sharpe'])} and a maximum drawdown of "
        f"{format_percent(metrics['max_drawdown'])} (valued once per {metrics['unit']})"
    )


def _compare_benchmark(
    paper: Paper, subject: str, row: PaperRow, levels: dict[str, pd.Series], dates: DateRange
) -> Iterator[Finding]:
    measured = {name: _compute_metrics(paper, level, dates) for name, level in levels.items()}
    mismatches = {
        name: _find_mismatched_metrics(row, metrics, dates.years)
        for name, metrics in measured.items()
    }
    best = min(mismatches, key=lambda name: len(mismatches[name]))
    metrics = measured[best][-1]
    text = f"From {dates}, {best} returned {_format_metrics(metrics)}."
    details = {"series": best, "misses": mismatches[best], "measured": measured}
    if not mismatches[best]:
        yield Finding(
            "benchmark", subject, "consistent", f"{text} The row matches.", values=details
        )
        return
    printed = format_list(
        [f"{get_metric_label(metric)} of {row.get_value(metric)}" for metric in mismatches[best]]
    )
    text += f" That does not match the printed {printed}."
    if (drawdown := row.get_value("max_drawdown")) and metrics["worst_return"] < drawdown.low:
        text += (
            f" Its worst {metrics['unit']} alone, {format_percent(metrics['worst_return'])}, "
            "is deeper than the printed drawdown."
        )
    if others := [name for name in levels if name != best]:
        text += f" No other series matches better ({format_list(others)})."
    question = f"Which series, dates and risk-free rate give the figures for {subject}?"
    yield Finding("benchmark", subject, "doubtful", text, question, details)
    if "total_return" in mismatches[best] and (total := row.get_value("total_return")):
        yield from _search_shifted_windows(paper, subject, row, total, levels, dates)


def _search_shifted_windows(
    paper: Paper,
    subject: str,
    row: PaperRow,
    total: PrintedNumber,
    levels: dict[str, pd.Series],
    dates: DateRange,
) -> Iterator[Finding]:
    """Find windows within `MAX_SHIFT_QUARTERS` whose total return rounds to the printed one."""
    offsets = [
        pd.DateOffset(months=3 * n) for n in range(-MAX_SHIFT_QUARTERS, MAX_SHIFT_QUARTERS + 1)
    ]
    windows = [
        DateRange(dates.start + start_offset, dates.stop + stop_offset)
        for start_offset in offsets
        for stop_offset in offsets
    ]
    candidates = [
        (name, shifted)
        for name in levels
        for shifted in windows
        if _covers_range(levels[name], shifted)
    ]
    for name, shifted in candidates:
        metrics = _compute_metrics(paper, levels[name], shifted)
        if total.overlaps_range(metrics[0]["total_return"], metrics[0]["total_return"]):
            text = (
                f"From {shifted}, {name} returned {_format_metrics(metrics[-1])}. "
                "That equals the printed return, but may be a coincidence: "
                f"{len(candidates)} combinations of window and series were tried."
            )
            question = f"Do the returns of {subject} cover {shifted}?"
            mismatches = _find_mismatched_metrics(row, metrics, shifted.years)
            details = {
                "series": name,
                "window": shifted.iso_bounds,
                "measured": metrics,
                "misses": mismatches,
            }
            yield Finding("nearby_window", subject, "note", text, question, details)
