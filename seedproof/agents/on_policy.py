"""The PPO update (Schulman et al., 2017): GAE, the clipped surrogate and KL early stopping."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import layer_norm, mse_loss

from seedproof.agents.base import Learner
from seedproof.agents.training.generator import BatchedGenerator
from seedproof.agents.training.optimizer import BatchedAdam
from seedproof.agents.training.vec_env import gather_dates

MAX_LOG_RATIO = 3.0
"""Clipping leaves the ratio unbounded for negative advantages, and one can dominate a minibatch."""


class OnPolicyAgent(Learner):
    """Hyperparameters that the PPO agents share."""

    gae_lambda: float = Field(0.95, ge=0, le=1)
    """GAE's lambda: 1 relies on observed rewards, and 0 on the critic."""
    clip: PositiveFloat = Field(0.2, le=100)
    """Clip range of the surrogate objective: the probability ratio is limited to 1 +/- this."""
    epochs: PositiveInt = 2
    """Passes over each rollout."""
    minibatch: PositiveInt = 64
    """Dates in each gradient step, with all their samples."""
    value_weight: NonNegativeFloat = 0.5
    """Weight of the critic's squared error in the loss."""
    entropy_weight: NonNegativeFloat = 0.0
    """Weight of the entropy bonus in the loss."""
    target_kl: PositiveFloat | None = None
    """A seed's update stops early once its KL divergence exceeds 1.5 times this."""


class ActionEvaluation(NamedTuple):
    """Network outputs for a minibatch of actions. Each broadcasts to `[seeds, dates, samples]`.

    `log_prob` may have an extra last axis of action components, which are clipped separately.
    """

    log_prob: Tensor
    entropy: Tensor
    value: Tensor


def compute_gae(reward: Tensor, value: Tensor, gamma: float, gae_lambda: float) -> Tensor:
    """Compute the generalised advantage estimate, GAE (Schulman et al., 2016).

    Parameters
    ----------
    reward : Tensor of shape (n_seeds, n_steps, ...)
        Reward of each step.
    value : Tensor of shape (n_seeds, n_steps + 1, ...)
        State values. The last one bootstraps the truncated episode.
    gamma, gae_lambda : float
        Discount factor and GAE's lambda.

    Returns
    -------
    Tensor of shape (n_seeds, n_steps, ...)
        The sums of TD errors, discounted by `gamma * gae_lambda`.
    """
    advantage = reward + gamma * value[:, 1:] - value[:, :-1]
    # A parallel scan needs log2(steps) operations instead of one per step.
    offset = 1
    while offset < advantage.shape[1]:
        advantage[:, :-offset] += (gamma * gae_lambda) ** offset * advantage[:, offset:]
        offset *= 2
    return advantage


def compute_clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Compute PPO's clipped surrogate objective (Eq. 7), elementwise."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def run_ppo_update(
    settings: OnPolicyAgent,
    optimizer: BatchedAdam,
    generator: BatchedGenerator,
    evaluate_actions: Callable[..., ActionEvaluation],
    inputs: list[Tensor],
    log_prob: Tensor,
    reward: Tensor,
    value: Tensor,
    importance_weights: Tensor | None = None,
) -> dict[str, Tensor]:
    """Run PPO's epochs of minibatch gradient steps on one rollout.

    Parameters
    ----------
    settings, optimizer, generator
        The hyperparameters, the networks' optimizer, and the generator that shuffles minibatches.
    evaluate_actions : callable
        Receives a `[seeds, dates, ...]` minibatch of each tensor in `inputs`.
    inputs : list of Tensor of shape (n_seeds, n_steps, n_episodes, ...)
        The states and actions.
    log_prob, reward, value : Tensor of shape (n_seeds, n_steps, n_episodes, n_samples)
        From the old policy. `value` has one more step.
    importance_weights : Tensor, optional
        Multiplies the advantages of actions that the old policy did not sample.

    Returns
    -------
    dict of str to Tensor of shape (n_seeds,)
        The mean reward, and the last minibatch's value loss, entropy and KL divergence.
    """
    advantage = compute_gae(reward, value, settings.gamma, settings.gae_lambda)
    target = advantage + value[:, :-1]
    if advantage.shape[-1] > 1:
        # Samples of a date share its market noise, so their mean is a better baseline than V.
        advantage = advantage - advantage.mean(-1, keepdim=True)
    if importance_weights is not None:
        advantage = advantage * importance_weights
    columns = [tensor.flatten(1, 2) for tensor in (log_prob, advantage, target, *inputs)]
    active = (
        None if settings.target_kl is None else reward.new_ones(len(generator), dtype=torch.bool)
    )
    for _ in range(settings.epochs):
        order = generator.permutation(columns[0].shape[1])
        shuffled = [gather_dates(column, order).split(settings.minibatch, 1) for column in columns]
        for old_log_prob, batch_advantage, batch_target, *batch in zip(*shuffled, strict=True):
            evaluation = evaluate_actions(*batch)
            log_ratio = (evaluation.log_prob - old_log_prob).clamp(max=MAX_LOG_RATIO)
            objective = _compute_policy_objective(
                log_ratio, _normalize_advantages(batch_advantage), settings.clip
            )
            value_loss = mse_loss(
                evaluation.value.expand_as(batch_target), batch_target, reduction="none"
            )
            loss = torch.add(-objective, value_loss, alpha=settings.value_weight)
            if settings.entropy_weight:
                loss = loss - settings.entropy_weight * evaluation.entropy
            if active is not None and settings.target_kl is not None:
                active = active & (_compute_approx_kl(log_ratio) <= 1.5 * settings.target_kl)
            optimizer.minimize_loss(loss.mean((1, 2)), active)
    return {
        "reward": reward.flatten(1).mean(1),
        "value_loss": value_loss.detach().mean((1, 2)),
        "entropy": evaluation.entropy.detach().mean((1, 2)),
        "kl": _compute_approx_kl(log_ratio),
    }


def _compute_policy_objective(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    if log_ratio.ndim == advantage.ndim:
        return compute_clipped_surrogate(log_ratio.exp(), advantage, clip)
    return compute_clipped_surrogate(log_ratio.exp(), advantage[..., None], clip).sum(-1)


def _normalize_advantages(advantage: Tensor) -> Tensor:
    return layer_norm(advantage, advantage.shape[1:], eps=1e-12)


def _compute_approx_kl(log_ratio: Tensor) -> Tensor:
    """Estimate the `[seeds]` KL divergence from the old policy; the estimate is non-negative."""
    estimate = (log_ratio.detach().expm1() - log_ratio.detach()).mean((1, 2))
    return estimate if estimate.ndim == 1 else estimate.sum(-1)
