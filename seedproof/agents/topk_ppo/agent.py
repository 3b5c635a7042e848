"""Top-K PPO (Restrepo): score every stock, and hold the best K. Its variants are settings."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from seedproof.agents.on_policy import OnPolicyAgent
from seedproof.agents.topk_ppo.model import TopKModel
from seedproof.agents.topk_ppo.policies import (
    SoftmaxPolicy,
    SparsemaxPolicy,
    StockPolicy,
    TopKPolicy,
)
from seedproof.agents.topk_ppo.selection import StockSelectionAgent
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.errors import InputError
from seedproof.harness.features.cross_section import StockView
from seedproof.harness.features.observations import Observations
from seedproof.harness.task import Task

SOFTMAX_TEMPERATURE = 0.2
"""At 1, PPO's small steps leave the weights of hundreds of stocks nearly equal."""


class TopKPPO(StockSelectionAgent, OnPolicyAgent, StockView):
    """PPO that scores every stock with one small network and selects stocks by score."""

    steps: PositiveInt = 200_000
    episode_length: PositiveInt = 16
    entropy_weight: NonNegativeFloat = 0.01
    target_kl: PositiveFloat | None = 0.05
    hidden: PositiveInt = 32
    """Width of the hidden layer, which all stocks share."""
    policy: Literal["topk", "softmax", "variable"] = "topk"
    """topk holds K stocks, softmax all members, and variable as many as it chooses."""
    reward: Literal["log", "simple"] = "log"
    """The net return that training maximises."""
    temperature: float | None = Field(None, ge=0.001)
    """Softmax temperature of the weights. null: equal weights for topk, and 0.2 for softmax."""
    ratio: Literal["joint", "per_pick"] = "joint"
    """Whether PPO clips the probability ratio of all K picks together, or that of each."""
    ensemble: int = Field(1, ge=1, le=100)
    """Networks for each seed. Each trains for all `steps`, and their scores are averaged."""

    @model_validator(mode="after")
    def _validate_policy(self) -> Self:
        if self.policy != "topk" and self.ratio != "joint":
            raise ValueError(
                f"ratio: {self.ratio} does not apply to policy {self.policy}. "
                "Remove ratio or set policy: topk."
            )
        if self.policy == "variable" and self.temperature:
            raise ValueError(
                f"temperature: {self.temperature:g} does not apply to policy variable. "
                "Remove temperature or change policy."
            )
        return self

    def compute_observations(self, task: Task) -> Observations:
        return self.compute_features(task)

    def build_model(self, env: PortfolioVecEnv) -> TopKModel:
        if self.position_cap or self.sector_cap:
            env.eval_ledger = self.make_capped_ledger(env.eval_ledger)
            env.train_ledger = self.make_capped_ledger(env.train_ledger)
        return TopKModel(self, env)

    def make_stock_policy(self, task: Task) -> StockPolicy:
        k, caps = self.resolve_k(task), self.get_weight_caps(task)
        if self.policy == "topk":
            return TopKPolicy(
                k, self.get_sector_quota(task), caps, self.temperature, self.ratio == "per_pick"
            )
        if self.policy == "softmax":
            return SoftmaxPolicy(caps, self.temperature or SOFTMAX_TEMPERATURE)
        return SparsemaxPolicy(caps, k)

    def compute_investable_share(self, task: Task, members: np.ndarray) -> np.ndarray:
        if self.policy == "topk":
            return super().compute_investable_share(task, members)
        return (members * (self.position_cap or 1.0)).clip(max=self.sector_cap or 1.0).sum(1)

    def validate_task(self, task: Task) -> None:
        super().validate_task(task)
        if self.one_hot_sectors and task.market.sectors is None:
            raise InputError(
                "one_hot_sectors needs data.sectors, which is not set. "
                "Set data.sectors to a file, or one_hot_sectors to false."
            )

    def describe_holdings(self, task: Task) -> str:
        if self.policy == "softmax":
            return "It holds every member, weighted by a softmax of the scores."
        if self.policy == "variable":
            return "It chooses how many stocks to hold, and how much of each."
        weighting = f" Weights are a softmax of the scores, at temperature {self.temperature}."
        return super().describe_holdings(task) + weighting * bool(self.temperature)

    def get_notes(self, task: Task) -> list[str]:
        market = task.market
        names = self.list_feature_names(market)
        peers = "all members" if self.get_peer_groups(market) is None else "its sector"
        feature_note = f"It sees {len(names)} features, normalised against {peers}"
        fundamentals_note = ["It does not see the paper's fundamentals."] * (market.filings is None)
        ensemble = [f"Each seed is an ensemble of {self.ensemble} networks."] * (self.ensemble > 1)
        return [
            *super().get_notes(task),
            *ensemble,
            f"{feature_note}: {', '.join(names)}.",
            *fundamentals_note,
        ]
