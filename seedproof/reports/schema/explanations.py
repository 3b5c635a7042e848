"""Attribution of an agent's result to exposures, costs, subperiods and sectors."""

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FiniteInterval, NullableFloat
from seedproof.reports.schema.context import WindowRecord


class CoefficientRecord(AuditRecord):
    """A regression coefficient, averaged over seeds."""

    estimate: FiniteFloat
    hac_error: FiniteFloat
    """The Newey-West standard error."""
    seed_error: FiniteFloat
    """The standard error over seeds."""
    interval: FiniteInterval | None
    p_value: NullableFloat


class RegressionRecord(AuditRecord):
    """A regression of excess returns on factors."""

    alpha: CoefficientRecord
    """Annualised."""
    betas: dict[str, CoefficientRecord]
    r_squared: NullableFloat
    lags: int


class BreakEvenRecord(AuditRecord):
    """The additional cost at which the mean return equals the baseline's."""

    cost: NullableFloat
    """Per unit traded. None if the agent trades no more than the baseline."""
    edge: FiniteFloat
    """The mean return per period minus the baseline's."""
    extra_turnover: FiniteFloat
    """The mean turnover per period minus the baseline's."""


class PerformanceRecord(AuditRecord):
    """Metrics over a subperiod, averaged over seeds."""

    total_return: NullableFloat
    sharpe: NullableFloat
    max_drawdown: NullableFloat


class SubperiodRecord(WindowRecord):
    """An agent and the baseline over part of the test split."""

    agent: PerformanceRecord
    baseline: PerformanceRecord
    seeds_ahead: int


class ExplanationRecord(AuditRecord):
    """The attribution of one agent's result."""

    on_baseline: RegressionRecord | None
    on_factors: RegressionRecord | None
    break_even: BreakEvenRecord | None
    break_even_multiple: NullableFloat
    """The multiple of all costs at which the mean returns are equal."""
    years: dict[str, SubperiodRecord]
    regimes: dict[str, SubperiodRecord]


class SectorConcentrationRecord(AuditRecord):
    """The weight of the largest sector."""

    usual: FiniteFloat
    """The median over seeds and dates."""
    peaks: list[FiniteFloat]
    """Each seed's maximum."""


class SectorAllocationRecord(AuditRecord):
    """One agent's sector weights."""

    seed: int | None
    """The seed with the median Sharpe ratio, which `weights` describes."""
    dates: list[str]
    weights: dict[str, list[FiniteFloat]]
    favourite: str
    """The sector with the highest mean weight."""
    largest: SectorConcentrationRecord
