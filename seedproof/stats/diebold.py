"""Diebold-Mariano tests of mean return, with Newey-West errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import (
    check_finite,
    check_run_matrix,
    compute_tolerance,
    is_constant,
    require_periods,
)
from seedproof.stats.labels import require_same_periods
from seedproof.stats.metrics import Floats
from seedproof.stats.student import compute_t_p_value


@dataclass(frozen=True)
class DieboldMariano:
    """A two-sided test that a series of differences has mean zero."""

    mean_difference: float
    """Per period, not annualised."""
    long_run_variance: float
    """The Newey-West estimate."""
    lags: int
    """The number of Newey-West lags."""
    statistic: float | None
    """A t statistic: 0 for identical series, and None for any other constant difference."""
    p_value: float | None
    """1 for identical series, and None for any other constant difference."""


@dataclass(frozen=True)
class SeedTests:
    """The result of `diebold_mariano_by_seed`. Neither test allows for retraining."""

    per_seed: tuple[DieboldMariano, ...]
    """The test of each seed."""
    ensemble: DieboldMariano
    """The test of the equally weighted portfolio of the seeds."""
    per_seed_question: str = (
        "Does this one trained run earn a different mean return from the baseline?"
    )
    ensemble_question: str = (
        "Does a portfolio split equally among these trained runs earn a different mean return from "
        "the baseline?"
    )


def choose_newey_west_lags(periods: int) -> int:
    """Apply the rule of Newey and West (1994): floor(4 (T / 100)^(2/9))."""
    return int(4 * (periods / 100) ** (2 / 9))


def compute_long_run_variance(centred: Floats, lags: int) -> Floats:
    """Sum the Bartlett-weighted autocovariances of `centred[..., periods]`."""
    total = np.vecdot(centred, centred)
    for lag in range(1, lags + 1):
        total += 2 * (1 - lag / (lags + 1)) * np.vecdot(centred[..., lag:], centred[..., :-lag])
    return np.maximum(total, 0) / centred.shape[-1]


def diebold_mariano(differences: ArrayLike, lags: int | None = None) -> DieboldMariano:
    """Test whether a series of differences has mean zero (Diebold and Mariano, 1995).

    It applies the correction of Harvey, Leybourne and Newbold (1997), and equals R's
    `forecast::dm.test(h=lags + 1, varestimator="bartlett")`. Use it for two fixed strategies; for
    an agent that depends on a seed, prefer `compare`.

    Parameters
    ----------
    differences : array-like of shape (n_periods,)
        Such as a run's returns minus the baseline's.
    lags : int, optional
        Newey-West lags. The default is floor(4 (n_periods / 100)^(2/9)).

    Returns
    -------
    DieboldMariano
    """
    series = check_finite(differences, "differences", "periods")
    return _test_differences(series, series, lags)


def diebold_mariano_by_seed(
    returns: ArrayLike, baseline: ArrayLike, lags: int | None = None
) -> SeedTests:
    """Apply `diebold_mariano` to each seed, and to their average, against a baseline.

    To test whether a retrained agent would beat the baseline, use `compare`.

    Parameters
    ----------
    returns : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The agent's returns.
    baseline : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's returns, which are averaged over seeds.
    lags : int, optional
        Newey-West lags. The default is floor(4 (n_periods / 100)^(2/9)).

    Returns
    -------
    SeedTests
    """
    require_same_periods({"returns": returns, "baseline": baseline})
    runs = check_run_matrix(returns, "returns")
    differences = runs - check_run_matrix(baseline, "baseline", runs.shape[1]).mean(axis=0)
    largest = float(np.abs(runs).max())
    return SeedTests(
        per_seed=tuple(_test_differences(row, largest, lags) for row in differences),
        ensemble=_test_differences(differences.mean(axis=0), largest, lags),
    )


def _test_differences(
    differences: Floats, source: Floats | float, lags: int | None
) -> DieboldMariano:
    periods = len(differences)
    if lags is None:
        lags = choose_newey_west_lags(periods)
    if lags < 0:
        raise ValueError(f"lags cannot be negative; it is {lags}")
    require_periods(periods, lags + 2, f"Diebold-Mariano with {lags} lags")
    mean = float(differences.mean())
    if is_constant(differences, source):
        if abs(mean) <= compute_tolerance(source):
            return DieboldMariano(0.0, 0.0, lags, 0.0, 1.0)
        return DieboldMariano(mean, 0.0, lags, None, None)
    variance = float(compute_long_run_variance(differences - mean, lags))
    horizon = lags + 1
    correction = (periods + 1 - 2 * horizon + horizon * lags / periods) / periods
    statistic = float(mean * np.sqrt(correction * periods / variance))
    p_value = compute_t_p_value(periods - 1, statistic)
    return DieboldMariano(mean, variance, lags, statistic, p_value)
