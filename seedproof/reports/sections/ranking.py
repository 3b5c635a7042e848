"""Validation ranks against test ranks."""

from seedproof.reports.blocks import Block, Figure, Panel, Paragraph, Section, Table
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    format_estimate,
    format_list,
    format_number,
    format_p_value,
    format_range,
    format_signed,
    format_whole_percent,
)
from seedproof.reports.labels import shorten_labels
from seedproof.reports.plotting import create_axes, render_panel, to_float_array
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.ranking import InversionNullRecord, RankInversionRecord


def build_ranking_section(audit: RunAudit) -> Section:
    blocks: list[Block] = []
    rankings = {f"Seeds of {name}": ranking for name, ranking in audit.ranking.seeds.items()}
    if agent_ranking := audit.ranking.agents:
        rankings = {"Agents": agent_ranking, **rankings}
        null_test = _describe_permutation_test(audit.ranking.null, audit.settings.alpha)
        blocks += [
            Paragraph(f"{_describe_winners(agent_ranking)} {null_test}"),
            Figure(
                "ranks",
                "Validation against test",
                "The first panel ranks the agents by mean Sharpe ratio on each split; crossing "
                "lines are pairs whose order reverses. The second shows every run, in the same "
                "colours. Selecting a checkpoint on validation data biases its validation score "
                "upwards.",
                [_plot_slope_chart(audit, agent_ranking), _plot_run_scatter(audit)],
            ),
        ]
    table = Table(
        "Choosing on validation data",
        "Tau is 1 if the validation and test rankings agree, and 0 if they are unrelated. Gain is "
        "the selected candidate's test Sharpe ratio minus the candidates' mean. Regret is its "
        "shortfall from the best candidate, which is positive even under noise alone. Intervals "
        "resample seeds and keep the dates fixed.",
        ["Candidates", "Kendall's tau", "Reversed pairs", "Gain", "Regret"],
        [
            [
                label,
                format_estimate(ranking.tau, format_signed),
                format_estimate(ranking.inversion_share, format_whole_percent),
                format_estimate(ranking.gain, format_signed),
                format_estimate(ranking.regret, format_number),
            ]
            for label, ranking in rankings.items()
        ],
    )
    return Section("From validation to test", [*blocks, table])


def _describe_winners(ranking: RankInversionRecord) -> str:
    selected, test_best = format_list(ranking.selected), format_list(ranking.test_best)
    frequency = format_whole_percent(ranking.selection_frequency[ranking.selected[0]])
    return (
        f"The best agent on validation data is {selected} (in {frequency} of seed resamples). The "
        f"best on test data is {'the same' if selected == test_best else test_best}."
    )


def _describe_permutation_test(null: InversionNullRecord | None, alpha: float) -> str:
    caution = "A change of winner is normal without any shift in the market"
    if not null:
        return f"{caution}."
    extent = "more" if null.p_value < alpha else "no more"
    subject, caveat = (
        ("At the last checkpoints, which were not selected on validation data, the", "")
        if null.final_checkpoints
        else ("The", " If checkpoints were selected on validation data, that alone lowers p.")
    )
    return (
        f"{caution}: it occurs in {format_whole_percent(null.winner_changes)} of random "
        f"reassignments of the dates to the two splits. {subject} two rankings differ by {extent} "
        f"than this noise explains (tau {format_signed(null.tau)}, against "
        f"{format_range(null.null_tau_range)} in 90% of reassignments; "
        f"p {format_p_value(null.p_value, '= ')}).{caveat}"
    )


def _plot_slope_chart(audit: RunAudit, ranking: RankInversionRecord) -> Panel:
    colours = assign_agent_colours(audit)
    validation_order = sorted(ranking.validation, key=ranking.validation.__getitem__)
    test_order = sorted(ranking.test, key=ranking.test.__getitem__)
    agent_count = len(validation_order)
    axes = create_axes(0.4 + agent_count * (0.26 if agent_count <= 12 else 0.16))
    for rank, name in enumerate(validation_order):
        axes.plot([0, 1], [rank, test_order.index(name)], color=colours[name], marker="o", ms=4.5)
    axes.set_xticks([0, 1], ["Validation", "Test"], fontweight="bold")
    axes.xaxis.tick_top()
    labels = dict(zip(validation_order, shorten_labels(validation_order), strict=True))
    for side, names in ((axes, validation_order), (axes.secondary_yaxis("right"), test_order)):
        side.set_yticks(range(agent_count), labels=[labels[name] for name in names])
        side.tick_params(length=0, labelsize=8 if max(map(len, names)) <= 16 else 7)
        side.spines[:].set_visible(False)
    return render_panel(axes)


def _plot_run_scatter(audit: RunAudit) -> Panel:
    colours = assign_agent_colours(audit)
    runs = [(name, run) for name, agent in audit.agents.items() for run in agent.runs]
    axes = create_axes(3.2)
    axes.scatter(
        to_float_array([run.validation_sharpe for _, run in runs]),
        [run.sharpe or 0 for _, run in runs],
        c=[colours[name] for name, _ in runs],
        s=22,
        edgecolors="white",
        linewidths=0.4,
    )
    axes.set(xlabel="Validation Sharpe ratio", ylabel="Test Sharpe ratio")
    axes.locator_params(nbins=5)
    axes.grid()
    return render_panel(axes)
