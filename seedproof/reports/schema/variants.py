"""A study's runs, and the comparisons between them."""

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FreeFormValue, NullableFloat
from seedproof.reports.schema.comparisons import BaselineComparisonRecord
from seedproof.reports.schema.context import WindowRecord
from seedproof.reports.schema.ranking import InversionNullRecord, RankInversionRecord
from seedproof.reports.schema.selection import VarianceComponentsRecord


class ConfigurationCountsRecord(AuditRecord):
    """The number of configurations that a study evaluated."""

    tried: int
    trials: int
    """How many of them were tuning trials."""


class StudyRunRecord(AuditRecord):
    """One run of a study."""

    entry: str | None
    """The study entry that defines it. None for a headline run."""
    reference: str | None
    """The run that it varies."""
    about: str
    changes: dict[str, FreeFormValue]
    """Parameter overrides, by dotted key."""
    market: str
    notes: list[str]
    window: WindowRecord
    baseline: str


class VariantRecord(AuditRecord):
    """One agent of one run, with metrics averaged over seeds."""

    address: str
    """RUN/AGENT."""
    run: str
    agent: str
    seeds: int
    sharpe: FiniteFloat
    sharpe_sd: NullableFloat
    validation_sharpe: NullableFloat
    sortino: NullableFloat
    cagr: NullableFloat
    max_drawdown: NullableFloat
    turnover: NullableFloat
    cost: NullableFloat
    deflated: NullableFloat
    """The deflated Sharpe ratio of the best seed."""
    against_baseline: BaselineComparisonRecord | None
    against_reference: BaselineComparisonRecord | None
    same_as: str | None
    """The address of an earlier variant with identical results."""


class ConfigurationRankingRecord(AuditRecord):
    """Rank inversion and variance components across configurations."""

    ranking: RankInversionRecord | None
    null: InversionNullRecord | None
    variance: VarianceComponentsRecord | None


class CandidateRecord(AuditRecord):
    """One configuration's validation result."""

    run: str
    seeds: int
    validation_sharpe: NullableFloat


class ContestRecord(AuditRecord):
    """The selection among one agent's configurations on validation data."""

    agent: str
    winner: str
    """The selected run."""
    candidates: list[CandidateRecord]


class RankedContestRecord(ConfigurationRankingRecord, ContestRecord):
    """A selection with its evaluation on the test split."""


class ValidationRecord(AuditRecord):
    """The selections that were recorded before any test."""

    contests: list[RankedContestRecord]
    earlier: list[ContestRecord]
    """Selections that a later execution of the study replaced."""


class ScoreRangeRecord(AuditRecord):
    """The mean, minimum and maximum Sharpe ratio over seeds."""

    mean: FiniteFloat
    low: FiniteFloat
    high: FiniteFloat


class SweepPointRecord(AuditRecord):
    """One run of a sweep."""

    run: str
    value: FreeFormValue
    """The swept parameter's value."""
    validation: ScoreRangeRecord
    test: ScoreRangeRecord


class SweepRecord(ConfigurationRankingRecord):
    """One agent across the runs of a sweep or a grid."""

    entry: str
    parameter: str | None
    """The dotted key. None if several parameters vary."""
    agent: str
    points: list[SweepPointRecord]
