"""Find the period that each label of a weekly, monthly or longer run names."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.conventions import (
    PERIOD_END_CONVENTION,
    DateConvention,
    apply_conventions,
    get_dates,
    insert_nan_rows,
    relabel_returns,
)
from seedproof.auditing.importers.alignment.frequencies import (
    COARSE_FREQUENCIES,
    MIN_REGULAR_SHARE,
    MONTH_COUNTS,
    Frequency,
    get_weekmask,
    infer_frequency,
)
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.harness.calendars import DAY, MAX_CLOSURE, compute_median_gap

LONG_WEEKEND = 4 * DAY
MONTH_EDGE_DAYS = 4
"""A month's first or last trading day is within this many days of its edge."""


def resolve_coarse_labels(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Index weekly and longer `runs` by the ends of their periods, on dates that all can share."""
    by_frequency: dict[Frequency, list[ImportedRun]] = defaultdict(list)
    for run in runs:
        by_frequency[infer_frequency(get_dates(run))].append(run)
    fine = by_frequency["daily"] or by_frequency["irregular"]
    trading_days = _find_trading_days(by_frequency["daily"], by_frequency["irregular"])

    def list_conventions(run: ImportedRun) -> dict[str, DateConvention]:
        frequency = infer_frequency(get_dates(run))
        if frequency not in COARSE_FREQUENCIES:
            return {}

        def build_convention(get_ends: Callable[..., pd.DatetimeIndex]) -> DateConvention:
            return lambda returns: _align_period_bounds(
                relabel_returns(returns, get_ends(returns.index)),
                frequency,
                not run.endpoint_levels,
                trading_days,
            )

        rules = _list_label_rules(run, frequency, trading_days)
        return {name: build_convention(get_ends) for name, get_ends in rules.items()}

    if fine:
        reference = max((run.returns for run in fine), key=len)
    else:
        anchor = min(runs, key=lambda run: (len(list_conventions(run)), -len(run.returns)))
        convert = next(iter(list_conventions(anchor).values()), None)
        reference = convert(anchor.returns) if convert else anchor.returns
    return apply_conventions(runs, list_conventions, reference, context)


def _find_trading_days(
    daily: list[ImportedRun], irregular: list[ImportedRun]
) -> pd.DatetimeIndex | None:
    """Return the dates on which a longer period can end, or None if no run shows them."""
    if daily:
        dates = get_dates(daily[0])
        for run in daily[1:]:
            dates = dates.intersection(get_dates(run))
        return dates if len(dates) else None
    if not irregular:
        return None
    dates = get_dates(max(irregular, key=lambda run: len(run.returns)))
    has_weekends = (dates.day_of_week > 4).any()
    return pd.date_range(dates[0], dates[-1], freq="D" if has_weekends else "B", unit=dates.unit)


def _list_label_rules(
    run: ImportedRun, frequency: Frequency, trading_days: pd.DatetimeIndex | None
) -> dict[str, Callable[[pd.DatetimeIndex], pd.DatetimeIndex]]:
    """Return each possible function from a coarse run's labels to its ends, the usual one first."""
    dates = get_dates(run)
    as_written = {PERIOD_END_CONVENTION: lambda labels: labels}
    named = "dated at the start of each period"
    if frequency == "weekly" and np.mean(dates.day_of_week == 6) >= MIN_REGULAR_SHARE:
        return as_written | {named: lambda labels: labels + 6 * DAY}
    if frequency == "weekly" and np.mean(dates.day_of_week <= 1) >= MIN_REGULAR_SHARE:
        rules = {named: lambda labels: labels + pd.offsets.Week(0, weekday=6)}
        is_first_day = dates.day_of_week == 0
        previous_end: pd.offsets.BaseOffset = pd.offsets.Week(weekday=6)
    elif frequency in MONTH_COUNTS and np.mean(dates.day <= MONTH_EDGE_DAYS) >= MIN_REGULAR_SHARE:
        rules = {named: lambda labels: labels + pd.offsets.MonthEnd(MONTH_COUNTS[frequency])}
        if frequency != "monthly":
            rules["dated in the last month of each period"] = lambda labels: (
                labels + pd.offsets.MonthEnd(0)
            )
        is_first_day, previous_end = dates.day == 1, pd.offsets.MonthEnd()
    elif frequency == "monthly" and np.mean(np.abs(dates.day - 15) < 4) >= MIN_REGULAR_SHARE:
        middle = "dated in the middle of each month"
        return as_written | {middle: lambda labels: labels + pd.offsets.MonthEnd(0)}
    else:
        return as_written
    rules["dated the day after each period"] = lambda labels: labels - previous_end
    if trading_days is None:
        return rules | as_written
    rules["observed on each period's first trading day"] = lambda labels: _roll_forward(
        labels, trading_days
    )
    # Account values on first trading days are observations, not names of periods.
    if run.endpoint_levels and np.mean(is_first_day) < 0.95:
        return as_written | rules
    return rules | as_written


def _roll_forward(labels: pd.DatetimeIndex, trading_days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    following = trading_days[np.minimum(trading_days.searchsorted(labels), len(trading_days) - 1)]
    return labels.where((following < labels) | (following - labels > MAX_CLOSURE), following)


def _align_period_bounds(
    returns: pd.Series,
    frequency: Frequency,
    needs_starts: bool,
    trading_days: pd.DatetimeIndex | None,
) -> pd.Series:
    """Move ends to shared dates, and add the start of each return that follows no other."""
    ends = pd.DatetimeIndex(returns.index)
    returns = relabel_returns(returns, _snap_ends(ends, frequency, trading_days))
    if not needs_starts:
        return returns
    longest = max(1.6 * compute_median_gap(ends), compute_median_gap(ends) + LONG_WEEKEND)
    is_after_gap = np.r_[True, ends[1:] - ends[:-1] > longest]
    if frequency in MONTH_COUNTS:
        month_ends = _snap_ends(ends, frequency, None)
        is_month_end = month_ends.is_month_end
        starts = month_ends[is_after_gap & is_month_end] - pd.offsets.MonthEnd(
            MONTH_COUNTS[frequency]
        )
        is_known = is_month_end
    else:
        is_known = np.full(len(ends), frequency == "weekly")
        starts = ends[is_after_gap & is_known] - 7 * DAY
    # The start of a period that follows no calendar is unknown, and so is its return.
    unknown = _snap_ends(ends[is_after_gap & ~is_known], frequency, trading_days)
    returns = returns.mask(returns.index.isin(unknown))
    return insert_nan_rows(returns, _snap_ends(starts, frequency, trading_days))


def _snap_ends(
    ends: pd.DatetimeIndex, frequency: Frequency, trading_days: pd.DatetimeIndex | None
) -> pd.DatetimeIndex:
    """Move each end back to a trading day or, without those, to its period's canonical end."""
    if trading_days is not None:
        previous = trading_days[np.maximum(trading_days.searchsorted(ends, "right") - 1, 0)]
        days, previous_days = (
            dates.to_numpy().astype("M8[D]") for dates in (ends + DAY, previous + DAY)
        )
        is_open_since = np.busday_count(previous_days, days, get_weekmask(trading_days)) > 0
        is_closure = (previous <= ends) & (ends - previous <= MAX_CLOSURE)
        if frequency == "multi-day":
            is_closure &= ends.day_of_week > 4  # other labels are dates of observations
        return ends.where(~is_closure | (is_open_since & (ends > trading_days[-1])), previous)
    if frequency == "weekly":
        fridays = ends + pd.to_timedelta(4 - ends.day_of_week, unit="D")
        return ends.where(ends.day_of_week < 3, fridays)
    if frequency in MONTH_COUNTS:
        is_near_end = ends.days_in_month - ends.day < MONTH_EDGE_DAYS
        return ends.where(~is_near_end, ends + pd.offsets.MonthEnd(0))
    return ends
