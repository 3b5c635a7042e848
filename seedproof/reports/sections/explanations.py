"""Attribution of the results to exposures, trading costs, years and regimes."""

from collections.abc import Iterator

from seedproof.reports.blocks import Section, Table
from seedproof.reports.formatting import (
    NOT_AVAILABLE,
    format_confidence_level,
    format_count,
    format_estimate,
    format_number,
    format_p_value,
    format_percent,
    format_signed_percent,
    format_whole_percent,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.explanations import (
    BreakEvenRecord,
    PerformanceRecord,
    RegressionRecord,
    SubperiodRecord,
)

PERIODS_PER_TABLE = 5


def build_attribution_section(audit: RunAudit) -> Section:
    tables = [
        _build_regression_table(audit, "on_baseline", "the baseline"),
        _build_regression_table(audit, "on_factors", "the factors"),
        _build_trading_table(audit),
    ]
    if len(audit.explanations[audit.settings.baseline].years) > 1:
        tables += _build_subperiod_tables(audit, "years", "By calendar year")
    tables += _build_subperiod_tables(audit, "regimes", "By regime")
    return Section("Performance attribution", tables)


def _build_regression_table(audit: RunAudit, field: str, regressors: str) -> Table:
    fits: dict[str, RegressionRecord] = {
        name: fit
        for name, explanation in audit.explanations.items()
        if (fit := getattr(explanation, field))
    }
    factors = next((list(fit.betas) for fit in fits.values()), [])
    return Table(
        f"Alpha and beta on {regressors}",
        f"Alpha is the annualised return that exposure to {regressors} (beta) does not explain. "
        f"Its {format_confidence_level(audit.settings.alpha)} interval combines Newey-West errors "
        "with variation between seeds; p is not corrected for multiple tests. An R-squared near "
        "100% means that this exposure explains almost all variation in the agent's returns.",
        ["Agent", "Alpha", "p", *(f"Beta on {factor}" for factor in factors), "R-squared"],
        [
            [
                name,
                format_estimate(fit.alpha, format_signed_percent),
                format_p_value(fit.alpha.p_value),
                *(format_number(beta.estimate) for beta in fit.betas.values()),
                format_percent(fit.r_squared),
            ]
            for name, fit in fits.items()
        ],
    )


def _build_trading_table(audit: RunAudit) -> Table:
    has_costs = any(agent.mean.cost is not None for agent in audit.agents.values())
    rows = []
    for name, agent in audit.agents.items():
        if agent.mean.turnover is not None:
            mean, explanation = agent.mean, audit.explanations[name]
            costs = [format_percent(mean.cost, 2), format_number(explanation.break_even_multiple)]
            rows.append(
                [
                    name,
                    format_number(mean.turnover, 1),
                    format_whole_percent(mean.cash),
                    format_percent(mean.distance),
                    _format_break_even(explanation.break_even),
                    *costs * has_costs,
                ]
            )
    caption = (
        "Turnover is annual purchases plus sales, as a multiple of the portfolio. Distance is the "
        "share of the portfolio that must be reallocated to reach equal weights. The break-even "
        "cost is the additional cost on the value traded at which the agent's mean return equals "
        "the baseline's. It is negative if the agent is behind, and undefined (none) if the agent "
        "trades no more than the baseline."
    )
    header = ["Agent", "Turnover", "Cash", "Distance from equal weight", "Break-even cost"]
    if has_costs:
        caption += (
            " The break-even multiple is the factor on all costs, including spread and impact, "
            "that makes the mean returns equal. If it is negative, the agent is behind even "
            "without costs."
        )
        header += ["Annual costs", "Break-even multiple"]
    return Table("Trading and costs", caption, header, rows)


def _format_break_even(result: BreakEvenRecord | None) -> str:
    if result is None:
        return NOT_AVAILABLE
    return "none" if result.cost is None else f"{format_number(1e4 * result.cost, 1, '+')} bp"


def _build_subperiod_tables(audit: RunAudit, field: str, title: str) -> Iterator[Table]:
    by_agent: dict[str, dict[str, SubperiodRecord]] = {
        name: getattr(explanation, field) for name, explanation in audit.explanations.items()
    }
    extents = {
        name: format_count(period.periods, "period")
        if field == "years"
        else f"{period.start} to {period.end}"
        for name, period in by_agent[audit.settings.baseline].items()
    }
    for start in range(0, len(extents), PERIODS_PER_TABLE):
        names = list(extents)[start : start + PERIODS_PER_TABLE]
        legend = "; ".join(f"{name}: {extents[name]}" for name in names)
        yield Table(
            title + (", continued" if start else ""),
            f"Total return (and Sharpe ratio), averaged over seeds and not tested. {legend}.",
            ["Agent", *names],
            [
                [agent, *(_format_performance(periods[name].agent) for name in names)]
                for agent, periods in by_agent.items()
            ],
        )


def _format_performance(result: PerformanceRecord) -> str:
    return f"{format_signed_percent(result.total_return)} ({format_number(result.sharpe)})"
