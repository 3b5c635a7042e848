"""The statistical test of each kind of claim, with p-values for and against it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from seedproof import stats
from seedproof.papers.claims.planning import PlannedCheck
from seedproof.papers.claims.rerun import RerunCheck
from seedproof.papers.reproduction.runs import (
    AgentReturns,
    MissingResultError,
    RunCollection,
    require_same_dates,
)
from seedproof.stats.contrasts import (
    RETURN_METRICS,
    MetricSample,
    estimate_difference,
    estimate_ratio,
)
from seedproof.stats.effects import EffectEstimate
from seedproof.stats.scenarios import generate_scenarios
from seedproof.stats.spreads import estimate_sd_ratio, estimate_settings_sd_ratio


@dataclass(frozen=True)
class ClaimTestResult:
    """An effect and its p-values. Each is two-sided, or 1 if the estimate is on the other side."""

    effect: EffectEstimate
    p_for: float
    p_against: float
    agent_returns: list[AgentReturns]
    covers_time_variance: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    """Further fields of `ClaimPartRecord`."""


def run_claim_test(planned: PlannedCheck, results: RunCollection) -> ClaimTestResult:
    """Run one check. Raise ValueError if the runs cannot test it."""
    check = planned.check
    names = check.among or (*filter(None, [check.method]), *check.against)
    sides = [results.get_agent_returns(planned.agents.get(name, name), check) for name in names]
    if sides and "." not in check.metric:
        require_same_dates(*sides)
    run_test = _TESTS_BY_KIND[check.kind]
    if run_test is _test_comparison and check.metric in RETURN_METRICS:
        return _compare_over_scenarios(check, sides, results)
    return run_test(check, sides, results)


def _compare_over_scenarios(
    check: RerunCheck, sides: list[AgentReturns], results: RunCollection
) -> ClaimTestResult:
    """Return the weakest evidence over the ranges of an unstated rate and omitted dividends."""
    outcome, alpha = _test_comparison(check, sides, results), results.settings.alpha
    if min(outcome.p_for, outcome.p_against) >= alpha:
        return outcome
    p_for, p_against = outcome.p_for, outcome.p_against
    causes: dict[tuple[str, ...], None] = {}
    for scenario in generate_scenarios(
        [side.returns for side in sides],
        [side.agent in side.split_returns.price_indices for side in sides],
        [side.split_returns.uncredited_cash.get(side.agent) for side in sides],
        **sides[0].split_returns.rate_options,
    ):
        shifted = [
            replace(
                side,
                split_returns=replace(
                    side.split_returns, returns={side.agent: runs}, risk_free=scenario.risk_free
                ),
            )
            for side, runs in zip(sides, scenario.returns, strict=True)
        ]
        try:
            scenario_outcome = _test_comparison(check, shifted, results)
        except ValueError:  # The ratio is undefined in this scenario, so there is no evidence.
            scenario_outcome = replace(outcome, p_for=1.0, p_against=1.0)
        # An effect significantly smaller than the printed one does not support the claim.
        support = 1.0 if scenario_outcome.p_against < alpha else scenario_outcome.p_for
        p_for, p_against = max(p_for, support), max(p_against, scenario_outcome.p_against)
        if (scenario_outcome.p_against if outcome.p_against < alpha else support) >= alpha:
            causes[scenario.unknowns] = None
    if outcome.p_against < alpha <= p_against:
        p_for = 1.0
    single_causes = [names[0] for names in causes if len(names) == 1]
    depends_on = single_causes or [name for names in list(causes)[:1] for name in names]
    details = outcome.details | {"depends_on": depends_on}
    return replace(outcome, p_for=p_for, p_against=p_against, details=details)


def _test_effect_size(
    effect: EffectEstimate, null: float, check: RerunCheck
) -> tuple[float, float]:
    """Return the p-values that the effect exists, and that it is smaller than `check.value`."""
    assert check.value
    sign = math.copysign(1, check.value.value - null)
    oriented, min_effect = (
        effect.apply_affine(sign),
        sign * check.value.value - check.value.rounding_error,
    )
    return oriented.compute_p_above(sign * null), oriented.compute_p_below(min_effect)


def _test_comparison(
    check: RerunCheck, sides: list[AgentReturns], results: RunCollection
) -> ClaimTestResult:
    metric, settings = check.metric, results.settings
    method_sample, comparator_sample = (side.build_sample(metric) for side in sides)
    effect = difference = estimate_difference(
        method_sample, comparator_sample, settings.alpha, settings.guard
    )
    advantage = difference.apply_affine(check.direction)
    details: dict[str, Any] = {"sides": [method_sample.mean, comparator_sample.mean]}
    if check.kind == "beats":
        p_for, p_against = advantage.compute_p_above(0), advantage.compute_p_below(0)
    elif check.kind == "matches":
        details["margin"] = margin = check.margin or (
            settings.margin if metric == "sharpe" else None
        )
        p_for = advantage.compute_p_above(-margin) if margin else 1.0
        p_against = advantage.compute_p_below(-(margin or 0))
    else:
        assert check.value
        effect = _compute_relative_effect(check, method_sample, comparator_sample, results)
        details["gap"] = {"estimate": difference.estimate, "interval": difference.interval}
        p_for, p_against = _test_effect_size(effect, float(check.kind == "ratio"), check)
        if check.kind == "gain_at_least":
            p_for = effect.compute_p_above(check.value.low)
            p_against = effect.compute_p_below(check.value.low)
    return ClaimTestResult(effect, p_for, p_against, sides, "." not in metric, details)


def _compute_relative_effect(
    check: RerunCheck,
    method_sample: MetricSample,
    comparator_sample: MetricSample,
    results: RunCollection,
) -> EffectEstimate:
    """Estimate the ratio of the scores, or the gain as a fraction of the comparator's score."""
    options = results.settings.alpha, results.settings.guard
    if check.kind != "ratio":
        sign = check.direction * math.copysign(1, comparator_sample.mean)
        return estimate_ratio(method_sample, comparator_sample, *options).apply_affine(sign, -sign)
    if check.has_inverted_ratio:
        method_sample, comparator_sample = comparator_sample, method_sample
    if comparator_sample.mean < 0 and check.metric != "max_drawdown":
        raise ValueError("the ratio is undefined, because its denominator is a negative score")
    return estimate_ratio(method_sample, comparator_sample, *options)


