"""A configuration's validation score, computed without test data."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from seedproof.agents.base import Rule
from seedproof.agents.trainer import TrainingResult, compute_validation_sharpes
from seedproof.harness.task import Task
from seedproof.pipeline.block_store import SeedBlock, get_block_path
from seedproof.pipeline.blocks import read_block
from seedproof.pipeline.cache_keys import compute_block_keys
from seedproof.pipeline.execution.jobs import ProgressCallback
from seedproof.pipeline.external_agents.rollout import TargetWeights
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.training import TrainingPlan, iter_agent_blocks


@dataclass(frozen=True)
class ValidationScore:
    key: str
    """The result of `compute_configuration_key`."""
    seeds: list[int]
    sharpes: list[float]
    """Each seed's validation Sharpe ratio, for a learner at its chosen checkpoint."""
    diverged: int

    @property
    def mean(self) -> float:
        return float(np.mean(self.sharpes))


def list_scoring_blocks(name: str, plan: TrainingPlan, task: Task, trial: bool) -> list[SeedBlock]:
    """List the agent's blocks. A rule's blocks contain only its validation score."""
    agent, first_window = plan.agents[name], task.make_window_tasks()[0]
    if isinstance(agent, ExternalAgent) and trial:
        first_window = first_window.without_test()  # otherwise it would also run on the test split
    if not isinstance(agent, Rule):
        return list(iter_agent_blocks(name, plan, first_window if trial else task))
    blocks = plan.seed_blocks if agent.seeded else [[0]]
    keys = compute_block_keys(agent, first_window, blocks, plan.device)
    return [
        SeedBlock(
            name, seeds, 0, key, partial(_score_rule, agent, first_window.without_test(), seeds)
        )
        for seeds, key in zip(blocks, keys, strict=True)
    ]


def read_score(
    key: str, blocks: list[SeedBlock], seed_count: int, task: Task, store_directory: Path
) -> ValidationScore:
    """Read the score of the first window, the only one validated before all test dates."""
    runs: list[tuple[int, float, bool]] = []
    for block in (block for block in blocks if block.window == 0):
        trained = read_block(get_block_path(store_directory, block.key), block.key)
        diverged = trained.runs.get("diverged", np.zeros(len(block.seeds), bool)).tolist()
        runs += zip(
            block.seeds, _compute_best_sharpes(trained, task).tolist(), diverged, strict=True
        )
    seeds, sharpes, failures = zip(*runs[:seed_count], strict=True)
    return ValidationScore(key, list(seeds), list(sharpes), sum(failures))


def _score_rule(
    agent: Rule, task: Task, seeds: list[int], progress_callback: ProgressCallback
) -> TrainingResult:
    scores = compute_validation_sharpes(
        agent.run_backtest(task, task.splits.validation, seeds).returns, task
    )
    progress_callback(1.0)
    return TrainingResult({}, {}, {"validation_sharpe": scores[:, None]}, {"seed": np.array(seeds)})


def _compute_best_sharpes(trained: TrainingResult, task: Task) -> np.ndarray:
    """Return the best validation Sharpe ratios `[seeds]`; 0 if a seed has no checkpoint."""
    if trained.curves:
        return np.nan_to_num(np.fmax.reduce(trained.curves["validation_sharpe"], axis=1))
    target_weights = TargetWeights(trained.best["rows"][0], trained.best["weights"][0])
    return compute_validation_sharpes(
        target_weights.run_backtest(task, task.splits.validation).returns, task
    )
