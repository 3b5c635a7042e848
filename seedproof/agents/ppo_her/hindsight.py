"""Goals, and their relabelling in hindsight (Andrychowicz et al., 2017), for PPO-HER.

A trajectory is one sample of one episode. Series are `[seeds, steps, episodes, samples]`.
"""

import torch
from torch import Tensor

from seedproof.agents.training.generator import BatchedGenerator

MIN_SHARPE_STEPS = 20
"""The minimum number of steps for a running Sharpe ratio to be compared with the goal."""
FUTURE_GOAL_SHARE, FINAL_GOAL_SHARE = 0.80, 0.15
"""Shares of relabelled goals by their source. The rest come from a random trajectory."""


def compute_running_sharpe(net_returns: Tensor, periods_per_year: float) -> Tensor:
    """Compute each episode's annualised Sharpe ratio over an expanding window."""
    # Running sums as a product: torch has no deterministic cumsum of floats on CUDA.
    lower_triangle = net_returns.new_ones(net_returns.shape[1], net_returns.shape[1]).tril()
    total, squares = (
        (lower_triangle @ x.flatten(2)).view_as(net_returns)
        for x in (net_returns, net_returns.square())
    )
    count = lower_triangle.sum(1)[:, None, None]
    mean = total / count
    variance = (squares - total * mean) / (count - 1).clamp(min=1)
    return periods_per_year**0.5 * mean / variance.clamp(min=1e-10).sqrt()


def get_first_scored_step(steps: int) -> int:
    return min(MIN_SHARPE_STEPS, steps) - 1


def is_goal_achieved(achieved: Tensor, goal: Tensor) -> Tensor:
    """Test whether each scored step's running Sharpe ratio reaches its `[seeds, 1, ...]` goal."""
    is_achieved = achieved >= goal
    is_achieved[:, : get_first_scored_step(achieved.shape[1])] = False
    return is_achieved


def sample_by_priority(
    generator: BatchedGenerator, reward: Tensor, reward_ema: Tensor, exponent: float
) -> Tensor:
    """Sample the `[seeds, 1, episodes, samples]` indices of the trajectories to relabel.

    The priority is |r - EMA(r)| ** `exponent`, where r is a trajectory's mean reward. Sampling
    within an episode lets the copies reuse its encodings.
    """
    deviation = (reward.mean(1, keepdim=True) - reward_ema[:, None, None, None]).abs()
    return generator.choice((deviation + 1e-8) ** exponent, reward.shape[-1])


def gather_trajectories(values: Tensor, indices: Tensor) -> Tensor:
    """Gather samples at `indices` from `[seeds, steps, episodes, samples, ...]` values."""
    return values.take_along_dim(indices.view(*indices.shape, *[1] * (values.ndim - 4)), 3)


def sample_hindsight_goals(generator: BatchedGenerator, achieved: Tensor) -> Tensor:
    """Sample `[seeds, 1, episodes, samples]` goals from the achieved Sharpe ratios."""
    _, steps, episodes, samples = achieved.shape
    shape = (1, episodes, samples)
    future = achieved.gather(1, generator.integers(get_first_scored_step(steps), steps, *shape))
    random_indices = generator.integers(0, episodes * samples, episodes * samples)
    random = future.flatten(1).gather(1, random_indices).view_as(future)
    source = generator.uniform(*shape)
    final_or_random = torch.where(
        source < FUTURE_GOAL_SHARE + FINAL_GOAL_SHARE, achieved[:, -1:], random
    )
    return torch.where(source < FUTURE_GOAL_SHARE, future, final_or_random)
