"""The task as a Gymnasium environment, for external agents."""

from typing import Any, Literal

import numpy as np
from gymnasium import Env, spaces

from seedproof.errors import InputError
from seedproof.harness.features.observations import MAX_Z_SCORE, View
from seedproof.harness.rewards import compute_excess_reward
from seedproof.harness.task import Task
from seedproof.harness.weighting import EPSILON, convert_scores_to_weights, equal_weights

FeatureTable = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The result of `Observations.build_table`."""


def build_observation(features: FeatureTable, row: int, holdings: np.ndarray) -> np.ndarray:
    values, stride, offset = features
    return np.concatenate([values[row * stride + offset].ravel(), holdings], dtype=np.float32)


class PortfolioEnv(Env[np.ndarray, np.ndarray]):
    """A Gymnasium environment with the built-in agents' ledger, observation and reward.

    One step is one bar. The observation is a flattened array of shape (n_features + 1, n_assets),
    whose last row is the holdings. `info` contains `member`, the mask of assets that are investable
    at the next step, and after a step its `date`, net `return` and `turnover`.

    Parameters
    ----------
    task : Task
        The market, splits and trading rules.
    split : {"train", "validation", "test"}, default="train"
        The split from which episodes are drawn.
    episode_length : int, optional
        Bars per episode, which starts from equal weights on a random date, as in training. By
        default an episode is the whole split and starts in cash, as in evaluation.
    action_scale : float or None, default=5.0
        An action is a score in [-1, 1] per asset, and the weights are the softmax of `action_scale`
        times the scores. If None, an action is the weights, which are rescaled if they sum to more
        than 1, or to less than 1 where cash is not allowed.
    view : View, optional
        The observed features. The default is ``View()``.
    """

    def __init__(
        self,
        task: Task,
        split: Literal["train", "validation", "test"] = "train",
        episode_length: int | None = None,
        action_scale: float | None = 5.0,
        view: View | None = None,
    ) -> None:
        if split not in vars(task.splits):
            raise InputError(f"split is '{split}'; choose train, validation or test")
        self.task = task if split == "test" else task.without_test()
        self.rows: range = getattr(task.splits, split)
        if not self.rows:
            raise InputError("this task is for fitting, and has no test split")
        if episode_length is not None and not 0 < episode_length <= len(self.rows):
            raise InputError(
                f"episode_length is {episode_length}, but must be from 1 to the split's "
                f"{len(self.rows)} bars"
            )
        self.episode_length, self.action_scale = episode_length, action_scale
        self._features = (view or View()).compute_features(self.task).build_table()
        self._member = self.task.member.astype(float)
        self._dates = list(self.task.market.dates)
        asset_count = len(task.market.assets)
        size = (len(self._features[-1]) + 1) * asset_count
        self.observation_space = spaces.Box(-MAX_Z_SCORE, MAX_Z_SCORE, (size,), np.float32)
        self.action_space = spaces.Box(
            0 if action_scale is None else -1, 1, (asset_count,), np.float32
        )
        self._row = self._end_row = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if self.episode_length is None:
            self._row, self._end_row = self.rows.start, self.rows.stop
            self._holdings = np.zeros_like(self._member[0])
        else:
            last_start_row = self.rows.stop - self.episode_length
            self._row = int(self.np_random.integers(self.rows.start, last_start_row + 1))
            self._end_row = self._row + self.episode_length
            self._holdings = equal_weights(self._member[self._row])
        self._post_trade_weights = self._holdings
        return self._get_observation(self._holdings)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._row == self._end_row:
            raise InputError("no episode is under way: call reset()")
        bar, member = self.task.ledger[self._row], self._member[self._row]
        step = bar.step(self._holdings, self.weights(action, member), self._post_trade_weights)
        step_info = {
            "date": self._dates[self._row],
            "return": step.net_return,
            "turnover": step.turnover,
        }
        self._holdings, self._post_trade_weights = step.holdings, step.weights
        self._row += 1
        observation, info = self._get_observation(
            bar.trading.get_observed_holdings(step.weights, step.holdings)
        )
        reward = float(compute_excess_reward(step.net_return, bar.returns, member))
        return observation, reward, False, self._row == self._end_row, info | step_info

    def weights(self, action: np.ndarray, member: np.ndarray) -> np.ndarray:
        """Convert an `[assets]` action to weights over the investable assets in `member`."""
        action = np.asarray(action, float)
        if action.shape != member.shape or not np.isfinite(action).all():
            raise InputError(f"an action must be {len(member)} finite numbers, one for each asset")
        cash = self.task.trading.cash
        if self.action_scale is not None:
            return convert_scores_to_weights(action, member, self.action_scale, cash)
        if (action < 0).any():
            raise InputError("weights cannot be negative: portfolios are long only")
        weights = action * member
        if not (cash or weights.any()):
            return equal_weights(member)
        return weights / max(weights.sum(), 1.0 if cash else EPSILON)

    def _get_observation(self, holdings: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        # Nothing follows the market's last bar, so the observation after it repeats the last one.
        row = min(self._row, len(self._member) - 1)
        info = {"member": self.task.member[row].copy()}
        return build_observation(self._features, row, holdings), info
