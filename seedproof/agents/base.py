"""The agent interfaces: `Rule` for fixed strategies, `Learner` and `Model` for trained ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.harness.features.observations import Observations
from seedproof.harness.ledger import BacktestResult, Ledger
from seedproof.harness.market import Market
from seedproof.harness.measurements import Measurements
from seedproof.harness.task import Schedule, Task
from seedproof.parsing.settings import Settings

AgentKind = Literal["learner", "rule", "baseline"]
Policy = Callable[[int, Tensor], Tensor]
"""Maps a decision index and `[seeds, assets]` holdings to `[seeds, assets]` target weights."""


class Agent(Settings, ABC):
    """Base class of all agents. Its fields are the agent's hyperparameters.

    The first line of a subclass's docstring describes the agent in the report.
    """

    kind: ClassVar[AgentKind]
    seeded: ClassVar[bool]
    holds_assets: ClassVar[bool] = True

    rebalance: Schedule = "bar"
    """When to trade: bar, week, month, quarter, year, never, or a number of bars."""

    @classmethod
    def get_summary(cls) -> str:
        """Return the agent's one-line description for the report."""
        return str(cls.__doc__).splitlines()[0]

    def find_missing_data(self, market: Market) -> str | None:
        """Return the name of required data that `market` lacks, or None."""
        return None

    def validate_task(self, task: Task) -> None:
        """Raise `InputError` if the settings are incompatible with `task`."""

    def get_notes(self, task: Task) -> list[str]:
        """Return the sentences that the report prints about this agent on `task`."""
        return []


class Rule(Agent):
    """An agent that needs no training. Subclasses implement `targets`."""

    kind: ClassVar[AgentKind] = "baseline"
    seeded = False

    @abstractmethod
    def targets(self, task: Task, rows: list[int], seed: int) -> np.ndarray:
        """Compute the target weights of each decision, without look-ahead.

        Parameters
        ----------
        task : Task
            The market, splits and trading settings. `task.seen` applies the execution lag.
        rows : list of int
            Row indices of the rebalancing dates.
        seed : int
            Random seed. A rule that uses it sets `seeded = True`.

        Returns
        -------
        ndarray of shape (n_rows, n_assets)
            Non-negative weights. Any remainder below 1 is cash.
        """

    def get_ledger(self, task: Task) -> Ledger:
        """Return the ledger that executes this rule's trades."""
        return task.ledger

    def run_backtest(self, task: Task, rows: range, seeds: list[int]) -> BacktestResult:
        """Backtest the rule on `rows`, once for each of `seeds`."""
        decisions = task.get_rebalance_indices(self.rebalance, rows)
        stacked = np.stack([self.targets(task, decisions, seed) for seed in seeds], axis=1)
        targets = dict(zip(decisions, stacked, strict=True))
        return self.get_ledger(task).run_backtest(
            rows, targets, lambda row, _: targets[row], len(seeds)
        )


class Learner(Agent):
    """An agent that is trained on a block of seeds at once.

    Subclasses implement `compute_observations` and `build_model`. `seedproof.agents.ppo` is the
    shortest complete example.
    """

    kind = "learner"
    seeded = True

    steps: PositiveInt
    """The training budget: decisions taken by each seed, rounded up to whole rollouts."""
    episodes: PositiveInt = 8
    """Episodes in a rollout. Each starts on a random training date."""
    episode_length: PositiveInt = 32
    """Decisions in an episode, or as many as the training rows allow."""
    samples: PositiveInt = 16
    """Portfolios simulated in parallel in each episode, sharing one encoding of each date."""
    gamma: float = Field(0.5, ge=0, le=1)
    """Discount factor per decision. Trades do not move prices, so only costs link decisions."""
    learning_rate: PositiveFloat = 0.001
    """Adam's learning rate."""
    max_grad_norm: PositiveFloat = 1.0
    """Each seed's gradient is clipped to this norm."""
    checkpoints: PositiveInt = 10
    """Evenly spaced points of training at which validation Sharpe is measured."""

    @abstractmethod
    def compute_observations(self, task: Task) -> Observations:
        """Compute the market features, once for all seeds."""

    @abstractmethod
    def build_model(self, env: PortfolioVecEnv) -> "Model":
        """Build newly initialised networks for the seeds of `env`."""

    def make_env(
        self, task: Task, observations: Observations, seeds: list[int], device: str
    ) -> PortfolioVecEnv:
        """Create the vectorised training environment.

        Parameters
        ----------
        task : Task
            The market, splits and trading settings.
        observations : Observations
            The result of `compute_observations`.
        seeds : list of int
            The seeds to train in parallel.
        device : str
            A torch device, such as "cpu" or "cuda".

        Returns
        -------
        PortfolioVecEnv
            The argument of `build_model`.
        """
        shape = (self.episode_length, self.episodes, self.samples)
        return PortfolioVecEnv(
            task, observations, seeds, torch.device(device), self.rebalance, shape
        )


class Model(nn.Module, ABC):
    """The networks and the training step of a learner, for a block of seeds.

    Every `state_dict` entry has the shape `[seeds, ...]`. Checkpoints store the attribute paths, so
    renaming a submodule invalidates existing results.

    Parameters
    ----------
    env : PortfolioVecEnv
        The training environment, which also holds the seeds' random generators.
    """

    def __init__(self, env: PortfolioVecEnv) -> None:
        super().__init__()
        self.env = env

    @abstractmethod
    def train_iteration(self) -> dict[str, Tensor]:
        """Collect one rollout and update the networks.

        Returns
        -------
        dict of str to Tensor of shape (n_seeds,)
            Diagnostics for the learning curves, starting with "reward".
        """

    @abstractmethod
    def make_policy(self, rows: Tensor) -> Policy:
        """Build the deterministic policy.

        Parameters
        ----------
        rows : Tensor of shape (n_seeds, n_dates)
            Row indices of the decisions.

        Returns
        -------
        callable
            Maps an index into the dates of `rows`, and holdings of shape (n_seeds, n_assets), to
            target weights of the same shape.
        """

    def compute_diagnostics(self, rows: range, backtest: BacktestResult) -> Measurements:
        """Return diagnostic tables for the `backtest` of `rows`, with seeds numbered from 0."""
        return {}

    @torch.inference_mode()
    def run_backtest(
        self, rows: range, decisions: list[int] | None = None, after: BacktestResult | None = None
    ) -> BacktestResult:
        """Backtest the deterministic policy, with accounting in double precision.

        Parameters
        ----------
        rows : range
            Row indices of the bars to trade.
        decisions : list of int, optional
            Row indices of the rebalancing dates. By default they follow the agent's schedule.
        after : BacktestResult, optional
            The previous walk-forward window, whose final holdings carry over.

        Returns
        -------
        BacktestResult
            Its returns have the shape (n_seeds, n_dates).
        """
        env, seed_count = self.env, len(self.env.generator)
        if decisions is None:
            decisions = env.task.get_rebalance_indices(env.schedule, rows)
        decision_rows = torch.tensor(decisions or [rows.start], device=env.device)
        policy = self.make_policy(decision_rows.expand(seed_count, -1))
        decision_index = {row: index for index, row in enumerate(decisions)}

        def get_target_weights(row: int, holdings: Tensor) -> Tensor:
            return policy(decision_index[row], holdings.float()).double()

        return env.eval_ledger.run_backtest(
            rows, decision_index, get_target_weights, seed_count, after
        )
