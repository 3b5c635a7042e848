"""Detect returns whose unit is wrong by a factor of 100, by comparison with the baseline."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.lags import standardize_returns
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.auditing.importers.returns.values import MIN_SAMPLE_SIZE, format_kind_option
from seedproof.errors import InputError
from seedproof.harness.calendars import infer_periods_per_year

MIN_CORRELATION_Z = 3.5
MIN_MARKET_VOLATILITY = 0.03
MAX_MARKET_VOLATILITY = 1.0
"""The range of annual volatility of a risky baseline, except a coin."""
MAX_VOLATILITY_RATIO = 5
MIN_PLAUSIBLE_BETA = 0.1
MAX_PLAUSIBLE_BETA = 3.5


def check_scales(runs: list[ImportedRun], returns: np.ndarray, baseline_index: int) -> None:
    """Refuse a run whose unit is more plausible as percent for fractions, or the reverse.

    `returns` are the `[runs, periods]` aligned returns of `runs`.
    """
    standardized = standardize_returns(returns)
    correlations = standardized @ standardized[baseline_index]
    baseline = runs[baseline_index]
    baseline_volatility = _compute_moments(baseline)[1]
    for run, correlation in zip(runs, correlations, strict=True):
        if not (run.series and run.unit):
            continue
        mean, volatility = _compute_moments(run)
        is_correlated = abs(correlation) * returns.shape[1] ** 0.5 > MIN_CORRELATION_Z
        if run.unit.basis == "header":
            # Treasury bills in percent are as small, but seldom negative.
            has_losses = (run.returns < 0).mean() > 0.2
            if run is baseline:
                is_ambiguous = has_losses and (
                    MIN_MARKET_VOLATILITY < 100 * volatility < MAX_MARKET_VOLATILITY
                )
            else:
                beta = 100 * abs(correlation) * volatility / max(baseline_volatility, 1e-12)
                min_beta = 0 if has_losses else MIN_PLAUSIBLE_BETA
                is_ambiguous = is_correlated and min_beta < beta < MAX_PLAUSIBLE_BETA
            cause = (
                "the header says percent, but the values may be fractions: in percent, its "
                f"volatility would be only {volatility:.2%} a year"
            )
        elif (run.unit.kind, run.unit.basis) == ("returns", "values"):
            cause = f"as fractions its volatility would be {volatility:.0%} a year"
            if run.series.trades_on_weekends and (is_correlated or run is baseline):
                is_ambiguous = False
            elif run is baseline or _shares_unit(run, baseline):
                is_ambiguous = volatility > MAX_MARKET_VOLATILITY
            else:
                is_ambiguous = _may_be_percent(mean, volatility, baseline_volatility, is_correlated)
                if baseline.series and baseline.series.trades_on_weekends:
                    is_ambiguous &= volatility > MAX_VOLATILITY_RATIO * baseline_volatility
                cause += f", and the baseline's is {baseline_volatility:.0%}"
        else:
            continue
        if is_ambiguous:
            raise InputError(
                f"{run.series.location}: {cause}. Give its unit with "
                f"{format_kind_option(run.series, 'percent')} or "
                f"{format_kind_option(run.series, 'returns')}."
            )


def _shares_unit(run: ImportedRun, baseline: ImportedRun) -> bool:
    """Return whether the baseline's returns are in the same table and unit as those of `run`."""
    return run.source == baseline.source and run.unit == baseline.unit


def _may_be_percent(
    mean: float, volatility: float, baseline_volatility: float, is_correlated: bool
) -> bool:
    """A low-risk strategy in percent has the size of a leveraged one in fractions."""
    if not baseline_volatility > MIN_MARKET_VOLATILITY:
        return volatility > MAX_MARKET_VOLATILITY
    if not volatility > max(0.4, 2.5 * baseline_volatility):
        return False
    # Leverage of about 3 explains the volatility, but not a lack of correlation with the market.
    is_extreme = volatility > min(max(0.75, MAX_VOLATILITY_RATIO * baseline_volatility), 1.5)
    return is_extreme or not is_correlated or mean > 1.5


def _compute_moments(run: ImportedRun) -> tuple[float, float]:
    """Compute the winsorized annual mean and volatility, which are NaN for a short run."""
    returns = run.returns.dropna()
    if len(returns) < MIN_SAMPLE_SIZE:
        return np.nan, np.nan
    periods_per_year = infer_periods_per_year(pd.DatetimeIndex(returns.index))
    returns = returns.clip(*returns.quantile([0.01, 0.99]))
    # The mean absolute deviation of a normal variable is 0.8 standard deviations.
    deviation = (returns - returns.mean()).abs().mean() / 0.8
    year_count = max(len(returns) / periods_per_year, 1)
    return returns.sum() / year_count, deviation * periods_per_year**0.5
