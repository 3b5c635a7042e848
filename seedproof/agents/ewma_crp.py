"""A constant rebalanced portfolio whose target is the minimum-variance one."""

import numpy as np
from pydantic import Field
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from seedproof.agents.base import Rule
from seedproof.harness.task import Schedule, Task
from seedproof.harness.weighting import equal_weights

MIN_HISTORY_BARS = 20
"""An asset with fewer recent returns is excluded, because its variance is underestimated."""


class EwmaCRP(Rule):
    """Long-only minimum variance on a shrunk EWMA covariance, rebalanced on a fixed schedule."""

    kind = "rule"

    rebalance: Schedule = "month"
    decay: float = Field(0.94, gt=0, lt=1)
    """Weight of each bar relative to the next."""
    shrinkage: float = Field(0.2, ge=1e-6, le=1)
    """Share of the covariance that is replaced by the average variance times the identity."""

    def targets(self, task: Task, rows: list[int], seed: int) -> np.ndarray:
        returns, priced = task.seen(task.market.returns), task.seen(task.market.priced)
        window_bars = max(MIN_HISTORY_BARS, int(np.log(1e-6) / np.log(self.decay)))
        targets = equal_weights(task.member[rows])
        for target, row in zip(targets, rows, strict=True):
            recent = slice(max(0, row + 1 - window_bars), row + 1)
            usable = task.member[row] & (priced[recent].sum(0) >= MIN_HISTORY_BARS)
            if usable.any():
                sample = compute_ewma_covariance(
                    returns[recent, usable], priced[recent, usable], self.decay
                )
                target[:] = 0
                target[usable] = solve_minimum_variance(shrink_covariance(sample, self.shrinkage))
        return targets


def compute_ewma_covariance(returns: np.ndarray, priced: np.ndarray, decay: float) -> np.ndarray:
    """Compute the zero-mean `[assets, assets]` covariance of `[dates, assets]` returns."""
    weights = decay ** np.arange(len(returns))[::-1, None]
    scaled = returns * np.sqrt(weights / (weights * priced).sum(0))
    return scaled.T @ scaled


def shrink_covariance(covariance: np.ndarray, share: float) -> np.ndarray:
    """Shrink `covariance` by `share` towards the mean variance times the identity."""
    average = covariance.diagonal().mean() or 1.0
    return (1 - share) * covariance + share * average * np.eye(len(covariance))


def solve_minimum_variance(covariance: np.ndarray) -> np.ndarray:
    """Long-only weights that sum to 1.

    They are proportional to the x >= 0 that minimises x'Cx - 2 sum(x), a least-squares problem.
    """
    cholesky_factor = cholesky(covariance)
    x, _ = nnls(
        cholesky_factor, solve_triangular(cholesky_factor, np.ones(len(cholesky_factor)), trans="T")
    )
    return x / x.sum()
