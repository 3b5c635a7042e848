"""A study's sweeps: validation against test scores, and seed against configuration variance."""

import json
from collections.abc import Iterator
from operator import attrgetter

from seedproof.reports.blocks import Figure, Panel, Section, Table
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    MINUS_SIGN,
    NOT_AVAILABLE,
    format_estimate,
    format_list,
    format_number,
    format_p_value,
    format_range,
    format_signed,
    format_whole_percent,
)
from seedproof.reports.labels import shorten_label
from seedproof.reports.plotting import LIGHT_GREY, Curve, plot_curves, render_panel, to_float_array
from seedproof.reports.schema import StudyAudit
from seedproof.reports.schema.ranking import InversionNullRecord
from seedproof.reports.schema.variants import ConfigurationRankingRecord, SweepRecord


def build_sweeps_section(audit: StudyAudit) -> Section:
    colours = assign_agent_colours(audit)
    figures = [
        Figure(
            f"sweep-{number}",
            f"Validation against test in {entry}",
            "The mean Sharpe ratio at each value, with the other parameters fixed. Bands are the "
            "range over seeds. Selecting a checkpoint on validation data biases its validation "
            "score upwards.",
            [
                _plot_sweep(sweep, colours[sweep.agent])
                for sweep in audit.sweeps
                if sweep.entry == entry and sweep.parameter
            ],
        )
        for number, entry in enumerate(dict.fromkeys(sweep.entry for sweep in audit.sweeps), 1)
    ]
    table = Table(
        "Does the order hold",
        "Kendall's tau is 1 if validation and test rank the configurations identically, and "
        f"{MINUS_SIGN}1 if in reverse; its interval resamples seeds. The last three columns use "
        "the last checkpoints and randomly reassign the dates to the two splits. They give the "
        "central 90% range of tau, how often the winner changes, and the probability p of a tau "
        "at most that of those checkpoints. Only a small p indicates more than noise, and p is not "
        "corrected for the number of rows.",
        [
            "Candidates",
            "Best on validation",
            "Best on test",
            "Tau",
            "Tau under noise",
            "Winner changes",
            "p",
        ],
        [
            [
                label,
                format_list(ranking.selected, max_items=1),
                format_list(ranking.test_best, max_items=1),
                format_estimate(ranking.tau, format_signed),
                *_format_null_cells(group.null),
            ]
            for label, _, group in _list_configuration_groups(audit)
            if (ranking := group.ranking)
        ],
    )
    return Section("From validation to test", [*figures, table])


def build_variance_section(audit: StudyAudit) -> Section:
    table = Table(
        "Seeds against configurations",
        "The standard deviation of the test Sharpe ratio between seeds of one configuration, and "
        "between the configurations' true means. A seed share above 50% means that seeds explain "
        "more variance than configurations. A small p indicates that the configurations differ on "
        "these test dates.",
        ["Candidates", "Configurations", "Seed SD", "Configuration SD", "Seed share", "p"],
        [
            [
                label,
                str(size),
                format_number(variance.seed_sd),
                format_number(variance.configuration_sd),
                format_whole_percent(variance.seed_share),
                format_p_value(variance.p_value),
            ]
            for label, size, group in _list_configuration_groups(audit)
            if (variance := group.variance)
        ],
    )
    return Section("Variance components", [table])


def _list_configuration_groups(
    audit: StudyAudit,
) -> Iterator[tuple[str, int, ConfigurationRankingRecord]]:
    """Yield (label, configuration count, record) for each validation contest and sweep."""
    for contest in audit.validation.contests:
        label = f"{contest.agent}: {contest.candidates[0].run} and its alternatives"
        yield label, len(contest.candidates), contest
    for sweep in audit.sweeps:
        name = _get_parameter_name(sweep)
        label = f"{sweep.agent}: {sweep.entry}" + f", {name}" * (name not in ("", sweep.entry))
        yield label, len(sweep.points), sweep


def _get_parameter_name(sweep: SweepRecord) -> str:
    return (sweep.parameter or "").rpartition(".")[2]


def _format_null_cells(null: InversionNullRecord | None) -> list[str]:
    if not null:
        return [NOT_AVAILABLE] * 3
    return [
        format_range(null.null_tau_range),
        format_whole_percent(null.winner_changes),
        format_p_value(null.p_value),
    ]


def _plot_sweep(sweep: SweepRecord, colour: str) -> Panel:
    """Plot at evenly spaced positions, since the values may be irregular or non-numeric."""
    points = sweep.points
    if all(isinstance(point.value, int | float) for point in points):
        points = sorted(points, key=attrgetter("value"))
    x = range(len(points))
    curves = [
        Curve(
            label,
            curve_colour,
            x,
            [score.mean for score in scores],
            [score.low for score in scores],
            [score.high for score in scores],
        )
        for label, curve_colour, scores in (
            ("Validation", LIGHT_GREY, [point.validation for point in points]),
            ("Test", colour, [point.test for point in points]),
        )
    ]
    y_label = f"Sharpe ratio of {shorten_label(sweep.agent)}"
    axes = plot_curves(curves, shorten_label(_get_parameter_name(sweep)), y_label)
    for curve in curves:
        axes.scatter(x, to_float_array(curve.y), s=14, color=curve.colour, zorder=3)
    labels = [
        point.value if isinstance(point.value, str) else json.dumps(point.value) for point in points
    ]
    axes.set_xticks(x, [shorten_label(label) for label in labels])
    axes.margins(x=0.05)
    return render_panel(axes)
