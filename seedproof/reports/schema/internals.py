"""Diagnostics that agents record of their own components."""

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, NullableFloat
from seedproof.reports.schema.estimates import EstimateRecord
from seedproof.reports.schema.learning import CurveBandRecord


class DetectorRecord(AuditRecord):
    """One change-point detector on synthetic breaks."""

    delay: FiniteFloat
    """The mean detection delay in bars."""
    missed: FiniteFloat
    """The fraction of breaks not detected within the horizon."""
    false_alarms: FiniteFloat
    """The measured false alarm rate."""


class BreakDetectionRecord(AuditRecord):
    """The LSTM detector against a hidden Markov model."""

    count: int
    horizon: int
    stated_rate: FiniteFloat
    """The nominal false alarm rate."""
    lstm: DetectorRecord
    hmm: DetectorRecord


class RegimeSignalRecord(AuditRecord):
    """The change-point signal through the test split."""

    dates: list[str]
    growth: list[NullableFloat]
    """The market's cumulative growth."""
    signal: list[NullableFloat]
    """The detector's score divided by its threshold."""
    alarms: dict[str, list[str]]
    """Alarm dates, by detector."""


class CostCalibrationRecord(AuditRecord):
    """Trading costs in equal groups, ordered by prediction."""

    predicted: list[NullableFloat]
    realised: list[NullableFloat]
    low: list[NullableFloat]
    """The lower quartile of the realised cost."""
    high: list[NullableFloat]
    """The upper quartile of the realised cost."""


class AssetWeightsRecord(CurveBandRecord):
    """One asset's weight over seeds, and its position limit."""

    dates: list[str]
    limit: list[NullableFloat]


class MeanRangeRecord(AuditRecord):
    """The mean, minimum and maximum over seeds, for each group."""

    mean: list[NullableFloat]
    low: list[NullableFloat]
    high: list[NullableFloat]


class LiquidityGroupsRecord(AuditRecord):
    """Weights, trades and position limits by liquidity quintile."""

    fifth: list[int]
    """The quintile."""
    weight: MeanRangeRecord
    trade: MeanRangeRecord
    limit: MeanRangeRecord


class TimeAttentionRecord(AuditRecord):
    """Attention weights by the age of the observation."""

    age: list[int]
    weight: MeanRangeRecord


class AssetAttentionRecord(AuditRecord):
    """Attention received by each asset."""

    asset: list[str]
    received: MeanRangeRecord


class InternalsRecord(AuditRecord):
    """One agent's diagnostics. Each is None if the agent did not record it."""

    delay_reduction: EstimateRecord | None
    """Of the LSTM detector relative to the hidden Markov model."""
    cost_correlation: EstimateRecord | None
    """Between predicted and realised costs."""
    breaks: BreakDetectionRecord | None
    regimes: RegimeSignalRecord | None
    costs: CostCalibrationRecord | None
    weights: dict[str, AssetWeightsRecord] | None
    """By asset, least liquid first."""
    by_liquidity: LiquidityGroupsRecord | None
    attention_time: TimeAttentionRecord | None
    attention_assets: AssetAttentionRecord | None
