"""The runs that the checks share. Each is computed on first use, and none is stored."""

import os
import secrets
import sys
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import loky
import numpy as np

from seedproof.harness.ledger import TradingSettings
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.harness.task import Task
from seedproof.harness.weighting import equal_weights
from seedproof.pipeline.execution.devices import enable_determinism
from seedproof.pipeline.external_agents.loading import LoadedAgent
from seedproof.pipeline.external_agents.rollout import TargetWeights, run_external_agent
from seedproof.pipeline.external_agents.settings import ExternalAgent

T_THRESHOLD = 4.0
"""A t-statistic that is exceeded by chance about once in 30,000 tests."""
PERTURBED_FIELDS = ("returns", "volume", "caps", "company_caps", "index", "factors", "signals")


@dataclass
class AgentCheckContext:
    agent: ExternalAgent
    loaded_agent: LoadedAgent
    task: Task
    data_files: list[Path]
    subprocess_run: Future[tuple[TargetWeights, set[Path]]]
    """Seed 1 in a fresh process, and the files that it opened."""

    def run_agent(self, task: Task, seed: int = 0) -> TargetWeights:
        with enable_determinism():
            return run_external_agent(self.agent, task, seed)

    @cached_property
    def first_seed_run(self) -> TargetWeights:
        return self.run_agent(self.task)

    @cached_property
    def second_seed_run(self) -> TargetWeights:
        return self.run_agent(self.task, 1)

    @cached_property
    def signal_run(self) -> tuple[Task, TargetWeights]:
        task = self._make_synthetic_task(seed=1)
        return task, self.run_agent(task)

    @cached_property
    def noise_run(self) -> tuple[Task, TargetWeights]:
        """A run without signal. All other data is perturbed too, so a responsive agent differs."""
        task = perturb_task(self._make_synthetic_task(seed=7, signal=0), 0, 1.0)
        return task, self.run_agent(task)

    def _make_synthetic_task(self, **market_options: Any) -> Task:
        """Only the returns are replaced, so the agent finds the assets and data that it expects."""
        market = self.task.market
        day_count, asset_count = market.returns.shape
        returns = (
            make_synthetic_market(assets=asset_count, days=day_count, **market_options).returns
            * market.priced
        )
        return replace(self.task, market=replace(market, returns=returns))


def start_subprocess_run(
    agent: ExternalAgent, task: Task
) -> tuple[loky.ProcessPoolExecutor, Future[Any]]:
    """Run seed 1 with another PYTHONHASHSEED, which exposes a dependence on set order."""
    pool = loky.ProcessPoolExecutor(1, env={"PYTHONHASHSEED": str(secrets.randbits(32))})
    return pool, pool.submit(_run_with_file_tracing, agent, task)


def _run_with_file_tracing(agent: ExternalAgent, task: Task) -> tuple[TargetWeights, set[Path]]:
    opened = set()

    def record_open(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(details[0], int) and not details[2] & os.O_WRONLY:
            opened.add(Path(os.fsdecode(details[0])).absolute())

    sys.addaudithook(record_open)
    with enable_determinism():
        return run_external_agent(agent, task, 1), {file.resolve() for file in list(opened)}


def perturb_task(task: Task, start_row: int, magnitude: float) -> Task:
    """Scale each series by its own random factor from `start_row` on."""
    market, rng = task.market, np.random.default_rng(0)
    changed: dict[str, Any] = {}
    for name in PERTURBED_FIELDS:
        if (values := getattr(market, name)) is not None:
            changed[name] = values = values.copy()
            values[start_row:] *= np.exp(magnitude * rng.uniform(-1, 1, values.shape[1:]))
    changed["returns"] = changed["returns"].clip(np.minimum(market.returns, -0.99))
    if market.filings is not None:
        changed["filings"] = filings = market.filings.copy()
        is_later = filings[:, 0] >= start_row
        filings[is_later, 3:] *= np.exp(magnitude * rng.uniform(-1, 1, filings[is_later, 3:].shape))
    return replace(task, market=replace(market, **changed))


def find_first_difference(
    first_run: TargetWeights, second_run: TargetWeights, before: float = np.inf
) -> int | None:
    """Return the first row at which two runs' target weights differ."""
    first_trades, second_trades = (
        {(row, weights.tobytes()) for row, weights in zip(*run, strict=True) if row < before}
        for run in (first_run, second_run)
    )
    return min((int(row) for row, _ in first_trades ^ second_trades), default=None)


def remove_costs(task: Task) -> Task:
    """Remove transaction costs: the controls test prediction, not profitability."""
    return replace(task, trading=TradingSettings(cost=0, lag=task.trading.lag))


def compute_active_returns(task: Task, targets: TargetWeights, rows: range) -> np.ndarray:
    """Compute `[dates]` returns before costs, minus equal weights traded on the same bars."""
    invested = targets.weights.sum(1, keepdims=True)
    passive = TargetWeights(targets.rows, equal_weights(task.member[targets.rows]) * invested)
    agent_returns, passive_returns = (
        each.run_backtest(remove_costs(task), rows).returns[0] for each in (targets, passive)
    )
    return agent_returns - passive_returns


def compute_t_statistic(values: np.ndarray) -> float:
    """Test a mean of zero. The floor on the SD keeps rounding errors from being significant."""
    return float(values.mean() * np.sqrt(len(values)) / max(values.std(), 1e-9))
