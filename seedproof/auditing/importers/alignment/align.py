"""Compound runs on different calendars to the periods that they share."""

from collections import defaultdict

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.frequencies import (
    COARSE_FREQUENCIES,
    MAX_HOLIDAY_SHARE,
    MIN_REGULAR_SHARE,
    Frequency,
    find_closures,
    get_weekmask,
    infer_frequency,
)
from seedproof.auditing.importers.alignment.intervals import resolve_intervals
from seedproof.auditing.importers.alignment.lags import check_lags, shift_run
from seedproof.auditing.importers.alignment.residuals import check_residuals
from seedproof.auditing.importers.alignment.scales import check_scales
from seedproof.auditing.importers.alignment.windows import check_truncation, resolve_flat_starts
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun, describe_run, format_date_range
from seedproof.errors import InputError
from seedproof.harness.calendars import (
    compute_median_gap,
    format_time,
    infer_periods_per_year,
    is_intraday,
)
from seedproof.reports.formatting import format_count, format_list

MAX_SKIPPED_BARS = 3
"""After more absent rows than this, a return may cover them all."""


def align_runs(
    keyed_runs: dict[tuple[str, int | None], ImportedRun],
    split: str,
    shifts: dict[str, int],
    context: ImportContext,
) -> pd.DataFrame:
    """Compound the runs of `split` to shared periods, as rows of returns.csv.

    `keyed_runs` is keyed by agent and seed, and `shifts` gives the bars by which to move an agent.
    The test split sets `context.periods_per_year`.
    """
    runs = [shift_run(run, shifts.get(run.label.agent, 0), context) for run in keyed_runs.values()]
    frequencies = [infer_frequency(pd.DatetimeIndex(run.returns.index)) for run in runs]
    runs = resolve_intervals(runs, context)
    check_truncation(runs, context)
    if split == "test":
        runs = resolve_flat_starts(runs, context)
    dates = pd.DatetimeIndex(np.sort(pd.unique(np.concatenate([r.returns.index for r in runs]))))
    values, spanned = _build_matrix(runs, frequencies, dates)
    # A period ends on each date that no run's return extends past.
    ends = np.flatnonzero(~spanned.any(axis=0))
    starts = np.r_[0, ends[:-1] + 1]
    compounded = np.multiply.reduceat(1 + values, starts, axis=1) - 1
    periods = np.where(starts == ends, values[:, ends], compounded)
    known = ~np.isnan(periods.sum(axis=0))
    if not known.any():
        early, late = (select(runs, key=lambda run: run.returns.index[-1]) for select in (min, max))
        raise InputError(
            f"the runs share no period: {describe_run(early)} covers "
            f"{format_date_range(early.returns.index)}, and {describe_run(late)} "
            f"{format_date_range(late.returns.index)}."
        )
    first, last = np.flatnonzero(known)[[0, -1]]
    window, period_ends = slice(starts[first], ends[last] + 1), dates[ends[first : last + 1]]
    _check_nesting(runs, frequencies, period_ends)
    if gap_count := int((~known[first:last]).sum()):
        _report_gaps(runs, np.isnan(values[:, window]), dates[window], gap_count, context)
    _report_compounding(runs, frequencies, spanned[:, window], dates[window], context)
    has_return = ~np.isnan(values).all(axis=0)
    if outside := int(has_return.sum() - has_return[window].sum()):
        context.add_note(
            f"Left out, as not every run covers them: {format_count(outside, 'date')} at the ends"
        )
    aligned = periods[:, known]
    if baseline := next((run for run in runs if run.label.agent == context.baseline), None):
        check_lags(runs, aligned, baseline, shifts, is_intraday=is_intraday(dates))
        check_scales(runs, aligned, runs.index(baseline))
        check_residuals(runs, aligned, dates[ends[known]], baseline, context)
    if split == "test" and len(period_ends) > 1:
        context.periods_per_year = _compute_periods_per_year(runs, period_ends)
    agents, seeds = zip(*keyed_runs, strict=True)
    period_count = int(known.sum())
    return pd.DataFrame(
        {
            "date": np.tile(dates[ends[known]], len(runs)),
            "agent": np.repeat(agents, period_count),
            "seed": pd.array(seeds, dtype="Int64").repeat(period_count),
            "split": split,
            "return": aligned.ravel(),
        }
    )


