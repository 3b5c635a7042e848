"""The limitations of an audit and the recommended next steps."""

from collections.abc import Iterator

from seedproof.reports.formatting import (
    format_count,
    format_list,
    format_number,
    format_range,
    lowercase_first,
)
from seedproof.reports.schema import AggregateAudit, RunAudit
from seedproof.reports.unknowns import list_steps_for_unknowns

UNDATED_ADVICE = (
    "Scores without dates get no verdict, because they show variation between seeds only. To "
    "include sampling error over dates, audit each run's dated returns."
)
SEEDS_ONLY_CAVEAT = (
    "These intervals cover seeds alone and ignore sampling error over dates. More seeds narrow "
    "them whether or not an advantage is real, so they are not a verdict."
)
PER_TASK_ADVICE = "Use the verdicts in each task's report, which include sampling error over dates."
FLAG_DESCRIPTIONS = {
    "ruined": "lost all their capital",
    "diverged": "diverged in training and use their last finite checkpoint",
    "idle": "have returns that never varied, as with only cash, and score a Sharpe ratio of 0",
    "duplicate": "repeat another seed exactly, and add no evidence to a verdict",
    "untrained": "are tested with their initial, untrained weights",
}
TRAINING_STATE_DESCRIPTIONS = {
    "failed": "failed to learn",
    "under-trained": "peaked at their last checkpoint and may need more training",
}


def list_limitations(audit: RunAudit) -> Iterator[str]:
    provenance = audit.provenance
    if provenance.market:
        yield from provenance.market.notes
    yield from provenance.notes
    if provenance.trading and provenance.trading.lag == 0:
        yield "Agents trade at the same close that they observe, which no real order can do."
    for flag, description in FLAG_DESCRIPTIONS.items():
        flagged = [
            f"{name} ({count} of {len(agent.runs)})"
            for name, agent in audit.agents.items()
            if (count := sum(flag in run.flags for run in agent.runs))
        ]
        if flagged:
            yield f"Some runs {description}: {format_list(flagged)}."
    for state, description in TRAINING_STATE_DESCRIPTIONS.items():
        if runs := format_runs_in_state(audit, state):
            yield f"Some runs {description}: {runs}."
    agents_by_note: dict[str, list[str]] = {}
    for comparison in audit.comparisons:
        for note in comparison.notes if comparison.verdict in ("better", "worse") else []:
            agents_by_note.setdefault(note, []).append(comparison.agent)
    for note, names in agents_by_note.items():
        yield f"For {format_list(names)}, {lowercase_first(note)}"
    years = audit.window.periods / audit.periods_per_year
    length = f"{years:.1f} years" if years >= 1 else format_count(audit.window.periods, "period")
    yield f"The test is one market history of {length}. The intervals assume a stationary market."


def format_runs_in_state(audit: RunAudit, state: str) -> str:
    """List the learners with runs whose training ended in `state`, and their run counts."""
    return format_list(
        [
            f"{name} ({count} of {len(curve.runs)})"
            for name, curve in audit.learning.items()
            if (count := sum(run.state == state for run in curve.runs))
        ]
    )


def list_aggregate_next_steps(audit: AggregateAudit) -> Iterator[str]:
    yield PER_TASK_ADVICE if audit.dated else UNDATED_ADVICE
    depends_on = {
        f"{agent} in {name}": unknowns
        for name, task in audit.tasks.items()
        for agent, unknowns in task.depends_on.items()
    }
    yield from list_steps_for_unknowns(depends_on, imported=False)


def list_next_steps(audit: RunAudit) -> Iterator[str]:
    """Yield the next steps in order of priority."""
    comparisons, imported = audit.comparisons, audit.read is not None
    depends_on = {comparison.agent: comparison.depends_on for comparison in comparisons}
    yield from list_steps_for_unknowns(depends_on, imported=imported)
    if names := [comparison.agent for comparison in comparisons if comparison.verdict == "better"]:
        yield f"Confirm {format_list(names)} on data that was not used for tuning or selection."
    if names := [name for name, agent in audit.agents.items() if agent.few_seeds]:
        yield f"Run at least 10 distinct seeds of {format_list(names)}: fewer can miss a failure."
    if audit.too_short:
        yield "Test on a longer date range."
    inconclusive = [
        (comparison, comparison.plan)
        for comparison in comparisons
        if comparison.verdict == "inconclusive" and comparison.plan and not comparison.withheld
    ]
    if len(inconclusive) > 1:
        effects = [plan.detectable_effect for _, plan in inconclusive]
        yield (
            "Inconclusive does not mean equal. Depending on the agent, the smallest reliably "
            f"detectable Sharpe gap is {format_range((min(effects), max(effects)), format_number)}."
        )
    # Prefer a learner, then a feasible plan, then a positive gap, then the smallest p-value.
    priorities = {
        f"For {comparison.agent}, {lowercase_first(plan.advice)}": (
            audit.agents[comparison.agent].kind != "learner",
            not (plan.seeds_needed or plan.years_needed),
            comparison.estimate <= 0,
            comparison.p_value,
        )
        for comparison, plan in inconclusive
        if not comparison.provisional
    }
    if priorities:
        yield min(priorities, key=priorities.__getitem__)
    if inconclusive and not audit.settings.margin:
        option = "--margin" if imported else "audit.margin"
        yield f"Before the next test, set {option} to the smallest Sharpe gap that matters to you."
