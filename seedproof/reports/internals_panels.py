"""The panels of the section on an agent's internal diagnostics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedproof.reports.blocks import Panel
from seedproof.reports.colors import BASELINE_COLOUR
from seedproof.reports.plotting import (
    GREY,
    LIGHT_GREY,
    Curve,
    create_axes,
    create_row_axes,
    draw_intervals,
    parse_local_times,
    plot_curves,
    render_panel,
    set_date_ticks,
    to_float_array,
)
from seedproof.reports.schema.internals import (
    AssetAttentionRecord,
    AssetWeightsRecord,
    CostCalibrationRecord,
    LiquidityGroupsRecord,
    MeanRangeRecord,
    RegimeSignalRecord,
    TimeAttentionRecord,
)
from seedproof.reports.schema.reproduction import EffectRecord

DETECTOR_LABELS = {"lstm": "Changepoint-LSTM", "hmm": "Hidden Markov model"}
MAX_ROWS = 8
BASIS_POINTS = 10_000


def plot_alarms(regimes: RegimeSignalRecord, colour: str) -> Panel:
    growth = Curve(
        "Equal weights", BASELINE_COLOUR, parse_local_times(regimes.dates), regimes.growth
    )
    axes = _plot_time_series([growth], "Value of 1 invested")
    transform = axes.get_xaxis_transform()
    lstm, hmm = (parse_local_times(regimes.alarms.get(key, [])) for key in DETECTOR_LABELS)
    handles: list[Any] = [
        axes.vlines(lstm, 0.05, 1, colour, transform=transform, lw=0.8, alpha=0.6, zorder=1)
    ]
    if "hmm" in regimes.alarms:
        handles += axes.plot(hmm, [0.025] * len(hmm), "^", color=GREY, ms=4, transform=transform)
    axes.margins(y=0.12)
    axes.grid(False, axis="x")
    axes.figure.legends.clear()
    labels = [label for key, label in DETECTOR_LABELS.items() if key in regimes.alarms]
    axes.figure.legend(
        handles, labels, loc="outside upper center", ncols=2, borderpad=0, fontsize=7.5
    )
    return render_panel(axes)


def plot_changepoint_signal(regimes: RegimeSignalRecord, colour: str) -> Panel:
    curve = Curve(DETECTOR_LABELS["lstm"], colour, parse_local_times(regimes.dates), regimes.signal)
    axes = _plot_time_series([curve], "Signal / threshold")
    axes.axhline(1, color=GREY, linewidth=0.8)
    axes.set_ylim(bottom=0)
    return render_panel(axes)


def plot_asset_weight(asset: str, weights: AssetWeightsRecord, colour: str) -> Panel:
    dates = parse_local_times(weights.dates)
    curves = [
        Curve("Trade limit", LIGHT_GREY, dates, weights.limit),
        Curve(asset, colour, dates, weights.median, weights.low, weights.high),
    ]
    return _render_percent_panel(_plot_time_series(curves, "Share of the portfolio"))


def plot_liquidity_quintiles(quintiles: LiquidityGroupsRecord, colour: str) -> Panel:
    curves = [
        Curve(label, curve_colour, quintiles.fifth, band.mean, band.low, band.high)
        for label, curve_colour, band in (
            ("Weight", colour, quintiles.weight),
            ("Trade", BASELINE_COLOUR, quintiles.trade),
            ("Limit", LIGHT_GREY, quintiles.limit),
        )
    ]
    axes = plot_curves(curves, "Quintile, least to most liquid", "Share of the portfolio")
    axes.set_xticks(quintiles.fifth)
    return _render_percent_panel(axes)


def plot_cost_calibration(costs: CostCalibrationRecord, colour: str) -> Panel:
    predicted, realised, low, high = BASIS_POINTS * to_float_array(
        [costs.predicted, costs.realised, costs.low, costs.high]
    )
    axes, limit = create_axes(2.5), 1.05 * max(predicted.max(), realised.max(), high.max())
    axes.plot([0, limit], [0, limit], color=GREY, linewidth=0.8)
    axes.vlines(predicted, low, high, colour, linewidth=1.2, alpha=0.6)
    axes.scatter(predicted, realised, 18, colour, zorder=3)
    axes.set(xlabel="Predicted, basis points", ylabel="Realised, basis points")
    axes.set(xlim=(0, limit), ylim=(0, limit))
    axes.grid()
    return render_panel(axes)


def plot_temporal_attention(attention: TimeAttentionRecord, colour: str) -> Panel:
    labels = [f"{age} back" if age else "Latest patch" for age in attention.age]
    return _plot_attention(labels, attention.weight, range(len(labels))[:MAX_ROWS], colour)


def plot_asset_attention(attention: AssetAttentionRecord, colour: str) -> Panel:
    """Plot the MAX_ROWS assets that receive the most attention."""
    order = np.argsort(-to_float_array(attention.received.mean), kind="stable")
    return _plot_attention(attention.asset, attention.received, order[:MAX_ROWS].tolist(), colour)


def _plot_attention(
    labels: list[str], shares: MeanRangeRecord, indices: Sequence[int], colour: str
) -> Panel:
    # Assets that were never members receive no attention, so the uniform share excludes them.
    active_count = max(1, sum(bool(mean) for mean in shares.mean))
    suffix = f" ({len(indices)} of {active_count} shown)" if len(indices) < active_count else ""
    axes = create_row_axes(
        [labels[index] for index in indices], "Share of attention" + suffix, 1 / active_count
    )
    estimates = [
        EffectRecord(estimate=shares.mean[index], interval=(shares.low[index], shares.high[index]))
        for index in indices
    ]
    draw_intervals(axes, estimates, [colour] * len(estimates))
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return render_panel(axes)


def _plot_time_series(curves: list[Curve], y_label: str) -> Axes:
    axes = plot_curves(curves, "", y_label)
    set_date_ticks(axes)
    return axes


def _render_percent_panel(axes: Axes) -> Panel:
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return render_panel(axes)
