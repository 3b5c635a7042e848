"""The tests under study. Each calls the product's code and gives 95% intervals for the gap."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from seedproof.stats import diebold_mariano, interval_estimates
from seedproof.stats.jackknife import JackknifeSample
from seedproof.stats.twoway import TwoWayTest

ALPHA = 0.05
BOOTSTRAP_DRAWS = 500


@dataclass(frozen=True)
class Sample:
    """A batch of replications of one cell."""

    returns: tuple[np.ndarray, np.ndarray]  # the agent's and the baseline's
    jackknife_samples: tuple[JackknifeSample, JackknifeSample]
    test: TwoWayTest


@dataclass(frozen=True)
class Procedure:
    statistic: str
    bounds: Callable[[Sample], np.ndarray]  # [replications, 2]
    slow: bool = False  # takes one replication at a time, so it gets fewer


def _make_symmetric_bounds(half_width, guard="fixed"):
    def compute_bounds(sample):
        test = replace(sample.test, guard=guard)
        return test.estimate[:, None] + np.outer(half_width(test, ALPHA), [-1, 1])

    return compute_bounds


def _compute_bootstrap_iqm_bounds(sample):
    agent, baseline = sample.jackknife_samples
    scores = agent.scores - baseline.scores.mean(-1, keepdims=True)
    results = (
        interval_estimates({"agent": row}, BOOTSTRAP_DRAWS, seed) for seed, row in enumerate(scores)
    )
    return np.array([result["agent"]["iqm"].bootstrap_interval for result in results])


def _compute_diebold_mariano_bounds(sample):
    """In standard errors: the true gap in mean return is 0 wherever a miss is counted."""
    agent, baseline = (returns.mean(1) for returns in sample.returns)
    statistics = np.array([diebold_mariano(row).statistic for row in agent - baseline])
    return statistics[:, None] + stdtrit(agent.shape[1] - 1, ALPHA / 2) * np.array([1, -1])


DEFAULT, DEFAULT_MEAN = "Two-way, Sharpe (default)", "Two-way, mean return"
FIXED, CAUTIOUS = "Two-way, Sharpe, fixed", "Two-way, Sharpe, cautious"
KNOWN_VARIANCE = "Known variance, Sharpe"
PROCEDURES = {
    DEFAULT: Procedure("sharpe", _make_symmetric_bounds(TwoWayTest.compute_half_width, "adaptive")),
    FIXED: Procedure("sharpe", _make_symmetric_bounds(TwoWayTest.compute_half_width)),
    CAUTIOUS: Procedure(
        "sharpe", _make_symmetric_bounds(TwoWayTest.compute_half_width, "cautious")
    ),
    DEFAULT_MEAN: Procedure(
        "mean", _make_symmetric_bounds(TwoWayTest.compute_half_width, "adaptive")
    ),
    "Seeds only, t": Procedure(
        "sharpe", _make_symmetric_bounds(TwoWayTest.compute_seed_half_width)
    ),
    "Seeds only, bootstrap IQM": Procedure("sharpe", _compute_bootstrap_iqm_bounds, slow=True),
    "Time only": Procedure("sharpe", _make_symmetric_bounds(TwoWayTest.compute_time_half_width)),
    "Diebold-Mariano, ensemble": Procedure("mean", _compute_diebold_mariano_bounds, slow=True),
}
