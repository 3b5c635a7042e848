"""Attribution of returns to factor exposures, trading costs and active weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import (
    check_finite,
    check_positive,
    check_run_matrix,
    is_constant,
    require_periods,
)
from seedproof.stats.comparison import MIN_PERIODS, Interval
from seedproof.stats.diebold import choose_newey_west_lags, compute_long_run_variance
from seedproof.stats.labels import (
    align_labels,
    orient_dates_by_assets,
    require_same_periods,
    split_named_series,
)
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import DEFAULT_CONFIDENCE
from seedproof.stats.student import compute_t_critical, compute_t_p_value


@dataclass(frozen=True)
class Coefficient:
    """A regression coefficient."""

    estimate: float
    """The mean over seeds."""
    hac_error: float
    """The Newey-West standard error, which takes the seeds as given."""
    seed_error: float
    """The standard error over seeds, which takes the path as given; 0 for one run."""
    interval: Interval | None
    """From both standard errors together. None if the fit is exact."""
    p_value: float | None
    """Two-sided, for a coefficient of 0. None if the fit is exact."""


@dataclass(frozen=True)
class Regression:
    """The result of `alpha_beta`."""

    alpha: Coefficient
    """The annualised intercept."""
    betas: dict[str, Coefficient]
    """The slopes, by factor name."""
    r_squared: float | None
    """Of the mean return over seeds. None if that is constant."""
    lags: int
    """The number of Newey-West lags."""


@dataclass(frozen=True)
class BreakEven:
    """The result of `break_even_cost`."""

    cost: float | None
    """The additional cost per unit traded: 0.001 is 10 basis points.

    Negative if the agent already trails. None if it trades no more than the baseline.
    """
    edge: float
    """The mean return per period minus the baseline's."""
    extra_turnover: float
    """The mean turnover per period minus the baseline's."""


