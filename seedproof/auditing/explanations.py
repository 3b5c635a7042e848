"""Attribution of each agent's result to exposures, trading costs, years and regimes."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.context import AuditContext

MIN_REGRESSION_PERIODS = 60


def compute_attribution(context: AuditContext) -> dict[str, Any]:
    """Compute each agent's regressions, break-even costs and subperiod results."""
    test, settings = context.test, context.settings
    baseline = test.returns[settings.baseline]
    regimes = {name: (regime.start, regime.end) for name, regime in settings.regimes.items()}
    dates = test.dates.tz_localize(None)
    regressors = {
        "on_baseline": {"baseline": test.excess_returns[settings.baseline]},
        "on_factors": _align_factors(context),
    }
    turnover, costs = _pivot_activity(context, "turnover"), _pivot_activity(context, "cost")
    result = {}
    for name, returns in test.returns.items():
        entry: dict[str, Any] = dict.fromkeys(regressors)
        for key, factors in regressors.items():
            if factors and (key, name) != ("on_baseline", settings.baseline):
                with context.record_skipped_statistic("Alpha and beta", name):
                    context.require_min_periods(MIN_REGRESSION_PERIODS)
                    if key == "on_baseline":
                        context.require_total_returns(name, settings.baseline)
                    entry[key] = stats.alpha_beta(
                        test.excess_returns[name],
                        factors,
                        periods_per_year=test.periods_per_year,
                        confidence=context.confidence,
                    )
        # With costs in place of turnover, the break-even cost is a relative increase in costs.
        by_cost = _compute_break_even(context, name, costs)
        increase = by_cost.cost if by_cost else None
        result[name] = entry | {
            "break_even": _compute_break_even(context, name, turnover),
            "break_even_multiple": None if increase is None else 1 + increase,
            "years": stats.results_by_year(returns, baseline, dates, **test.rate_options),
            "regimes": stats.results_by_regime(
                returns, baseline, dates, regimes, **test.rate_options
            ),
        }
    return result


def _align_factors(context: AuditContext) -> dict[str, np.ndarray]:
    """Return each factor's test returns `[periods]`, or none if any factor lacks a test date."""
    factors = context.evidence.factors
    if factors is not None:
        with context.record_skipped_statistic("Alpha and beta on the factors"):
            return {
                str(k): context.test.align_series(v, f"factor {k!r}") for k, v in factors.items()
            }
    return {}


def _compute_break_even(
    context: AuditContext, name: str, amounts: dict[Any, pd.DataFrame]
) -> stats.BreakEven | None:
    baseline, returns = context.settings.baseline, context.test.returns
    if name != baseline and {name, baseline} <= amounts.keys():
        with context.record_skipped_statistic("The break-even cost", name):
            return stats.break_even_cost(
                returns[name], amounts[name], returns[baseline], amounts[baseline]
            )
    return None


def _pivot_activity(context: AuditContext, column: str) -> dict[Any, pd.DataFrame]:
    """Return an activity column as `[seeds, periods]`, for each agent that has it."""
    result = {}
    for name in context.test.returns:
        rows = context.get_activity(name, ["date", column])
        if column in rows and len(rows := rows.dropna(subset=column)):
            result[name] = rows.pivot(index="seed", columns="date", values=column)
    return result
