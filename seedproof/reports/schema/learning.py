"""Learning curves and sample efficiency."""

from typing import Literal

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, NullableFloat, OpenInterval, TrainingSteps
from seedproof.reports.schema.estimates import EstimateRecord


class CurveBandRecord(AuditRecord):
    """The minimum, median and maximum over seeds at each step."""

    low: list[NullableFloat]
    median: list[NullableFloat]
    high: list[NullableFloat]


class TrainingRunRecord(AuditRecord):
    """One seed at the end of training."""

    seed: int | None
    state: Literal["failed", "under-trained"] | None
    validation_sharpe: FiniteFloat
    reward: NullableFloat


class SpeedupRecord(AuditRecord):
    """The ratio of another agent's episodes to the target reward to this agent's."""

    episodes: NullableFloat
    """The common budget."""
    estimate: NullableFloat
    interval: OpenInterval | None


class EfficiencyRecord(AuditRecord):
    """Episodes to 80% of the best reward. None means not within the budget."""

    start: FiniteFloat
    """The initial reward."""
    best: FiniteFloat
    """The best reward."""
    improved: list[bool]
    """Whether each seed's reward improved."""
    improves: bool
    still_rising: bool
    runs: list[NullableFloat] | None
    """Each seed's episodes to the target."""
    estimate: NullableFloat
    interval: OpenInterval | None
    speedup: dict[str, SpeedupRecord]
    """By the other agent's name."""


class LearningCurveRecord(AuditRecord):
    """One learner's validation Sharpe ratio during training."""

    steps: TrainingSteps
    mean: list[FiniteFloat]
    iqm: list[EstimateRecord] | None
    """None for a single seed."""
    series: dict[str, CurveBandRecord]
    """Training diagnostics, by name."""
    runs: list[TrainingRunRecord]
    efficiency: EfficiencyRecord | None


class ScoreCurveRecord(AuditRecord):
    """The interquartile mean of imported scores during training."""

    steps: TrainingSteps
    iqm: list[EstimateRecord]
