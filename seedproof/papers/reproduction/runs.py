"""Lookup of an agent's results among a study's runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.context import AuditContext
from seedproof.auditing.evidence import Evidence
from seedproof.auditing.settings import AuditSettings
from seedproof.auditing.split_returns import SplitReturns
from seedproof.papers.claims.rerun import TRADING_METRICS, RerunScope
from seedproof.papers.claims.windows import DateRange
from seedproof.reports.schema import RunAudit, StudyAudit
from seedproof.reports.schema.reproduction import ControlStatus
from seedproof.stats.contrasts import MetricSample, compute_metric

STUDY_PATH_PREFIX = "study."
"""Starts a path in the study's own audit."""


class MissingResultError(ValueError):
    """The runs lack a result that a claim refers to."""


@dataclass(frozen=True, eq=False)
class AgentReturns:
    """The returns of one agent of one run, over a date range."""

    run: str
    agent: str
    split_returns: SplitReturns
    split: str
    context: AuditContext
    audit: RunAudit

    @property
    def address(self) -> str:
        return f"{self.run}/{self.agent}"

    @property
    def returns(self) -> np.ndarray:
        return self.split_returns.returns[self.agent]

    @property
    def is_seeded(self) -> bool:
        return self.split_returns.is_seeded(self.agent)

    def compute_scores(self, metric: str) -> np.ndarray:
        """Compute `metric` for each seed, with shape `[seeds]`."""
        if metric in TRADING_METRICS:
            return (
                self._get_activity_matrix(metric).mean(axis=1) * self.split_returns.periods_per_year
            )
        if "." not in metric:
            return compute_metric(self.returns, metric, **self.split_returns.rate_options)
        path = metric.replace("{agent}", self.agent)
        scores = get_by_dotted_path(self.audit, path)
        if not (isinstance(scores, list) and all(isinstance(x, int | float) for x in scores)):
            raise ValueError(f"{path} in {self.run} is not a number for each seed")
        return np.array(scores, dtype=float)

    def build_sample(self, metric: str) -> MetricSample:
        if self.is_seeded and stats.Runs.from_returns(self.returns).independent == 1:
            raise ValueError(
                f"{self.address} has one distinct run, so its seed variance is unknown"
            )
        if metric in TRADING_METRICS:
            periods_per_year = self.split_returns.periods_per_year
            return MetricSample.from_series(
                self._get_activity_matrix(metric), periods_per_year=periods_per_year
            )
        if "." in metric:
            return MetricSample.from_scores(self.compute_scores(metric))
        seed = self.context.settings.seed
        return MetricSample.from_returns(
            self.returns, metric, seed=seed, **self.split_returns.rate_options
        )

    def select_last_checkpoint(self) -> "AgentReturns":
        """Return the last checkpoint's returns, or `self` for an agent without checkpoints."""
        final = self.context.build_final_splits().get(self.split)
        if not (final and self.agent in final.returns):
            return self
        return replace(
            self, split_returns=_select_dates(final, final.dates.isin(self.split_returns.dates))
        )

    def _get_activity_matrix(self, column: str) -> np.ndarray:
        table = self.context.evidence.activity
        if table is None or column not in table:
            raise MissingResultError(f"{self.run} has no record of {column}")
        rows = table[(table["agent"] == self.agent) & table["date"].isin(self.split_returns.dates)]
        return rows.pivot(index="seed", columns="date", values=column).to_numpy()


@dataclass(frozen=True, eq=False)
class RunCollection:
    """A study's runs by name, the headline first."""

    runs: Mapping[str, Evidence]
    audits: Mapping[str, RunAudit]
    settings: AuditSettings
    study_audit: StudyAudit | None
    _contexts: dict[str, AuditContext] = field(default_factory=dict)

    @property
    def headline_run(self) -> str:
        return next(iter(self.runs))

    def get_agent_returns(self, address: str, scope: RerunScope) -> AgentReturns:
        """Return the returns of `address`, which is AGENT or RUN/AGENT, within `scope`."""
        run, _, agent = address.rpartition("/")
        context = self._load_context(run := run or scope.run or self.headline_run)
        split = scope.split or "test"
        split_returns = context.test if split == "test" else context.validation
        if split_returns is None:
            raise MissingResultError(f"{run} has no {split} returns")
        if agent not in split_returns.returns:
            raise MissingResultError(f"{run} has no agent called {agent}")
        if scope.window:
            date_range, days = (
                DateRange.from_window(scope.window),
                split_returns.dates.tz_localize(None),
            )
            if not (mask := (date_range.start <= days) & (days < date_range.stop)).any():
                raise MissingResultError(
                    f"the {split} split of {run} has no date from {date_range}"
                )
            split_returns = _select_dates(split_returns, mask)
        return AgentReturns(run, agent, split_returns, split, context, self.audits[run])

    def get_audit_value(self, path: str, scope: RerunScope) -> Any:
        if path.startswith(STUDY_PATH_PREFIX):
            return get_by_dotted_path(self.study_audit, path.removeprefix(STUDY_PATH_PREFIX))
        self._load_context(run := scope.run or self.headline_run)
        return get_by_dotted_path(self.audits[run], path)

    def get_control_status(self, side: AgentReturns) -> ControlStatus | None:
        """Return a learner's result in the positive control, or None for any other agent."""
        if side.audit.agents[side.agent].kind != "learner":
            return None
        control = self.study_audit.control if self.study_audit else None
        entry = control.agents.get(side.address) if control else None
        return "not run" if entry is None else "passed" if entry.passed else "failed"

    def _load_context(self, run: str) -> AuditContext:
        if run not in self.runs:
            raise MissingResultError(f"there is no run called {run}")
        if run not in self._contexts:
            run_settings = self.audits[run].settings.model_dump(
                include={"baseline", "risk_free", "price_indices"}, exclude_unset=True
            )
            settings = self.settings.model_copy(update=run_settings)
            self._contexts[run] = AuditContext.from_evidence(self.runs[run], settings)
        return self._contexts[run]


def require_same_dates(*sides: AgentReturns) -> None:
    first, *others = sides
    for other in others:
        if not first.split_returns.dates.equals(other.split_returns.dates):
            raise ValueError(f"{first.address} and {other.address} cover different dates")


def get_by_dotted_path(audit: RunAudit | StudyAudit | None, path: str) -> Any:
    """Return the value in `audit` at a dotted path. A key may itself contain dots."""
    tree: Any = audit.to_dict() if audit else {}
    rest = f"{path}."
    while rest:
        keys = tree if isinstance(tree, Mapping) else []
        key = max((key for key in keys if rest.startswith(f"{key}.")), key=len, default=None)
        if key is None:
            raise MissingResultError(f"audit.json has nothing at {path}")
        tree, rest = tree[key], rest[len(key) + 1 :]
    return tree


def _select_dates(split_returns: SplitReturns, mask: np.ndarray) -> SplitReturns:
    rate = split_returns.risk_free
    return replace(
        split_returns,
        dates=pd.DatetimeIndex(split_returns.dates[mask]),
        returns={name: runs[:, mask] for name, runs in split_returns.returns.items()},
        risk_free=rate[mask] if isinstance(rate, np.ndarray) else rate,
        uncredited_cash={
            name: cash[:, mask] for name, cash in split_returns.uncredited_cash.items()
        },
    )
