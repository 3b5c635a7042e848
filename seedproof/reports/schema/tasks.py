"""Scores aggregated over several tasks."""

from pydantic import Field, FiniteFloat

from seedproof.reports.schema.base import AuditRecord
from seedproof.reports.schema.comparisons import UnknownName, VerdictName
from seedproof.reports.schema.context import WindowRecord
from seedproof.reports.schema.estimates import EstimateRecord, ScoreEstimatesRecord


class TaskRecord(AuditRecord):
    """One market. A task of undated scores has no keys."""

    market: str | None = None
    notes: list[str] = Field(default=[])
    window: WindowRecord | None = None
    depends_on: dict[str, list[UnknownName]] = Field(default={})
    """The unstated inputs whose values would change each agent's verdict."""
    verdicts: dict[str, VerdictName | None] = Field(default={})


class AggregateAgentRecord(ScoreEstimatesRecord):
    """One agent's estimates over its tasks."""

    scores: dict[str, list[FiniteFloat]]
    """Each run's score, by task."""
    improvement: EstimateRecord | None
    """The probability that a run beats a run of the baseline."""
    profile: list[EstimateRecord]
    """The fraction of runs above each of the audit's `thresholds`."""
