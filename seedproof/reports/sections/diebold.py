"""Diebold-Mariano tests of the trained runs."""

from matplotlib import colormaps
from matplotlib.colors import Normalize

from seedproof.reports.blocks import Figure, Panel, Paragraph, Section, Table
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import format_count, format_number, format_p_value, format_signed
from seedproof.reports.plotting import (
    create_axes,
    create_row_axes,
    draw_dots,
    render_panel,
    shorten_labels,
    to_float_array,
)
from seedproof.reports.schema import RunAudit

COLOUR_SCALE_LIMIT = 5
MAX_ANNOTATED_AGENTS = 12
"""With more agents than this, the heatmap cells have no numbers."""


def build_diebold_mariano_section(audit: RunAudit) -> Section | None:
    tests, matrix = audit.diebold_mariano.agents, audit.diebold_mariano.matrix
    if not tests:
        return None
    lags = format_count(next(iter(tests.values())).ensemble.lags, "lag")
    return Section(
        "Diebold-Mariano tests",
        [
            Paragraph(
                f"These tests compare mean returns over time, with Newey-West errors ({lags}) and "
                "the small-sample correction. They treat the trained runs as fixed, so they do not "
                "predict the result of retraining. They are not corrected for multiple tests."
            ),
            Table(
                "Diebold-Mariano against the baseline",
                "The ensemble is an equally weighted portfolio of an agent's runs. A positive "
                "statistic means a higher mean return than the baseline. Ahead and Behind count "
                "the individual runs that are significantly above or below the baseline, at the "
                f"{100 * audit.settings.alpha:g}% level.",
                ["Agent", "Ensemble statistic", "Ensemble p", "Runs", "Ahead", "Behind"],
                [
                    [
                        name,
                        format_signed(result.ensemble.statistic),
                        format_p_value(result.ensemble.p_value),
                        *map(str, (len(result.per_seed), result.ahead, result.behind)),
                    ]
                    for name, result in tests.items()
                ],
            ),
            Figure(
                "diebold-mariano",
                "Diebold-Mariano statistics",
                "The first panel tests each run against the baseline. The second tests each pair "
                "of ensembles: blue where the row has the higher mean return and red where the "
                f"column has, saturating at {COLOUR_SCALE_LIMIT}. A magnitude above about 2 is "
                "significant at 5%.",
                [_plot_run_statistics(audit), _plot_heatmap(matrix)] if matrix else [],
            ),
        ],
    )


def _plot_run_statistics(audit: RunAudit) -> Panel:
    tests, colours = audit.diebold_mariano.agents, assign_agent_colours(audit)
    axes = create_row_axes(list(tests), "Statistic against the baseline", 0)
    statistics = [[run.statistic for run in result.per_seed] for result in tests.values()]
    draw_dots(axes, statistics, [colours[name] for name in tests])
    return render_panel(axes)


def _plot_heatmap(matrix: dict[str, list[float | None]]) -> Panel:
    size = len(matrix)
    is_annotated = size <= MAX_ANNOTATED_AGENTS
    axes = create_axes(0.4 + size * (0.28 if is_annotated else 0.13))
    values = to_float_array(list(matrix.values()))
    axes.pcolormesh(
        values, cmap=colormaps["RdBu"], norm=Normalize(-COLOUR_SCALE_LIMIT, COLOUR_SCALE_LIMIT)
    )
    centres = [index + 0.5 for index in range(size)]
    names = [f"{name} ({index})" for index, name in enumerate(shorten_labels(list(matrix)), 1)]
    axes.set_yticks(centres, names, fontsize=8 if is_annotated else 6.5)
    tick_indices = range(0, size, 1 if is_annotated else 5)
    axes.set_xticks(
        [centres[index] for index in tick_indices], [str(index + 1) for index in tick_indices]
    )
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for y, row in zip(centres, matrix.values(), strict=True):
        for x, value in zip(centres, row, strict=True):
            if is_annotated and x != y and value is not None:
                axes.text(
                    x,
                    y,
                    format_number(round(value, 1), int(abs(value) < 9.95)),
                    color="white" if abs(value) > 3 else "black",
                    fontsize=6.5,
                    ha="center",
                    va="center",
                    in_layout=False,
                )
    return render_panel(axes)
