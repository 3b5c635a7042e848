"""Detection of idle, ruined and duplicate runs on one side of a comparison."""

from dataclasses import dataclass

import numpy as np

from seedproof.stats.metrics import (
    Floats,
    RiskFree,
    check_returns,
    compute_excess_returns,
    volatility,
)


@dataclass(frozen=True)
class Runs:
    """The run count of one side of a comparison, and the row indices of its anomalous runs."""

    count: int
    """The number of runs."""
    idle: tuple[int, ...]
    """Runs whose returns or excess returns are constant, as when holding only cash."""
    ruined: tuple[int, ...]
    """Runs with a return of -100% or less in some period."""
    copies: tuple[int, ...]
    """Runs that duplicate an earlier run exactly."""

    @classmethod
    def from_returns(cls, returns: Floats, risk_free: RiskFree = 0.0) -> "Runs":
        """Inspect returns of shape (n_seeds, n_periods). Cash may earn 0 or `risk_free`."""
        excess = compute_excess_returns(returns, periods_per_year=1, risk_free=risk_free)
        returns = np.atleast_2d(check_returns(returns))
        variants = returns, np.atleast_2d(excess)
        idle = np.any([volatility(each, periods_per_year=1) == 0 for each in variants], axis=0)
        # Seeds that all end in cash agree without being copies of each other.
        copies = ~idle
        first: dict[bytes, int] = {}
        for row, run in enumerate(returns):
            first.setdefault((run + 0.0).tobytes(), row)  # The sum turns -0.0 into 0.0.
        copies[list(first.values())] = False
        ruined = returns.min(-1) <= -1
        return cls(
            len(returns), *(tuple(np.flatnonzero(m).tolist()) for m in (idle, ruined, copies))
        )

    @property
    def independent(self) -> int:
        """The number of runs that are not duplicates."""
        return self.count - len(self.copies)

    def format_notes(self, side: str, scored_by_sharpe: bool) -> list[str]:
        """Return one sentence for each kind of anomalous run."""
        idle = "never varied, as when holding only cash"
        findings = (
            (self.idle, f"{idle}, and scored a Sharpe ratio of 0" if scored_by_sharpe else idle),
            (self.ruined, "lost everything"),
            (self.copies, "duplicated another run exactly and did not count as independent"),
        )
        return [
            f"{len(rows)} of the {side}'s {self.count} runs {finding}."
            if self.count > 1
            else f"The {side}'s run {finding}."
            for rows, finding in findings
            if rows
        ]
