"""Two-way tests with the Holm correction, and Diebold-Mariano tests, against the baseline."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from seedproof import stats
from seedproof.auditing.context import AuditContext
from seedproof.auditing.settings import AuditSettings
from seedproof.auditing.split_returns import SplitReturns
from seedproof.reports.schema.comparisons import ComparisonRecord, SeedTestsRecord
from seedproof.stats.jackknife import Statistic

AgentInSplit = tuple[SplitReturns, str]
"""A split and the name of one of its agents."""


def _compare_agents(
    agent: AgentInSplit,
    baseline: AgentInSplit,
    settings: AuditSettings,
    statistic: Statistic = "sharpe",
) -> stats.Comparison:
    """Run `stats.compare` on one pair, without a multiplicity correction."""
    (split, name), (baseline_split, baseline_name) = agent, baseline
    return stats.compare(
        split.returns[name],
        baseline_split.returns[baseline_name],
        statistic=statistic,
        alpha=settings.alpha,
        margin=settings.margin if statistic == "sharpe" else None,
        guard=settings.guard,
        stochastic=(split.is_seeded(name), baseline_split.is_seeded(baseline_name)),
        price_index=(name in split.price_indices, baseline_name in baseline_split.price_indices),
        uncredited_cash=(
            split.uncredited_cash.get(name),
            baseline_split.uncredited_cash.get(baseline_name),
        ),
        **split.rate_options,
    )


def compare_holm_family[Key](
    pairs: Mapping[Key, tuple[AgentInSplit, AgentInSplit]],
    settings: AuditSettings,
    statistic: Statistic = "sharpe",
    error_handler: Callable[[Key], AbstractContextManager[Any]] = nullcontext,
) -> dict[Key, stats.Comparison]:
    """Compare each (agent, baseline) pair, and apply the Holm correction over all of them.

    Each comparison runs inside `error_handler(key)`. A pair whose error it suppresses is left out.
    """
    results = {}
    for key, (agent, baseline) in pairs.items():
        with error_handler(key):
            results[key] = _compare_agents(agent, baseline, settings, statistic)
    return dict(zip(results, stats.adjust(list(results.values())), strict=True))


def compare_with_baseline(context: AuditContext, statistic: Statistic) -> list[ComparisonRecord]:
    """Test every agent as one Holm family, which is empty if the test split is too short."""
    test, baseline = context.test, context.settings.baseline
    pairs = {agent: ((test, agent), (test, baseline)) for agent in context.compared_agents}
    family = {}
    with context.record_skipped_statistic("The two-way test"):
        family = compare_holm_family(pairs, context.settings, statistic)
    return [
        ComparisonRecord.from_result(result, agent=agent, baseline=baseline)
        for agent, result in family.items()
    ]


def run_diebold_mariano_tests(context: AuditContext) -> dict[str, Any]:
    """Test each run and seed average against the baseline, and each pair of seed averages."""
    returns, alpha = context.test.returns, context.settings.alpha
    averages = {name: runs.mean(axis=0) for name, runs in context.total_returns.items()}
    candidates = []
    for name in context.compared_agents:
        with context.record_skipped_statistic("Diebold-Mariano tests", name):
            context.require_total_returns(name, context.settings.baseline)
            candidates.append(name)
    result: dict[str, Any] = {"agents": {}, "matrix": {}}
    with context.record_skipped_statistic("Diebold-Mariano tests"):
        for name in candidates:
            tests = stats.diebold_mariano_by_seed(returns[name], returns[context.settings.baseline])
            significant = [
                t.mean_difference for t in tests.per_seed if _is_significant(t.p_value, alpha)
            ]
            ahead = sum(difference > 0 for difference in significant)
            result["agents"][name] = SeedTestsRecord.from_result(
                tests, ahead=ahead, behind=len(significant) - ahead
            )
        if len(averages) > 2:
            result["matrix"] = {
                name: [
                    stats.diebold_mariano(average - other).statistic for other in averages.values()
                ]
                for name, average in averages.items()
            }
    return result


def _is_significant(p_value: float | None, alpha: float) -> bool:
    return p_value is not None and p_value < alpha
