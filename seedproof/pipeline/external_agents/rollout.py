"""Running one seed of an external agent: `fit` for each window, `weights` for each decision."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from seedproof.errors import prefix_errors
from seedproof.harness.environment import FeatureTable
from seedproof.harness.features.observations import View
from seedproof.harness.ledger import BacktestResult
from seedproof.harness.task import Task
from seedproof.pipeline.external_agents.loading import (
    LoadedAgent,
    load_external_agent,
    seed_global_generators,
    wrap_user_errors,
)
from seedproof.pipeline.external_agents.past import IncrementalMarket, Past, make_read_only
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.weights import validate_weights


class TargetWeights(NamedTuple):
    """The stored result of a run, from which the ledger recomputes its returns."""

    rows: np.ndarray
    """Shape (n_trades,): ascending row indices in the validation and test splits."""
    weights: np.ndarray
    """Shape (n_trades, n_assets)."""

    def run_backtest(self, task: Task, rows: range) -> BacktestResult:
        targets = dict(zip(self.rows.tolist(), self.weights[:, None], strict=True))
        return task.ledger.run_backtest(rows, targets, lambda row, _: targets[row], 1)


def run_external_agent(
    agent: ExternalAgent,
    task: Task,
    seed: int,
    progress_callback: Callable[[float], None] = lambda fraction: None,
) -> TargetWeights:
    """Import the agent and run one seed."""
    with prefix_errors(f"{agent.use}, seed {seed}"), load_external_agent(agent) as loaded:
        return run_loaded_agent(loaded, agent, task, seed, progress_callback)


def run_loaded_agent(
    loaded: LoadedAgent,
    agent: ExternalAgent,
    task: Task,
    seed: int,
    progress_callback: Callable[[float], None],
) -> TargetWeights:
    """Run one seed. Validation uses the first window, and holdings carry over between windows."""
    trades: dict[int, np.ndarray] = {}
    windows, previous = task.make_window_tasks(), None
    with seed_global_generators(seed):
        test_rebalance_rows = set(task.get_rebalance_indices(loaded.rebalance, task.splits.test))
        for window in windows:
            policy = _make_policy(_fit_agent(loaded, agent, window, seed), window, trades)
            if previous is None:
                rows = window.splits.validation
                task.ledger.run_backtest(
                    rows, set(task.get_rebalance_indices(loaded.rebalance, rows)), policy, 1
                )
            if window.splits.test:  # a tuning trial has none
                previous = task.ledger.run_backtest(
                    window.splits.test, test_rebalance_rows, policy, 1, previous
                )
            progress_callback(1 / len(windows))
    weights = np.array(list(trades.values())).reshape(-1, len(task.market.assets))
    return TargetWeights(np.array(list(trades), np.int64), weights)


def _fit_agent(loaded: LoadedAgent, agent: ExternalAgent, window: Task, seed: int) -> Any:
    with wrap_user_errors("creating the agent"):
        instance = loaded.agent_class(**deepcopy(agent.options))
    if hasattr(instance, "fit"):
        training_task = window.without_test()
        market_copy = IncrementalMarket(training_task.market).advance_to_row(
            len(training_task.market.dates)
        )
        with wrap_user_errors("fit()"):
            instance.fit(replace(training_task, market=market_copy), seed)
    return instance


def _make_policy(
    instance: Any, task: Task, trades: dict[int, np.ndarray]
) -> Callable[[int, np.ndarray], np.ndarray | None]:
    """Build the ledger's policy callback, which also records each trade in `trades`."""
    market = IncrementalMarket(task.market)

    @cache
    def get_features(view: View) -> FeatureTable:
        return view.compute_features(task).build_table()

    def policy(row: int, holdings: np.ndarray) -> np.ndarray | None:
        member, current = (make_read_only(x.copy()) for x in (task.member[row], holdings[0]))
        past = Past(
            market.advance_to_row(row - task.trading.lag), member, current, row, get_features
        )
        with prefix_errors(f"decision for {task.market.dates[row]}".removesuffix(" 00:00:00")):
            with wrap_user_errors("weights()"):
                output = instance.weights(past)
            weights = validate_weights(output, past, task.trading.cash)
        if weights is None:
            return None
        trades[row] = weights
        return weights[None]

    return policy
