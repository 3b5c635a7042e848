"""The replay buffer. An entry is one date with all its samples, and stores only its row index."""

from typing import NamedTuple

import torch
from torch import Tensor

from seedproof.agents.training.generator import BatchedGenerator
from seedproof.agents.training.vec_env import Rollout, gather_dates


class TransitionBatch(NamedTuple):
    rows: Tensor
    """`[seeds, dates]`"""
    holdings: Tensor
    """`[seeds, dates, samples, assets]`"""
    weights: Tensor
    """`[seeds, dates, samples, assets]`"""
    reward: Tensor
    """`[seeds, dates, samples]`"""
    next_holdings: Tensor
    """`[seeds, dates, samples, assets]`"""

    @classmethod
    def from_rollout(cls, rows: Tensor, rollout: Rollout) -> "TransitionBatch":
        parts = (
            rows[:, :-1],
            rollout.observed_holdings[:, :-1],
            rollout.action,
            rollout.reward,
            rollout.observed_holdings[:, 1:],
        )
        return cls(*(part.flatten(1, 2) for part in parts))


class PrioritizedReplayBuffer:
    """A ring buffer sampled with priority |TD error| ** `exponent` (Schaul et al., 2016).

    An exponent of 0 gives uniform replay.
    """

    def __init__(self, generator: BatchedGenerator, capacity: int, exponent: float) -> None:
        self._generator, self._capacity, self._priority_exponent = generator, capacity, exponent
        self._columns: list[Tensor] = []
        self._priority = torch.ones(len(generator), capacity, device=generator.device)
        self._added_count = 0

    def __len__(self) -> int:
        return min(self._added_count, self._capacity)

    def add_transitions(self, transitions: TransitionBatch) -> None:
        """Insert `transitions` with the current maximum priority, so that they are soon sampled."""
        if not self._columns:
            self._columns = [x.new_empty(len(x), self._capacity, *x.shape[2:]) for x in transitions]
        count = min(transitions.rows.shape[1], self._capacity)
        indices = (
            self._added_count + torch.arange(count, device=self._generator.device)
        ) % self._capacity
        for column, values in zip(self._columns, transitions, strict=True):
            column[:, indices] = values[:, -count:]
        self._priority[:, indices] = self._priority[:, : max(len(self), 1)].amax(1, keepdim=True)
        self._added_count += count

    def sample_batch(
        self, count: int, importance_exponent: float
    ) -> tuple[Tensor, TransitionBatch, Tensor]:
        """Sample `[seeds, count]` indices, their transitions, and importance weights up to 1."""
        indices = self._generator.choice(self._priority[:, : len(self)], count)
        importance = self._priority.gather(1, indices) ** -importance_exponent
        entries = TransitionBatch(*(gather_dates(column, indices) for column in self._columns))
        return indices, entries, importance / importance.amax(1, keepdim=True)

    def update_priorities(self, indices: Tensor, td_error: Tensor) -> None:
        # A duplicate index gets the larger value, so the result is independent of write order.
        priority = (td_error + 1e-3) ** self._priority_exponent
        self._priority.scatter_reduce_(1, indices, priority, "amax", include_self=False)
