"""The three kinds of audit.json."""

from pydantic import Field, FiniteFloat

from seedproof.reports.schema.agents import AgentDescriptionRecord, AgentRecord, PathsRecord
from seedproof.reports.schema.base import AuditRecord
from seedproof.reports.schema.comparisons import ComparisonRecord, DieboldMarianoTestsRecord
from seedproof.reports.schema.context import (
    AuditSettingsRecord,
    OmittedStatisticRecord,
    RiskFreeRecord,
    WindowRecord,
)
from seedproof.reports.schema.data_quality import DataQualityRecord
from seedproof.reports.schema.estimates import RliableRecord
from seedproof.reports.schema.explanations import ExplanationRecord, SectorAllocationRecord
from seedproof.reports.schema.internals import InternalsRecord
from seedproof.reports.schema.learning import LearningCurveRecord, ScoreCurveRecord
from seedproof.reports.schema.provenance import ProvenanceRecord
from seedproof.reports.schema.ranking import RankingRecord
from seedproof.reports.schema.reproduction import ReproductionRecord
from seedproof.reports.schema.selection import SelectionRecord
from seedproof.reports.schema.tasks import AggregateAgentRecord, TaskRecord
from seedproof.reports.schema.tuning import ControlRecord, TuningRecord
from seedproof.reports.schema.variants import (
    ConfigurationCountsRecord,
    StudyRunRecord,
    SweepRecord,
    ValidationRecord,
    VariantRecord,
)


class BaseAudit(AuditRecord):
    """The keys of every audit."""

    format: int
    statistics_version: int = 1
    """Incremented when a correction can change a verdict."""
    settings: AuditSettingsRecord


class RunAudit(BaseAudit):
    """The audit of dated returns on one market."""

    periods_per_year: FiniteFloat
    window: WindowRecord
    """The test split."""
    too_short: bool
    """Whether the test split has too few periods for a verdict."""
    validation_window: WindowRecord | None
    risk_free: RiskFreeRecord
    price_indices: list[str] = Field(default=[])
    """Agents whose returns omit dividends."""
    comparisons: list[ComparisonRecord]
    """Tests of the Sharpe ratio."""
    mean_return_comparisons: list[ComparisonRecord]
    agents: dict[str, AgentRecord]
    rliable: RliableRecord
    diebold_mariano: DieboldMarianoTestsRecord
    ranking: RankingRecord
    selection: SelectionRecord
    explanations: dict[str, ExplanationRecord]
    sectors: dict[str, SectorAllocationRecord]
    learning: dict[str, LearningCurveRecord]
    internals: dict[str, InternalsRecord]
    omitted: list[OmittedStatisticRecord]
    data_quality: DataQualityRecord | None
    provenance: ProvenanceRecord
    paths: PathsRecord
    read: list[str] | None = None
    """How the input files were interpreted. Only imported results have it."""
    reproduced: ReproductionRecord | None = None


class AggregateAudit(BaseAudit):
    """The audit of several markets, or of undated scores."""

    gamma: FiniteFloat
    """The threshold of the optimality gap."""
    thresholds: list[FiniteFloat]
    """The thresholds of the performance profiles."""
    agents: dict[str, AggregateAgentRecord]
    dated: bool
    """Whether scores are Sharpe ratios minus the baseline's, from dated returns."""
    tasks: dict[str, TaskRecord]
    learning: dict[str, ScoreCurveRecord] = Field(default={})
    provenance: ProvenanceRecord = Field(default_factory=ProvenanceRecord)
    read: list[str] | None = None
    """How the input files were interpreted. Only imported results have it."""


class StudyAudit(BaseAudit):
    """The audit of a study's variants, sweeps and tuning."""

    configurations: ConfigurationCountsRecord
    runs: dict[str, StudyRunRecord]
    agents: dict[str, AgentDescriptionRecord]
    validation: ValidationRecord
    tuning: dict[str, TuningRecord]
    """By study entry."""
    control: ControlRecord | None
    variants: list[VariantRecord]
    sweeps: list[SweepRecord]
    omitted: list[OmittedStatisticRecord]
    headlines: dict[str, RunAudit]
    """The audit of each run that varies no other."""
    reproduced: ReproductionRecord | None = None


AnyAudit = RunAudit | AggregateAudit | StudyAudit
