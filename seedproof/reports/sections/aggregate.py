"""The report on scores over tasks: several markets, or a table of undated scores."""

from collections.abc import Iterator
from statistics import fmean

from seedproof.reports.advice import SEEDS_ONLY_CAVEAT, list_aggregate_next_steps
from seedproof.reports.blocks import Figure, Links, Panel, Points, Section, Table, Verdicts
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    format_confidence_level,
    format_count,
    format_estimate,
    format_list,
    format_number,
    format_signed,
)
from seedproof.reports.plotting import (
    Curve,
    create_row_axes,
    draw_intervals,
    plot_curves,
    render_panel,
    split_into_groups,
)
from seedproof.reports.schema import AggregateAudit
from seedproof.reports.verdicts import build_verdict_rows

AGENTS_PER_TABLE = 5
AGGREGATE_LABELS = {
    "iqm": "IQM",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
}


def build_sections(audit: AggregateAudit) -> list[Section | None]:
    return [
        _build_summary_section(audit),
        _build_tasks_section(audit),
        _build_estimates_section(audit),
        _build_learning_section(audit),
        Section("Input", [Points("What was read", audit.read or [])]),
    ]


def format_scope(audit: AggregateAudit) -> str:
    confidence = format_confidence_level(audit.settings.alpha)
    return f"{_describe_score(audit)} Parentheses give {confidence} intervals over seeds alone."


def format_methods(audit: AggregateAudit) -> str:
    return (
        f"We compare {_format_size(audit)}. {_describe_score(audit)} Following rliable, we report "
        "the interquartile mean, mean, median and optimality gap of the scores, with "
        f"{format_confidence_level(audit.settings.alpha)} intervals from {audit.settings.reps:,} "
        "bootstrap replications that resample seeds within each task, or t intervals where there "
        "are few seeds. These intervals cover the variation between seeds alone, and do not show "
        "that an agent would be better on other dates."
    )


def _describe_score(audit: AggregateAudit) -> str:
    if audit.dated:
        return f"A run's score is its Sharpe ratio minus {audit.settings.baseline}'s."
    return "Scores are used as provided."


def _build_summary_section(audit: AggregateAudit) -> Section:
    return Section(
        _format_size(audit),
        [
            Verdicts(build_verdict_rows(audit)),
            Figure(
                "iqm",
                "Interquartile mean (IQM)",
                "The mean score of the middle half of all runs. Intervals cover seeds alone.",
                [_plot_intervals(audit, "iqm", "IQM")],
            ),
            Points("Limitations", list(_list_limitations(audit))),
            Points("Next steps", list(list_aggregate_next_steps(audit))),
        ],
    )


def _build_tasks_section(audit: AggregateAudit) -> Section:
    def format_cell(task: str, name: str) -> str:
        if (scores := audit.agents[name].scores.get(task)) is None:
            return "not run"
        if not audit.dated:
            return f"{format_number(fmean(scores))} ({len(scores)})"
        verdict = audit.tasks[task].verdicts.get(name) or "no verdict"
        return f"{format_signed(fmean(scores))}, {verdict}"

    caption = "The mean score, with the number of runs in parentheses."
    if audit.dated:
        caption = "The mean Sharpe gap, and the task's verdict, which covers both seeds and dates."
    groups = split_into_groups(_list_displayed_agents(audit), AGENTS_PER_TABLE)
    tables = [
        Table(
            "Each task" + ", continued" * bool(index),
            caption,
            ["Task", *names],
            [[task, *(format_cell(task, name) for name in names)] for task in audit.tasks],
        )
        for index, names in enumerate(groups)
    ]
    links = [
        (name, f"{task.market or 'Tested'}, {task.window.start} to {task.window.end}")
        for name, task in audit.tasks.items()
        if task.window
    ]
    return Section("Results by task", [*tables, Links("The report of each task", links)])


