"""The candidate stocks of each decision, packed into slots to skip non-members."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedproof.agents.training.vec_env import gather_assets
from seedproof.harness.task import Task

PADDING_SCORE = -1e4
"""An empty slot's score: below every member's, but finite, so that gradients stay defined."""


class CandidateBatch(NamedTuple):
    """Each field is `[..., 1, slots]`, to broadcast over samples. Members fill the first slots."""

    asset_index: Tensor
    """The asset in each slot, without duplicates."""
    member: Tensor
    """False in an empty slot."""
    sector: Tensor
    """The market's sector code plus 1, or 0 if it is unknown."""

    def select_slots(self, slots: Tensor) -> "CandidateBatch":
        """Select the slots at `[..., samples, picks]` indices."""
        return CandidateBatch(*(gather_assets(item, slots) for item in self))

    def scatter_to_assets(self, values: Tensor, asset_count: int) -> Tensor:
        """Scatter `[..., slots]` values to `[..., assets]`, with 0 elsewhere."""
        dense = values.new_zeros(*values.shape[:-1], asset_count)
        return dense.scatter_(-1, self.asset_index.expand_as(values), values)


class CandidateTable:
    """The candidates of every date, in at least `slots` slots. Index it by a tensor of rows."""

    def __init__(self, task: Task, device: torch.device, slots: int) -> None:
        self.slot_count = max(slots, int(task.member.sum(1).max()))
        asset_index = np.argsort(~task.member, axis=1, kind="stable")[:, : self.slot_count]
        rest = (
            np.take_along_axis(item, asset_index, 1)
            for item in (task.member, get_lagged_sectors(task))
        )
        self._tensors = [
            torch.tensor(item, device=device)[:, None] for item in (asset_index, *rest)
        ]

    def __getitem__(self, rows: Tensor) -> CandidateBatch:
        asset_index, member, sector = (item[rows] for item in self._tensors)
        return CandidateBatch(asset_index, member, sector.long())


def get_lagged_sectors(task: Task) -> np.ndarray:
    """Return the `[dates, assets]` sectors known at each decision, coded as in `CandidateBatch`."""
    sectors = task.market.sectors
    return np.zeros(task.member.shape, np.int8) if sectors is None else task.seen(sectors + 1)
