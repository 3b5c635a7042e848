"""Descriptive results by calendar year and by named regime."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seedproof.stats.arguments import check_run_matrix, compute_tolerance
from seedproof.stats.labels import require_days, require_same_periods, select_periods
from seedproof.stats.metrics import Floats, RiskFree, max_drawdown, sharpe, total_return


@dataclass(frozen=True)
class Performance:
    """Metrics over a subperiod, averaged over seeds."""

    total_return: float
    """The compounded return."""
    sharpe: float | None
    """Annualised. A constant run counts as 0; None if all runs are constant."""
    max_drawdown: float
    """From -1 to 0."""


@dataclass(frozen=True)
class Subperiod:
    """An agent and its baseline over part of the dates."""

    start: str
    """The first date, in ISO 8601 form."""
    end: str
    """The last date."""
    periods: int
    """The number of periods."""
    agent: Performance
    """The agent's metrics."""
    baseline: Performance
    """The baseline's metrics."""
    seeds_ahead: int
    """The number of runs whose total return is above the baseline's."""


def results_by_regime(
    returns: ArrayLike,
    baseline: ArrayLike,
    dates: ArrayLike,
    regimes: Mapping[str, tuple[date | str, date | str]],
    *,
    periods_per_year: float,
    risk_free: RiskFree = 0.0,
) -> dict[str, Subperiod]:
    """Compute an agent's and a baseline's metrics within named date ranges.

    The results are descriptive. To test a difference, use `compare`.

    Parameters
    ----------
    returns : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The agent's simple returns.
    baseline : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's simple returns.
    dates : array-like of shape (n_periods,)
        Ascending local dates, without a time zone.
    regimes : mapping of str to tuple of two dates
        Each regime's first and last day, both included. Regimes may overlap.
    periods_per_year : float
        Annualisation factor, such as 252.
    risk_free : float or ndarray of shape (n_periods,)
        Annual rate, or per-period returns.

    Returns
    -------
    dict of str to Subperiod
        By regime. A regime that contains none of the dates is left out.
    """
    runs = check_run_matrix(returns, "returns")
    reference = check_run_matrix(baseline, "baseline", runs.shape[1])
    days = _check_days(dates)
    if len(days) != runs.shape[1]:
        raise ValueError(f"there are {len(days)} dates for {runs.shape[1]} periods")
    require_same_periods({"returns": returns, "baseline": baseline})
    risk_free = select_periods(risk_free, returns, "risk_free")
    for name, values in {"returns": returns, "baseline": baseline, "risk_free": risk_free}.items():
        require_days(values, days, name)
    results = {}
    for name, bounds in regimes.items():
        first, last = np.array(bounds, dtype="datetime64[D]")
        if not first <= last:
            raise ValueError(f"regime {name!r} ends on {last}, before it starts on {first}")
        is_in_regime = (first <= days) & (days <= last)
        if not is_in_regime.any():
            continue
        rate = np.asarray(risk_free)[is_in_regime] if np.ndim(risk_free) else risk_free
        agent_metrics, baseline_metrics = (
            _compute_performance(side[:, is_in_regime], periods_per_year, rate)
            for side in (runs, reference)
        )
        seeds_ahead = int(
            (
                total_return(runs[:, is_in_regime])
                > baseline_metrics.total_return + compute_tolerance(1.0)
            ).sum()
        )
        start, end = map(str, days[is_in_regime][[0, -1]])
        results[name] = Subperiod(
            start, end, int(is_in_regime.sum()), agent_metrics, baseline_metrics, seeds_ahead
        )
    return results


def results_by_year(
    returns: ArrayLike,
    baseline: ArrayLike,
    dates: ArrayLike,
    *,
    periods_per_year: float,
    risk_free: RiskFree = 0.0,
) -> dict[str, Subperiod]:
    """Compute `results_by_regime` for each calendar year, including partial years.

    Parameters
    ----------
    returns : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The agent's simple returns.
    baseline : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's simple returns.
    dates : array-like of shape (n_periods,)
        Ascending local dates, without a time zone.
    periods_per_year : float
        Annualisation factor, such as 252.
    risk_free : float or ndarray of shape (n_periods,)
        Annual rate, or per-period returns.

    Returns
    -------
    dict of str to Subperiod
        By year, such as "2021".
    """
    years = map(str, np.unique(_check_days(dates).astype("datetime64[Y]")))
    regimes = {year: (f"{year}-01-01", f"{year}-12-31") for year in years}
    return results_by_regime(
        returns, baseline, dates, regimes, periods_per_year=periods_per_year, risk_free=risk_free
    )


def _check_days(dates: ArrayLike) -> NDArray[np.datetime64]:
    days = np.asarray(dates).astype("datetime64[D]")
    if days.ndim != 1 or np.isnat(days).any() or (days[1:] < days[:-1]).any():
        raise ValueError("dates must be one ascending list with none missing")
    return days


def _compute_performance(runs: Floats, periods_per_year: float, risk_free: RiskFree) -> Performance:
    ratios = sharpe(runs, periods_per_year=periods_per_year, risk_free=risk_free)
    return Performance(
        total_return=float(total_return(runs).mean()),
        sharpe=None if np.isnan(ratios).all() else float(np.nan_to_num(ratios).mean()),
        max_drawdown=float(max_drawdown(runs).mean()),
    )
