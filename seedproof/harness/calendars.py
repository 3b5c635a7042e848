"""Periods in settings files, and inference of the annualisation factor."""

import re
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

DAY = pd.Timedelta(days=1)
YEAR = 365.25 * DAY
TRADING_DAYS_PER_YEAR = 252
SCHEDULE_PERIODS_PER_YEAR = {"week": 52, "month": 12, "quarter": 4, "year": 1}
GAP_DAY_RANGES = {52: (6, 8), 12: (28, 33), 4: (88, 95), 1: (362, 369)}
"""The range of days between consecutive bars, by periods per year."""
MAX_CLOSURE = 12 * DAY
"""The longest time between two trading days: Shanghai's Spring Festival, with both weekends."""
RATE_TOLERANCE = 0.1
"""The largest relative difference in bars per year that holidays can explain."""


def _validate_period(value: object) -> str:
    """Convert `value` to text: YAML parses an unquoted year as an integer, and a day as a date."""
    text = str(value).strip()
    if not re.fullmatch(r"[12]\d{3}(-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d)?)?)?)?", text):
        raise ValueError(f"{text!r} is not written like 2015, 2015-06 or 2015-06-30")
    pd.Period(text)
    return text


Period = Annotated[str, BeforeValidator(_validate_period)]
"""A year, month, day or minute, which selects every bar within it."""


def infer_periods_per_year(dates: pd.DatetimeIndex, *, spans_gaps: bool = False) -> float:
    """Return the number of bars in a year of trading. Closed hours do not count.

    Parameters
    ----------
    dates
        ``[bars]`` two or more ascending times.
    spans_gaps
        Whether the return after a long gap covers it, as between account values. If not, the gap
        is missing data and does not lower the rate.

    Returns
    -------
    float
        The calendar's usual number, such as 252, or the observed rate if the bars are sparse.
    """
    nominal = _get_nominal_rate(dates)
    gaps = dates[1:] - dates[:-1]
    if not spans_gaps:
        gaps = gaps[gaps <= max(MAX_CLOSURE, 5 * compute_median_gap(dates))]
    years = np.sum(gaps / YEAR)
    if years > 1 / 4 and abs(len(gaps) / years / nominal - 1) > RATE_TOLERANCE:
        return float(len(gaps) / years)
    return nominal


def _get_nominal_rate(dates: pd.DatetimeIndex) -> float:
    gap = np.quantile((dates[1:] - dates[:-1]) / DAY, 0.5, method="lower")
    if gap < 1:
        sessions = _assign_sessions(dates)
        # The upper quartile is a full session, even among half days and Sunday evenings.
        bar_counts = sessions.value_counts().quantile(0.75, interpolation="higher")
        return float(bar_counts * _infer_days_per_year(sessions))
    if gap == 1:
        return float(_infer_days_per_year(dates))
    for periods_per_year, (shortest, longest) in GAP_DAY_RANGES.items():
        if shortest <= gap <= longest:
            return float(periods_per_year)
    return _compute_observed_rate(dates)


def is_intraday(dates: pd.DatetimeIndex) -> bool:
    """Return whether any bar has a time of day. Daily and longer bars are dated at midnight."""
    return not dates.is_normalized


def format_time(time: pd.Timestamp) -> str:
    """Format a bar's date, and its time if it has one, in the syntax of `data.exclude`."""
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")


def compute_median_gap(dates: pd.Index) -> pd.Timedelta:
    """Compute the median interval between ascending dates; NaT for a single date."""
    return pd.Series(pd.DatetimeIndex(dates)).diff().median()


def list_calendar_warnings(dates: pd.DatetimeIndex, periods_per_year: float) -> list[str]:
    """List the reasons why the inferred `periods_per_year` may not suit `dates`."""
    span, observed_rate = dates[-1] - dates[0], _compute_observed_rate(dates)
    if span < 7 * DAY:
        reason = "the data spans less than a week, too little to show its calendar"
    elif span > YEAR / 4 and abs(observed_rate / periods_per_year - 1) > RATE_TOLERANCE:
        reason = (
            f"gaps or mixed calendars leave the data with {observed_rate:,.0f} a year on average"
        )
    else:
        return []
    return [f"Annual figures assume {periods_per_year:,.0f} bars a year, but {reason}."]


def _compute_observed_rate(dates: pd.DatetimeIndex) -> float:
    return (len(dates) - 1) / ((dates[-1] - dates[0]) / YEAR)


def _assign_sessions(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Assign each bar its trading day, which starts after the daily break, not at midnight."""
    times_of_day = np.unique(times - times.normalize())
    breaks = np.diff(times_of_day, prepend=times_of_day[-1] - DAY.to_timedelta64())
    return (times - times_of_day[np.argmax(breaks)]).normalize()


def _infer_days_per_year(days: pd.DatetimeIndex) -> int:
    """Infer trading days per year. A weekday is open if it has over 1/3 of the maximum count."""
    bar_counts = np.bincount(days.day_of_week, minlength=7)
    open_days = int((bar_counts > bar_counts.max() / 3).sum())
    return {7: 365, 6: round(TRADING_DAYS_PER_YEAR * 6 / 5)}.get(open_days, TRADING_DAYS_PER_YEAR)
