"""Each agent's allocation over sectors."""

from itertools import cycle

from matplotlib.ticker import PercentFormatter

from seedproof.reports.blocks import Figure, Panel, Section, Table
from seedproof.reports.colors import generate_palette
from seedproof.reports.formatting import format_range, format_whole_percent
from seedproof.reports.labels import shorten_label
from seedproof.reports.plotting import create_axes, parse_local_times, render_panel, set_date_ticks
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.explanations import SectorAllocationRecord

MAX_PANELS = 4
MAX_COLOURS = 20


def build_sectors_section(audit: RunAudit) -> Section | None:
    if not (allocations := audit.sectors):
        return None
    learners = [name for name in allocations if audit.agents[name].kind == "learner"]
    figure = Figure(
        "sectors",
        "Sector allocation",
        "Portfolio weights by sector over the test split, for the seed with the median Sharpe "
        "ratio. Bands are in the order of the legend, and empty space at the top is cash. A band "
        "wider than the baseline's means that the agent overweights that sector.",
        [
            _plot_allocation(name, allocations[name])
            for name in dict.fromkeys([*learners[: MAX_PANELS - 1], audit.settings.baseline])
            if name in allocations and len(allocations[name].dates) > 1
        ],
    )
    table = Table(
        "Sector concentration",
        "The weight of the portfolio's largest sector, on evenly spaced dates: its median over "
        "dates and seeds, and the range of the seeds' maxima.",
        ["Agent", "Top sector by mean weight", "Largest sector, median", "Largest sector, maximum"],
        [
            [
                name,
                allocation.favourite,
                format_whole_percent(allocation.largest.usual),
                _format_peaks(allocation.largest.peaks),
            ]
            for name, allocation in allocations.items()
        ],
    )
    return Section("Sectors", [figure, table])


def _format_peaks(peaks: list[float]) -> str:
    if len(peaks) == 1:
        return format_whole_percent(peaks[0])
    return format_range((min(peaks), max(peaks)), format_whole_percent)


def _plot_allocation(name: str, allocation: SectorAllocationRecord) -> Panel:
    axes, dates = create_axes(2.5), parse_local_times(allocation.dates)
    # A sector has the same colour in every panel, whether or not this agent holds it.
    colours = dict(zip(allocation.weights, cycle(generate_palette(MAX_COLOURS))))
    if holdings := {sector: path for sector, path in allocation.weights.items() if any(path)}:
        layers = axes.stackplot(
            dates,
            *holdings.values(),
            colors=[colours[sector] for sector in holdings],
            step="post",
            linewidth=0,
        )
        labels = [shorten_label(sector) for sector in holdings]
        axes.figure.legend(
            layers[:MAX_COLOURS][::-1],
            labels[:MAX_COLOURS][::-1],
            loc="outside right center",
            fontsize=6,
            handlelength=0.8,
        )
    seed = "" if allocation.seed is None else f", seed {allocation.seed}"
    axes.set_title(shorten_label(name) + seed, size=8.5)
    axes.set(xlim=(dates[0], dates[-1]), ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    set_date_ticks(axes)
    return render_panel(axes)
