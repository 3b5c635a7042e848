"""Power analysis: the detectable effect, and the seeds or years needed for a smaller one."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from seedproof.stats.jackknife import count_cosine_terms
from seedproof.stats.metrics import Floats
from seedproof.stats.twoway import SeedVariance, TwoWayTest

POWER = 0.8
MAX_SEEDS = 10_000
MAX_YEARS = 1_000


@dataclass(frozen=True)
class Plan:
    """The power analysis of a comparison. It is approximate, because variances are estimated."""

    detectable_effect: float
    """The smallest true difference that this design detects with 80% power."""
    target: float
    """The difference that `seeds_needed` and `years_needed` refer to."""
    seeds_needed: int | None
    """Per seeded side, on these dates. None if more seeds alone cannot suffice."""
    years_needed: float | None
    """In total, with these seeds. None if more data alone cannot suffice."""
    advice: str
    """The result as a sentence."""


def compute_detectable_effect(test: TwoWayTest, alpha: float) -> float:
    """Return the smallest true difference that the test detects with probability `POWER`."""
    return float(test.compute_half_width(alpha) + test.compute_half_width(2 * (1 - POWER)))


def project_variances(
    test: TwoWayTest, periods: int, new_periods: int, seeds: int = 0
) -> TwoWayTest:
    """Project the variances to `new_periods` periods and at least `seeds` per seeded side."""
    shrink = periods / new_periods
    components = []
    for component in test.seed_components:
        count = max(seeds, component.seed_count)
        persistent = (
            np.maximum(component.total - component.interaction, 0) * component.seed_count / count
        )
        interaction = shrink * component.interaction * component.seed_count / count
        components.append(SeedVariance(persistent + interaction, interaction, count))

    def project_path_variance(variance: Floats) -> Floats:
        path = shrink * np.maximum(variance - test.interaction_variance, 0)
        return path + sum(component.interaction for component in components)

    return replace(
        test,
        time_variance=project_path_variance(test.time_variance),
        low_frequency_variance=project_path_variance(test.low_frequency_variance),
        term_count=count_cosine_terms(new_periods),
        seed_components=tuple(components),
    )


def plan_sample_size(
    test: TwoWayTest, target: float, periods: int, periods_per_year: float, alpha: float
) -> Plan:
    """Find the seeds, and separately the years, needed to detect a difference of `target`."""
    effect = compute_detectable_effect(test, alpha)
    seed_count = min((component.seed_count for component in test.seed_components), default=1)
    max_periods = int(MAX_YEARS * periods_per_year)

    def is_sufficient(new_periods: int, seeds: int = 0) -> bool:
        return (
            compute_detectable_effect(project_variances(test, periods, new_periods, seeds), alpha)
            <= target
        )

    def format_years(length: int) -> str:
        years = length / periods_per_year
        return f"{years:,.0f} years" if years >= 10 else f"{years:.2g} years"

    def format_joint_remedy() -> str:
        factors = range(2, min(MAX_SEEDS // seed_count, max_periods // periods) + 1)
        if factor := _find_smallest(factors, lambda k: is_sufficient(k * periods, k * seed_count)):
            return (
                f"more seeds alone cannot help: it takes about {factor * seed_count:,} seeds "
                f"and {format_years(factor * periods)} of data together"
            )
        return f"more seeds cannot help, and neither can {MAX_YEARS:,} years of data"

    advice = f"This test has {POWER:.0%} power for a difference of {_format_effect(effect)}."
    if effect <= target:
        return Plan(
            effect,
            target,
            seed_count if test.seed_components else None,
            periods / periods_per_year,
            advice,
        )

    seeds = _find_smallest(
        range(seed_count + 1, MAX_SEEDS + 1), lambda n: is_sufficient(periods, n)
    )
    length = _find_smallest(range(periods + 1, max_periods + 1), is_sufficient)
    if seeds and length:
        remedy = f"run about {seeds:,} seeds or test on about {format_years(length)} in total"
    elif seeds:
        remedy = f"run about {seeds:,} seeds; a longer test alone cannot help"
    elif length:
        remedy = f"test on about {format_years(length)} in total; more seeds cannot help"
    else:
        remedy = format_joint_remedy()
    years = length / periods_per_year if length else None
    advice += f" To detect one of {_format_effect(target)}, {remedy}."
    return Plan(effect, target, seeds, years, advice)


def _format_effect(effect: float) -> str:
    """Format with two decimals, or with one significant digit if those would show zero."""
    return f"{effect:.2f}" if round(effect, 2) else f"{effect:.1g}"


def _find_smallest(candidates: range, is_sufficient: Callable[[int], bool]) -> int | None:
    index = bisect_left(candidates, True, key=is_sufficient)
    return candidates[index] if index < len(candidates) else None
