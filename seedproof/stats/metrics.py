"""Performance metrics of simple returns, computed over the last axis of `[..., periods]`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seedproof.stats.labels import orient_periods, select_periods

Floats = NDArray[np.float64]
RiskFree = float | Floats | None
"""An annual rate, compounded; or `[periods]`, the simple return of a risk-free asset in each.

None is an unstated rate. Metrics use zero for it, and `compare` tests a range of rates.
"""

# Returns made from prices carry rounding errors near 1e-16 whatever their own size, so a standard
# deviation below this counts as zero.
ABSOLUTE_TOLERANCE = 1e-14


def check_returns(returns: ArrayLike) -> Floats:
    """Return `[..., periods]` as floats, or raise a ValueError naming the first missing value."""
    values = np.ma.filled(
        np.ma.asarray(orient_periods(returns, "returns"), dtype=np.float64), np.nan
    )
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"returns need at least one period; their shape is {values.shape}")
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(
            f"returns{index} is {values[tuple(index)]}: a missing return is not treated as 0"
        )
    return values


def compute_excess_returns(
    returns: ArrayLike, *, periods_per_year: float, risk_free: RiskFree
) -> Floats:
    """Subtract each period's risk-free return from `returns[..., periods]`."""
    _check_periods_per_year(periods_per_year)
    if risk_free is None:
        return check_returns(returns)
    if np.ndim(risk_free):
        values = check_returns(returns)
        rates = check_returns(select_periods(risk_free, returns, "risk_free"))
        if rates.shape != values.shape[-1:]:
            raise ValueError(f"risk_free is {rates.shape}, for {values.shape[-1]} periods")
        # An idle run must stay constant: over a bill's tiny variance its ratio would be huge.
        return values - np.where(_compute_sample_sd(values)[..., None] == 0, rates.mean(), rates)
    if not -1 < risk_free < np.inf:
        raise ValueError(f"risk_free must be an annual rate above -1, not {risk_free}")
    return check_returns(returns) - convert_annual_rate(float(risk_free), periods_per_year)


def convert_annual_rate(annual_rate: float, periods_per_year: float) -> float:
    """Return the simple return per period that compounds to `annual_rate`."""
    return float(np.expm1(np.log1p(annual_rate) / periods_per_year))


def sharpe(returns: ArrayLike, *, periods_per_year: float, risk_free: RiskFree = 0.0) -> Floats:
    """Compute the annualised Sharpe ratio (Sharpe, 1994).

    It is the mean excess return over its sample standard deviation. To test a difference between
    two Sharpe ratios, use `compare`.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.
    periods_per_year : float
        Annualisation factor, such as 252.
    risk_free : float or ndarray of shape (n_periods,)
        Annual rate, or per-period returns.

    Returns
    -------
    ndarray of shape (...)
        NaN where the excess returns are constant.
    """
    excess = compute_excess_returns(returns, periods_per_year=periods_per_year, risk_free=risk_free)
    return np.sqrt(periods_per_year) * _divide_or_nan(excess.mean(-1), _compute_sample_sd(excess))


def sortino(returns: ArrayLike, *, periods_per_year: float, risk_free: RiskFree = 0.0) -> Floats:
    """Compute the annualised Sortino ratio (Sortino and Price, 1994).

    It is the mean excess return over the downside deviation of all periods. Prefer it to `sharpe`
    where returns are strongly skewed.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.
    periods_per_year : float
        Annualisation factor, such as 252.
    risk_free : float or ndarray of shape (n_periods,)
        Annual rate, or per-period returns.

    Returns
    -------
    ndarray of shape (...)
        NaN where no excess return is negative.
    """
    excess = compute_excess_returns(returns, periods_per_year=periods_per_year, risk_free=risk_free)
    downside = np.sqrt(np.mean(np.minimum(excess, 0) ** 2, -1))
    return np.sqrt(periods_per_year) * _divide_or_nan(excess.mean(-1), downside)


def volatility(returns: ArrayLike, *, periods_per_year: float) -> Floats:
    """Compute the annualised sample standard deviation.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.
    periods_per_year : float
        Annualisation factor, such as 252.

    Returns
    -------
    ndarray of shape (...)
        NaN for a single period.
    """
    return np.sqrt(_check_periods_per_year(periods_per_year)) * _compute_sample_sd(
        check_returns(returns)
    )


def growth(returns: ArrayLike) -> Floats:
    """Compute the value of an initial investment of 1 after each period.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.

    Returns
    -------
    ndarray of shape (..., n_periods)
        0 from the first return of -100% or less onwards.
    """
    return np.maximum(1 + check_returns(returns), 0).cumprod(-1)


def total_return(returns: ArrayLike) -> Floats:
    """Compute the compounded return over all periods.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.

    Returns
    -------
    ndarray of shape (...)
    """
    return growth(returns)[..., -1] - 1


def cagr(returns: ArrayLike, *, periods_per_year: float) -> Floats:
    """Compute the compound annual growth rate.

    Prefer it to `total_return` to compare periods of different lengths.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.
    periods_per_year : float
        Annualisation factor, such as 252.

    Returns
    -------
    ndarray of shape (...)
    """
    path = growth(returns)
    return path[..., -1] ** (_check_periods_per_year(periods_per_year) / path.shape[-1]) - 1


def drawdown(returns: ArrayLike) -> Floats:
    """Compute the loss relative to the running peak, which includes the initial value.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.

    Returns
    -------
    ndarray of shape (..., n_periods)
        From -1 to 0.
    """
    path = growth(returns)
    return path / np.maximum(np.maximum.accumulate(path, -1), 1) - 1


def max_drawdown(returns: ArrayLike) -> Floats:
    """Compute the largest peak-to-trough loss.

    Parameters
    ----------
    returns : array-like of shape (..., n_periods)
        Simple returns.

    Returns
    -------
    ndarray of shape (...)
        From -1 to 0.
    """
    return drawdown(returns).min(-1)


def _check_periods_per_year(periods_per_year: float) -> float:
    if not 0 < periods_per_year < np.inf:
        raise ValueError(f"periods_per_year must be positive, not {periods_per_year}")
    return periods_per_year


def _compute_sample_sd(values: Floats) -> Floats:
    if values.shape[-1] < 2:
        return np.nan * values.sum(-1)
    sd = values.std(-1, ddof=1)
    return sd * (sd > ABSOLUTE_TOLERANCE)


def _divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > ABSOLUTE_TOLERANCE, denominator, np.nan)
