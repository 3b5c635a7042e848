"""Detect unlisted cash flows and an unfinished last period, from residuals against the baseline."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.frequencies import COARSE_FREQUENCIES, infer_frequency
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.cash_flows import MIN_VARIANCE_REDUCTION
from seedproof.auditing.importers.returns.runs import ImportedRun, describe_run
from seedproof.errors import InputError
from seedproof.harness.calendars import DAY, format_time
from seedproof.harness.prices.anomalies import PriceError, is_accepted

MIN_PERIODS = 12
MIN_SCHEDULE_Z = 6.0
MIN_SCHEDULED_GAIN = 0.003
MIN_SCHEDULED_LOSS = 0.01
"""Above the cost of a scheduled rebalancing."""
MIN_JUMP = 0.1
MIN_JUMP_Z = 25.0
"""A single stock's largest earnings surprises reach about 15 standard deviations."""
MIN_LAST_RESIDUAL = 0.005
MIN_LAST_RESIDUAL_Z = 4.5
MIN_TRACKING_CORRELATION = 0.7
_FLOW_ADVICE = "Add a column named deposit or withdrawal to the account's file"


def check_residuals(
    runs: list[ImportedRun],
    returns: np.ndarray,
    dates: pd.DatetimeIndex,
    baseline: ImportedRun,
    context: ImportContext,
) -> None:
    """Refuse a run whose `[runs, periods]` aligned `returns` hold more than its performance."""
    if len(dates) < MIN_PERIODS:
        return
    baseline_returns = returns[runs.index(baseline)]
    schedules = _list_schedules(dates)
    for run, run_returns in zip(runs, returns, strict=True):
        if run is baseline or run.series is None:
            continue
        accepted = context.get_accepted_moves(run.series.aliases)
        for index, cause in (
            *_find_cash_flows(run, run_returns, baseline_returns, schedules),
            *_find_excluded_flows(run, run_returns, baseline_returns, dates),
            *_find_unfinished_period((run, baseline), run_returns, baseline_returns, dates[-1]),
        ):
            name, time = run.series.aliases[0], dates[index]
            if not is_accepted(PriceError(name, time, "bad_tick", cause), accepted):
                raise InputError(
                    f"{describe_run(run)} on {format_time(time)} {cause} or, if the returns are "
                    f"real, add --accept-move {shlex.quote(f'{name}={format_time(time)}')}"
                )


def _compute_residuals(returns: np.ndarray, baseline_returns: np.ndarray) -> np.ndarray:
    """Compute `[periods]` residuals of a winsorized regression, with a median of zero."""
    clipped = np.clip(returns, *np.quantile(returns, [0.01, 0.99]))
    centered = baseline_returns - baseline_returns.mean()
    residuals = returns - centered * (clipped @ centered) / max(centered @ centered, 1e-18)
    return residuals - np.median(residuals)


def _list_schedules(dates: pd.DatetimeIndex) -> list[tuple[str, np.ndarray]]:
    """List the indices of daily `dates` on which each monthly or weekly payment would fall."""
    if infer_frequency(dates) != "daily":
        return []
    monthly = [np.flatnonzero(np.diff((dates - day * DAY).month)) + 1 for day in range(28)]
    weekly = [np.flatnonzero(dates.day_of_week == day) for day in range(7)]
    schedules = [("month", indices) for indices in (*monthly, monthly[0] - 1)]
    schedules += [("week", indices) for indices in weekly]
    return [(period, indices) for period, indices in schedules if len(indices) >= 5]


def _find_cash_flows(
    run: ImportedRun,
    returns: np.ndarray,
    baseline_returns: np.ndarray,
    schedules: list[tuple[str, np.ndarray]],
) -> Iterator[tuple[int, str]]:
    """Yield the index and description of a regular payment, and of each isolated jump."""
    residuals = _compute_residuals(returns, baseline_returns)
    active = residuals[returns != 0]
    if len(active) < MIN_PERIODS or not (limit := 2 * np.quantile(abs(active), 0.9)):
        return
    clipped = np.clip(residuals, -limit, limit)
    scale = np.clip(active, -limit, limit).std()
    for period, indices in schedules:
        mean = residuals[indices].mean()
        standard_error = max(scale, clipped[indices].std()) / len(indices) ** 0.5
        is_large = mean > MIN_SCHEDULED_GAIN or mean < -MIN_SCHEDULED_LOSS
        if is_large and abs(clipped[indices].mean()) > MIN_SCHEDULE_Z * standard_error:
            cause = (
                f"and on that day of every {period} returns {mean:+.1%} on average beyond what "
                "the baseline explains, like regular deposits or withdrawals"
            )
            yield int(indices[0]), f"{cause}. {_FLOW_ADVICE}"
            break
    if run.endpoint_levels and run.series and run.series.header.role != "price":
        is_jump = np.minimum(residuals, returns) > max(MIN_JUMP, MIN_JUMP_Z * scale)
        for index in np.flatnonzero(is_jump).tolist():
            # A real rally raises the volatility around it.
            neighbors = np.r_[
                residuals[max(0, index - 5) : index], residuals[index + 1 : index + 6]
            ]
            if residuals[index] < MIN_JUMP_Z * neighbors.std():
                continue
            cause = f"gains {returns[index]:.0%} that the baseline does not explain, like a deposit"
            yield index, f"{cause}. {_FLOW_ADVICE}"


def _find_excluded_flows(
    run: ImportedRun, returns: np.ndarray, baseline_returns: np.ndarray, dates: pd.DatetimeIndex
) -> Iterator[tuple[int, str]]:
    """Yield the first cash flow's index if subtracting the flows made the residuals larger."""
    if not (run.has_cash_flows and run.series and dates.isin(run.series.values.index).all()):
        return
    unadjusted = run.series.values.reindex(dates).pct_change().to_numpy()
    unadjusted = np.where(np.isfinite(unadjusted), unadjusted, returns)
    before, after = (_compute_residuals(each, baseline_returns) for each in (unadjusted, returns))
    differs = ~np.isclose(unadjusted, returns)
    if differs.any() and after.var() > (1 + MIN_VARIANCE_REDUCTION / len(dates)) * before.var():
        cause = "has a cash flow that its values do not seem to include. Remove that column"
        yield int(differs.argmax()), cause


def _find_unfinished_period(
    pair: tuple[ImportedRun, ImportedRun],
    returns: np.ndarray,
    baseline_returns: np.ndarray,
    end: pd.Timestamp,
) -> Iterator[tuple[int, str]]:
    """Yield the last index if a resampled run may end earlier than its last label says."""
    is_last_row = any(
        run.returns.index[-1] == end
        and infer_frequency(pd.DatetimeIndex(run.returns.index)) in COARSE_FREQUENCIES
        for run in pair
    )
    earlier = np.array([returns[:-1], baseline_returns[:-1]])
    if pair[0].source == pair[1].source or not is_last_row or not earlier.std(axis=1).all():
        return
    if np.corrcoef(earlier)[0, 1] < MIN_TRACKING_CORRELATION:
        return
    residuals = returns - np.polyval(np.polyfit(earlier[1], earlier[0], 1), baseline_returns)
    if abs(residuals[-1]) > max(MIN_LAST_RESIDUAL, MIN_LAST_RESIDUAL_Z * residuals[:-1].std()):
        cause = (
            f"returns {returns[-1]:+.1%} and the baseline {baseline_returns[-1]:+.1%}, although "
            "they move together in earlier periods, so the last period of one may be unfinished"
        )
        yield len(returns) - 1, f"{cause}. Delete that row"
