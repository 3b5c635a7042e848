"""The first screen of a run's report: verdicts, limitations and next steps."""

from collections import Counter
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from seedproof.reports.advice import list_limitations, list_next_steps
from seedproof.reports.blocks import Figure, Forest, Mark, Paragraph, Points, Section, Verdicts
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    format_confidence_level,
    format_costs,
    format_count,
    format_list,
)
from seedproof.reports.labels import shorten_label
from seedproof.reports.plotting import (
    GREY,
    create_row_axes,
    draw_intervals,
    render_panel,
    to_float_array,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.comparisons import ComparisonRecord
from seedproof.reports.schema.context import AuditSettingsRecord
from seedproof.reports.verdicts import build_verdict_rows, format_headline

MAX_AGENTS_PER_SCREEN = 14
"""With more agents, the verdict counts and the advice come first, and rows are sorted by gap."""
TICK_EDGE_MARGIN = 0.025
"""A tick within this fraction of either end of the axis has no room for its label."""


def build_summary_section(audit: RunAudit) -> Section:
    advice = [
        Points("Limitations", list(list_limitations(audit))),
        Points("Next steps", list(list_next_steps(audit))),
    ]
    *rows, baseline_row = build_verdict_rows(audit)
    comparisons = audit.comparisons
    if is_long := len(rows) >= MAX_AGENTS_PER_SCREEN:
        gaps = {comparison.agent: comparison.estimate for comparison in comparisons}
        rows.sort(key=lambda row: -gaps.get(row[0], 0))
        comparisons = sorted(comparisons, key=lambda comparison: -comparison.estimate)
    forest = build_forest_plot(comparisons, audit.settings, assign_agent_colours(audit))
    verdicts = Verdicts([*rows, baseline_row], forest)
    if not is_long:
        return Section(format_headline(audit), [verdicts, *advice])
    counts = Counter(verdict or "without a verdict" for _, verdict, _ in rows)
    text = format_list([f"{count} {verdict}" for verdict, count in counts.most_common()])
    overview = Paragraph(f"Of {format_count(len(rows), 'agent')} against the baseline: {text}.")
    return Section(format_headline(audit), [overview, *advice, verdicts])


def format_scope(audit: RunAudit) -> str:
    """Describe the market, the test dates and the costs in one line."""
    window, market, trading = audit.window, audit.provenance.market, audit.provenance.trading
    subject = f"{market.name}, tested" if market else "Tested"
    periods = format_count(window.periods, "period")
    costs = f", net of {format_costs(trading)}" if trading else ""
    return f"{subject} from {window.start} to {window.end} ({periods}){costs}."


def build_forest_plot(
    comparisons: Sequence[ComparisonRecord],
    settings: AuditSettingsRecord,
    colours: Mapping[str, str],
) -> Forest | None:
    if not comparisons:
        return None
    margin, axes = settings.margin, _draw_forest(comparisons, settings, colours)
    figure = Figure(
        "verdicts",
        "Sharpe gap to the baseline",
        f"Lines are {format_confidence_level(settings.alpha)} intervals over both seeds and dates. "
        "If one includes zero, the sign of the gap is uncertain. Faint bars cover seeds alone."
        + " Dotted lines mark the equivalence margin."
        * bool(margin),
        [render_panel(axes)],
    )
    left, right = axes.get_xlim()

    def scale_value(value: float) -> float:
        return float((value - left) / (right - left))

    def scale_interval(interval: Sequence[float] | None) -> list[float] | None:
        return list(map(scale_value, interval)) if interval else None

    marks = {
        comparison.agent: Mark(
            scale_value(comparison.estimate),
            scale_interval(comparison.interval),
            scale_interval(comparison.seed_interval),
        )
        for comparison in comparisons
    }
    ticks = [
        (position, label.get_text())
        for tick, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)
        if TICK_EDGE_MARGIN < (position := scale_value(tick)) < 1 - TICK_EDGE_MARGIN
    ]
    margins = [scale_value(-margin), scale_value(margin)] if margin else []
    return Forest(figure, axes.get_xlabel(), marks, ticks, scale_value(0), margins)


def _draw_forest(
    comparisons: Sequence[ComparisonRecord],
    settings: AuditSettingsRecord,
    colours: Mapping[str, str],
) -> Axes:
    names = [comparison.agent for comparison in comparisons]
    row_colours = [colours[name] for name in names]
    axes = create_row_axes(names, f"Sharpe ratio minus {shorten_label(settings.baseline)}'s", 0)
    if settings.margin:
        for bound in (-settings.margin, settings.margin):
            axes.axvline(bound, color=GREY, linewidth=0.7, linestyle=":")
    seed_intervals = [comparison.seed_interval or (None, None) for comparison in comparisons]
    low, high = to_float_array(seed_intervals).T
    axes.hlines(range(len(names)), low, high, colors=row_colours, linewidth=9, alpha=0.28)
    draw_intervals(axes, comparisons, row_colours)
    # HTML reuses the tick labels, but would not show an offset or a power of ten.
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    return axes