def alpha_beta(
    returns: ArrayLike,
    factors: Mapping[str, ArrayLike],
    *,
    periods_per_year: float,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Regression:
    """Regress excess returns on factors, with an intercept (Jensen, 1968).

    Use it to check whether market exposure explains a result of `compare`. Standard errors over
    time follow Newey and West (1987), with the small-sample correction. The variance over seeds is
    added to them, which is conservative.

    Parameters
    ----------
    returns : array-like of shape (n_seeds, n_periods) or (n_periods,)
        Excess returns.
    factors : mapping of str to array-like of shape (n_periods,)
        Factor returns, such as the baseline's excess returns. A seeded factor is averaged.
    periods_per_year : float
        Annualisation factor, such as 252.
    confidence : float
        Confidence level.

    Returns
    -------
    Regression
    """
    factors = split_named_series(factors, "factors")
    require_same_periods({"returns": returns} | {f"factors[{k!r}]": f for k, f in factors.items()})
    runs = check_run_matrix(returns, "returns")
    periods = runs.shape[1]
    columns = [check_run_matrix(f, f"factors[{k!r}]", periods).mean(0) for k, f in factors.items()]
    require_periods(periods, MIN_PERIODS + len(columns) - 1, "this regression")
    design = _build_design_matrix(dict(zip(factors, columns, strict=True)), periods)
    projection = np.linalg.pinv(design)
    by_seed = projection @ runs.T
    average = runs.mean(axis=0)
    residuals = average - design @ by_seed.mean(axis=1)
    if is_constant(residuals, 100 * average):
        residuals[:] = 0
    lags, df = choose_newey_west_lags(periods), periods - design.shape[1]
    errors = periods * np.sqrt(compute_long_run_variance(projection * residuals, lags) / df)
    by_seed[0] *= check_positive(periods_per_year, "periods_per_year")
    errors[0] *= periods_per_year
    alpha, *betas = (
        _estimate_coefficient(row, float(error), df, confidence)
        for row, error in zip(by_seed, errors, strict=True)
    )
    r_squared = None if is_constant(average) else float(1 - residuals.var() / average.var())
    return Regression(alpha, dict(zip(factors, betas, strict=True)), r_squared, lags)


def break_even_cost(
    returns: ArrayLike, turnover: ArrayLike, baseline: ArrayLike, baseline_turnover: ArrayLike
) -> BreakEven:
    """Compute the additional trading cost at which the mean return equals the baseline's.

    Both sides pay it, and their policies stay fixed. It requires no retraining, unlike a sweep over
    costs.

    Parameters
    ----------
    returns : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The agent's net returns.
    turnover : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The fraction of the portfolio on which a proportional fee is charged.
    baseline : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's net returns.
    baseline_turnover : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's turnover.

    Returns
    -------
    BreakEven
    """
    require_same_periods(
        {
            "returns": returns,
            "turnover": turnover,
            "baseline": baseline,
            "baseline_turnover": baseline_turnover,
        }
    )
    periods = check_run_matrix(returns, "returns").shape[1]

    def compute_difference(name: str, agent_values: ArrayLike, baseline_values: ArrayLike) -> float:
        a = check_run_matrix(agent_values, name, periods).mean()
        b = check_run_matrix(baseline_values, f"the baseline's {name}", periods).mean()
        return 0.0 if is_constant(np.array([a, b])) else float(a - b)

    edge, extra = (
        compute_difference("returns", returns, baseline),
        compute_difference("turnover", turnover, baseline_turnover),
    )
    return BreakEven(edge / extra if extra > 0 else None, edge, extra)


def distance_from_equal_weight(weights: ArrayLike, member: ArrayLike) -> Floats:
    """Compute half the L1 distance from equal weights, counting cash as an asset.

    This is the active share (Cremers and Petajisto, 2009) against equal weights. Use it to detect
    an agent that only imitates that baseline.

    Parameters
    ----------
    weights : array-like of shape (..., n_dates, n_assets)
        Portfolio weights. The remainder to 1 is cash.
    member : array-like of shape (n_dates, n_assets)
        True for the investable assets. With none, the equal-weight portfolio is cash.

    Returns
    -------
    ndarray of shape (..., n_dates)
        0 at equal weights, and 1 when entirely in cash.
    """
    weights = orient_dates_by_assets(weights, "weights")
    member = orient_dates_by_assets(member, "member")
    for axis in (0, 1):
        member = align_labels(member, weights, ("member", "weights"), axis)
    mask = check_finite(member, "member", "dates", "assets") != 0
    holdings = np.asarray(weights)
    if holdings.shape[-2:] != mask.shape:
        raise ValueError(f"weights {holdings.shape} must end in the shape of member, {mask.shape}")
    deviations = holdings - mask / np.maximum(mask.sum(axis=1, keepdims=True), 1)
    cash_deviation = np.abs(deviations.sum(axis=-1))
    distance = (np.abs(deviations, out=deviations).sum(axis=-1) + cash_deviation) / 2
    if not np.isfinite(distance).all():
        index = np.argwhere(~np.isfinite(holdings))[0].tolist()
        raise ValueError(f"weights holds {holdings[tuple(index)]} at {index}")
    return distance


def _build_design_matrix(factors: dict[str, Floats], periods: int) -> Floats:
    """Stack the intercept and the factors as `[periods, 1 + factors]`, rejecting collinearity."""
    design = np.ones((periods, 1))
    for name, column in factors.items():
        explained = design @ np.linalg.lstsq(design, column)[0]
        if is_constant(column - explained, 1_000 * column):
            raise ValueError(f"factor {name!r} is constant, or a mix of the factors before it")
        design = np.column_stack([design, column])
    return design


def _estimate_coefficient(
    by_seed: Floats, hac_error: float, df: int, confidence: float
) -> Coefficient:
    estimate, seeds = float(by_seed.mean()), len(by_seed)
    # Coefficients are of order 1 or less, and a true 0 appears as rounding error.
    is_identical = is_constant(by_seed, 1.0)
    seed_error = 0.0 if is_identical else float(by_seed.std(ddof=1) / seeds**0.5)
    error = float(np.hypot(hac_error, seed_error))
    if not error:
        return Coefficient(estimate, 0.0, 0.0, None, None)
    satterthwaite = 1 / (
        (hac_error / error) ** 4 / df + (seed_error / error) ** 4 / max(seeds - 1, 1)
    )
    half_width = error * compute_t_critical(satterthwaite, confidence)
    p_value = compute_t_p_value(satterthwaite, estimate / error)
    return Coefficient(
        estimate, hac_error, seed_error, (estimate - half_width, estimate + half_width), p_value
    )