def _build_matrix(
    runs: list[ImportedRun], frequencies: list[Frequency], dates: pd.DatetimeIndex
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``[runs, dates]`` returns, and whether each date is inside a later return's interval.

    A return is 0 on such a date, and NaN where it is unknown.
    """
    values = np.full((len(runs), len(dates)), np.nan)
    present, spanned = np.zeros((2, *values.shape), dtype=bool)
    agent_dates: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(dates), dtype=bool))
    for row, run in enumerate(runs):
        columns = dates.get_indexer(run.returns.index)
        values[row, columns], present[row, columns] = run.returns, True
        agent_dates[run.label.agent][columns] = True
    shortest_gap = min(
        (compute_median_gap(r.returns.index) for r in runs if len(r.returns) > 1),
        default=pd.Timedelta(0),
    )
    is_open_daily = all(get_weekmask(dates))
    is_idle = ((values == 0) | ~present).all(axis=0)
    for row, (run, frequency) in enumerate(zip(runs, frequencies, strict=True)):
        run_dates = pd.DatetimeIndex(run.returns.index)
        absent = (dates > run_dates[0]) & (dates < run_dates[-1]) & ~present[row]
        if not absent.any():
            continue
        following = run_dates.searchsorted(dates[absent])
        if run.endpoint_levels or frequency in COARSE_FREQUENCIES:
            spanned[row] = absent
        elif is_intraday(run_dates):
            is_coarser = compute_median_gap(run_dates) > shortest_gap
            interval = run_dates[following] - run_dates[following - 1]
            is_overnight = run_dates[following].normalize() > run_dates[following - 1].normalize()
            spanned[row, absent] = is_coarser & (
                (interval <= compute_median_gap(run_dates)) | is_overnight
            )
        else:
            # Other runs have holidays if they trade every day, or fill closed days with zeros.
            is_holiday_expected = is_idle[absent].all() or (
                is_open_daily and not all(get_weekmask(run_dates))
            )
            spanned[row, absent] = find_closures(run_dates, dates[absent], is_holiday_expected)
        if not run.endpoint_levels and frequency not in COARSE_FREQUENCIES:
            # Seeds trade one market, so a date that another seed has is no holiday.
            spanned[row] &= ~agent_dates[run.label.agent]
            # If rows are absent often or for long, the next return may cover them.
            skipped = np.bincount(following[~spanned[row, absent]], minlength=len(run_dates))
            is_sparse = np.count_nonzero(skipped) > max(MAX_HOLIDAY_SHARE * len(run_dates), 3)
            is_unclear = skipped > (0 if is_sparse else MAX_SKIPPED_BARS)
            is_unclear[0] = is_unclear[1]
            values[row, dates.get_indexer(run_dates[is_unclear])] = np.nan
    values[spanned] = 0
    return values, spanned


def _check_nesting(
    runs: list[ImportedRun], frequencies: list[Frequency], ends: pd.DatetimeIndex
) -> None:
    """Refuse calendars whose periods rarely end together, such as weeks and months."""
    counts = [len(run.returns.loc[ends[0] : ends[-1]]) for run in runs]
    sparsest = int(np.argmin(counts))
    is_regular = frequencies[sparsest] in COARSE_FREQUENCIES and "irregular" not in frequencies
    if len(ends) >= (MIN_REGULAR_SHARE if is_regular else 1 - MIN_REGULAR_SHARE) * counts[sparsest]:
        return
    dates = runs[sparsest].returns.loc[ends[0] : ends[-1]].index
    other = int(np.argmin([dates.isin(run.returns.index).sum() for run in runs]))
    raise InputError(
        f"calendars differ: only {len(ends)} of the {len(dates)} {frequencies[sparsest]} periods "
        f"of {describe_run(runs[sparsest])} end on a date of every other run, such as the "
        f"{frequencies[other]} {describe_run(runs[other])}. Give daily values, or resample every "
        "run to one frequency."
    )


def _report_gaps(
    runs: list[ImportedRun],
    unknown: np.ndarray,
    dates: pd.DatetimeIndex,
    gap_count: int,
    context: ImportContext,
) -> None:
    row, column = np.argwhere(unknown)[0]
    gap = f"{describe_run(runs[row])} has no return on {format_time(dates[int(column)])}"
    if not context.settings.drop_gaps:
        raise InputError(
            f"calendars differ: {gap}, where another run has one. A gap is not a flat period: "
            "give account values, or add --drop-gaps to leave such periods out of every run."
        )
    context.warnings.append(
        f"Every run lacks {format_count(gap_count, 'period')} with a gap in some run. First, {gap}."
    )


def _report_compounding(
    runs: list[ImportedRun],
    frequencies: list[Frequency],
    spanned: np.ndarray,
    dates: pd.DatetimeIndex,
    context: ImportContext,
) -> None:
    rows = np.flatnonzero(spanned.any(axis=1))
    if not len(rows):
        return
    coarsest = int(spanned.sum(axis=1).argmax())
    if frequencies[coarsest] in COARSE_FREQUENCIES:
        agent = runs[coarsest].label.agent
        context.add_note(
            f"Returns are compounded to the {frequencies[coarsest]} periods of {agent}"
        )
        return
    names = format_list(list(dict.fromkeys(runs[row].label.agent for row in rows)))
    absent = dates[spanned.any(axis=0)]
    context.warnings.append(
        f"Calendars differ: {names} had no value on {format_count(len(absent), 'date')} (first, "
        f"{format_date_range(absent[:1])}), so every run's return there is compounded into the "
        "next."
    )


def _compute_periods_per_year(runs: list[ImportedRun], ends: pd.DatetimeIndex) -> float:
    """Return the periods per year of `ends`, which may be a subset of the finest run's dates."""
    rate = infer_periods_per_year(ends, spans_gaps=any(run.endpoint_levels for run in runs))
    finest = max((run.returns.loc[ends[0] : ends[-1]].index for run in runs), key=len)
    share = len(ends) / len(finest)
    finest_rate = infer_periods_per_year(pd.DatetimeIndex(finest))
    is_sample = finest_rate == rate or infer_frequency(ends) == "irregular"
    return finest_rate * share if is_sample and share < 1 - MAX_HOLIDAY_SHARE / 2 else rate
