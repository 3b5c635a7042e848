"""A study's hyperparameter searches and its positive control."""

from collections.abc import Mapping

from seedproof.reports.blocks import Block, Facts, Figure, Panel, Section, Table
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    format_count,
    format_list,
    format_number,
    format_whole_percent,
)
from seedproof.reports.plotting import create_row_axes, draw_dots, render_panel
from seedproof.reports.schema import StudyAudit
from seedproof.reports.schema.tuning import (
    AgentSearchRecord,
    ControlRecord,
    ControlResultRecord,
    TuningRecord,
)


def build_tuning_section(audit: StudyAudit) -> Section:
    blocks: list[Block] = []
    for name, tuning in audit.tuning.items():
        blocks += [
            _build_winners_table(name, tuning),
            Figure(
                f"trials-{name}",
                f"Trials ({name})",
                "Each dot is a trial, the earliest on top. The cross is the untuned agent.",
                [_plot_trials(tuning.agents, assign_agent_colours(audit))],
            ),
            Facts(
                f"Search spaces ({name})",
                [(agent, _format_space(search)) for agent, search in tuning.agents.items()],
            ),
        ]
    return Section("Tuning", blocks)


def _build_winners_table(name: str, tuning: TuningRecord) -> Table:
    untuned = f" Not tuned: {format_list(tuning.untuned)}." if tuning.untuned else ""
    return Table(
        f"Winners ({name})",
        f"Each agent had {format_count(tuning.trials, 'trial')}, scored by the mean validation "
        f"Sharpe ratio of {format_count(len(tuning.trial_seeds), 'seed')}. The first trial is the "
        "untuned agent. The best of several scores is biased upwards, so the winners were "
        f"retrained with other seeds, as the run {name}.{untuned}",
        ["Agent", "Untuned", "Best", "Best trial", "Failed trials", "Best parameters"],
        [
            [
                agent,
                format_number(search.trials[0].score),
                format_number(search.trials[search.winner].score),
                str(search.winner + 1),
                str(sum(trial.score is None for trial in search.trials)),
                _format_values(search.trials[search.winner].values) or "unchanged",
            ]
            for agent, search in tuning.agents.items()
        ],
    )


def _format_values(values: Mapping[str, object]) -> str:
    return "; ".join(f"{key} {value}" for key, value in values.items())


def _format_space(search: AgentSearchRecord) -> str:
    return _format_values(
        {
            key: " or ".join(map(str, dimension.choices))
            or f"{dimension.low:g} to {dimension.high:g}" + " (log)" * dimension.log
            for key, dimension in search.space.items()
        }
    )


def _plot_trials(searches: dict[str, AgentSearchRecord], colours: dict[str, str]) -> Panel:
    scores = [[trial.score for trial in search.trials] for search in searches.values()]
    axes = create_row_axes(list(searches), "Validation Sharpe ratio", 0)
    is_untuned = [index == 0 for row in scores for index in range(len(row))]
    draw_dots(axes, scores, [colours[agent] for agent in searches], is_untuned)
    return render_panel(axes)


def build_control_section(control: ControlRecord | None) -> Section | None:
    if not control:
        return None
    settings = control.settings
    # Runs of one agent with identical results share a row.
    groups: dict[tuple[str, str], tuple[ControlResultRecord, list[str]]] = {}
    for address, result in control.agents.items():
        run, _, agent = address.partition("/")
        groups.setdefault((agent, str(result)), (result, []))[1].append(run)
    rows = [
        [
            agent,
            format_list(runs, 3),
            format_number(result.steps, 0),
            format_number(result.median),
            f"{result.recovered} of {settings.seeds}",
            "passes" if result.passed else "fails",
        ]
        for (agent, _), (result, runs) in groups.items()
    ]
    caption = (
        "Each learner is trained with its settings and budget on synthetic prices with a slow "
        f"trend ({settings.assets} assets, {settings.days:,} days). Recovery is a seed's test gain "
        "over equal weight, divided by that of a momentum rule. To pass, "
        f"{format_whole_percent(control.share_needed)} of the seeds must reach a recovery of "
        f"{control.enough:g}. A learner that fails cannot refute a claim, because its training "
        "budget may be too small."
    )
    if settings.set:
        caption += f" Overridden for the control: {_format_values(settings.set)}."
    header = ["Agent", "Runs", "Steps", "Median recovery", "Passing seeds", "Control"]
    return Section("Positive control", [Table("Planted signal", caption, header, rows)])