def _test_steadier(
    check: RerunCheck, sides: list[AgentReturns], results: RunCollection
) -> ClaimTestResult:
    method_scores, comparator_scores = (side.compute_scores(check.metric) for side in sides)
    effect = estimate_sd_ratio(method_scores, comparator_scores, results.settings.alpha)
    details = {"sides": [method_scores.std(ddof=1), comparator_scores.std(ddof=1)]}
    return ClaimTestResult(
        effect, effect.compute_p_below(1), effect.compute_p_above(1), sides, details=details
    )


def _test_seeds_dominate(
    check: RerunCheck, sides: list[AgentReturns], results: RunCollection
) -> ClaimTestResult:
    scores = [side.compute_scores(check.metric) for side in sides]
    effect = estimate_settings_sd_ratio(scores, results.settings.alpha)
    return ClaimTestResult(effect, effect.compute_p_below(1), effect.compute_p_above(1), sides)


def _test_rank_inversion(
    check: RerunCheck, sides: list[AgentReturns], results: RunCollection
) -> ClaimTestResult:
    """Test for a reordering beyond noise. It supports the claim only in the claimed direction."""
    settings, validation_scope = results.settings, RerunCheck(split="validation")
    windows = [results.get_agent_returns(side.address, validation_scope) for side in sides], sides
    require_same_dates(*windows[0])

    def get_excess_returns(candidates: list[AgentReturns]) -> dict[str, Any]:
        return {
            name: side.split_returns.excess_returns[side.agent]
            for name, side in zip(check.among, candidates, strict=True)
        }

    ranks = stats.rank_inversion(
        *map(get_excess_returns, windows),
        periods_per_year=sides[0].split_returns.periods_per_year,
        **settings.resampling,
    )
    if ranks.tau is None:
        raise ValueError("all the candidates tie")
    final = (
        get_excess_returns([side.select_last_checkpoint() for side in candidates])
        for candidates in windows
    )
    null = stats.rank_inversion_null(*final, seed=settings.seed)
    winners = ranks.selected[0], ranks.test_best[0]
    rank_shift = check.among.index(winners[1]) - check.among.index(winners[0])
    return ClaimTestResult(
        EffectEstimate(ranks.tau.estimate, ranks.tau.interval, lambda _: null.p_value),
        null.p_value if rank_shift > 0 else 1.0,
        null.p_value if rank_shift < 0 else 1.0,
        sides,
        details={"winners": winners, "null": null},
    )


def _test_audit_estimate(
    check: RerunCheck, sides: list[AgentReturns], results: RunCollection
) -> ClaimTestResult:
    assert check.figure
    assert check.value
    entry = results.get_audit_value(check.figure, check)
    try:
        estimate, (low, high) = float(entry["estimate"]), entry["interval"]
    except (TypeError, KeyError, ValueError):
        raise MissingResultError(f"{check.figure} holds no estimate with an interval") from None
    # None means that the interval is unbounded on that side.
    bounds = -math.inf if low is None else low, math.inf if high is None else high
    effect = EffectEstimate.from_interval(estimate, bounds, results.settings.alpha)
    if check.lower_is_better:
        max_value = check.value.high
        return ClaimTestResult(
            effect, effect.compute_p_below(max_value), effect.compute_p_above(max_value), sides
        )
    return ClaimTestResult(effect, *_test_effect_size(effect, check.null_value, check), sides)


_TESTS_BY_KIND: dict[
    str, Callable[[RerunCheck, list[AgentReturns], RunCollection], ClaimTestResult]
] = {
    **dict.fromkeys(["beats", "matches", "gain", "gain_at_least", "ratio"], _test_comparison),
    "steadier": _test_steadier,
    "seeds_dominate": _test_seeds_dominate,
    "inversion": _test_rank_inversion,
    "figure": _test_audit_estimate,
}