def _build_estimates_section(audit: AggregateAudit) -> Section:
    agents = {name: audit.agents[name] for name in _list_displayed_agents(audit)}
    panels = [
        _plot_intervals(audit, key, label)
        for key, label in AGGREGATE_LABELS.items()
        if key != "iqm"
    ]
    if any(agent.improvement for agent in agents.values()):
        panels.append(_plot_intervals(audit, "improvement", "Probability of improvement"))
    return Section(
        "Variation between seeds",
        [
            Table(
                "Aggregates over runs and tasks",
                "As in rliable, seeds are resampled within each task. The median is taken over the "
                f"task means. The optimality gap is the mean shortfall from {audit.gamma:g}, so "
                "lower is better.",
                ["Agent", "Tasks", *AGGREGATE_LABELS.values()],
                [
                    [
                        name,
                        str(len(agent.scores)),
                        *(
                            format_estimate(getattr(agent, key), format_number)
                            for key in AGGREGATE_LABELS
                        ),
                    ]
                    for name, agent in agents.items()
                ],
            ),
            Figure(
                "aggregates",
                "Other aggregates",
                "The probability of improvement is the probability that a run beats a run of the "
                "baseline on a random task.",
                panels,
            ),
            Figure(
                "profiles",
                "Performance profiles",
                "The share of runs that score above each value. Further right is better.",
                [
                    _plot_performance_profiles(audit, names)
                    for names in split_into_groups([*agents])
                ],
            ),
        ],
    )


def _build_learning_section(audit: AggregateAudit) -> Section:
    colours = assign_agent_colours(audit)
    curves = {
        name: Curve.from_estimates(name, colours[name], curve.steps, curve.iqm)
        for name, curve in audit.learning.items()
    }
    panels = [
        render_panel(plot_curves([curves[name] for name in names], "Step", "IQM"))
        for names in split_into_groups(list(curves))
        if names
    ]
    caption = "The IQM over the steps that all of an agent's runs cover, with pointwise intervals."
    return Section("Training", [Figure("learning", "Learning curves", caption, panels)])


def _format_size(audit: AggregateAudit) -> str:
    return f"{format_count(len(audit.agents), 'agent')} on {format_count(len(audit.tasks), 'task')}"


def _list_displayed_agents(audit: AggregateAudit) -> list[str]:
    """List the agents, without the baseline if scores are measured relative to it."""
    hidden = audit.settings.baseline if audit.dated else None
    return [name for name in audit.agents if name != hidden] or list(audit.agents)


def _list_limitations(audit: AggregateAudit) -> Iterator[str]:
    yield SEEDS_ONLY_CAVEAT
    if audit.dated:
        yield "Verdicts are corrected for the number of agents in a task, not the number of tasks."
    for name, agent in audit.agents.items():
        if missing := [task for task in audit.tasks if task not in agent.scores]:
            yield f"{name} lacks {format_list(missing)}, so its aggregates are not comparable."
    if names := [
        name
        for name in _list_displayed_agents(audit)
        if min(map(len, audit.agents[name].scores.values())) < 2
    ]:
        yield f"An agent with only one run on a task has no interval: {format_list(names)}."
    yield from audit.provenance.notes
    yield from dict.fromkeys(note for task in audit.tasks.values() for note in task.notes)


def _plot_intervals(audit: AggregateAudit, statistic: str, x_label: str) -> Panel:
    estimates = {
        name: estimate
        for name in _list_displayed_agents(audit)
        if (estimate := getattr(audit.agents[name], statistic))
    }
    colours = assign_agent_colours(audit)
    axes = create_row_axes(list(estimates), x_label, 0.5 if statistic == "improvement" else 0)
    draw_intervals(axes, list(estimates.values()), [colours[name] for name in estimates])
    return render_panel(axes)


def _plot_performance_profiles(audit: AggregateAudit, names: list[str]) -> Panel:
    colours = assign_agent_colours(audit)
    curves = [
        Curve.from_estimates(name, colours[name], audit.thresholds, audit.agents[name].profile)
        for name in names
    ]
    return render_panel(plot_curves(curves, "Score", "Share of runs above", step=True))
