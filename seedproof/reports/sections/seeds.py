"""Each seed's score, and the rliable aggregates over seeds."""

from seedproof.reports.advice import SEEDS_ONLY_CAVEAT
from seedproof.reports.blocks import Figure, Panel, Paragraph, Section, Table
from seedproof.reports.colors import BASELINE_COLOUR, assign_agent_colours
from seedproof.reports.formatting import (
    format_confidence_level,
    format_estimate,
    format_number,
    format_signed,
    format_whole_percent,
)
from seedproof.reports.plotting import (
    Curve,
    create_row_axes,
    draw_dots,
    draw_intervals,
    plot_curves,
    render_panel,
    split_into_groups,
)
from seedproof.reports.schema import RunAudit


def build_seeds_section(audit: RunAudit) -> Section | None:
    if not (agents := audit.rliable.agents):
        return None
    uses_t = any("t" in (agent.iqm.method, agent.mean.method) for agent in agents.values())
    return Section(
        "Variation between seeds",
        [
            Paragraph(
                "A run's score is its Sharpe ratio minus the baseline's. The aggregates follow "
                f"rliable. {SEEDS_ONLY_CAVEAT}"
            ),
            Figure(
                "seeds",
                "Scores of all seeds",
                "A cross is a flagged run. The interquartile mean (IQM) is the mean score of the "
                "middle half of the seeds. The optimality gap is the mean shortfall from the "
                "baseline, so lower is better. The probability of improvement is the probability "
                "that a run beats the baseline.",
                [
                    _plot_seed_scores(audit),
                    _plot_intervals(audit, "iqm", "IQM", 0),
                    _plot_intervals(audit, "optimality_gap", "Optimality gap", 0),
                    _plot_intervals(audit, "improvement", "Probability of improvement", 0.5),
                ],
            ),
            Table(
                "Aggregates over seeds",
                f"Parentheses give {format_confidence_level(audit.settings.alpha)} intervals, "
                "where the seeds vary enough to estimate one."
                + " With few seeds, t intervals replace bootstrap intervals."
                * uses_t,
                ["Agent", "IQM", "Mean", "Optimality gap", "Probability of improvement"],
                [
                    [
                        name,
                        format_estimate(agent.iqm, format_signed),
                        format_estimate(agent.mean, format_signed),
                        format_estimate(agent.optimality_gap, format_number),
                        format_estimate(agent.improvement, format_whole_percent),
                    ]
                    for name, agent in agents.items()
                ],
            ),
            Figure(
                "profiles",
                "Performance profiles",
                "The share of seeds that score above each value, with pointwise intervals between "
                "the lowest and the highest score. Further right is better, and a steep drop means "
                "that the seeds agree.",
                [
                    _plot_performance_profiles(audit, names)
                    for names in split_into_groups([*agents])
                ],
            ),
        ],
    )


def _plot_seed_scores(audit: RunAudit) -> Panel:
    agents, colours = audit.rliable.agents, assign_agent_colours(audit)
    axes = create_row_axes(list(agents), "Score of each run", 0)
    draw_dots(
        axes,
        [agent.scores for agent in agents.values()],
        [colours[name] for name in agents],
        [bool(run.flags) for name in agents for run in audit.agents[name].runs],
    )
    return render_panel(axes)


def _plot_intervals(audit: RunAudit, statistic: str, x_label: str, reference: float) -> Panel:
    agents, colours = audit.rliable.agents, assign_agent_colours(audit)
    axes = create_row_axes(list(agents), x_label, reference)
    estimates = [getattr(agent, statistic) for agent in agents.values()]
    draw_intervals(axes, estimates, [colours[name] for name in agents])
    return render_panel(axes)


def _plot_performance_profiles(audit: RunAudit, names: list[str]) -> Panel:
    agents, colours = audit.rliable.agents, assign_agent_colours(audit)
    scores = [0, *(score for name in names for score in agents[name].scores)]
    padding = 0.05 * (max(scores) - min(scores)) or 0.05
    curves = []
    for name in names:
        profile = agents[name].profile
        thresholds = [min(scores) - padding, *profile.thresholds[1:], max(scores) + padding]
        # The curve extends to both ends of the axis, where it has no interval.
        first, last = (
            profile.shares[index].model_copy(update={"interval": None}) for index in (0, -1)
        )
        shares = [first, *profile.shares[1:], last]
        curves.append(Curve.from_estimates(name, colours[name], thresholds, shares))
    axes = plot_curves(
        curves, "Sharpe ratio minus the baseline's", "Share of seeds above", step=True
    )
    axes.axvline(0, color=BASELINE_COLOUR, linewidth=0.8)
    return render_panel(axes)
