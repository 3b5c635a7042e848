"""Match intraday runs to the time zone, or the days, of the other runs."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.conventions import (
    DateConvention,
    apply_conventions,
    get_dates,
    relabel_returns,
)
from seedproof.auditing.importers.alignment.frequencies import infer_frequency
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.harness.calendars import DAY

MIN_OVERNIGHT_GAP = pd.Timedelta(hours=6)


def resolve_times(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Put intraday runs in one time zone or, beside daily or longer runs, compound them to days."""
    dated = [run for run in runs if get_dates(run).is_normalized]
    are_intraday = all(infer_frequency(get_dates(run)) == "intraday" for run in runs)
    unconverted = [run for run in runs if run.source not in context.local_times]

    def list_conventions(run: ImportedRun) -> dict[str, DateConvention]:
        if get_dates(run).is_normalized:
            return {}
        zones: dict[str, DateConvention] = {"the file's": lambda returns: returns}
        if (local_times := context.local_times.get(run.source)) is not None:
            zones = {"local": lambda r: _convert_to_local_time(r, local_times), "UTC": lambda r: r}
        if are_intraday:
            if not unconverted or local_times is None:
                return {}
            return {f"matched to other files by {zone} time": zones[zone] for zone in zones}

        def build_convention(zone: str, offset: str) -> DateConvention:
            return lambda returns: _compound_days(zones[zone](returns), pd.Timedelta(offset))

        # A bar at midnight opens a day if bars are labelled by their start, and else closes one.
        return {
            f"compounded to {zone} days{suffix}": build_convention(zone, offset)
            for zone in zones
            for suffix, offset in (("", "0us"), (", with midnight in the earlier day", "1us"))
        }

    references = unconverted if are_intraday else dated
    reference = max((run.returns for run in references), key=len, default=None)
    return apply_conventions(runs, list_conventions, reference, context)


def _convert_to_local_time(returns: pd.Series, local_times: pd.Series) -> pd.Series:
    times = local_times.reindex(returns.index).fillna(returns.index.to_series())
    # The clock repeats an hour when daylight saving time ends.
    return relabel_returns(returns, pd.DatetimeIndex(np.maximum.accumulate(times.to_numpy())))


def _find_session_offset(times: pd.DatetimeIndex) -> pd.Timedelta | None:
    """Find the offset that puts a session which spans midnight on the date of most of its bars."""
    time_of_day = times - times.normalize()
    distinct = time_of_day.unique().sort_values()
    gaps = distinct[1:] - distinct[:-1]
    if not len(gaps) or gaps.max() <= max(
        MIN_OVERNIGHT_GAP, 2 * (distinct[0] + DAY - distinct[-1])
    ):
        return None
    boundary = distinct[int(gaps.argmax())] + gaps.max() / 2
    return boundary if np.mean(time_of_day > boundary) > 0.5 else boundary - DAY


def _compound_days(returns: pd.Series, offset: pd.Timedelta) -> pd.Series:
    """Compound intraday `returns` by date. An incomplete first or last day is unknown."""
    times = pd.DatetimeIndex(returns.index)
    times -= _find_session_offset(times) or offset
    dates = times.normalize()
    daily = relabel_returns(returns, dates).copy()
    session = pd.Series(times - dates).groupby(dates).agg(["first", "last"])
    # Daylight saving time moves a session that is written in UTC, so compare adjacent days.
    if len(daily) > 2 and infer_frequency(times) == "intraday":
        if session["first"].iloc[0] > session["first"].iloc[1:6].max():
            daily.iloc[0] = np.nan
        if session["last"].iloc[-1] < session["last"].iloc[-6:-1].min():
            daily = daily.iloc[:-1]
    return daily
