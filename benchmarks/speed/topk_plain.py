"""Top-K PPO as one would first write it: one seed, and a loop over quarters. A peer for timing.

It is given the same features and quarterly returns as seedproof's, on a market where every stock
is always a member, and makes the same updates. The K picks of a quarter need no loop.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seedproof.agents.topk_ppo.agent import TopKPPO
from seedproof.harness.ledger import Ledger
from seedproof.harness.task import Task


class Transition(NamedTuple):
    row: int
    picks: Tensor
    log_prob: Tensor
    value: float
    reward: float


class PlainLoopTrainer:
    """Trains seeds sequentially."""

    def __init__(self, settings: TopKPPO, task: Task, seeds: list[int]) -> None:
        self.settings, self.task = settings, task
        self.models = [PlainTopK(settings, task, seed) for seed in seeds]

    def train_iteration(self) -> int:
        for model in self.models:
            model.train_iteration()
        return self.settings.episode_length

    def compute_test_returns(self) -> np.ndarray:
        def get_target_weights(row: int, holdings: np.ndarray) -> np.ndarray:
            return (
                torch.stack([model.predict_weights(row) for model in self.models]).double().numpy()
            )

        rows = self.task.splits.test
        decisions = self.task.get_rebalance_indices(self.settings.rebalance, rows)
        return self.task.ledger.run_backtest(
            rows, decisions, get_target_weights, len(self.models)
        ).returns


class PlainTopK:
    def __init__(self, settings: TopKPPO, task: Task, seed: int) -> None:
        torch.manual_seed(seed)
        self.settings, self.task = settings, task
        self.k, self.bars = settings.resolve_k(task), task.get_rebalance_interval("quarter")
        self.features = torch.tensor(settings.compute_observations(task).indicators).mT.contiguous()
        self.returns = torch.tensor(
            Ledger.from_market(task.market, task.trading, self.bars).returns
        ).float()
        inputs, hidden = self.features.shape[-1], settings.hidden
        self.network = nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, 2))
        for layer, normalized_advantage in ((self.network[0], 1.0), (self.network[2], 0.01)):
            nn.init.normal_(layer.weight, std=normalized_advantage / layer.in_features**0.5)
            nn.init.zeros_(layer.bias)
        self.adam = torch.optim.Adam(self.network.parameters(), settings.learning_rate, eps=1e-5)

    def compute_scores_and_value(self, row: int) -> tuple[Tensor, Tensor]:
        scores, values = self.network(self.features[row]).unbind(1)
        return scores, values.mean()

    def make_equal_weights(self, picks: Tensor) -> Tensor:
        return torch.zeros(self.returns.shape[1]).index_fill(0, picks, 1 / self.k)

    @torch.no_grad()
    def predict_weights(self, row: int) -> Tensor:
        return self.make_equal_weights(self.compute_scores_and_value(row)[0].topk(self.k).indices)

    @torch.no_grad()
    def collect_rollout(self) -> tuple[list[Transition], float]:
        """One episode, and the value of the state that it ends in."""
        train, span = self.task.splits.train, self.settings.episode_length * self.bars
        start = int(torch.randint(train.start, train.stop - span + 1, ()))
        quarters, holdings = [], torch.zeros(self.returns.shape[1])
        for row in range(start, start + span, self.bars):
            scores, value = self.compute_scores_and_value(row)
            picks = (scores - (-torch.rand_like(scores).log()).log()).topk(self.k).indices
            weights, returns = self.make_equal_weights(picks), self.returns[row]
            cost = self.task.trading.cost * (weights - holdings).abs().sum()
            excess = ((1 + weights @ returns) * (1 - cost)).log() - returns.mean().log1p()
            reward, holdings = 100 * float(excess) / self.bars, weights
            quarters.append(
                Transition(
                    row, picks, compute_plackett_luce_log_prob(scores, picks), float(value), reward
                )
            )
        return quarters, float(self.compute_scores_and_value(start + span)[1])

    def train_iteration(self) -> None:
        settings, (quarters, next_value) = self.settings, self.collect_rollout()
        advantages, running = torch.empty(len(quarters)), 0.0
        for index, quarter in reversed(list(enumerate(quarters))):
            td_error = quarter.reward + settings.gamma * next_value - quarter.value
            running = td_error + settings.gamma * settings.gae_lambda * running
            advantages[index], next_value = running, quarter.value
        for _ in range(settings.epochs):
            for batch in torch.randperm(len(quarters)).split(settings.minibatch):
                raw = advantages[batch]
                scaled = (raw - raw.mean()) / (raw.std(correction=0) + 1e-6)
                losses = [
                    self.compute_loss(
                        quarters[index], normalized_advantage, quarters[index].value + advantage
                    )
                    for index, normalized_advantage, advantage in zip(
                        batch.tolist(), scaled, raw, strict=True
                    )
                ]
                self.adam.zero_grad()
                torch.stack(losses).mean().backward()
                nn.utils.clip_grad_norm_(self.network.parameters(), settings.max_grad_norm)
                self.adam.step()

    def compute_loss(self, quarter: Transition, advantage: Tensor, target: Tensor) -> Tensor:
        settings, (scores, value) = self.settings, self.compute_scores_and_value(quarter.row)
        ratio = (compute_plackett_luce_log_prob(scores, quarter.picks) - quarter.log_prob).exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        logs = scores.log_softmax(0)
        return (
            settings.value_weight * (value - target) ** 2
            - torch.minimum(ratio * advantage, clipped * advantage)
            + settings.entropy_weight * (logs.exp() * logs).sum()
        )


def compute_plackett_luce_log_prob(scores: Tensor, picks: Tensor) -> Tensor:
    mass = scores.exp()
    picked = mass[picks]
    return (scores[picks] - (mass.sum() - picked.cumsum(0) + picked).log()).sum()
