"""The shared figure style, and plots of intervals, dots and curves."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogLocator, NullFormatter

from seedproof.reports.blocks import Panel
from seedproof.reports.font import register_font_subset
from seedproof.reports.formatting import IntervalEstimate
from seedproof.reports.labels import shorten_labels
from seedproof.reports.svg import minify_svg

PANEL_WIDTH = 4.0  # inches
GREY = "#666666"
LIGHT_GREY = "#AAAAAA"
MAX_LEGEND_LENGTH = 68  # characters
LINE_STYLES = ("-", (0, (4, 1.3)), (0, (1, 1)), (0, (4, 1, 1, 1)))

RC_PARAMS = {
    "font.size": 8.5,
    "axes.edgecolor": "#999999",
    "axes.labelcolor": "#444444",
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "xtick.color": "#999999",
    "ytick.color": "#999999",
    "xtick.labelcolor": "#333333",
    "ytick.labelcolor": "#333333",
    "text.parse_math": False,  # dollar signs in a name are literal
    "pdf.fonttype": 42,  # TrueType: many journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "seedproof",  # fixed element ids: the same audit gives the same bytes
}


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report style to matplotlib's defaults, ignoring the user's rcParams."""
    style = RC_PARAMS | {"font.family": register_font_subset()}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def create_axes(height: float) -> Axes:
    return Figure(figsize=(PANEL_WIDTH, height), layout="constrained").add_subplot()


def render_panel(axes: Axes) -> Panel:
    figure = axes.get_figure(root=True)
    assert figure is not None
    for axis in (axis for subplot in figure.axes for axis in (subplot.xaxis, subplot.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            _set_plain_log_labels(axis)
    # Laying out once, not once per format, saves time.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Panel(minify_svg(svg.getvalue()), pdf.getvalue())


def _set_plain_log_labels(axis: Axis) -> None:
    """Replace matplotlib's mathtext tick labels, which the report style does not parse."""
    low, high = sorted(axis.get_view_interval())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def to_float_array(values: Any) -> np.ndarray:
    """Convert to a float array in which None becomes NaN, which is not drawn."""
    return np.array(values, dtype=float)


def create_row_axes(names: Sequence[str], x_label: str, reference: float) -> Axes:
    """Create axes with one row per name, the first on top, and a vertical line at `reference`."""
    axes = create_axes(0.55 + len(names) * (0.3 if len(names) <= 12 else 0.2))
    axes.set_yticks(range(len(names)), shorten_labels(names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    axes.axvline(reference, color=GREY, linewidth=0.8)
    axes.set_xlabel(x_label)
    return axes


def draw_intervals(axes: Axes, entries: Sequence[IntervalEstimate], colours: list[str]) -> None:
    """Draw one entry per row: a dot at its estimate and a line over its interval."""
    rows = np.arange(len(entries))
    low, high = to_float_array([entry.interval or (None, None) for entry in entries]).T
    axes.hlines(rows, low, high, colors=colours, linewidth=1.7, zorder=3)
    estimates = to_float_array([entry.estimate for entry in entries])
    axes.scatter(estimates, rows, s=30, c=colours, edgecolors="white", linewidths=0.6, zorder=4)


def draw_dots(
    axes: Axes, rows: Sequence[Sequence[float | None]], colours: list[str], cross_mask: Any = False
) -> None:
    """Draw a dot per value. `cross_mask`, over the flattened values, selects crosses instead."""
    sizes = [len(row) for row in rows]
    x = to_float_array([value for row in rows for value in row])
    # Dots are staggered within their row, so that equal values do not hide each other.
    y = np.concatenate([row + np.linspace(-0.3, 0.3, n + 2)[1:-1] for row, n in enumerate(sizes)])
    dot_colours, crosses = np.repeat(colours, sizes), np.broadcast_to(cross_mask, x.shape)
    for marker, mask, width in (("o", ~crosses, 0.0), ("x", crosses, 1.1)):
        axes.scatter(
            x[mask], y[mask], 16, list(dot_colours[mask]), marker=marker, lw=width, zorder=3
        )


@dataclass(frozen=True)
class Curve:
    name: str
    colour: str
    x: Any
    y: Sequence[float | None]
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None

    @classmethod
    def from_estimates(
        cls, name: str, colour: str, x: Any, estimates: Sequence[IntervalEstimate]
    ) -> Self:
        low, high = zip(*(entry.interval or (None, None) for entry in estimates), strict=True)
        return cls(name, colour, x, [entry.estimate for entry in estimates], low, high)


def plot_curves(curves: Sequence[Curve], x_label: str, y_label: str, step: bool = False) -> Axes:
    """Plot lines with their bands, below a legend."""
    axes = create_axes(2.5)
    lines = []
    for index, curve in enumerate(curves):
        lines += axes.plot(
            curve.x,
            to_float_array(curve.y),
            color=curve.colour,
            linewidth=1.1,
            marker="o" if len(curve.y) == 1 else "",
            # Step curves often overlap. Dashes keep each visible, in greyscale too.
            linestyle=LINE_STYLES[index % len(LINE_STYLES)] if step else "-",
            drawstyle="steps-post" if step else "default",
        )
        if curve.low and curve.high:
            axes.fill_between(
                curve.x,
                to_float_array(curve.low),
                to_float_array(curve.high),
                color=curve.colour,
                alpha=0.16,
                linewidth=0,
                step="post" if step else None,
            )
    names = shorten_labels([curve.name for curve in curves])
    widths = [len(name) + 6 for name in names]
    axes.figure.legend(
        lines,
        names,
        loc="outside upper center",
        ncols=len(names) if sum(widths) <= MAX_LEGEND_LENGTH else MAX_LEGEND_LENGTH // max(widths),
        handlelength=1.8 if step else 1.0,
        handletextpad=0.4,
        columnspacing=1.0,
        borderpad=0,
        fontsize=7.5,
    )
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.locator_params(axis="y", nbins=6)
    axes.margins(x=0.01)
    axes.grid()
    return axes


def split_into_groups(names: Sequence[str], max_size: int = 4) -> list[list[str]]:
    """Split `names` into consecutive groups of near-equal size, at most `max_size` each."""
    groups = np.array_split(np.arange(len(names)), max(1, -(-len(names) // max_size)))
    return [[names[index] for index in group.tolist()] for group in groups]


def parse_local_times(dates: Sequence[str]) -> np.ndarray:
    """Parse ISO 8601 timestamps as the exchange's local time, dropping the UTC offset."""
    return pd.to_datetime([date[:19] for date in dates], format="ISO8601").to_numpy()


def set_date_ticks(axes: Axes) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=6)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
