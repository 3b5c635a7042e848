"""The methods paragraph, and the description of the task and the agents."""

from collections.abc import Iterable, Iterator

from seedproof.reports.blocks import Facts, Paragraph, Points, Section
from seedproof.reports.formatting import format_costs, format_count, format_list, format_mapping
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.agents import AgentRecord
from seedproof.reports.schema.context import OmittedStatisticRecord
from seedproof.reports.schema.provenance import ProvenanceRecord

GUARD_DESCRIPTIONS = {
    "adaptive": "is widened for persistent regimes and rare failed seeds",
    "cautious": "is widened for rare failed seeds and persistent regimes, even undetected ones",
    "fixed": "is not widened for persistent regimes or rare failed seeds",
}
LAG_DESCRIPTIONS = {
    0: "A decision observes the close at which it trades.",
    1: "A decision observes data up to the bar before the close at which it trades.",
}


def build_method_section(audit: RunAudit) -> Section:
    agents = [
        (name, text) for name, agent in audit.agents.items() if (text := _describe_agent(agent))
    ]
    return Section(
        "Method",
        [
            Paragraph(format_methods(audit)),
            Points("What was read", audit.read or []),
            Points("Not computed", list_skipped_statistics(audit.omitted)),
            Facts("Task", list(_list_task_facts(audit.provenance))),
            Facts("Agents", agents),
        ],
    )


def format_methods(audit: RunAudit) -> str:
    """Describe the design and the tests in a self-contained paragraph for a paper."""
    return " ".join([*_describe_design(audit), *_describe_tests(audit)])


def _describe_design(audit: RunAudit) -> Iterator[str]:
    provenance, window, agents = audit.provenance, audit.window, audit.agents.values()
    market = f" on {provenance.market.name}" if provenance.market else ""
    yield (
        f"We tested {format_count(len(agents), 'agent')}{market}, from {window.start} to "
        f"{window.end} ({format_count(window.periods, 'period')})."
    )
    if counts := sorted({len(agent.runs) for agent in agents if agent.seeded}):
        minimum = f"{counts[0]} to " if len(counts) > 1 else ""
        yield f"Each stochastic agent was run with {minimum}{format_count(counts[-1], 'seed')}."
    if provenance.splits and any(agent.kind == "learner" for agent in agents):
        train, validation = provenance.splits.train, provenance.splits.validation
        yield (
            f"The training split ran from {train.start} to {train.end}, and the validation split "
            f"from {validation.start} to {validation.end}. The built-in learners select each "
            "seed's checkpoint on the validation split."
        )
        if (count := len(provenance.windows)) > 1:
            yield f"Learners were retrained on earlier data for each of {count} test windows."
    if trading := provenance.trading:
        yield f"Returns are net of {format_costs(trading)}. {LAG_DESCRIPTIONS[trading.lag]}"


def _describe_tests(audit: RunAudit) -> Iterator[str]:
    settings = audit.settings
    if audit.comparisons:
        yield (
            f"Each agent is compared with {settings.baseline} by the mean over seeds of its "
            f"annualised Sharpe ratio ({audit.periods_per_year:g} periods a year, sample standard "
            "deviation). All seeds trade on the same dates, so the interval combines the variance "
            "over seeds with a jackknife variance over time, estimated from low-frequency cosines "
            "to account for autocorrelation. The interval "
            f"{GUARD_DESCRIPTIONS[settings.guard]}. Tests are two-sided, with Holm's correction at "
            f"a family-wise error rate of {100 * settings.alpha:g}%."
        )
        if not audit.risk_free.stated:
            yield (
                "No risk-free rate was stated: the reported figures use zero, and a verdict must "
                "hold at every rate from 0 to 6% a year."
            )
        if audit.price_indices:
            yield (
                f"The returns of {format_list(audit.price_indices)} are assumed to omit dividends, "
                "so a verdict that involves them must hold at every dividend yield from 0 to 6% a "
                "year."
            )
        if settings.margin:
            yield (
                "An agent is equivalent if two one-sided tests show that its Sharpe gap is within "
                f"{settings.margin:g} of zero."
            )
        else:
            yield "No equivalence margin was set, so equivalence is not tested."
    if audit.rliable.agents:
        yield (
            f"Aggregates over seeds follow rliable, with {settings.reps:,} bootstrap replications "
            f"(random seed {settings.seed}), or t intervals where there are few seeds."
        )


def list_skipped_statistics(omitted: Iterable[OmittedStatisticRecord]) -> list[str]:
    """Describe each skipped statistic once per reason, with the agents that it affects."""
    agents_by_cause: dict[tuple[str, str], dict[str | None, None]] = {}
    for entry in omitted:
        agents_by_cause.setdefault((entry.statistic, entry.reason), {})[entry.agent] = None
    return [
        f"{statistic}{f', for {format_list(list(agents))}' if any(agents) else ''}: {reason}."
        for (statistic, reason), agents in agents_by_cause.items()
    ]


def _list_task_facts(provenance: ProvenanceRecord) -> Iterator[tuple[str, str]]:
    if market := provenance.market:
        assets = f", {format_count(market.assets, 'asset')}" if market.assets else ""
        yield "Market", f"{market.name}{assets}"
    if splits := provenance.splits:
        for name, split in (
            ("Train", splits.train),
            ("Validation", splits.validation),
            ("Test", splits.test),
        ):
            yield name, f"{split.start} to {split.end}, {format_count(split.periods, 'period')}"
    if trading := provenance.trading:
        yield "Timing", LAG_DESCRIPTIONS[trading.lag]
        yield "Costs", f"{format_costs(trading)}."
        yield "Cash", "Agents may hold cash." if trading.cash else "Agents are fully invested."


def _describe_agent(agent: AgentRecord) -> str:
    settings = f"Settings: {format_mapping(agent.settings, '=')}." if agent.settings else None
    return " ".join(filter(None, [agent.summary, *agent.notes, settings]))
