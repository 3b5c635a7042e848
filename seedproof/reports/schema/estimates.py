"""Estimates over seeds on one market path."""

from typing import Literal

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FiniteInterval


class EstimateRecord(AuditRecord):
    """A statistic with its confidence interval."""

    estimate: FiniteFloat
    interval: FiniteInterval | None
    """None if the runs do not vary enough to give one."""
    method: Literal["percentile bootstrap", "trimmed t", "t", "binomial bound", "no variation"]
    """How `interval` was computed."""
    bootstrap_interval: FiniteInterval | None
    """The percentile interval that rliable would give."""


class ProfileRecord(AuditRecord):
    """A performance profile."""

    thresholds: list[FiniteFloat]
    shares: list[EstimateRecord]
    """The fraction of runs above each threshold."""


class ScoreEstimatesRecord(AuditRecord):
    """The four aggregate scores of rliable."""

    iqm: EstimateRecord
    """The interquartile mean."""
    mean: EstimateRecord
    median: EstimateRecord
    optimality_gap: EstimateRecord
    """The mean shortfall from `gamma`."""


class SeedEstimatesRecord(ScoreEstimatesRecord):
    """One agent's estimates on the test split."""

    scores: list[FiniteFloat]
    """Each seed's Sharpe ratio minus the baseline's mean."""
    improvement: EstimateRecord
    """The probability that a run beats a run of the baseline."""
    profile: ProfileRecord


class RliableRecord(AuditRecord):
    """The estimates of every agent that has several seeds."""

    reps: int
    """Bootstrap replications."""
    seed: int
    confidence: FiniteFloat
    gamma: FiniteFloat
    """The threshold of the optimality gap."""
    baseline_scores: list[FiniteFloat]
    agents: dict[str, SeedEstimatesRecord]
