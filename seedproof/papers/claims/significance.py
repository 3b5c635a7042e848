"""Significance of a printed difference, over seeds and over dates."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from scipy.stats import wilcoxon

from seedproof.papers.claims.seeds import SeedSummary
from seedproof.stats.jackknife import count_cosine_terms
from seedproof.stats.planning import POWER
from seedproof.stats.twoway import SeedVariance, TwoWayTest

ALPHA = 0.05
CORRELATIONS = (0.5, 0.8, 0.9, 0.95, 0.98)
TYPICAL_CORRELATION = 0.9
MIN_PERIODS = 19.5  # 20, as in an audit, less the error of counting periods by the calendar


def compute_jobson_korkie_variance(
    a: float, b: float, correlation: float, years: float, periods: float
) -> float:
    """Compute the variance of a difference in annual Sharpe ratios, for iid normal returns.

    This is Jobson and Korkie's formula as corrected by Memmel (2003). `periods` is per year.
    """
    curvature = (a * a + b * b - 2 * a * b * correlation**2) / (2 * periods)
    return (2 * (1 - correlation) + curvature) / years


def run_seed_t_test(a: SeedSummary, b: SeedSummary) -> dict[str, Any] | None:
    """Run a t test over seeds, with the market path fixed. Return None if no SD is known."""
    test = _build_two_way_test(a, b, 0.0, 1)
    if not test.seed_components:
        return None
    gap, half_width = a.mean - b.mean, float(test.compute_seed_half_width(ALPHA))
    result: dict[str, Any] = {
        "p_value": test.compute_p_value(abs(gap)),
        "interval": (gap - half_width, gap + half_width),
        "at_least": any(
            side.is_lower_bound or (side.seed_count > 1 and side.sd is None) for side in (a, b)
        ),
    }
    if a.seed_values and b.seed_count == 1:
        gaps = np.round(np.array(a.seed_values) - b.mean, 12)
        result |= {
            "above": int((gaps > 0).sum()),
            "below": int((gaps < 0).sum()),
            "seeds": a.seed_count,
        }
        result["wilcoxon"] = float(wilcoxon(gaps).pvalue)
    return result


def run_two_way_tests(
    a: SeedSummary, b: SeedSummary, years: float, periods: float
) -> dict[str, Any] | None:
    """Run the two-way test at each of `CORRELATIONS`. Return None below `MIN_PERIODS`.

    A table does not show how much of the seed variance is included in the time variance. Including
    all of it gives the narrower half-width, and including none gives the wider.
    """
    if years * periods < MIN_PERIODS:
        return None
    gap, term_count = abs(a.mean - b.mean), count_cosine_terms(round(years * periods))

    def build_tests(correlation: float) -> tuple[TwoWayTest, TwoWayTest]:
        wide = _build_two_way_test(
            a,
            b,
            compute_jobson_korkie_variance(a.mean, b.mean, correlation, years, periods),
            term_count,
        )
        shared = tuple(replace(side, interaction=side.total) for side in wide.seed_components)
        return replace(wide, seed_components=shared), wide

    def compute_shortfall(correlation: float) -> float:
        return float(build_tests(correlation)[0].compute_half_width(ALPHA)) - gap

    z, rows = ndtri(1 - ALPHA / 2) + ndtri(POWER), []
    for correlation in CORRELATIONS:
        bounding_tests = build_tests(correlation)
        rows.append(
            {
                "correlation": correlation,
                "path_se": float(np.sqrt(bounding_tests[0].time_variance)),
                "half_width": [float(test.compute_half_width(ALPHA)) for test in bounding_tests],
                "p_value": [test.compute_p_value(gap) for test in bounding_tests],
                "years_needed": float(years * bounding_tests[0].time_variance * (z / gap) ** 2)
                if gap
                else None,
            }
        )
    min_correlation = (
        None
        if compute_shortfall(1) >= 0
        else 0.0
        if compute_shortfall(0) <= 0
        else brentq(compute_shortfall, 0, 1)
    )
    return {"years": years, "correlation_needed": min_correlation, "by_correlation": rows}


def _build_two_way_test(
    a: SeedSummary, b: SeedSummary, time_variance: float, term_count: int
) -> TwoWayTest:
    zero = np.array(0.0)
    components = [
        SeedVariance(np.array(x.sd**2 / x.seed_count), zero, x.seed_count) for x in (a, b) if x.sd
    ]
    return TwoWayTest(
        np.array(a.mean - b.mean),
        np.array(time_variance),
        zero,
        term_count,
        tuple(components),
        "fixed",
    )
