"""The validated inputs that every section of an audit reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from seedproof.auditing.evidence import Evidence
from seedproof.auditing.settings import AuditSettings
from seedproof.auditing.split_returns import SplitReturns, build_split_returns
from seedproof.errors import InputError
from seedproof.stats.metrics import convert_annual_rate

CASH_TOLERANCE = 1e-6
"""A smaller cash weight is the rounding error of weights that sum to 1."""


@dataclass(frozen=True, eq=False)
class AuditContext:
    """The evidence and settings of an audit, with the returns grouped by split."""

    evidence: Evidence
    settings: AuditSettings
    test: SplitReturns
    validation: SplitReturns | None
    skipped_statistics: list[dict[str, str | None]] = field(default_factory=list)
    """The statistics that could not be computed, each with its reason."""

    @classmethod
    def from_evidence(cls, evidence: Evidence, settings: AuditSettings) -> Self:
        market = evidence.manifest.get("market", {})
        paid_rate = None
        if settings.risk_free is not None and market.get("demo_risk_free"):
            # The user did not choose that series, so a stated rate replaces it.
            paid_rate, evidence = evidence.risk_free, replace(evidence, risk_free=None)
        if evidence.risk_free is not None and settings.risk_free:
            raise InputError(
                f"audit.risk_free is {settings.risk_free:g}, but the data has a risk-free series "
                "of its own. Remove audit.risk_free or the series."
            )
        splits = _prepare_splits(evidence, settings, "returns", paid_rate)
        if "test" not in splits:
            raise InputError("returns: no row is in the test split")
        test, validation = splits["test"], splits.get("validation")
        if settings.baseline not in test.returns:
            raise InputError(
                f"audit.baseline: {settings.baseline!r} has no test returns; "
                f"the agents are {', '.join(map(repr, test.returns))}"
            )
        if unknown := [name for name in settings.price_indices if name not in test.returns]:
            raise InputError(
                f"audit.price_indices: {unknown[0]!r} has no test returns; "
                f"the agents are {', '.join(map(repr, test.returns))}"
            )
        if validation:
            for name in test.seeds | validation.seeds:
                if validation.seeds.get(name) != test.seeds.get(name):
                    raise InputError(
                        f"returns: {name!r} has different seeds on validation and test"
                    )
        return cls(evidence, settings, test, validation)

    @property
    def compared_agents(self) -> list[str]:
        """Every agent except the baseline."""
        return [name for name in self.test.returns if name != self.settings.baseline]

    @property
    def total_returns(self) -> dict[str, np.ndarray]:
        """The test returns `[seeds, periods]` of every agent that is not a price index."""
        return {k: v for k, v in self.test.returns.items() if k not in self.test.price_indices}

    @property
    def confidence(self) -> float:
        return 1 - self.settings.alpha

    @property
    def resampling(self) -> dict[str, Any]:
        return self.settings.resampling

    def build_final_splits(self) -> dict[str, SplitReturns]:
        """Group by split the returns that the learners' last checkpoints earned."""
        final = self.evidence.final_returns
        if final is None:
            return {}
        # The recorded cash weights are those of the selected checkpoints, so they do not apply.
        evidence = replace(self.evidence, returns=final, activity=None)
        return _prepare_splits(evidence, self.settings, "final returns")

    def get_activity(self, agent: str, columns: list[str]) -> pd.DataFrame:
        """Return one agent's test activity: the seed, and those of `columns` that exist."""
        table = self.evidence.activity
        if table is None:
            return pd.DataFrame(columns=["seed"])
        is_selected = (table["agent"] == agent) & (table["split"] == "test")
        return table[["seed", *(name for name in columns if name in table)]][is_selected]

    @contextmanager
    def record_skipped_statistic(self, statistic: str, agent: str | None = None) -> Iterator[None]:
        """Suppress a ValueError, such as for too few periods, and record it as the reason."""
        try:
            yield
        except ValueError as error:
            self.skipped_statistics.append(
                {"statistic": statistic, "agent": agent, "reason": str(error)}
            )

    def require_total_returns(self, *agents: str) -> None:
        """Raise a ValueError if one of `agents` is a price index."""
        if price_indices := [name for name in agents if name in self.test.price_indices]:
            raise ValueError(f"{price_indices[0]} is a price index, which omits dividends")

    def require_min_periods(self, periods: int) -> None:
        """Raise a ValueError below a test's calibrated minimum (docs/method/calibration.md)."""
        if len(self.test.dates) < periods:
            raise ValueError(
                f"it needs {periods} periods, and there are {len(self.test.dates)}; on shorter "
                "windows it found a false difference in over 10% of simulations"
            )


def _prepare_splits(
    evidence: Evidence, settings: AuditSettings, source: str, paid_rate: pd.Series | None = None
) -> dict[str, SplitReturns]:
    """Group the returns by split, mark the price indices, and pay a stated rate on cash.

    `paid_rate` is a series that the ledger paid on cash and that the stated rate replaces.
    """
    agents = evidence.manifest.get("agents", {})
    declared = [name for name, agent in agents.items() if agent.get("price_index")]
    price_indices = frozenset([*settings.price_indices, *declared])
    splits = {}
    for name, split in build_split_returns(evidence, settings.risk_free, source).items():
        returns = dict(split.returns)
        try:
            cash = _get_uncredited_cash(evidence, split, name)
            if cash and settings.risk_free is not None:
                # The rate is subtracted from the whole portfolio, so unpaid cash would be a loss.
                rate = convert_annual_rate(settings.risk_free, evidence.periods_per_year)
                paid = 0.0 if paid_rate is None else split.align_series(paid_rate, "the rate")
                for agent in list(cash):
                    returns[agent] = returns[agent] + (rate - paid) * cash.pop(agent)
        except (ValueError, TypeError) as error:
            raise InputError(f"{source}: {error}") from error
        splits[name] = replace(
            split, returns=returns, price_indices=price_indices, uncredited_cash=cash
        )
    return splits


def _get_uncredited_cash(
    evidence: Evidence, split_returns: SplitReturns, split: str
) -> dict[str, np.ndarray]:
    """Return the cash weights of seedproof's ledger, which pays only a dated risk-free series."""
    activity = evidence.activity
    if activity is None or evidence.risk_free is not None or "trading" not in evidence.manifest:
        return {}
    rows = activity.loc[activity["split"] == split, ["agent", "seed", "date", "cash"]]
    cash = {}
    for name in rows.loc[rows["cash"] > CASH_TOLERANCE, "agent"].unique():
        weights = rows[rows["agent"] == name].pivot(index="seed", columns="date", values="cash")
        if name in split_returns.returns and weights.shape == split_returns.returns[name].shape:
            cash[name] = weights.to_numpy("float64")
    return cash
