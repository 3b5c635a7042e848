"""The settings of an audit, its date ranges and the statistics that it skipped."""

from typing import Literal

from pydantic import Field, FiniteFloat

from seedproof.reports.schema.base import AuditRecord, NullableFloat


class WindowRecord(AuditRecord):
    """A range of periods, both ends included."""

    start: str
    """An ISO 8601 date or timestamp."""
    end: str
    periods: int


class RegimeRecord(AuditRecord):
    """A named date range, both ends included."""

    start: str
    end: str


class AuditSettingsRecord(AuditRecord):
    """The `audit` section of the parameters."""

    baseline: str
    """The agent that every other is compared with."""
    alpha: FiniteFloat
    """The family-wise error rate."""
    margin: NullableFloat
    """The equivalence margin for Sharpe ratios."""
    risk_free: NullableFloat
    """The annual rate. Version 0.1.0 stored an unstated rate as 0."""
    price_indices: list[str] = Field(default=[])
    """Agents whose returns omit dividends."""
    guard: Literal["fixed", "adaptive", "cautious"]
    """How intervals are widened for persistent regimes and failed seeds."""
    reps: int
    """Bootstrap replications."""
    seed: int
    regimes: dict[str, RegimeRecord]
    configurations_tried: int | None
    claims: str | None
    """The file name of the stored claims file."""


class RiskFreeRecord(AuditRecord):
    """The risk-free rate on the test split."""

    dated: bool
    """Whether the rate is a time series."""
    stated: bool = True
    """Whether the user or the data gave a rate. Absent in version 0.1.0."""
    annual: FiniteFloat


class OmittedStatisticRecord(AuditRecord):
    """A statistic that could not be computed."""

    statistic: str
    agent: str | None
    reason: str
