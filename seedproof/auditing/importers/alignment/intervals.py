"""Label every return by the end of the interval that it covers."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.conventions import (
    MIN_LIKELIHOOD_RATIO,
    get_dates,
    insert_nan_rows,
)
from seedproof.auditing.importers.alignment.frequencies import (
    COARSE_FREQUENCIES,
    get_weekmask,
    infer_frequency,
)
from seedproof.auditing.importers.alignment.intraday import resolve_times
from seedproof.auditing.importers.alignment.lags import compute_likelihood_ratio, correlate_returns
from seedproof.auditing.importers.alignment.periods import resolve_coarse_labels
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.harness.calendars import DAY, MAX_CLOSURE, compute_median_gap

BUSINESS_WEEKMASK = [True] * 5 + [False] * 2


def resolve_intervals(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Index each return of `runs` by the end of its interval.

    If the calendars differ, a NaN row ends every interval that a run does not cover, such as the
    time before its first return.
    """
    if _have_same_calendar(runs):
        return runs
    return _resolve_dates(_resolve_day_offsets(resolve_times(runs, context), context), context)


def _resolve_dates(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    if (
        len({_get_calendar(run) for run in runs}) == 1
        and _get_calendar(runs[0])[0] not in COARSE_FREQUENCIES
    ):
        return runs
    return resolve_coarse_labels([_mark_uncovered(run) for run in runs], context)


def _get_calendar(run: ImportedRun) -> tuple[object, ...]:
    dates = get_dates(run)
    frequency = infer_frequency(dates)
    if frequency == "intraday":
        return frequency, compute_median_gap(dates)
    return (frequency, *get_weekmask(dates)) if frequency == "daily" else (frequency,)


def _have_same_calendar(runs: list[ImportedRun]) -> bool:
    """Return whether all runs have the same labels, two or more, wherever they overlap."""
    start = max(run.returns.index[0] for run in runs)
    end = min(run.returns.index[-1] for run in runs)
    first, *others = (run.returns.loc[start:end].index for run in runs)
    is_comparable = len(first) > 1 or all(len(run.returns) == 1 for run in runs)
    return is_comparable and all(first.equals(dates) for dates in others)


def _resolve_day_offsets(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Move dates such as Sunday to Thursday, if a time zone conversion made them of weekdays."""
    calendars = [_get_calendar(run) for run in runs]
    for day_count, direction in ((1, "later"), (-1, "earlier")):
        is_offset = [
            each == ("daily", *np.roll(BUSINESS_WEEKMASK, -day_count)) for each in calendars
        ]
        if all(is_offset) or not any(is_offset):
            continue
        moved = [
            replace(run, returns=run.returns.shift(day_count, freq="D")) if should_move else run
            for run, should_move in zip(runs, is_offset, strict=True)
        ]
        rows = is_offset.index(True), is_offset.index(False)
        (null_correlation, _), (correlation, period_count) = (
            _correlate_pair([candidate[row] for row in rows], context)
            for candidate in (runs, moved)
        )
        if (
            compute_likelihood_ratio(correlation, null_correlation, period_count)
            > MIN_LIKELIHOOD_RATIO
        ):
            sources = (run.source for run in compress(runs, is_offset))
            context.add_note(f"dates moved a day {direction}, onto weekdays", *sources)
            runs = moved
    return runs


def _correlate_pair(pair: list[ImportedRun], context: ImportContext) -> tuple[float, int]:
    first, second = _resolve_dates(pair, replace(context, notes={}))
    return correlate_returns(first.returns, second.returns)


def _mark_uncovered(run: ImportedRun) -> ImportedRun:
    """Add a NaN row at the start of daily or intraday returns, and on dates that they skip."""
    dates = get_dates(run)
    frequency = infer_frequency(dates)
    if frequency in COARSE_FREQUENCIES or run.endpoint_levels:
        return run
    if frequency == "intraday":
        return replace(
            run, returns=insert_nan_rows(run.returns, dates[:1] - compute_median_gap(dates))
        )
    weekmask = get_weekmask(dates)
    days = pd.date_range(dates[0] - 7 * DAY, dates[-1], unit=dates.unit)
    if not all(weekmask):
        days = days[np.array(weekmask)[days.day_of_week] & (days.day_of_year > 1)]
    absent = days[days > dates[0]].difference(dates)
    if frequency == "daily" and not all(weekmask):
        following = dates.searchsorted(absent)
        absent = absent[dates[following] - dates[following - 1] > MAX_CLOSURE]
    start = days[days < dates[0]][-1:] if run.returns.notna().iloc[0] else days[:0]
    return replace(run, returns=insert_nan_rows(run.returns, start.append(absent)))
