"""Infer a series' frequency and trading calendar from its timestamps."""

from typing import Literal

import numpy as np
import pandas as pd
from pandas.tseries.holiday import EasterMonday, GoodFriday

from seedproof.harness.calendars import DAY, GAP_DAY_RANGES, MAX_CLOSURE

Frequency = Literal[
    "intraday", "daily", "irregular", "multi-day", "weekly", "monthly", "quarterly", "yearly"
]
MONTH_COUNTS: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "yearly": 12}
COARSE_FREQUENCIES: tuple[Frequency, ...] = ("multi-day", "weekly", *MONTH_COUNTS)
"""Frequencies at which a return covers all the time since the previous label."""
MIN_REGULAR_SHARE = 0.8
"""The share of a series' labels that must fit a pattern. Holidays move the others."""
MAX_HOLIDAY_SHARE = 0.1
_FREQUENCY_BY_PERIODS_PER_YEAR: dict[int, Frequency] = {
    52: "weekly",
    12: "monthly",
    4: "quarterly",
    1: "yearly",
}


def infer_frequency(dates: pd.DatetimeIndex) -> Frequency:
    """Return the frequency of ascending `dates` ``[rows]``."""
    if len(dates) < 2:
        return "daily"
    gaps = np.diff(dates.to_numpy()) / DAY.to_timedelta64()
    median_gap = np.quantile(gaps, 0.5, method="lower")
    if median_gap < MIN_REGULAR_SHARE:
        return "intraday"
    for period_count, (shortest, longest) in GAP_DAY_RANGES.items():
        if shortest <= median_gap <= longest and _is_regular(gaps):
            return _FREQUENCY_BY_PERIODS_PER_YEAR[period_count]
    days = dates.to_numpy().astype("M8[D]")
    if median_gap < 2:
        open_gaps = np.busday_count(days[:-1], days[1:], get_weekmask(dates))
        return "daily" if np.mean(open_gaps <= 1) >= 1 - MAX_HOLIDAY_SHARE else "irregular"
    weekday_gaps = np.busday_count(days[:-1], days[1:])
    if (weekday_gaps == 1).all():
        return "daily"
    return "multi-day" if _is_regular(gaps) or _is_regular(weekday_gaps) else "irregular"


def _is_regular(gaps: np.ndarray) -> bool:
    """Return whether `gaps` are near their median, except for a partial period at either end."""
    median_gap = np.median(gaps)
    inner_gaps = gaps[1:-1] if len(gaps) > 2 else gaps
    return bool(np.mean(abs(inner_gaps - median_gap) <= median_gap / 4) >= MIN_REGULAR_SHARE)


def get_weekmask(dates: pd.DatetimeIndex) -> list[bool]:
    """Return whether the market of daily `dates` opens on each of Monday to Sunday."""
    counts = np.bincount(dates.day_of_week, minlength=7)
    if counts.max() < 3:
        return [bool(weekday < 5 or counts[weekday]) for weekday in range(7)]
    return (counts > counts.max() / 3).tolist()


def find_closures(
    dates: pd.DatetimeIndex, absent: pd.DatetimeIndex, is_holiday_expected: bool
) -> np.ndarray:
    """Return which `absent` dates the daily `dates` lack because their market was closed.

    The return after a closure covers it, whereas any other absent date is a gap.
    `is_holiday_expected` means that the other series are known to have rows on these holidays.
    """
    is_weekend = ~np.array(get_weekmask(dates))[absent.day_of_week]
    following = dates.searchsorted(absent)
    is_short = dates[following] - dates[following - 1] <= MAX_CLOSURE
    weekdays = absent[is_short & ~is_weekend]
    are_holidays = 0 < len(weekdays) <= MAX_HOLIDAY_SHARE * len(dates) and (
        is_holiday_expected or _is_annually_recurring(weekdays)
    )
    return is_short & (is_weekend | are_holidays)


def _is_annually_recurring(dates: pd.DatetimeIndex) -> bool:
    """Return whether most `dates` recur annually: by date, by weekday or with Easter."""
    recurs = dates.isin(GoodFriday.dates(dates[0], dates[-1]))
    recurs |= dates.isin(EasterMonday.dates(dates[0], dates[-1]))
    for day_count in (364, 365, 366, 371):
        recurs |= dates.isin(dates + day_count * DAY) | dates.isin(dates - day_count * DAY)
    return bool(recurs.mean() > 0.6)
