"""Settings that stock-selection agents share: K, the schedule, and position and sector caps."""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field, PositiveInt

from seedproof.agents.base import Agent
from seedproof.agents.topk_ppo.candidates import get_lagged_sectors
from seedproof.agents.topk_ppo.sampling import SectorQuota
from seedproof.agents.topk_ppo.weights import WeightCaps
from seedproof.errors import InputError
from seedproof.harness.ledger import Ledger
from seedproof.harness.task import Schedule, Task

CAP_TOLERANCE = 1e-9
"""0.29 x 100 is just under 29 in floating point."""


class StockSelectionAgent(Agent):
    """An agent that holds K stocks."""

    rebalance: Schedule = "quarter"
    k: PositiveInt | None = None
    """Stocks held. By default a quarter of the median number of members, and at most 60."""
    position_cap: float | None = Field(None, gt=0, le=1)
    """The largest share of the portfolio that a decision may put in one stock."""
    sector_cap: float | None = Field(None, gt=0, le=1)
    """The largest share in one sector. Stocks with an unknown sector form one extra sector."""

    def resolve_k(self, task: Task) -> int:
        median_members = np.median(task.member[task.splits.train].sum(1))
        return self.k or int(np.clip(round(median_members / 4), 1, 60))

    def get_weight_caps(self, task: Task) -> WeightCaps:
        sectors = task.market.sectors
        count = 1 if sectors is None else int(sectors.max()) + 2
        return WeightCaps(self.position_cap, self.sector_cap, count)

    def get_sector_quota(self, task: Task) -> SectorQuota | None:
        """Return the most picks per sector for which equal weights satisfy `sector_cap`."""
        if self.sector_cap is None:
            return None
        return SectorQuota(
            math.floor(self.sector_cap * self.resolve_k(task) + CAP_TOLERANCE),
            self.get_weight_caps(task).sector_count,
        )

    def make_capped_ledger(self, ledger: Ledger) -> Ledger:
        """Stop the ledger from redistributing an unpriced stock's weight, which breaks a cap."""
        return replace(ledger, capped=bool(self._format_caps()))

    def compute_investable_share(self, task: Task, members: np.ndarray) -> np.ndarray:
        """Compute the `[dates]` investable share under the caps, from `[dates, sectors]` counts."""
        k, quota = self.resolve_k(task), self.get_sector_quota(task)
        picks = (members if quota is None else members.clip(max=quota.max_picks)).sum(1).clip(max=k)
        return picks * min(self.position_cap or 1.0, 1.0 if quota is None else 1 / k)

    def validate_task(self, task: Task) -> None:
        max_members = task.member[task.splits.train].sum(1).max()
        if self.resolve_k(task) > max_members:
            raise InputError(
                f"k is {self.k}, but the market has only {max_members} assets to pick from. "
                f"Set k to at most {max_members}."
            )
        if self.sector_cap is not None and task.market.sectors is None:
            raise InputError(
                f"sector_cap: {self.sector_cap:g} needs data.sectors, which is not set. "
                "Set data.sectors to a file, or remove sector_cap."
            )
        if self._format_caps():
            self._check_caps_feasible(task)

    def describe_holdings(self, task: Task) -> str:
        return f"K is {self.resolve_k(task)}."

    def get_notes(self, task: Task) -> list[str]:
        caps = self._format_caps()
        return [self.describe_holdings(task), *[f"Its decisions keep to {caps}."] * bool(caps)]

    def _check_caps_feasible(self, task: Task) -> None:
        rows = slice(task.splits.train.start, task.splits.test.stop)
        member, sectors = task.member[rows], get_lagged_sectors(task)[rows]
        sector_codes = range(self.get_weight_caps(task).sector_count)
        members = np.stack([(member & (sectors == item)).sum(1) for item in sector_codes], 1)
        investable = self.compute_investable_share(task, members)
        for row in np.flatnonzero(member.any(1) & (investable < 1 - CAP_TOLERANCE))[:1].tolist():
            raise InputError(
                f"{self._format_caps()} cannot be met: on {task.market.dates[rows][row]:%Y-%m-%d}, "
                f"with {member[row].sum()} members in {np.count_nonzero(members[row])} sector(s) "
                f"and k = {self.resolve_k(task)}, only {investable[row]:.1%} of the portfolio "
                "could be invested. Raise position_cap or sector_cap, or change k."
            )

    def _format_caps(self) -> str:
        caps = {"position_cap": self.position_cap, "sector_cap": self.sector_cap}
        return " and ".join(f"{name} {cap:g}" for name, cap in caps.items() if cap is not None)
