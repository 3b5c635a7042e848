"""How the audited returns were produced."""

from typing import Literal

from pydantic import Field, FiniteFloat, JsonValue

from seedproof.reports.schema.base import AuditRecord, NullableFloat
from seedproof.reports.schema.context import WindowRecord


class MarketRecord(AuditRecord):
    """The market data."""

    name: str | None = None
    assets: int | None = None
    periods_per_year: NullableFloat = None
    sha256: str | None = None
    notes: list[str] = Field(default=[])
    demo_risk_free: bool = False
    """Whether the risk-free series is the demo data's default."""


class SplitsRecord(AuditRecord):
    """The chronological splits."""

    train: WindowRecord
    validation: WindowRecord
    test: WindowRecord


class TradingRecord(AuditRecord):
    """The `trading` section of the parameters."""

    cost: FiniteFloat
    """The fee per unit traded: 0.001 is 10 basis points."""
    turnover: Literal["drifted", "undrifted"] = "drifted"
    """The holdings that a trade is measured from."""
    spread: FiniteFloat = 0.0
    """The bid-ask spread as a fraction of the price."""
    impact: FiniteFloat = 0.0
    """The coefficient of square-root market impact."""
    capital: FiniteFloat = 1e6
    lag: int
    """Bars between the last observation and the trade."""
    cash: bool
    """Whether allocators may hold cash."""
    price_noise: FiniteFloat = 0.0
    """The relative standard deviation of the noise in observed test prices."""


class ProvenanceRecord(AuditRecord):
    """The run's manifest without its agents, or the input files of imported results."""

    format: int | None = None
    command: str | None = None
    """The command that repeats the run."""
    market: MarketRecord | None = None
    splits: SplitsRecord | None = None
    windows: list[SplitsRecord] = Field(default=[])
    """The splits of each walk-forward window."""
    trading: TradingRecord | None = None
    notes: list[str] = Field(default=[])
    params_sha256: str | None = None
    code_sha256: str | None = None
    versions: dict[str, str] = Field(default={})
    hardware: dict[str, str] = Field(default={})
    files: dict[str, str] = Field(default={})
    """The SHA-256 of each input file, by path."""


class ManifestRunRecord(AuditRecord):
    """One trained seed in manifest.json."""

    seed: int
    diverged: bool = False


class ManifestAgentRecord(AuditRecord):
    """One agent in manifest.json."""

    runs: list[ManifestRunRecord] = Field(default=[])


class ManifestRecord(AuditRecord):
    """The keys of manifest.json that are read before an audit is built."""

    market: MarketRecord
    trading: dict[str, JsonValue] | None = None
    agents: dict[str, ManifestAgentRecord] = Field(default={})
