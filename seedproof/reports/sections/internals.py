"""An agent's internal diagnostics: regime detection, trade limits and attention."""

from collections.abc import Iterator

from seedproof.reports import internals_panels as panels
from seedproof.reports.blocks import Block, Figure, Paragraph, Section, Table
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    format_confidence_level,
    format_estimate,
    format_number,
    format_percent,
    format_whole_percent,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.estimates import EstimateRecord
from seedproof.reports.schema.internals import (
    BreakDetectionRecord,
    InternalsRecord,
    RegimeSignalRecord,
)


def build_internals_section(audit: RunAudit) -> Section:
    agents, colours = audit.internals, assign_agent_colours(audit)
    blocks: list[Block] = []
    for index, (name, internals) in enumerate(agents.items()):
        suffix = f"-of-agent-{index + 1}" if index else ""
        if len(agents) > 1:
            blocks.append(Paragraph(f"The following results are for {name}."))
        if internals.regimes:
            blocks.append(_build_regime_figure(internals.regimes, colours[name], suffix))
        if internals.breaks:
            blocks.append(
                _build_detection_table(
                    internals.breaks, internals.delay_reduction, audit.settings.alpha
                )
            )
        blocks += _build_liquidity_figures(internals, colours[name], suffix)
        blocks += _build_attention_figures(internals, colours[name], suffix)
    subject = next(iter(agents)) if len(agents) == 1 else "the agents"
    return Section(f"Internal diagnostics of {subject}", blocks)


def _build_regime_figure(regimes: RegimeSignalRecord, colour: str, suffix: str) -> Figure:
    no_alarms = "" if regimes.alarms["lstm"] else " (there are none here)"
    hmm = (
        " Triangles are the alarms of a hidden Markov model, calibrated to the same alarm rate in "
        "training."
    ) * ("hmm" in regimes.alarms)
    return Figure(
        "regimes" + suffix,
        "Detected regime changes",
        "The curve is an equally weighted portfolio, before costs. Vertical lines are the alarms "
        f"of the Changepoint-LSTM{no_alarms}.{hmm} The second panel shows the signal. A value "
        "above 1 raises an alarm, unless one was just raised. A useful alarm comes at the start of "
        "a volatile period, not at its end. All seeds share one detector.",
        [panels.plot_alarms(regimes, colour), panels.plot_changepoint_signal(regimes, colour)],
    )


def _build_detection_table(
    breaks: BreakDetectionRecord, delay_reduction: EstimateRecord | None, alpha: float
) -> Table:
    return Table(
        "Delay in detecting planted breaks",
        f"Each of {breaks.count} synthetic breaks doubles the volatility of calm returns sampled "
        "from the training split. Both detectors were calibrated to a false alarm rate of "
        f"{format_percent(breaks.stated_rate, 2)} per bar. A break missed for {breaks.horizon} "
        f"bars counts as a delay of {breaks.horizon + 1}. The LSTM saves "
        f"{format_estimate(delay_reduction, format_whole_percent)} of the Markov model's delay; a "
        f"negative value means that it is slower. The {format_confidence_level(alpha)} interval is "
        "over breaks, for one fitted detector.",
        ["Detector", "Mean delay in bars", "Breaks missed", "False alarms per bar"],
        [
            [
                panels.DETECTOR_LABELS[key],
                format_number(detector.delay, 1),
                format_whole_percent(detector.missed),
                format_percent(detector.false_alarms, 2),
            ]
            for key, detector in (("lstm", breaks.lstm), ("hmm", breaks.hmm))
        ],
    )


def _build_liquidity_figures(
    internals: InternalsRecord, colour: str, suffix: str
) -> Iterator[Figure]:
    if internals.weights and internals.by_liquidity:
        yield Figure(
            "liquidity" + suffix,
            "Weights against liquidity",
            "The weights (median and range over seeds) of the assets with the lowest, median and "
            "highest liquidity in training. The grey line is the trade limit, which falls when "
            "predicted costs rise. The last panel gives means over all assets and dates, grouped "
            "by that limit. The limit applies to weight changes, not to weights, and rarely binds "
            "where trades are far below it.",
            [
                *(
                    panels.plot_asset_weight(asset, weights, colour)
                    for asset, weights in internals.weights.items()
                ),
                panels.plot_liquidity_quintiles(internals.by_liquidity, colour),
            ],
        )
    if internals.costs:
        correlation = format_estimate(internals.cost_correlation, format_number)
        yield Figure(
            "costs" + suffix,
            "Predicted against realised cost",
            "The next bar's cost of trading an equal weight, in equally sized groups ordered by "
            "prediction. A dot is a group's mean, and its bar is the interquartile range of the "
            "realised cost. Dots on the diagonal are unbiased predictions. "
            + f"The per-bar correlation is {correlation}. "
            * bool(internals.cost_correlation)
            + "There is no order book, so the realised cost is itself an estimate (the fee, "
            "square-root impact and half a spread), not what the agent paid. If the data has "
            "highs and lows, spreads are estimated from them and the closes (Abdi and Ranaldo, "
            "2017). This method overestimates narrow spreads when volatility is high.",
            [panels.plot_cost_calibration(internals.costs, colour)],
        )


def _build_attention_figures(
    internals: InternalsRecord, colour: str, suffix: str
) -> Iterator[Figure]:
    if internals.attention_time and internals.attention_assets:
        yield Figure(
            "attention" + suffix,
            "Attention weights",
            "The share of the actor's attention on each patch of past bars and on each asset. A "
            "dot is the mean over heads, test dates and seeds, and its line is the range over "
            "seeds. The grey line marks uniform attention. An asset receives none while it is not "
            "investable. Attention weights do not show which inputs determine the action.",
            [
                panels.plot_temporal_attention(internals.attention_time, colour),
                panels.plot_asset_attention(internals.attention_assets, colour),
            ],
        )
