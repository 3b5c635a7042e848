"""PPO-HER's reward function: return, risk penalty and goal bonus.

Series are `[seeds, steps, episodes, samples]`, and rewards are in percent.
"""

import numpy as np
import pandas as pd
from torch import Tensor

from seedproof.agents.ppo_her.changepoint import ChangepointDetection, compute_market_returns
from seedproof.agents.ppo_her.hindsight import compute_running_sharpe, is_goal_achieved
from seedproof.agents.ppo_her.settings import PPOHERSettings
from seedproof.agents.training.vec_env import PortfolioVecEnv, Rollout
from seedproof.harness.features.observations import make_rolling_window
from seedproof.harness.rewards import PERCENT
from seedproof.harness.task import Task

VOLATILITY_BARS = 21


def compute_risk_coefficients(task: Task, minimum: float, maximum: float) -> np.ndarray:
    """Compute `[dates]` beta, linear in trailing volatility's rank among the training bars."""
    squares = pd.DataFrame(compute_market_returns(task.market) ** 2)
    variance = make_rolling_window(squares, VOLATILITY_BARS).mean().to_numpy()[:, 0]
    history = np.sort(variance[task.splits.train])
    return minimum + (maximum - minimum) * np.searchsorted(history, variance) / len(history)


def flag_recent_alarms(detection: ChangepointDetection, bars: int) -> np.ndarray:
    """Flag the `[dates]` with an alarm in the last `bars`, so that no decision misses one."""
    alarms = pd.DataFrame(detection.alarms, dtype=float)
    return make_rolling_window(alarms, bars).max().to_numpy()[:, 0]


def redistribute_bonus(bonus: Tensor) -> Tensor:
    """Distribute each step's bonus equally over the steps up to it.

    They all contribute to the Sharpe ratio, but discounting would hide it from the early ones.
    """
    upper_triangle = bonus.new_ones(bonus.shape[1], bonus.shape[1]).triu()
    return (upper_triangle / upper_triangle.sum(0) @ bonus.flatten(2)).view_as(bonus)


class GoalRewardFunction:
    def __init__(
        self, settings: PPOHERSettings, env: PortfolioVecEnv, detection: ChangepointDetection | None
    ) -> None:
        self.settings, self.env, task = settings, env, env.task
        penalty = compute_risk_coefficients(task, *settings.risk_penalty)
        alarms = (
            0 * penalty if detection is None else flag_recent_alarms(detection, env.bars_per_step)
        )
        self.beta, self.alarms = (env.member.new_tensor(task.seen(x)) for x in (penalty, alarms))

    def compute_achieved_goals(self, rollout: Rollout) -> Tensor:
        return compute_running_sharpe(rollout.net_returns, self.env.decisions_per_year)

    def __call__(self, rows: Tensor, rollout: Rollout, goal: Tensor) -> Tensor:
        """Compute return - risk penalty + bonus at `[seeds, steps, episodes]` rows."""
        bonus = redistribute_bonus(self.compute_goal_bonus(rows, rollout, goal))
        if self.settings.reward == "sparse":
            return bonus
        return rollout.reward - self.compute_risk_penalty(rows, rollout) + bonus

    def compute_paper_reward(
        self, rows: Tensor, rollout: Rollout, new_goal: Tensor, goal: Tensor
    ) -> Tensor:
        """Compute Eq. 5 as printed: sign times norm is the goal difference; variance is added."""
        return new_goal - goal + self.compute_risk_penalty(rows, rollout)

    def compute_risk_penalty(self, rows: Tensor, rollout: Rollout) -> Tensor:
        """Compute beta times each step's contribution to its episode's variance."""
        deviation = rollout.net_returns - rollout.net_returns.mean(1, keepdim=True)
        return PERCENT * self.beta[rows][..., None] * deviation.square()

    def compute_goal_bonus(self, rows: Tensor, rollout: Rollout, goal: Tensor) -> Tensor:
        """Compute the sparse reward. The goal is tested at each alarm and at the last step."""
        is_scored = self.alarms[rows]
        is_scored[:, -1] = 1
        return (
            self.settings.bonus
            * is_scored[..., None]
            * is_goal_achieved(self.compute_achieved_goals(rollout), goal)
        )
