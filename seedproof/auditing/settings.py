"""The `audit:` section of a parameter file."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_serializer, model_validator

from seedproof.parsing.settings import ONE_OR_MORE, Settings
from seedproof.stats.twoway import Guard
from seedproof.storage.checksums import CLAIMS_FILE


class Regime(Settings):
    """A named date range, with both ends included."""

    start: date
    """The first day."""
    end: date
    """The last day."""

    @model_validator(mode="after")
    def _validate_date_order(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"it ends on {self.end}, before its start on {self.start}")
        return self


class AuditSettings(Settings):
    """The baseline and the test settings. Choose them before looking at test results."""

    baseline: str = "equal_weight"
    """The agent that every other is compared with."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The family-wise error rate: the probability of any false "better" or "worse"."""
    margin: float | None = Field(None, gt=0)
    """The equivalence margin for Sharpe ratios. Without one, no verdict is "equivalent"."""
    risk_free: float | None = Field(None, gt=-1, lt=1)
    """The annual rate, compounded: 0.05 is 5%. With no rate, a verdict must hold from 0 to 6%."""
    price_indices: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Agents whose returns omit dividends. Their verdicts must hold for yields from 0 to 6%."""
    guard: Guard = "adaptive"
    """Correction for persistent regimes and failed seeds: adaptive, cautious or fixed (none)."""
    reps: int = Field(10_000, ge=100, le=1_000_000)
    """Replications of the bootstrap over seeds."""
    seed: int = Field(0, ge=0)
    """The random seed of all resampling in the audit."""
    regimes: dict[str, Regime] = Field(default_factory=dict)
    """Named date ranges of the test split to report separately."""
    configurations_tried: int | None = Field(None, ge=1)
    """The number of configurations tried, reported or not, for the deflated Sharpe ratio."""
    claims: Path | None = None
    """A paper's claims file, whose claims are tested against the results."""

    @field_serializer("claims", when_used="json-unless-none")
    def _serialize_claims(self, claims: Path) -> str:
        """Store a fixed name, so that the result does not depend on the file's location."""
        return CLAIMS_FILE

    @property
    def resampling(self) -> dict[str, Any]:
        """The keywords that every bootstrap over seeds takes."""
        return {"seed": self.seed, "confidence": 1 - self.alpha}


def read_stored_settings(audit: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `AuditSettings` fields stored in the content of an audit.json, for a new audit.

    Version 0.1.0, recognised by the absent key `price_indices`, stored an unstated `risk_free` as
    0.0 and did not record whether a run's `index` includes dividends.
    """
    settings = dict(audit["settings"])
    if "price_indices" not in settings:
        has_index = "market" in audit.get("provenance", {}) and "index" in audit["agents"]
        settings["price_indices"] = ["index"] if has_index else []
        settings["risk_free"] = settings.get("risk_free") or None
    return settings
