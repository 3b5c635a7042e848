"""The Dirichlet distribution of PPO-HER's policy, masked to the investable assets."""

from typing import NamedTuple

import torch
from torch import Tensor

from seedproof.agents.training.generator import BatchedGenerator
from seedproof.harness.weighting import EPSILON


class MaskedDirichlet(NamedTuple):
    """Both fields are `[seeds, ..., assets]`. Non-members get weight 0 and no density term."""

    alpha: Tensor
    member: Tensor

    def sum_concentrations(self) -> Tensor:
        return (self.alpha * self.member).sum(-1).clamp(min=1e-6)

    def mean(self) -> Tensor:
        return self.alpha * self.member / self.sum_concentrations()[..., None]

    def sample(self, generator: BatchedGenerator) -> Tensor:
        draws = generator.gamma(self.alpha).clamp(min=1e-20) * self.member
        return draws / (draws.sum(-1, keepdim=True) + EPSILON)

    def log_prob(self, weights: Tensor) -> Tensor:
        return self._compute_log_prob((weights + EPSILON).log())

    def entropy(self) -> Tensor:
        return -self._compute_log_prob(self._compute_expected_log_weights())

    def kl_divergence(self, other: "MaskedDirichlet") -> Tensor:
        """KL(self || other)."""
        logs = self._compute_expected_log_weights()
        return self._compute_log_prob(logs) - other._compute_log_prob(logs)

    def _compute_log_prob(self, log_weights: Tensor) -> Tensor:
        terms = (self.alpha - 1) * log_weights - torch.lgamma(self.alpha)
        return (terms * self.member).sum(-1) + torch.lgamma(self.sum_concentrations())

    def _compute_expected_log_weights(self) -> Tensor:
        return torch.digamma(self.alpha) - torch.digamma(self.sum_concentrations())[..., None]
