"""Policies that convert stock scores to portfolios: top-K, softmax and sparsemax.

Scores are `[seeds, ..., 1, slots]`. An action is `[seeds, ..., samples, ...]`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from seedproof.agents.topk_ppo.candidates import CandidateBatch
from seedproof.agents.topk_ppo.sampling import (
    SectorQuota,
    compute_gumbel_noise,
    compute_plackett_luce_log_probs,
    select_top_k,
)
from seedproof.agents.topk_ppo.weights import (
    WeightCaps,
    compute_softmax_weights,
    compute_sparsemax_weights,
)
from seedproof.agents.training.generator import BatchedGenerator
from seedproof.agents.training.vec_env import gather_assets
from seedproof.harness.weighting import equal_weights


class StockPolicy(ABC):
    @abstractmethod
    def sample_actions(
        self, scores: Tensor, candidates: CandidateBatch, generator: BatchedGenerator, samples: int
    ) -> Tensor:
        """Sample `samples` actions for training."""

    @abstractmethod
    def get_greedy_action(self, scores: Tensor, candidates: CandidateBatch) -> Tensor:
        """Return the deterministic action for evaluation."""

    @abstractmethod
    def compute_log_prob(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> Tensor:
        """Compute `[..., samples]` log-probabilities, with an extra axis if clipped per pick."""

    @abstractmethod
    def build_portfolio(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> tuple[CandidateBatch, Tensor]:
        """Return the candidates that `action` can hold, and their weights."""


@dataclass(frozen=True)
class TopKPolicy(StockPolicy):
    """An action is K slots, in the order drawn."""

    k: int
    quota: SectorQuota | None
    caps: WeightCaps
    temperature: float | None = None
    per_pick: bool = False

    def sample_actions(
        self, scores: Tensor, candidates: CandidateBatch, generator: BatchedGenerator, samples: int
    ) -> Tensor:
        uniform = generator.uniform(*scores.shape[1:-2], samples, scores.shape[-1])
        return self.get_greedy_action(compute_gumbel_noise(uniform).add_(scores), candidates)

    def get_greedy_action(self, scores: Tensor, candidates: CandidateBatch) -> Tensor:
        return select_top_k(scores, candidates, self.k, self.quota)

    def compute_log_prob(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> Tensor:
        terms = compute_plackett_luce_log_probs(scores, candidates, action, self.quota)
        return terms if self.per_pick else terms.sum(-1)

    def build_portfolio(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> tuple[CandidateBatch, Tensor]:
        selected = candidates.select_slots(action)
        if self.temperature is None:
            return selected, equal_weights(selected.member.to(scores.dtype))
        return selected, compute_softmax_weights(
            gather_assets(scores, action) / self.temperature, selected, self.caps
        )


class GaussianPolicy(StockPolicy):
    """An action is the scores with standard normal noise."""

    def sample_actions(
        self, scores: Tensor, candidates: CandidateBatch, generator: BatchedGenerator, samples: int
    ) -> Tensor:
        return generator.normal(*scores.shape[1:-2], samples, scores.shape[-1]).add_(scores)

    def get_greedy_action(self, scores: Tensor, candidates: CandidateBatch) -> Tensor:
        return scores

    def compute_log_prob(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> Tensor:
        """Compute the log-density up to a constant, which cancels in the probability ratio."""
        return ((action - scores) * candidates.member).square().sum(-1) / -2


@dataclass(frozen=True)
class SoftmaxPolicy(GaussianPolicy):
    """Every member is held."""

    caps: WeightCaps
    temperature: float

    def build_portfolio(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> tuple[CandidateBatch, Tensor]:
        return candidates, compute_softmax_weights(action / self.temperature, candidates, self.caps)


@dataclass(frozen=True)
class SparsemaxPolicy(GaussianPolicy):
    """Holds fewer stocks as the dispersion of the scores increases."""

    caps: WeightCaps
    k: int

    def build_portfolio(
        self, scores: Tensor, candidates: CandidateBatch, action: Tensor
    ) -> tuple[CandidateBatch, Tensor]:
        # The best k standard normal scores stand about 1/2 above the next, so about k are held.
        return candidates, compute_sparsemax_weights(action * (2 / self.k), candidates, self.caps)
