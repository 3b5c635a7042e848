"""Detect a run that is dated some bars late or early, and apply the user's correction."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.labels import find_agent
from seedproof.auditing.importers.returns.runs import ImportedRun, describe_run
from seedproof.errors import InputError
from seedproof.reports.formatting import format_count

MIN_PERIODS = 8
MIN_LAGGED_CORRELATION = 0.6
"""Above the correlation of Asian markets with the previous day in New York."""
MIN_CORRELATION_GAIN = 0.25
MAX_UNLAGGED_SHARE = 0.3
"""Markets in different time zones keep more than this share of their correlation at lag 0."""
MIN_LAG_LIKELIHOOD_RATIO = 30.0
MAX_LAG = 3
MAX_INTRADAY_LAG = 14
"""Hourly bars in the wrong time zone are off by at most this many."""


def parse_shifts(agents: list[str], context: ImportContext) -> dict[str, int]:
    """Return the number of bars by which ``--shift NAME=N`` moves each named agent."""
    shifts = {}
    for text in context.settings.shift:
        if not (match := re.fullmatch(r"(.+)=([-+]?[0-9]{1,6})", text)):
            raise InputError(f"--shift is {text!r}, but must be NAME=N, as in ppo=-1.")
        shifts[find_agent(match[1], agents, "--shift")] = int(match[2])
    return shifts


def shift_run(run: ImportedRun, bar_count: int, context: ImportContext) -> ImportedRun:
    """Return `run` with each return dated `bar_count` rows later, or earlier if negative."""
    if not bar_count:
        return run
    if abs(bar_count) >= run.returns.count():
        raise InputError(f"--shift of {bar_count} bars leaves {describe_run(run)} no returns.")
    direction = "later" if bar_count > 0 else "earlier"
    context.add_note(
        f"dated {format_count(abs(bar_count), 'bar')} {direction}, by --shift", run.source
    )
    shifted = run.returns.shift(bar_count)
    return replace(run, returns=shifted.iloc[bar_count:] if bar_count > 0 else shifted[:bar_count])


def compute_likelihood_ratio(
    correlation: float, null_correlation: float, period_count: int
) -> float:
    """Return the likelihood-ratio statistic of one pairing of two series against another."""
    unexplained = np.maximum(1 - np.square([null_correlation, correlation]), 1e-9)
    return float(period_count * np.log(unexplained[0] / unexplained[1]))


def correlate_returns(first: pd.Series, second: pd.Series) -> tuple[float, int]:
    """Return the correlation of two series between their shared labels, and the period count."""
    shared = first.index.intersection(second.index)
    if len(shared) <= MIN_PERIODS:
        return 0.0, 0
    growth = [np.log1p(each.fillna(0).clip(-0.99)).cumsum()[shared] for each in (first, second)]
    standardized = standardize_returns(np.diff(growth))
    return float(standardized[0] @ standardized[1]), len(shared) - 1


def standardize_returns(returns: np.ndarray) -> np.ndarray:
    """Scale ``[runs, periods]`` to unit norm, winsorized so that one crash cannot decide."""
    clipped = np.clip(returns, *np.quantile(returns, [0.01, 0.99], axis=1, keepdims=True))
    centered = clipped - clipped.mean(axis=1, keepdims=True)
    return centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-12)


def check_lags(
    runs: list[ImportedRun],
    returns: np.ndarray,
    baseline_run: ImportedRun,
    shifts: dict[str, int],
    *,
    is_intraday: bool,
) -> None:
    """Refuse a run whose `[runs, periods]` aligned `returns` follow the baseline at a lag.

    The data cannot show which of the two is dated wrongly, or whether an agent saw the future.
    A shift of 0 in `shifts` confirms an agent's dates.
    """
    baseline, period_count = baseline_run.label.agent, returns.shape[1]
    if period_count < 2 * MIN_PERIODS or shifts.get(baseline) == 0:
        return
    standardized = standardize_returns(returns)
    reference = standardized[runs.index(baseline_run)]
    max_lag = MAX_INTRADAY_LAG if is_intraday else MAX_LAG
    lags = range(-max_lag, max_lag + 1)
    correlations = np.column_stack([standardized @ np.roll(reference, lag) for lag in lags])
    for run, row in zip(runs, correlations, strict=True):
        # The runs of one result directory were aligned and checked when it was written.
        if run.has_own_format and run.series is None and run.source == baseline_run.source:
            continue
        lag, lagged, unlagged = lags[abs(row).argmax()], abs(row).max(), abs(row[max_lag])
        is_strong = lagged > max(MIN_LAGGED_CORRELATION, unlagged + MIN_CORRELATION_GAIN)
        is_exclusive = lagged > MIN_CORRELATION_GAIN and unlagged < MAX_UNLAGGED_SHARE * lagged
        if (
            (is_strong or is_exclusive)
            and compute_likelihood_ratio(lagged, unlagged, period_count) > MIN_LAG_LIKELIHOOD_RATIO
            and shifts.get(agent := run.label.agent) != 0
        ):
            raise InputError(
                f"{describe_run(run)} seems dated {format_count(abs(lag), 'period')} "
                f"{'late' if lag > 0 else 'early'}: its correlation with {baseline} is "
                f"{lagged:.2f} at that lag and {unlagged:.2f} in the same period. Correct its "
                f"dates with --shift {agent}={shifts.get(agent, 0) - lag}, or the baseline's with "
                f"--shift {baseline}={shifts.get(baseline, 0) + lag}. If both are right, add "
                f"--shift {agent}=0."
            )
