"""The sampling error of the Sharpe ratio, and its deflation for multiple trials.

The formulas assume independent periods.
"""

from dataclasses import dataclass
from math import e, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from seedproof.stats.arguments import (
    check_finite,
    check_positive,
    check_positive_int,
    check_probability,
    is_constant,
    require_periods,
)
from seedproof.stats.comparison import MIN_PERIODS
from seedproof.stats.resampling import DEFAULT_CONFIDENCE


@dataclass(frozen=True)
class DeflatedSharpe:
    """The result of `deflated_sharpe`. Its Sharpe ratios are annualised."""

    sharpe: float
    """The observed Sharpe ratio."""
    skew: float
    """The skewness of the returns."""
    kurtosis: float
    """The kurtosis of the returns; 3 for a normal distribution."""
    probabilistic: float
    """One minus the p-value for a true Sharpe ratio of at most 0."""
    trials: int
    """The number of trials."""
    hurdle: float
    """The expected maximum Sharpe ratio of `trials` strategies without skill."""
    deflated: float
    """Like `probabilistic`, but against `hurdle`. The usual threshold is 0.95."""
    minimum_periods: float | None
    """The periods needed for `deflated` to reach 0.95. None if `sharpe` is not above `hurdle`."""


def sharpe_standard_error(
    sharpe: float, periods: float, skew: float = 0.0, kurtosis: float = 3.0
) -> float:
    """Compute the standard error of a per-period Sharpe ratio (Lo, 2002; Mertens, 2002).

    It is sqrt((1 - skew SR + (kurtosis - 1) SR^2 / 4) / periods), for independent periods. For a
    difference between two strategies, use `compare`.

    Parameters
    ----------
    sharpe : float
        Observed Sharpe ratio per period, not annualised.
    periods : float
        Number of periods.
    skew : float
        Skewness of the returns.
    kurtosis : float
        Kurtosis of the returns; 3 for a normal distribution.

    Returns
    -------
    float
    """
    variance = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    if not 0 < variance < np.inf:
        raise ValueError(
            f"Sharpe {sharpe}, skew {skew} and kurtosis {kurtosis} give no sampling variance; "
            "kurtosis must not be the excess kurtosis"
        )
    return sqrt(variance / check_positive(periods, "periods"))


def annualising_factor(autocorrelations: ArrayLike) -> float:
    """Compute the factor that annualises the Sharpe ratio of autocorrelated returns (Lo, 2002).

    Prefer it to sqrt(q), for q periods per year, where returns are smoothed or trending.

    Parameters
    ----------
    autocorrelations : array-like of shape (q - 1,)
        Autocorrelations at lags 1 to q - 1.

    Returns
    -------
    float
    """
    rho = check_finite(autocorrelations, "autocorrelations", "lags")
    q = len(rho) + 1
    variance = q + 2 * float(np.arange(q - 1, 0, -1) @ rho)
    return q / sqrt(
        check_positive(variance, "the annual variance that these autocorrelations imply")
    )


def probabilistic_sharpe(
    sharpe: float, periods: int, *, hurdle: float = 0.0, skew: float = 0.0, kurtosis: float = 3.0
) -> float:
    """Compute the probabilistic Sharpe ratio (Bailey and Lopez de Prado, 2012).

    For a strategy selected from several trials, use `deflated_sharpe`.

    Parameters
    ----------
    sharpe : float
        Observed Sharpe ratio per period, not annualised.
    periods : int
        Number of periods.
    hurdle : float
        Per-period Sharpe ratio to exceed.
    skew : float
        Skewness of the returns.
    kurtosis : float
        Kurtosis of the returns; 3 for a normal distribution.

    Returns
    -------
    float
        One minus the p-value for a true Sharpe ratio of at most `hurdle`.
    """
    require_periods(periods, 2, "the probabilistic Sharpe ratio")
    excess = sharpe - float(check_finite(hurdle, "hurdle"))
    return float(ndtr(excess / sharpe_standard_error(sharpe, periods - 1, skew, kurtosis)))


