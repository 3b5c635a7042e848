"""Soft actor-critic (Haarnoja et al., 2018) with twin critics and a tuned temperature."""

import math

from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from seedproof.agents.networks.layers import tanh_
from seedproof.agents.networks.mlp import OutputSpec
from seedproof.agents.off_policy import OffPolicyAgent, OffPolicyModel
from seedproof.agents.ppo import compute_gaussian_log_prob
from seedproof.agents.training.optimizer import BatchedAdam
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.harness.weighting import equal_weights


class SAC(OffPolicyAgent):
    """Soft actor-critic with twin critics and automatic entropy tuning."""

    temperature: PositiveFloat = 0.02
    """Reward, in percent, for a nat of entropy per asset when training starts."""
    temperature_rate: PositiveFloat = 0.01
    """Adam's learning rate for the log of the temperature."""
    target_entropy: float = -1.0
    """Nats per asset. The temperature falls while the policy has more, and rises while less."""

    def build_model(self, env: PortfolioVecEnv) -> "SACModel":
        return SACModel(self, env)


def sample_squashed_gaussian(
    mean: Tensor, log_std: Tensor, noise: Tensor, member: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a reparameterised tanh-Gaussian sample and its mean log-density per member.

    The mean makes the temperature and the target entropy independent of the number of assets.
    """
    pre_tanh = mean + log_std.exp() * noise
    log_jacobian = 2 * (math.log(2) - pre_tanh + logsigmoid(2 * pre_tanh))
    return tanh_(pre_tanh.clone()), compute_gaussian_log_prob(
        noise, log_std + log_jacobian, equal_weights(member)
    )


class SACModel(OffPolicyModel):
    def __init__(self, settings: SAC, env: PortfolioVecEnv) -> None:
        super().__init__(settings, env, OutputSpec(per_asset=2), critic_count=2)
        self.target_entropy = settings.target_entropy
        self.log_temperature = nn.Parameter(
            env.member.new_full((len(env.generator), 1), math.log(settings.temperature))
        )
        self.temperature_optimizer = BatchedAdam(
            [self.log_temperature], settings.temperature_rate, settings.max_grad_norm
        )

    def compute_action(self, outputs: list[Tensor], member: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw_log_std = outputs
        noise = self.env.generator.normal(*mean.shape[1:])
        scores, log_prob = sample_squashed_gaussian(
            mean, (raw_log_std - 1).clamp(-5, 1), noise, member
        )
        self.entropy = -log_prob.detach().mean((1, 2))
        return scores, -self.log_temperature.detach().exp()[..., None] * log_prob

    def update_networks(self, importance_exponent: float) -> dict[str, Tensor]:
        diagnostics = super().update_networks(importance_exponent)
        log_temperature = self.log_temperature[:, 0]
        self.temperature_optimizer.minimize_loss(
            log_temperature * (self.entropy - self.target_entropy)
        )
        return diagnostics | {
            "entropy": self.entropy,
            "temperature": log_temperature.detach().exp(),
        }
