"""Resolve a table's timestamps to dates for daily bars, or to instants for intraday bars."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.parsing.dates import Timestamps

MAX_CLOSING_TIMES = 3
"""Distinct times of day in a daily series: standard time, daylight saving time and half days."""


def resolve_timestamps(stamps: Timestamps, source: str, context: ImportContext) -> np.ndarray:
    """Return `[rows]` labels: dates for daily and longer bars, otherwise times, in UTC if known.

    NaT marks an unfinished last bar. Sets `context.local_times[source]` if it converts to UTC.
    """
    written, utc = stamps
    has_offsets = not np.isnat(utc).any()
    distinct = pd.DatetimeIndex(pd.unique(written)).sort_values()
    if _is_london_midnight(distinct):
        context.add_note("timestamps at 23:00 read as the next local midnight", source)
        return pd.DatetimeIndex(written).ceil("D").to_numpy()
    is_unfinished = _has_unfinished_bar(distinct)
    if not distinct[: -1 if is_unfinished else None].normalize().is_unique:
        if not has_offsets:
            return written
        context.add_note("times converted to UTC", source)
        local_times = pd.Series(written, utc)
        context.local_times[source] = local_times[~local_times.index.duplicated()]
        return utc
    finished = written != distinct[-1] if is_unfinished else np.ones(len(written), dtype=bool)
    if is_unfinished:
        context.add_note(f"the last row, at {distinct[-1]}, left out as an unfinished bar", source)
    if has_offsets and pd.DatetimeIndex(utc[finished]).is_normalized and (utc != written).any():
        context.add_note("timestamps at 00:00 UTC read as UTC dates", source)
        written = utc
    dates = written.astype("M8[D]").astype(written.dtype)
    dates[~finished] = np.datetime64("NaT", "us")
    return dates


def _is_london_midnight(times: pd.DatetimeIndex) -> bool:
    """Return whether distinct `times` are daily, at 00:00 in winter and at 23:00 in summer."""
    is_hourly = (times == times.floor("h")).all()
    return bool(is_hourly and set(times.hour.unique()) == {0, 23} and times.ceil("D").is_unique)


def _has_unfinished_bar(times: pd.DatetimeIndex) -> bool:
    """Return whether distinct ascending `times` are daily bars followed by one live quote."""
    dates = times.normalize()
    if len(times) < 2 * MAX_CLOSING_TIMES or not dates[:-1].is_unique:
        return False
    time_of_day = times - dates
    closing_times = time_of_day[:-1].unique()
    is_off_schedule = len(closing_times) <= MAX_CLOSING_TIMES and bool(
        time_of_day[-1] not in closing_times
    )
    return is_off_schedule or dates[-1] == dates[-2]
