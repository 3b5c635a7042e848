"""The trainer protocol that both sides implement, and seedproof's implementation."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from seedproof.agents.base import Learner
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.splits import SplitSettings, make_splits
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.harness.task import Task


class Trainer(Protocol):
    """Some seeds of one learner, built and ready to train."""

    def train_iteration(self) -> int:
        """Collect one rollout per seed and update. Return the number of steps per seed."""

    def compute_test_returns(self) -> np.ndarray:
        """`[seeds, dates]` net test returns of the deterministic policies, as they are now."""


TrainerFactory = Callable[[Learner, Task, list[int]], Trainer]


class SeedproofTrainer:
    def __init__(self, agent: Learner, task: Task, seeds: list[int], block: int = 16) -> None:
        observations, blocks = agent.compute_observations(task), range(0, len(seeds), block)
        self.test = task.splits.test
        self.models = [
            agent.build_model(
                agent.make_env(task, observations, seeds[index : index + block], "cpu")
            )
            for index in blocks
        ]

    def train_iteration(self) -> int:
        for model in self.models:
            model.train_iteration()
        return self.models[0].env.rollout_size

    def compute_test_returns(self) -> np.ndarray:
        return np.concatenate(
            [model.run_backtest(self.test).returns.numpy() for model in self.models]
        )


def make_synthetic_task(
    draw: int, trading: TradingSettings | None = None, **generator: Any
) -> Task:
    """A planted signal. No checkpoint is chosen, so validation gets few rows."""
    market = make_synthetic_market(draw, **generator)
    splits = make_splits(SplitSettings(shares=(82, 2, 16)), market.dates)
    return Task(market, splits, trading or TradingSettings())
