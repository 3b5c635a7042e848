"""Each agent's return and risk on the test split."""

from seedproof.reports.blocks import Section, Table
from seedproof.reports.formatting import format_number, format_percent, format_signed_percent
from seedproof.reports.schema import RunAudit
from seedproof.reports.sections.paths import build_growth_drawdown_figure


def build_performance_section(audit: RunAudit) -> Section:
    rate = f"a risk-free rate of {100 * audit.risk_free.annual:.3g}% a year"
    if audit.risk_free.dated:
        rate = f"each period's own risk-free return, which comes to {rate}"
    elif not audit.risk_free.stated:
        rate += ", because none was stated"
    table = Table(
        "Performance on the test split",
        f"Means over runs. Ratios and volatility are annualised. The ratios use {rate}.",
        [
            "Agent",
            "Runs",
            "Sharpe",
            "SD over seeds",
            "Sortino",
            "Total return",
            "CAGR",
            "Volatility",
            "Maximum drawdown",
        ],
        [
            [
                name,
                str(len(agent.runs)),
                format_number(None if agent.mean.sharpe is None else agent.score),
                format_number(agent.sharpe_sd),
                format_number(agent.mean.sortino),
                format_signed_percent(agent.mean.total_return),
                format_signed_percent(agent.mean.cagr),
                format_percent(agent.mean.volatility),
                format_percent(agent.mean.max_drawdown),
            ]
            for name, agent in audit.agents.items()
        ],
    )
    return Section("Returns and risk", [table, build_growth_drawdown_figure(audit)])
