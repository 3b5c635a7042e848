"""Change-point detection, and detection delays.

A detector is a causal score for each date and a threshold.
"""

import warnings
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from seedproof.stats.arguments import check_finite
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import (
    DEFAULT_CONFIDENCE,
    DEFAULT_REPS,
    Estimate,
    make_percentile_estimate,
    sample_run_counts,
)

COOLDOWN_BARS = 20
"""Bars after an alarm in which no other is raised, so that one event is not counted many times."""

DetectorFunction = Callable[[Floats], Floats]
"""From `[dates]` returns to `[dates]` scores."""


def compute_rolling_chow(values: ArrayLike, earlier: int, recent: int) -> Floats:
    """Compute Chow (1960) statistics `[dates]` for a change of mean between adjacent windows.

    The last `recent` values are compared with the `earlier` values before them. The statistic is 0
    until both windows are full, and where both are constant.
    """
    series, bars = pd.Series(check_finite(values, "values", "dates")), earlier + recent
    before, after = series.shift(recent).rolling(earlier), series.rolling(recent)
    # With a constant as the only regressor, this is the pooled RSS less the two windows' own.
    explained = earlier * recent / bars * (after.mean() - before.mean()) ** 2
    residual = earlier * before.var(ddof=0) + recent * after.var(ddof=0)
    return (explained / residual.where(residual > 0) * (bars - 2)).fillna(0).to_numpy()


def compute_alarms(scores: Floats, threshold: float) -> NDArray[np.bool_]:
    """Return a mask `[dates]` of scores above `threshold`, outside an alarm's cooldown."""
    alarms, next_allowed = np.zeros(len(scores), bool), 0
    for row in np.flatnonzero(scores > threshold).tolist():
        if row >= next_allowed:
            alarms[row], next_allowed = True, row + COOLDOWN_BARS + 1
    return alarms


def calibrate_threshold(scores: ArrayLike, rate: float) -> float:
    """Return the lowest of `scores[dates]` that raises at most `rate` alarms per bar."""
    values = check_finite(scores, "scores", "dates")
    levels = np.unique(values)
    return float(
        levels[
            bisect_left(levels, True, key=lambda x: float(compute_alarms(values, x).mean()) <= rate)
        ]
    )


def compute_detection_delays(
    scores: Floats, threshold: float, breaks: ArrayLike, horizon: int
) -> Floats:
    """Count the bars `[breaks]` from each break's row until the score exceeds `threshold`.

    A break not detected within `horizon` bars counts as `horizon + 1`. The delay is NaN if the
    score was already above the threshold, which is a false alarm.
    """
    above = scores[np.asarray(breaks)[:, None] + np.arange(-1, horizon)] > threshold
    delays = np.where(above.any(1), above.argmax(1), horizon + 1)
    return np.where(above[:, 0], np.nan, delays)


def estimate_delay_reduction(
    delays: ArrayLike, rival: ArrayLike, seed: int = 0, *, confidence: float = DEFAULT_CONFIDENCE
) -> Estimate:
    """Estimate 1 - mean(delays) / mean(rival) by a paired bootstrap over `[trials]`."""
    own_delays, rival_delays = (
        check_finite(delays, "delays", "trials"),
        check_finite(rival, "rival", "trials"),
    )
    counts = sample_run_counts(len(own_delays), DEFAULT_REPS, np.random.default_rng(seed))
    draws = 1 - (own_delays @ counts) / (rival_delays @ counts)
    return make_percentile_estimate(1 - own_delays.sum() / rival_delays.sum(), draws, confidence)


def fit_hidden_markov_model(returns: ArrayLike) -> DetectorFunction:
    """Fit a two-state Gaussian hidden Markov model (Hamilton, 1989) to `returns[dates]`.

    The detector's score is the filtered log odds of the high-variance state. Smoothed odds would
    use future returns.
    """
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    history = check_finite(returns, "returns", "dates")
    scale = history.std() or 1.0

    def build_model(series: Floats) -> MarkovRegression:
        return MarkovRegression(series / scale, k_regimes=2, switching_variance=True)

    # Two persistent states, of low and high variance: p[0->0], p[1->0], two means, two variances.
    start = np.array([0.98, 0.05, 0.0, 0.0, 0.5, 2.5])
    with warnings.catch_warnings(action="ignore"):
        try:
            fitted = build_model(history).fit(start, cov_type="none", return_params=True)
        except np.linalg.LinAlgError:
            fitted = start * np.nan
    if not np.isfinite(fitted).all() or fitted[-2:].min() < 1e-6:
        raise ValueError("a hidden Markov model cannot be fitted to these returns")
    calm, turbulent = np.argsort(fitted[-2:])

    def compute_scores(series: Floats) -> Floats:
        probabilities = (
            build_model(series).filter(fitted, cov_type="none").filtered_marginal_probabilities
        )
        odds = np.log(probabilities.clip(1e-300))
        return odds[:, turbulent] - odds[:, calm]

    return compute_scores