def minimum_track_record(
    sharpe: float,
    *,
    hurdle: float = 0.0,
    skew: float = 0.0,
    kurtosis: float = 3.0,
    confidence: float = DEFAULT_CONFIDENCE,
) -> float | None:
    """Compute the minimum track record length (Bailey and Lopez de Prado, 2012).

    Parameters
    ----------
    sharpe : float
        Observed Sharpe ratio per period, not annualised.
    hurdle : float
        Per-period Sharpe ratio to exceed.
    skew : float
        Skewness of the returns.
    kurtosis : float
        Kurtosis of the returns; 3 for a normal distribution.
    confidence : float
        Confidence level.

    Returns
    -------
    float or None
        The periods at which `probabilistic_sharpe` reaches `confidence`. None if `sharpe` is not
        above `hurdle`.
    """
    error = sharpe_standard_error(sharpe, 1, skew, kurtosis)
    z = float(ndtri(check_probability(confidence, "confidence")))
    return 1 + (z * error / (sharpe - hurdle)) ** 2 if sharpe > hurdle else None


def expected_best_sharpe(trials: int, trial_sd: float) -> float:
    """Approximate the expected maximum Sharpe ratio of independent trials without skill.

    It is the hurdle of `deflated_sharpe` (Bailey and Lopez de Prado, 2014). For observed scores of
    seeds, use `best_of_k`.

    Parameters
    ----------
    trials : int
        Number of trials.
    trial_sd : float
        Standard deviation of the trials' Sharpe ratios.

    Returns
    -------
    float
        In the unit of `trial_sd`.
    """
    if not 0 <= trial_sd < np.inf:
        raise ValueError(f"trial_sd must be 0 or more; it is {trial_sd}")
    if check_positive_int(trials, "trials") == 1:
        return 0.0
    gamma = np.euler_gamma
    return -trial_sd * float((1 - gamma) * ndtri(1 / trials) + gamma * ndtri(1 / (trials * e)))


def deflated_sharpe(
    returns: ArrayLike, *, periods_per_year: float, trials: int = 1, trial_sd: float | None = None
) -> DeflatedSharpe:
    """Compute the deflated Sharpe ratio of a selected run (Bailey and Lopez de Prado, 2014).

    It needs only the number of trials. If the returns of every trial are available, prefer
    `superior_predictive_ability`.

    Parameters
    ----------
    returns : array-like of shape (n_periods,)
        Excess returns. Subtract a baseline's returns to test outperformance, because the Sharpe
        ratio of a long-only portfolio is mostly the market's.
    periods_per_year : float
        Annualisation factor, such as 252.
    trials : int
        The configurations tried, times the seeds of each if the best seed was selected.
    trial_sd : float, optional
        Standard deviation of the trials' annualised Sharpe ratios. The default assumes independent
        trials without skill, which is conservative for similar trials.

    Returns
    -------
    DeflatedSharpe
    """
    series = check_finite(returns, "returns", "periods")
    periods = len(series)
    require_periods(periods, MIN_PERIODS, "the deflated Sharpe ratio")
    if is_constant(series):
        raise ValueError("returns do not vary, so they have no Sharpe ratio")
    annualisation = sqrt(check_positive(periods_per_year, "periods_per_year"))
    sharpe = float(series.mean() / series.std(ddof=1))
    standardised = (series - series.mean()) / series.std()
    skew, kurtosis = float(np.mean(standardised**3)), float(np.mean(standardised**4))
    sharpe_sd = (
        sharpe_standard_error(0, periods - 1) if trial_sd is None else trial_sd / annualisation
    )
    hurdle = expected_best_sharpe(trials, sharpe_sd)
    return DeflatedSharpe(
        sharpe=annualisation * sharpe,
        skew=skew,
        kurtosis=kurtosis,
        probabilistic=probabilistic_sharpe(sharpe, periods, skew=skew, kurtosis=kurtosis),
        trials=trials,
        hurdle=annualisation * hurdle,
        deflated=probabilistic_sharpe(sharpe, periods, hurdle=hurdle, skew=skew, kurtosis=kurtosis),
        minimum_periods=minimum_track_record(sharpe, hurdle=hurdle, skew=skew, kurtosis=kurtosis),
    )
