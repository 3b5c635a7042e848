"""Passive and random baselines, which pay the same transaction costs as the learners."""

import numpy as np
import pandas as pd
import torch

from seedproof.agents.base import Rule
from seedproof.agents.topk_ppo.candidates import CandidateTable
from seedproof.agents.topk_ppo.policies import TopKPolicy
from seedproof.agents.topk_ppo.selection import StockSelectionAgent
from seedproof.harness.ledger import Ledger
from seedproof.harness.market import Market
from seedproof.harness.task import Schedule, Task
from seedproof.harness.weighting import equal_weights


class EqualWeight(Rule):
    """Equal weights in all members."""

    def targets(self, task: Task, rows: list[int], seed: int) -> np.ndarray:
        return equal_weights(task.member[rows])


class BuyAndHold(EqualWeight):
    """Equal weights at the start of a split, then left to drift."""

    rebalance: Schedule = "never"


class CapWeight(Rule):
    """Members weighted by market capitalisation."""

    rebalance: Schedule = "quarter"

    def find_missing_data(self, market: Market) -> str | None:
        return "market capitalisations" if market.caps is None else None

    def targets(self, task: Task, rows: list[int], seed: int) -> np.ndarray:
        caps = pd.DataFrame(task.market.caps).ffill().fillna(0).to_numpy()
        return equal_weights(task.seen(caps)[rows] * task.member[rows])


class Index(Rule):
    """The market's index, bought once."""

    holds_assets = False

    rebalance: Schedule = "never"
    includes_dividends: bool | None = None
    """Whether it is a total-return series. null infers it from the name, defaulting to false."""

    def find_missing_data(self, market: Market) -> str | None:
        return "index" if market.index is None else None

    def targets(self, task: Task, rows: list[int], seed: int) -> np.ndarray:
        return np.ones((len(rows), 1))

    def get_ledger(self, task: Task) -> Ledger:
        return Ledger(task.trading, np.asarray(task.market.index)[:, None])


class RandomTopK(StockSelectionAgent, Rule):
    """K members selected uniformly at random."""

    seeded = True

    def get_ledger(self, task: Task) -> Ledger:
        return self.make_capped_ledger(task.ledger)

    def targets(self, task: Task, rows: list[int], seed: int) -> np.ndarray:
        k, shape = self.resolve_k(task), (len(rows), 1, len(task.market.assets))
        candidates = CandidateTable(task, torch.device("cpu"), k)[torch.tensor(rows)]
        random_scores = torch.tensor(np.random.default_rng([seed, rows[0]]).random(shape))
        scores = random_scores.gather(-1, candidates.asset_index) + candidates.member
        policy = TopKPolicy(k, self.get_sector_quota(task), self.get_weight_caps(task))
        selected, weights = policy.build_portfolio(
            scores, candidates, policy.get_greedy_action(scores, candidates)
        )
        return selected.scatter_to_assets(weights, shape[-1])[:, 0].numpy()
