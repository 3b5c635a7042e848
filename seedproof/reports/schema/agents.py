"""Each agent's metrics and its paths through the test split."""

from typing import Literal

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FreeFormValue, NullableFloat


class MetricsRecord(AuditRecord):
    """Test metrics of one run, or their means over seeds."""

    sharpe: NullableFloat
    sortino: NullableFloat
    total_return: NullableFloat
    cagr: NullableFloat
    volatility: NullableFloat
    max_drawdown: NullableFloat
    validation_sharpe: NullableFloat
    turnover: NullableFloat
    """Annualised."""
    cash: NullableFloat
    """The mean cash weight."""
    distance: NullableFloat
    """The mean distance from equal weights."""
    cost: NullableFloat
    """Annualised trading costs as a fraction of the portfolio."""


class SeedRunRecord(MetricsRecord):
    """One seed of one agent."""

    seed: int | None
    """None for a deterministic agent."""
    chosen_step: int | None
    """The training step of the selected checkpoint."""
    flags: list[Literal["idle", "ruined", "duplicate", "diverged", "untrained"]]


class AgentDescriptionRecord(AuditRecord):
    """An agent's kind and description, which are None for imported returns."""

    kind: str | None
    summary: str | None


class AgentRecord(AgentDescriptionRecord):
    """One agent of a run."""

    settings: dict[str, FreeFormValue]
    notes: list[str]
    seeded: bool
    """Whether its returns depend on a seed."""
    few_seeds: bool
    """Whether it has too few independent seeds for a final verdict."""
    score: FiniteFloat
    """The mean test Sharpe ratio, with 0 for a run whose ratio is undefined."""
    mean: MetricsRecord
    sharpe_sd: NullableFloat
    """The standard deviation of the Sharpe ratio over seeds."""
    runs: list[SeedRunRecord]


class PathBandRecord(AuditRecord):
    """The median and range over seeds at each date. One run has no range."""

    median: list[NullableFloat]
    low: list[NullableFloat] | None = None
    high: list[NullableFloat] | None = None


class PathsRecord(AuditRecord):
    """Downsampled paths through the test split, by agent."""

    dates: list[str]
    growth: dict[str, PathBandRecord]
    """The value of an initial investment of 1."""
    drawdown: dict[str, PathBandRecord]
    """The worst drawdown since the previous date."""
