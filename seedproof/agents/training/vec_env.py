"""The vectorised portfolio environment, for a block of seeds on one device.

All agents use these axis names: `seeds`; `steps` within an episode; `episodes`, which differ in
their start dates; `samples`, the portfolios that share an episode; and `assets`. Steps and episodes
flatten to `dates`. `rows` are indices into the market's dates.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from seedproof.agents.training.generator import BatchedGenerator
from seedproof.harness.features.observations import Observations
from seedproof.harness.ledger import Ledger
from seedproof.harness.rewards import compute_excess_reward
from seedproof.harness.task import Schedule, Task
from seedproof.harness.weighting import EPSILON, equal_weights


class Rollout(NamedTuple):
    observed_holdings: Tensor
    """`[seeds, steps + 1, episodes, samples, assets]` holdings observed at each decision."""
    action: Tensor
    """`[seeds, steps, episodes, samples, ...]`"""
    net_returns: Tensor
    """`[seeds, steps, episodes, samples]` simple returns after costs."""
    reward: Tensor
    """`[seeds, steps, episodes, samples]`"""


class PortfolioVecEnv:
    """Samples training episodes and simulates them for all seeds at once.

    Parameters
    ----------
    task : Task
        The market, splits and trading settings.
    observations : Observations
        The market features.
    seeds : list of int
        Each has an independent random generator.
    device : torch.device
        The device of all tensors.
    schedule : Schedule
        The rebalancing schedule, which sets the number of bars per step.
    shape : tuple of int
        `(steps, episodes, samples)` of a rollout. Steps are reduced to fit the training split.
    """

    def __init__(
        self,
        task: Task,
        observations: Observations,
        seeds: list[int],
        device: torch.device,
        schedule: Schedule,
        shape: tuple[int, int, int],
    ) -> None:
        self.task, self.device, self.schedule = task, device, schedule
        self.seeds, self.generator = seeds, BatchedGenerator(seeds, device)
        self._to_float_tensor = partial(torch.tensor, dtype=torch.float32, device=device)
        self.member = self._to_float_tensor(task.member)
        self.asset_count = len(task.market.assets)
        self.window, self.channel_count = observations.window, observations.bars.shape[1]
        self._feature_values, self._stride, self._offset = (
            torch.tensor(array, device=device) for array in observations.build_table()
        )
        self.feature_count = len(self._offset)
        self._observation_cache = self._feature_values, self._feature_values
        train_length = len(task.splits.train)
        self.bars_per_step = min(task.get_rebalance_interval(schedule), train_length // 2)
        self.decisions_per_year = task.market.periods_per_year / self.bars_per_step
        self.step_count = min(shape[0], train_length // self.bars_per_step - 1)
        self.episode_count, self.sample_count = shape[1:]
        self._return_moments = self.member.new_zeros(3, len(seeds))

    @cached_property
    def eval_ledger(self) -> Ledger:
        """The evaluation ledger: one row per bar, in double precision."""
        return self.task.ledger.map_arrays(partial(torch.tensor, device=self.device))

    @cached_property
    def train_ledger(self) -> Ledger:
        """The training ledger: each row compounds the bars until the next decision."""
        return Ledger.from_market(
            self.task.market, self.task.trading, self.bars_per_step
        ).map_arrays(self._to_float_tensor)

    def set_trade_limits(self, limit: np.ndarray) -> None:
        """Cap each weight change at the `[dates, assets]` limit, in training and evaluation."""
        self.train_ledger.trade_limit = self._to_float_tensor(limit)
        self.eval_ledger.trade_limit = self.eval_ledger.returns.new_tensor(limit)

    @property
    def rollout_size(self) -> int:
        return self.step_count * self.episode_count * self.sample_count

    def get_observations(self, rows: Tensor, features_first: bool = True) -> Tensor:
        """Return `[seeds, features, dates, assets]` for `[seeds, dates]` rows, or dates first."""
        # Cached, because the actor and the critics request the same rows consecutively.
        if rows is not self._observation_cache[0]:
            table_indices = rows[..., None] * self._stride + self._offset
            self._observation_cache = (
                rows,
                embedding(
                    table_indices.mT if features_first else table_indices, self._feature_values
                ),
            )
        return self._observation_cache[1]

    def get_member_mask(self, rows: Tensor) -> Tensor:
        """Return the `[..., 1, assets]` mask for `[...]` rows, which broadcasts over samples."""
        return embedding(rows[..., None], self.member)

    def sample_episodes(self, generator: BatchedGenerator | None = None) -> Tensor:
        """Sample `[seeds, steps + 1, episodes]` rows. The last step only bootstraps the value."""
        train_rows = self.task.splits.train
        last_start = train_rows.stop - self.step_count * self.bars_per_step
        starts = (generator or self.generator).integers(
            train_rows.start, last_start + 1, 1, self.episode_count
        )
        steps = torch.arange(self.step_count + 1, device=self.device)
        return starts + self.bars_per_step * steps[:, None]

    def collect_rollout(
        self, rows: Tensor, select_action: Callable[[int, Tensor], tuple[Tensor, Tensor]]
    ) -> Rollout:
        """Simulate the episodes at `rows`, starting from equal weights.

        `select_action(step, holdings)` returns an action and its target weights.
        """
        bars, member = self.train_ledger[rows[:, :-1, :, None]], self.get_member_mask(rows[:, :-1])
        holdings = equal_weights(member[:, 0]).expand(-1, -1, self.sample_count, -1)
        observed, history, post_trade_weights = [holdings], [], holdings
        for index, bar in enumerate(bars.unstack(1)):
            action, target = select_action(index, observed[-1])
            weights = bar.execute_trades(holdings, target)
            gross, drifted = bar.apply_returns(weights)
            history.append(
                (
                    action,
                    bars.trading.get_turnover_reference(post_trade_weights, holdings),
                    weights,
                    gross,
                )
            )
            post_trade_weights, holdings = weights, drifted
            observed.append(bars.trading.get_observed_holdings(weights, holdings))
        # Transaction costs do not affect decisions, so they are applied to all steps at once.
        action, *cost_inputs = (torch.stack(column, 1) for column in zip(*history, strict=True))
        net_returns = bars.apply_costs(*cost_inputs)[0]
        self._update_return_moments(net_returns)
        return Rollout(
            torch.stack(observed, 1),
            action,
            net_returns,
            compute_excess_reward(net_returns, bars.returns, member),
        )

    def compute_net_returns(self, rows: Tensor, asset_indices: Tensor, targets: Tensor) -> Tensor:
        """Compute the net returns of holdings-independent targets, without a loop over steps.

        `rows` is `[seeds, steps, episodes]`. `targets` is `[seeds, steps, episodes, samples,
        slots]` weights of `asset_indices`, which samples may share. Episodes start in cash. A
        position locked by a trading halt is approximated by the previous target.
        """
        bars, previous_indices = self.train_ledger[rows[..., None]], _shift_one_step(asset_indices)

        def carry_weights(weights: Tensor) -> Tensor:
            """Return the previous step's weights in the current slots, then in the exited slots."""
            current, previous = (
                asset_indices.expand_as(weights),
                previous_indices.expand_as(weights),
            )
            dense = weights.new_zeros(*weights.shape[:-1], self.asset_count)
            retained = dense.scatter_(-1, previous, _shift_one_step(weights)).gather(-1, current)
            return torch.cat([retained, dense.scatter_(-1, current, 0.0).gather(-1, previous)], -1)

        holdings = carry_weights(_select_assets(bars, asset_indices).apply_returns(targets)[1])
        post_trade_weights = (
            carry_weights(targets) if bars.trading.turnover == "undrifted" else None
        )
        combined = _select_assets(bars, torch.cat([asset_indices, previous_indices], -1))
        padded_targets = torch.cat([targets, torch.zeros_like(targets)], -1)
        net_returns = combined.step(holdings, padded_targets, post_trade_weights).net_return
        self._update_return_moments(net_returns)
        return net_returns

    def _update_return_moments(self, net_returns: Tensor) -> None:
        net_returns = net_returns.detach().flatten(1)
        sums = [torch.ones_like(net_returns).sum(1), net_returns.sum(1), (net_returns**2).sum(1)]
        self._return_moments = self._return_moments + torch.stack(sums)

    def pop_train_sharpe(self) -> Tensor:
        """Return and reset the `[seeds]` annualised Sharpe ratio of the training returns."""
        mean, square = self._return_moments[1:] / self._return_moments[0]
        self._return_moments = torch.zeros_like(self._return_moments)
        return self.decisions_per_year**0.5 * mean / (square - mean**2).clamp(min=EPSILON).sqrt()


def _shift_one_step(values: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(values[:, :1]), values[:, :-1]], 1)


def _select_assets(bars: Ledger, asset_indices: Tensor) -> Ledger:
    """Restrict `bars` to `asset_indices`, leaving the single-column cash return unchanged."""
    return bars.map_arrays(
        lambda item: item if item.shape[-1] == 1 else gather_assets(item, asset_indices)
    )


def gather_assets(values: Tensor, indices: Tensor) -> Tensor:
    """Gather `[..., samples, picks]` indices from `[..., 1, assets]` values."""
    return values.gather(-1, indices.flatten(-2).unsqueeze(-2)).view(indices.shape)


def gather_dates(values: Tensor, indices: Tensor) -> Tensor:
    """Gather each seed's `[seeds, picks]` indices from `[seeds, dates, ...]` values."""
    seeds, dates, *rest = values.shape
    starts = torch.arange(0, seeds * dates, dates, device=values.device)[:, None]
    return values.flatten(0, 1).index_select(0, (starts + indices).flatten()).view(seeds, -1, *rest)
