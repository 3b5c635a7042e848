"""The training loop, with checkpoint selection by validation Sharpe ratio."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seedproof.agents.base import Learner
from seedproof.harness.task import Task
from seedproof.stats.metrics import sharpe

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class TrainingResult:
    """The result of `train_block`. The first axis of every array is `seeds`."""

    best: Arrays
    """Each seed's parameters at the checkpoint with its highest validation Sharpe."""
    final: Arrays
    """Each seed's parameters at its last finite checkpoint."""
    curves: Arrays
    """`[seeds, checkpoints]`: step, episodes, reward, both Sharpe ratios and diagnostics."""
    runs: Arrays
    """`[seeds]`: seed, chosen_step and diverged."""


def train_block(
    agent: Learner,
    task: Task,
    seeds: list[int],
    device: str,
    progress_callback: Callable[[float], None] = lambda share: None,
) -> TrainingResult:
    """Train a block of seeds in parallel, without access to the test split.

    Parameters
    ----------
    agent : Learner
        The algorithm and its hyperparameters.
    task : Task
        The market, splits and trading settings.
    seeds : list of int
        A seed's result does not depend on the values of the others.
    device : str
        A torch device, such as "cpu" or "cuda".
    progress_callback : callable, optional
        Called after each iteration with that iteration's fraction of the total work.

    Returns
    -------
    TrainingResult
        The best and final parameters, the learning curves, and which seeds diverged.
    """
    task = task.without_test()
    model = agent.build_model(agent.make_env(task, agent.compute_observations(task), seeds, device))
    state = model.state_dict()
    best, final = ({name: value.clone() for name, value in state.items()} for _ in range(2))
    best_score = np.full(len(seeds), -np.inf)
    chosen_step, healthy = np.zeros(len(seeds), np.int64), np.ones(len(seeds), bool)
    rollout_count = math.ceil(agent.steps / model.env.rollout_size)
    curve = []
    for iterations in np.array_split(
        np.arange(1, rollout_count + 1), min(agent.checkpoints, rollout_count)
    ):
        logs = []
        for _ in iterations:
            logs.append(model.train_iteration())
            progress_callback(1 / rollout_count)
        step = iterations[-1] * model.env.rollout_size
        returns = model.run_backtest(task.splits.validation).returns.cpu().numpy()
        finite = torch.stack([value.isfinite().flatten(1).all(1) for value in state.values()])
        healthy &= finite.all(0).cpu().numpy() & np.isfinite(returns).all(1)
        score = np.where(healthy, compute_validation_sharpes(returns, task), np.nan)
        improved = score > best_score
        best_score[improved], chosen_step[improved] = score[improved], step
        _copy_seed_states(best, state, improved)
        _copy_seed_states(final, state, healthy)
        means = {name: torch.stack([log[name] for log in logs]).mean(0) for name in logs[0]}
        point = {"step": np.full(len(seeds), step), "validation_sharpe": score}
        point["episodes"] = point["step"] // model.env.step_count
        curve.append(point | _to_numpy(means | {"train_sharpe": model.env.pop_train_sharpe()}))
    return TrainingResult(
        best=_to_numpy(best),
        final=_to_numpy(final),
        curves={name: np.stack([point[name] for point in curve], 1) for name in curve[0]},
        runs={"seed": np.array(seeds), "chosen_step": chosen_step, "diverged": ~healthy},
    )


def compute_validation_sharpes(returns: np.ndarray, task: Task) -> np.ndarray:
    """Compute the Sharpe ratios of `[seeds, dates]` validation returns; 0 where undefined."""
    market, finite = task.market, np.nan_to_num(returns)
    rate = 0.0 if market.risk_free is None else market.risk_free[task.splits.validation]
    return np.nan_to_num(sharpe(finite, periods_per_year=market.periods_per_year, risk_free=rate))


def _copy_seed_states(
    destination: dict[str, Tensor], state: dict[str, Tensor], seed_mask: np.ndarray
) -> None:
    indices = np.flatnonzero(seed_mask).tolist()
    for name, value in state.items():
        destination[name][indices] = value[indices]


def _to_numpy(tensors: dict[str, Tensor]) -> Arrays:
    return {name: value.contiguous().cpu().numpy() for name, value in tensors.items()}
