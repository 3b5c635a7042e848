"""Growth and drawdown, with one chart per agent because similar paths would overlap."""

from dataclasses import dataclass
from typing import Self

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num, num2date
from matplotlib.ticker import MaxNLocator

from seedproof.reports.blocks import Figure, Panel
from seedproof.reports.colors import BASELINE_COLOUR, assign_agent_colours
from seedproof.reports.formatting import MINUS_SIGN
from seedproof.reports.plotting import (
    PANEL_WIDTH,
    parse_local_times,
    render_panel,
    shorten_labels,
    to_float_array,
)
from seedproof.reports.schema import RunAudit

CHARTS_PER_ROW = 2
LOG_SCALE_THRESHOLD = 10
"""Growth is plotted on a log scale if its maximum exceeds this."""


@dataclass(frozen=True)
class AxisScale:
    """The y-axis that all charts of one metric share."""

    metric: str
    is_log: bool
    limits: tuple[float, float]
    ticks: dict[float, str]

    @classmethod
    def from_audit(cls, audit: RunAudit, metric: str) -> Self:
        values = to_float_array(
            [
                path
                for band in getattr(audit.paths, metric).values()
                for path in (band.median, band.low, band.high)
                if path
            ]
        )
        start = float(metric == "growth")
        low, high = np.nanmin(values, initial=start), np.nanmax(values, initial=start)
        if is_log := bool(high > LOG_SCALE_THRESHOLD):
            low, high = np.log10([max(low, 1 / LOG_SCALE_THRESHOLD**2), high])
        pad = 0.04 * (high - low) or 0.01
        low, high = low - pad, high + pad
        locator = MaxNLocator(4 if start else 3, steps=[1, 2, 5, 10], integer=is_log)
        ticks = {
            tick: f"{10**tick if is_log else tick:g}" if start else f"{100 * tick:z.3g}%"
            for tick in locator.tick_values(low, high)
            if low <= tick <= high
        }
        return cls(metric, is_log, (low, high), ticks)

    def transform_values(self, values: list[float | None]) -> np.ndarray:
        return (
            np.log10(to_float_array(values).clip(1e-9)) if self.is_log else to_float_array(values)
        )


def build_growth_drawdown_figure(audit: RunAudit) -> Figure:
    baseline = audit.settings.baseline
    names = [name for name in audit.agents if name != baseline] or [baseline]
    scales = [AxisScale.from_audit(audit, metric) for metric in ("growth", "drawdown")]
    charts = list(zip(names, shorten_labels(names), strict=True))
    column_count = CHARTS_PER_ROW if len(names) > CHARTS_PER_ROW else 1
    groups = [charts[first : first + column_count] for first in range(0, len(charts), column_count)]
    return Figure(
        "paths",
        "Growth and drawdown",
        f"The upper chart is the value of 1 invested{', on a log scale' * scales[0].is_log}; the "
        "lower is the drawdown from the previous peak. The coloured line and band are the median "
        f"and range over seeds. The thin black line is {baseline}, which the agent's line may "
        "hide. All charts share one scale.",
        [
            _plot_panel(audit, group, column_count, scales)
            for group in groups
            if audit.window.periods > 1
        ],
    )


def _plot_panel(
    audit: RunAudit, charts: list[tuple[str, str]], column_count: int, scales: list[AxisScale]
) -> Panel:
    days = date2num(parse_local_times(audit.paths.dates))
    dates = _compute_date_ticks(days, 7 - column_count)
    figure = matplotlib.figure.Figure(figsize=(PANEL_WIDTH, 2.0 if column_count > 1 else 2.8))
    # Fixed margins align the panels and avoid the cost of a layout pass.
    figure.subplots_adjust(left=0.115, bottom=0.1, right=0.975, top=0.9, wspace=0.12, hspace=0.1)
    grid = figure.add_gridspec(2, column_count, height_ratios=(5, 3))
    for column, (name, title) in enumerate(charts):
        growth_axes, drawdown_axes = (figure.add_subplot(grid[row, column]) for row in range(2))
        growth_axes.set_title(title, loc="left", fontsize=8, pad=3, y=1)
        for axes, scale in zip((growth_axes, drawdown_axes), scales, strict=True):
            _draw_chart(axes, audit, name, days, scale)
            axes.set_yticks(
                list(scale.ticks),
                [label.replace("-", MINUS_SIGN) for label in scale.ticks.values()],
            )
            axes.tick_params(labelsize=7, length=2, pad=2, labelleft=column == 0)
        growth_axes.set_xticks([])
        drawdown_axes.set_xticks(list(dates), list(dates.values()))
    return render_panel(growth_axes)


def _draw_chart(axes: Axes, audit: RunAudit, name: str, days: np.ndarray, scale: AxisScale) -> None:
    bands, colour = getattr(audit.paths, scale.metric), assign_agent_colours(audit)[name]
    band = bands[name]
    axes.set(xlim=_compute_date_limits(days), ylim=scale.limits)
    if band.low:
        low, high = map(scale.transform_values, (band.low, band.high))
        axes.fill_between(days, low, high, color=colour, alpha=0.25, linewidth=0)
    baseline = scale.transform_values(bands[audit.settings.baseline].median)
    axes.plot(days, baseline, color=BASELINE_COLOUR, linewidth=0.5)
    axes.plot(days, scale.transform_values(band.median), color=colour, linewidth=1)
    axes.grid(axis="y")


def _compute_date_limits(days: np.ndarray) -> tuple[float, float]:
    """Pad the start, so that a year whose first bar is on 2 January keeps its tick."""
    return days[0] - 0.01 * (days[-1] - days[0]), days[-1]


def _compute_date_ticks(days: np.ndarray, max_ticks: int) -> dict[float, str]:
    locator = AutoDateLocator(minticks=2, maxticks=max_ticks + 1)
    first, last = _compute_date_limits(days)
    ticks = [
        tick for tick in locator.tick_values(*num2date([first, last])) if first <= tick <= last
    ]
    ticks = ticks[:: 1 + len(ticks) // max_ticks] or [days[0], days[-1]]
    return dict(zip(ticks, ConciseDateFormatter(locator).format_ticks(ticks), strict=True))
