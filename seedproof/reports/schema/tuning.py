"""A study's hyperparameter searches and its positive control."""

from pydantic import Field, FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FreeFormValue, NullableFloat


class SearchDimensionRecord(AuditRecord):
    """One parameter's range or choices."""

    low: NullableFloat = None
    high: NullableFloat = None
    log: bool = False
    """Whether the scale is logarithmic."""
    whole: bool = False
    """Whether the values are integers."""
    choices: list[FreeFormValue] = Field(default=[])


class TuningTrialRecord(AuditRecord):
    """One configuration's validation result."""

    values: dict[str, FreeFormValue]
    """The changed parameters; empty for the untuned agent."""
    sharpes: list[NullableFloat]
    """Each seed's validation Sharpe ratio."""
    score: NullableFloat
    """Their mean. None if any seed diverged."""


class AgentSearchRecord(AuditRecord):
    """One agent's search."""

    space: dict[str, SearchDimensionRecord]
    trials: list[TuningTrialRecord]
    winner: int
    """The index of the best trial."""


class TuningRecord(AuditRecord):
    """One tuning entry of a study."""

    optuna: str
    """The Optuna version."""
    trials: int
    """The trial count per agent."""
    trial_seeds: list[int]
    agents: dict[str, AgentSearchRecord]
    untuned: list[str]


class ControlSettingsRecord(AuditRecord):
    """The `study.control` section of the parameters."""

    runs: list[str] | None
    """None means every run."""
    seeds: int
    assets: int
    days: int
    seed: int
    set: dict[str, FreeFormValue]
    """Parameter overrides, by dotted key."""


class ControlResultRecord(AuditRecord):
    """One learner on synthetic prices with a known signal."""

    steps: int
    recoveries: list[FiniteFloat]
    """The fraction of the signal's gain that each seed recovered."""
    median: FiniteFloat
    recovered: int
    """The number of seeds whose recovery reached `enough`."""
    passed: bool


class ControlRecord(AuditRecord):
    """The positive control."""

    settings: ControlSettingsRecord
    enough: FiniteFloat
    """The recovery that a seed must reach."""
    share_needed: FiniteFloat
    """The fraction of seeds that must reach it."""
    agents: dict[str, ControlResultRecord]
    """By RUN/AGENT."""
