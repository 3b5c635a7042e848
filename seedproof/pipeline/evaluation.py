"""Backtesting one seed block on the validation and test splits, with the results as tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from seedproof.agents.base import Learner, Rule
from seedproof.agents.trainer import TrainingResult
from seedproof.harness.ledger import BacktestResult
from seedproof.harness.measurements import Measurements, concat_measurements, label_measurements
from seedproof.harness.task import Task
from seedproof.pipeline.execution.jobs import ProgressCallback
from seedproof.pipeline.external_agents.rollout import TargetWeights
from seedproof.stats.attribution import distance_from_equal_weight


class EvaluationResult(NamedTuple):
    """Tables indexed by seed, split and date. A deterministic agent's seed is missing."""

    activity: pd.DataFrame
    """return, turnover, cost, cash and distance; for a learner also final_return."""
    weights: pd.DataFrame | None
    """One column per asset. None for an agent that does not hold the market's assets."""
    measurements: Measurements
    """The diagnostics of a learner's selected checkpoints."""


def evaluate_rule(
    agent: Rule, task: Task, seeds: list[int], progress_callback: ProgressCallback
) -> EvaluationResult:
    run_seeds, task = seeds if agent.seeded else seeds[:1], task.with_noise(task.splits.test.start)
    backtests = [
        agent.run_backtest(task, rows, run_seeds)
        for rows in (task.splits.validation, task.splits.test)
    ]
    progress_callback(1.0)
    return _tabulate_backtests(
        task, seeds if agent.seeded else [None], backtests, agent.holds_assets
    )


def evaluate_target_weights(
    task: Task, seed: int | None, target_weights: TargetWeights, progress_callback: ProgressCallback
) -> EvaluationResult:
    backtests = [
        target_weights.run_backtest(task, rows)
        for rows in (task.splits.validation, task.splits.test)
    ]
    progress_callback(1.0)
    return _tabulate_backtests(task, [seed], backtests, True)


def evaluate_learner(
    agent: Learner,
    task: Task,
    trained: list[TrainingResult],
    device: str,
    progress_callback: ProgressCallback = lambda fraction: None,
) -> EvaluationResult:
    """Backtest the selected and the final checkpoints of one seed block, for each window.

    Validation uses the first window, the only one whose validation rows precede all test rows.
    """
    seeds, test = trained[0].runs["seed"].tolist(), task.splits.test
    rebalance_rows = task.get_rebalance_indices(agent.rebalance, test)
    backtests: dict[str, list[BacktestResult]] = {"best": [], "final": []}
    measurements = []
    for window_index, (window, block) in enumerate(
        zip(task.make_window_tasks(), trained, strict=True)
    ):
        model = agent.build_model(
            agent.make_env(window, agent.compute_observations(window), seeds, device)
        )
        rows = window.splits.test
        for checkpoint, history in backtests.items():
            state = getattr(block, checkpoint)
            model.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
            previous, by_split = history[-1] if history else None, {}
            if previous is None:
                by_split["validation"] = model.run_backtest(window.splits.validation)
            by_split["test"] = model.run_backtest(
                rows, [row for row in rebalance_rows if row in rows], previous
            )
            history += by_split.values()
            for split, backtest in by_split.items() if checkpoint == "best" else ():
                tables = model.compute_diagnostics(getattr(window.splits, split), backtest)
                measurements.append(label_measurements(tables, seeds, split, window_index))
            progress_callback(0.5 / len(trained))
    best, final = (
        _tabulate_backtests(
            task,
            seeds,
            [BacktestResult(*(x.cpu().numpy() for x in backtest)) for backtest in history],
            True,
        )
        for history in backtests.values()
    )
    activity = best.activity.assign(final_return=final.activity["return"])
    return EvaluationResult(activity, best.weights, concat_measurements(measurements))


def _tabulate_backtests(
    task: Task, seeds: Sequence[int | None], backtests: list[BacktestResult], holds_assets: bool
) -> EvaluationResult:
    """Tabulate `backtests`, which cover validation and then test. Each split starts from cash."""
    splits = task.splits.validation, task.splits.test
    returns, traded, cost, weights = (
        np.concatenate(column, axis=1)
        for column in zip(*(backtest[:4] for backtest in backtests), strict=True)
    )
    rows = np.concatenate(splits)
    labels = np.repeat(["validation", "test"], [len(split) for split in splits])
    index = pd.MultiIndex.from_arrays(
        [
            pd.array(seeds, dtype="Int64").repeat(len(rows)),
            np.tile(labels, len(seeds)),
            np.tile(task.market.dates[rows], len(seeds)),
        ],
        names=["seed", "split", "date"],
    )
    columns = {
        "return": returns,
        "turnover": traded,
        "cost": cost,
        "cash": (1 - weights.sum(-1)).clip(0),
    }
    activity = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    if not holds_assets:
        return EvaluationResult(activity.assign(distance=np.nan), None, {})
    distance = distance_from_equal_weight(weights, task.member[rows]).ravel()
    table = weights.reshape(len(index), -1).astype(np.float32)
    weight_table = pd.DataFrame(table, index, list(task.market.assets))
    return EvaluationResult(activity.assign(distance=distance), weight_table, {})
