"""The headline and each agent's verdict as sentences."""

from collections import Counter

from seedproof.reports.formatting import (
    format_confidence_level,
    format_count,
    format_estimate,
    format_list,
    format_number,
    format_p_value,
    format_range,
    format_signed,
    format_whole_percent,
    lowercase_first,
)
from seedproof.reports.schema import AggregateAudit, RunAudit
from seedproof.reports.schema.comparisons import ComparisonRecord, DifferenceTestRecord
from seedproof.reports.unknowns import format_dependence, format_option_advice

VERDICT_PHRASES = {
    "better": "beats {baseline}",
    "worse": "does worse than {baseline}",
    "equivalent": "is within {margin:g} of {baseline}",
    "inconclusive": "cannot be told apart from {baseline}",
    None: "gets no verdict against {baseline}",
}


def build_verdict_rows(audit: RunAudit | AggregateAudit) -> list[tuple[str, str | None, str]]:
    """Return (agent, verdict, the sentence that follows its name), with the baseline last."""
    baseline = audit.settings.baseline
    if isinstance(audit, AggregateAudit):
        describe = _describe_market_verdicts if audit.dated else _describe_scores
        return [
            (name, "baseline" if name == baseline else None, describe(audit, name))
            for name in sorted(audit.agents, key=lambda name: name == baseline)
        ]
    comparisons = {comparison.agent: comparison for comparison in audit.comparisons}
    rows = [
        (name, comparisons[name].verdict, _describe_comparison(audit, comparisons[name]))
        if name in comparisons
        else (name, None, "gets no verdict from so few periods.")
        for name in audit.agents
        if name != baseline
    ]
    sharpe = format_number(audit.agents[baseline].mean.sharpe)
    return [*rows, (baseline, "baseline", f"is the baseline, with a Sharpe ratio of {sharpe}.")]


def format_headline(audit: RunAudit) -> str:
    baseline = audit.settings.baseline
    if len(audit.agents) == 1:
        return f"There is no agent to compare with {baseline}"
    if not any(comparison.verdict for comparison in audit.comparisons):
        return "There is too little evidence for a verdict"
    winners = [comparison for comparison in audit.comparisons if comparison.verdict == "better"]
    if not winners:
        return f"No agent is shown to beat {baseline}"
    names = format_list([winner.agent for winner in winners], max_items=2)
    qualifier = ", provisionally" if any(winner.provisional for winner in winners) else ""
    return f"{names} beat{'s' if len(winners) == 1 else ''} {baseline}{qualifier}"


def format_verdict_cell(test: DifferenceTestRecord) -> str:
    """Format a verdict with its qualifiers, for a table."""
    qualifier = ", provisional" if test.verdict and test.provisional else ""
    return (test.verdict or "no verdict") + qualifier + format_dependence(test.depends_on)


def _describe_scores(audit: AggregateAudit, name: str) -> str:
    agent, baseline = audit.agents[name], audit.settings.baseline
    text = f"has an IQM of {format_estimate(agent.iqm, format_number)}"
    text += _format_task_coverage(audit, name)
    if name == baseline:
        return f"is the baseline, and {text}."
    if agent.improvement:
        probability = format_estimate(agent.improvement, format_whole_percent)
        text += f", and a run scores above one of {baseline} with probability {probability}"
    return f"{text}."


def _describe_market_verdicts(audit: AggregateAudit, name: str) -> str:
    """Count the per-market verdicts. No test pools markets, so there is no overall verdict."""
    if name == audit.settings.baseline:
        return "is the baseline."
    agent = audit.agents[name]
    counts = Counter(
        (task.verdicts.get(name) or "without a verdict")
        + format_dependence(task.depends_on.get(name, []))
        for task in (audit.tasks[task_name] for task_name in agent.scores)
    )
    verdicts = [f"{verdict} on {format_count(count, 'task')}" for verdict, count in counts.items()]
    caveat = "; the interval covers seeds alone" if agent.iqm.interval else ""
    return (
        f"gets no overall verdict: it is {format_list(verdicts)}. Its IQM Sharpe gap on these test "
        f"dates is {format_estimate(agent.iqm, format_signed)}"
        f"{_format_task_coverage(audit, name)}{caveat}."
    )


def _format_task_coverage(audit: AggregateAudit, name: str) -> str:
    task_count, total = len(audit.agents[name].scores), len(audit.tasks)
    return f" on only {task_count} of {total} tasks" if task_count < total else ""


def _describe_comparison(audit: RunAudit, comparison: ComparisonRecord) -> str:
    settings = audit.settings
    finding = VERDICT_PHRASES[comparison.verdict].format(
        baseline=settings.baseline, margin=settings.margin
    )
    if comparison.verdict and comparison.provisional:
        finding += " (provisional)"
    gap = f"Sharpe gap {format_signed(comparison.estimate)}"
    if comparison.withheld:
        advice = format_option_advice(comparison.depends_on, imported=audit.read is not None)
        return f"{finding} ({gap}): {lowercase_first(comparison.withheld)}{advice}"
    if comparison.interval is None:
        return f"{finding}: the two score the same in every period."
    low, high = comparison.interval
    interval = f"{format_confidence_level(settings.alpha)} interval {format_range((low, high))}"
    if comparison.verdict == "inconclusive" and low * high > 0:
        interval += f", but p {format_p_value(comparison.p_adjusted, '= ')} after Holm's correction"
    return f"{finding}: {gap}, {interval}."
