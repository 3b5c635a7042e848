"""The two-way test for any metric, of the difference or the ratio of two strategies."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from seedproof.stats import metrics
from seedproof.stats.arguments import check_finite, check_run_matrix, require_periods
from seedproof.stats.comparison import EFFECT_TOLERANCE, MIN_PERIODS
from seedproof.stats.drawdowns import (
    bootstrap_max_drawdowns,
    choose_block_count,
    sample_block_starts,
)
from seedproof.stats.effects import EffectEstimate
from seedproof.stats.jackknife import JackknifeSample
from seedproof.stats.metrics import Floats, RiskFree
from seedproof.stats.resampling import DEFAULT_REPS
from seedproof.stats.runs import Runs
from seedproof.stats.twoway import Guard, TwoWayTest

RETURN_METRICS = ("sharpe", "sortino", "total_return", "cagr", "volatility", "max_drawdown")


def compute_metric(
    returns: Floats, metric: str, *, periods_per_year: float, risk_free: RiskFree = 0.0
) -> Floats:
    """Compute one of `RETURN_METRICS` as `[seeds]`. An idle run's ratios are 0, as in `compare`."""
    if metric in ("sharpe", "sortino"):
        excess = metrics.compute_excess_returns(
            returns, periods_per_year=periods_per_year, risk_free=risk_free
        )
        idle = metrics.volatility(excess, periods_per_year=1) == 0
        return np.where(
            idle, 0, getattr(metrics, metric)(excess, periods_per_year=periods_per_year)
        )
    if metric in ("cagr", "volatility"):
        return getattr(metrics, metric)(returns, periods_per_year=periods_per_year)
    return getattr(metrics, metric)(returns)


@dataclass(frozen=True)
class MetricSample:
    """One strategy's score for each seed, and its sampling variation over market paths."""

    jackknife: JackknifeSample
    block_count: int | None = None
    """Set if `jackknife` holds block-bootstrap deviations instead of cosine terms."""

    @classmethod
    def from_returns(
        cls,
        returns: ArrayLike,
        metric: str,
        *,
        periods_per_year: float,
        risk_free: RiskFree = 0.0,
        seed: int = 0,
        reps: int = DEFAULT_REPS,
    ) -> Self:
        """Build from returns `[seeds, periods]`. Give both sides the same `seed`."""
        values = check_run_matrix(returns, "returns")
        periods, runs = values.shape[1], Runs.from_returns(values, risk_free)
        require_periods(periods, MIN_PERIODS, "a verdict")
        if runs.ruined:
            raise ValueError("a run lost everything, which its scores hide")
        scores = compute_metric(
            values, metric, periods_per_year=periods_per_year, risk_free=risk_free
        )
        check_finite(scores, metric, "seeds")
        if metric == "max_drawdown":
            draws = bootstrap_max_drawdowns(values, sample_block_starts(periods, reps, seed))
            deviations = draws - draws.mean(axis=1, keepdims=True)
            return cls(
                JackknifeSample(scores, deviations, runs.independent), choose_block_count(periods)
            )
        excess = metrics.compute_excess_returns(
            values, periods_per_year=periods_per_year, risk_free=risk_free
        )
        if metric == "sharpe":
            return cls(
                JackknifeSample.from_excess_returns(
                    excess, "sharpe", periods_per_year, runs.independent
                )
            )
        influence = _compute_influence(metric, values, excess, scores[:, None], periods_per_year)
        return cls(
            replace(
                JackknifeSample.from_excess_returns(influence, "mean", 1, runs.independent),
                scores=scores,
            )
        )

    @classmethod
    def from_series(cls, values: ArrayLike, *, periods_per_year: float) -> Self:
        """Build from the annual sum of `values[seeds, periods]`, such as turnover or costs."""
        series = check_run_matrix(values, "values")
        require_periods(series.shape[1], MIN_PERIODS, "a verdict")
        return cls(JackknifeSample.from_excess_returns(series, "mean", periods_per_year))

    @classmethod
    def from_scores(cls, scores: ArrayLike) -> Self:
        """Build from `scores[seeds]` that do not depend on the path, such as training time."""
        values = check_finite(scores, "scores", "seeds")
        return cls(JackknifeSample(values, np.zeros((len(values), 1)), len(values)))

    @property
    def mean(self) -> float:
        return float(self.jackknife.scores.mean())

    def scale_jackknife(self, factor: float) -> JackknifeSample:
        return JackknifeSample(
            factor * self.jackknife.scores,
            factor * self.jackknife.cosines,
            self.jackknife.seed_count,
        )


