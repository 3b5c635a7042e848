"""Corrections for selecting the best agent, seed or configuration."""

from collections.abc import Iterator

from seedproof.reports.blocks import Points, Section, Table
from seedproof.reports.formatting import (
    format_confidence_level,
    format_count,
    format_estimate,
    format_list,
    format_number,
    format_p_value,
    format_signed,
    format_whole_percent,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.selection import SelectionRecord


def build_selection_section(audit: RunAudit) -> Section:
    tests = Points("Selecting among agents", list(_describe_selection_tests(audit.selection)))
    return Section("Selection effects", [tests, _build_deflated_sharpe_table(audit)])


def _describe_selection_tests(selection: SelectionRecord) -> Iterator[str]:
    if (spa := selection.superiority) and spa.p_value is not None:
        yield (
            f"Hansen's SPA test gives p {format_p_value(spa.p_value, '= ')} for the null "
            "hypothesis that no agent's seed average has a higher mean return than the baseline. "
            f"StepM identifies {format_list(spa.superior) or 'no agent'} as superior. Both correct "
            "for the number of agents and treat the trained seeds as fixed."
        )
    if model_set := selection.confidence_set:
        excluded = [name for name in model_set.p_values if name not in model_set.included]
        members = f"every agent except {format_list(excluded)}" if excluded else "every agent"
        if len(model_set.included) < len(excluded):
            members = format_list(model_set.included)
        yield (
            f"The {format_confidence_level(model_set.alpha)} model confidence set contains "
            f"{members}. Its members' mean returns are not significantly below the best."
        )
    if selection.overfitting:
        yield (
            "The probability of backtest overfitting is "
            f"{format_estimate(selection.overfitting, format_whole_percent)}. This is how often "
            "the best agent on half of the test dates falls below the median on the other half. A "
            "probability of 50% means that selecting the best agent by backtest is no better than "
            "selecting one at random."
        )
    if (variance := selection.variance) and variance.seed_share is not None:
        yield (
            f"Seeds account for {format_whole_percent(variance.seed_share)} of the variance in the "
            f"Sharpe ratios of seeded agents. The SD is {format_number(variance.seed_sd)} between "
            f"seeds and {format_number(variance.configuration_sd)} between agents."
        )


def _build_deflated_sharpe_table(audit: RunAudit) -> Table:
    selection = audit.selection
    configurations = format_count(selection.configurations, "configuration")
    if not audit.settings.configurations_tried:
        configurations += " (only those shown, because audit.configurations_tried is not set)"
    rows = []
    for name, result in selection.deflated.items():
        gains = selection.best_of_k[name].gain if name in selection.best_of_k else []
        rows.append(
            [
                name,
                format_signed(gains[2] if len(gains) > 2 else None),
                format_signed(gains[-1] if gains else None),
                format_signed(result.sharpe),
                format_whole_percent(result.probabilistic),
                f"{result.trials:,}",
                format_number(result.hurdle),
                format_whole_percent(result.deflated),
            ]
        )
    return Table(
        "If only the best seed were reported",
        "The two bias columns give the expected rise in the reported Sharpe ratio from keeping the "
        "best of 3 seeds or of all seeds. The information ratio (IR) is the Sharpe ratio of the "
        "best run's returns minus the baseline's returns. The probabilistic Sharpe ratio (PSR) is "
        "the confidence that the true IR exceeds 0. The deflated Sharpe ratio (DSR) is the "
        "confidence that it exceeds the expected maximum of this many trials without skill; 95% "
        f"is the usual threshold. Trials are seeds times {configurations}.",
        [
            "Agent",
            "Bias, best of 3",
            "Bias, best of all",
            "IR",
            "PSR",
            "Trials",
            "Expected maximum",
            "DSR",
        ],
        rows,
    )
