"""The top-K agent's networks and training step, vectorised over time."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from seedproof.agents.base import Model, Policy
from seedproof.agents.networks.layers import BatchedLinear, BatchedMLP
from seedproof.agents.on_policy import ActionEvaluation, run_ppo_update
from seedproof.agents.topk_ppo.candidates import PADDING_SCORE, CandidateBatch, CandidateTable
from seedproof.agents.topk_ppo.sampling import compute_first_pick_entropy
from seedproof.agents.training.generator import BatchedGenerator
from seedproof.agents.training.optimizer import BatchedAdam
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.harness.rewards import compute_excess_reward
from seedproof.harness.weighting import equal_weights

if TYPE_CHECKING:
    from seedproof.agents.topk_ppo.agent import TopKPPO

CHUNK_ELEMENTS = 2**17
"""Elements per seed in one chunk on the CPU, so that the chunk fits the cache."""


class ScoringNetwork(nn.Module):
    """One ensemble member for each seed of a block, with its own generator and optimizer."""

    def __init__(
        self,
        settings: "TopKPPO",
        env: PortfolioVecEnv,
        candidates: CandidateTable,
        seeds: list[int],
    ) -> None:
        super().__init__()
        self.settings, self.env, self.candidates = settings, env, candidates
        self.policy = settings.make_stock_policy(env.task)
        self.generator = BatchedGenerator(seeds, env.device)
        self.body = BatchedMLP(self.generator, env.feature_count, settings.hidden)
        self.heads = BatchedLinear(self.generator, settings.hidden, 2, gain=0.01)
        self.optimizer = BatchedAdam(
            self.parameters(), settings.learning_rate, settings.max_grad_norm
        )

    def forward(self, rows: Tensor, candidates: CandidateBatch) -> tuple[Tensor, Tensor]:
        """Eq. 1: `[seeds, dates, 1, slots]` scores, and their mean-pooled value."""
        chunks = self._make_chunk_slices(
            rows.shape[1], self.candidates.slot_count * self.settings.hidden
        )
        outputs = [
            self._compute_outputs(rows[:, chunk], candidates.asset_index[:, chunk])
            for chunk in chunks
        ]
        scores, values = torch.cat(outputs, 2).unsqueeze(3).unbind(1)
        value = (values * equal_weights(candidates.member.float())).sum(-1)
        return scores.masked_fill(~candidates.member, PADDING_SCORE), value

    def train_iteration(self) -> dict[str, Tensor]:
        env = self.env
        with torch.inference_mode():
            rows = env.sample_episodes(self.generator)
            chunks = self._make_chunk_slices(
                env.episode_count, env.step_count * env.sample_count * self.candidates.slot_count
            )
            rollout = zip(
                *(self._collect_rollout(rows[:, :, chunk]) for chunk in chunks), strict=True
            )
            action, log_prob, reward, value = (torch.cat(item, 2) for item in rollout)
        return run_ppo_update(
            self.settings,
            self.optimizer,
            self.generator,
            self.evaluate_actions,
            [rows[:, :-1], action],
            log_prob,
            # Per bar, so that the value loss does not dominate the shared layer's gradient.
            reward / env.bars_per_step,
            value,
        )

    def evaluate_actions(self, rows: Tensor, action: Tensor) -> ActionEvaluation:
        candidates = self.candidates[rows]
        scores, value = self(rows, candidates)
        log_prob = self.policy.compute_log_prob(scores, candidates, action)
        return ActionEvaluation(log_prob, compute_first_pick_entropy(scores), value)

    def _collect_rollout(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the actions, log-probabilities, rewards (Eq. 3) and values of these episodes."""
        env, policy, dates = self.env, self.policy, rows.flatten(1)
        scores, value = (
            x.unflatten(1, rows.shape[1:]) for x in self(dates, self.candidates[dates])
        )
        rows, scores = rows[:, :-1], scores[:, :-1]
        candidates = self.candidates[rows]
        action = policy.sample_actions(scores, candidates, self.generator, env.sample_count)
        selected, weights = policy.build_portfolio(scores, candidates, action)
        net_returns = env.compute_net_returns(rows, selected.asset_index, weights)
        returns, log = env.train_ledger.returns[rows[..., None]], self.settings.reward == "log"
        reward = compute_excess_reward(net_returns, returns, env.get_member_mask(rows), log)
        return action, policy.compute_log_prob(scores, candidates, action), reward, value

    def _compute_outputs(self, rows: Tensor, asset_index: Tensor) -> Tensor:
        features = self.env.get_observations(rows)
        asset_index = asset_index.transpose(1, 2).expand(-1, features.shape[1], -1, -1)
        return self.heads(self.body(features.gather(-1, asset_index)))

    def _make_chunk_slices(self, count: int, elements_per_item: int) -> list[slice]:
        size = (
            max(1, CHUNK_ELEMENTS // elements_per_item) if self.env.device.type == "cpu" else count
        )
        return [slice(start, start + size) for start in range(0, count, size)]


class TopKModel(Model):
    """An ensemble per seed. Members train independently, and the policy uses their mean score.

    With N members, seed s has the networks that seeds sN to sN + N - 1 have without an ensemble.
    """

    def __init__(self, settings: "TopKPPO", env: PortfolioVecEnv) -> None:
        super().__init__(env)
        size = settings.ensemble
        self.candidates = CandidateTable(env.task, env.device, settings.resolve_k(env.task))
        self._scorers = [
            ScoringNetwork(
                settings, env, self.candidates, [seed * size + index for seed in env.seeds]
            )
            for index in range(size)
        ]
        self.scorers = nn.ModuleList(self._scorers)

    def train_iteration(self) -> dict[str, Tensor]:
        logs = [scorer.train_iteration() for scorer in self._scorers]
        return {name: torch.stack([log[name] for log in logs]).mean(0) for name in logs[0]}

    def predict_scores(self, rows: Tensor, candidates: CandidateBatch) -> Tensor:
        return torch.stack([scorer(rows, candidates)[0] for scorer in self._scorers]).mean(0)

    def make_policy(self, rows: Tensor) -> Policy:
        policy = self._scorers[0].policy

        def get_target_weights(index: int, holdings: Tensor) -> Tensor:
            row = rows[:, index, None]
            candidates = self.candidates[row]
            scores = self.predict_scores(row, candidates).double()
            selected, weights = policy.build_portfolio(
                scores, candidates, policy.get_greedy_action(scores, candidates)
            )
            return selected.scatter_to_assets(weights, self.env.asset_count)[:, 0, 0]

        return get_target_weights
