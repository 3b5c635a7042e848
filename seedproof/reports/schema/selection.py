"""Corrections for selecting among agents, seeds and configurations."""

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, NullableFloat
from seedproof.reports.schema.estimates import EstimateRecord


class SuperiorityRecord(AuditRecord):
    """Hansen's SPA test and the StepM procedure."""

    p_value: NullableFloat
    """For the null hypothesis that no candidate beats the baseline."""
    superior: list[str]
    untested: list[str]
    """Candidates whose returns differ from the baseline's by a constant."""
    duplicates: dict[str, str]
    """The first identical candidate, by duplicate."""
    alpha: FiniteFloat
    block: int
    """The bootstrap block length in periods."""


class ConfidenceSetRecord(AuditRecord):
    """The model confidence set."""

    included: list[str]
    p_values: dict[str, FiniteFloat]
    duplicates: dict[str, str]
    """The first identical candidate, by duplicate."""
    alpha: FiniteFloat
    block: int
    """The bootstrap block length in periods."""


class VarianceComponentsRecord(AuditRecord):
    """The variance of scores between seeds and between configurations."""

    seed_sd: FiniteFloat
    configuration_sd: FiniteFloat
    seed_share: NullableFloat
    """The fraction of the total variance that is due to seeds."""
    p_value: NullableFloat
    """Of the F test that all configurations have the same mean."""


class BestOfKRecord(AuditRecord):
    """The effect of reporting the best of k seeds, at index k - 1."""

    expected_best: list[FiniteFloat]
    gain: list[FiniteFloat]


class DeflatedSharpeRecord(AuditRecord):
    """The deflated Sharpe ratio of the best seed's returns minus the baseline's."""

    seed: int | None
    sharpe: FiniteFloat
    skew: FiniteFloat
    kurtosis: FiniteFloat
    probabilistic: FiniteFloat
    """The probabilistic Sharpe ratio against 0."""
    trials: int
    hurdle: FiniteFloat
    """The expected maximum Sharpe ratio of `trials` strategies without skill."""
    deflated: FiniteFloat
    """The probabilistic Sharpe ratio against `hurdle`."""
    minimum_periods: NullableFloat
    """The minimum track record length."""


class SelectionRecord(AuditRecord):
    """Every selection correction of a run."""

    superiority: SuperiorityRecord | None
    confidence_set: ConfidenceSetRecord | None
    overfitting: EstimateRecord | None
    """The probability of backtest overfitting."""
    variance: VarianceComponentsRecord | None
    configurations: int
    """The number of configurations tried."""
    best_of_k: dict[str, BestOfKRecord]
    deflated: dict[str, DeflatedSharpeRecord]