def estimate_difference(
    a: MetricSample, b: MetricSample, alpha: float = 0.05, guard: Guard = "adaptive"
) -> EffectEstimate:
    """Estimate the mean score of `a` minus that of `b`. For Sharpe ratios this is `compare`."""
    test = _build_two_way_test(a, b, (1, 1), guard)
    estimate, half_width = float(test.estimate), float(test.compute_half_width(alpha))
    interval = (
        (estimate - half_width, estimate + half_width)
        if half_width > _compute_tolerance(a, b)
        else None
    )
    return EffectEstimate(
        estimate,
        interval,
        lambda value: _compute_p_value(test, estimate - value, _compute_tolerance(a, b)),
    )


def estimate_ratio(
    a: MetricSample, b: MetricSample, alpha: float = 0.05, guard: Guard = "adaptive"
) -> EffectEstimate:
    """Estimate the mean score of `a` over that of `b`, by Fieller's method.

    The interval is None if the score of `b` is not significantly different from zero.
    """
    if abs(b.mean) <= _compute_tolerance(a, b):
        raise ValueError("the ratio would divide by zero")
    estimate = a.mean / b.mean

    def compute_ratio_p_value(value: float) -> float:
        test = _build_two_way_test(a, b, (1, value), guard)
        return _compute_p_value(test, float(test.estimate), _compute_tolerance(a, b))

    def compute_slack(value: float) -> float:
        test = _build_two_way_test(a, b, (1, value), guard)
        return float(test.compute_half_width(alpha) - abs(test.estimate))

    def find_bound(step: float) -> float:
        while compute_slack(estimate + step) > 0:
            step *= 2
        return float(brentq(compute_slack, estimate, estimate + step))

    bounded = _build_two_way_test(a, b, (0, 1), guard).compute_half_width(alpha) < abs(b.mean)
    varies = compute_slack(estimate) > _compute_tolerance(a, b)
    return EffectEstimate(
        estimate,
        (find_bound(-1), find_bound(1)) if bounded and varies else None,
        compute_ratio_p_value,
    )


def _compute_influence(
    metric: str, returns: Floats, excess: Floats, scores: Floats, periods_per_year: float
) -> Floats:
    """Return influence values `[seeds, periods]`, whose mean tracks the score to first order."""
    if metric == "sortino":
        losses = np.minimum(excess, 0) ** 2
        downside = np.where(losses.any(1), losses.mean(1), np.inf)[:, None]
        return excess * np.sqrt(periods_per_year / downside) - scores * losses / (2 * downside)
    if metric == "volatility":
        squares = (returns - returns.mean(1, keepdims=True)) ** 2
        return periods_per_year * squares / (2 * np.where(scores > 0, scores, np.inf))
    horizon = periods_per_year if metric == "cagr" else returns.shape[1]
    return (1 + scores) * horizon * np.log1p(returns)


def _build_two_way_test(
    a: MetricSample, b: MetricSample, weights: tuple[float, float], guard: Guard
) -> TwoWayTest:
    test = TwoWayTest.from_samples(
        a.scale_jackknife(weights[0]), b.scale_jackknife(weights[1]), guard
    )
    return (
        replace(test, term_count=a.block_count - 1, low_frequency_variance=test.time_variance)
        if a.block_count
        else test
    )


def _compute_tolerance(a: MetricSample, b: MetricSample) -> float:
    return EFFECT_TOLERANCE * max(float(np.abs(side.jackknife.scores).max()) for side in (a, b))


def _compute_p_value(test: TwoWayTest, distance: float, tolerance: float) -> float:
    """Return the p-value, or 1 for a constant difference, which has no standard error."""
    varies = np.sqrt(test.time_variance + test.seed_variance) > tolerance
    return test.compute_p_value(abs(distance)) if varies else 1.0
