"""A non-inferiority test of a retrained agent, over seeds on fixed data.

Runs are paired by seed. That is valid however far two runs of one seed diverge, and needs few seeds
where they stay close, as after a change of CPU. Under a harmless change the differences are
symmetric about zero even if the scores are skewed, which suits a t interval.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import nctdtrit, ndtri

from seedproof.stats.arguments import check_finite, check_positive, check_positive_int
from seedproof.stats.comparison import MIN_SEEDS
from seedproof.stats.labels import align_labels
from seedproof.stats.student import compute_t_quantile

NonInferiorityVerdict = Literal["pass", "regression", "cannot tell"]

# A first test and a rerun are two opportunities for error, and the first sizes the second.
# At this one-sided level, both together stay within 5%.
ALPHA = 0.02
# Planned above the stated 80%, since a small pilot sample tends to miss rare failed seeds.
POWER = 0.95
# Scores this close, as a share of the margin, differ by floating-point noise alone.
RELATIVE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class NonInferiority:
    """The result of `non_inferiority`."""

    verdict: NonInferiorityVerdict
    """"pass", "regression" or "cannot tell"."""
    estimate: float
    """The new mean score minus the old."""
    interval: tuple[float, float] | None = None
    """The 96% interval over seeds. None for identical scores and for a single run."""
    identical: bool = False
    """Whether the scores differ only by floating-point noise."""
    seeds_needed: int | None = None
    """The seeds on each side that would resolve a "cannot tell"."""


def non_inferiority(
    old: ArrayLike, new: ArrayLike, *, margin: float, deterministic: bool = False, agents: int = 1
) -> NonInferiority:
    """Test whether a change lowered an agent's score by more than a margin.

    This is a paired t test for non-inferiority (Blackwelder, 1982). It passes if the interval
    excludes a drop of `margin`, and finds a regression if the estimated drop exceeds the margin and
    is significant. Prefer it to `compare` to check a code change on fixed data.

    Parameters
    ----------
    old : array-like of shape (n_seeds,)
        Scores before the change. Higher is better.
    new : array-like of shape (n_seeds,)
        Scores of the same seeds after the change.
    margin : float
        The largest acceptable drop.
    deterministic : bool
        Whether the agent has no seed, so that its one score is exact.
    agents : int
        The number of agents tested together, for a Bonferroni correction of regressions and of
        `seeds_needed`. A pass needs no correction, because every agent must pass.

    Returns
    -------
    NonInferiority
    """
    new = align_labels(new, old, ("new", "old"))
    before, after = check_finite(old, "old", "seeds"), check_finite(new, "new", "seeds")
    check_positive(margin, "margin")
    check_positive_int(agents, "agents")
    if len(before) != len(after):
        raise ValueError(f"old has {len(before)} seeds and new has {len(after)}; they must pair up")
    change = after - before
    seeds, estimate = len(change), float(change.mean())
    if np.abs(change).max() <= RELATIVE_TOLERANCE * margin:
        return NonInferiority("pass", estimate, identical=True)
    if deterministic:
        return NonInferiority("pass" if estimate > -margin else "regression", estimate)
    if seeds == 1:
        return NonInferiority("cannot tell", estimate, seeds_needed=MIN_SEEDS)

    sd = float(change.std(ddof=1))
    half_width, joint_half_width = (
        float(compute_t_quantile(seeds - 1, alpha)) * sd / math.sqrt(seeds)
        for alpha in (ALPHA, ALPHA / agents)
    )
    interval = (estimate - half_width, estimate + half_width)
    if interval[0] > -margin:
        return NonInferiority("pass", estimate, interval)
    if estimate <= -margin and estimate + joint_half_width < 0:
        return NonInferiority("regression", estimate, interval)
    needed = _estimate_required_seeds(sd / margin, seeds, agents)
    return NonInferiority("cannot tell", estimate, interval, seeds_needed=needed)


def _estimate_required_seeds(relative_sd: float, pilot_seeds: int, agents: int) -> int:
    """Estimate the seeds at which a harmless change passes, given the SD over the margin.

    With n = (c * relative_sd)^2 it passes when (Z + z) / (estimated SD / true SD) < c. That ratio
    is a noncentral t, so its quantile allows for the pilot sample's own error.
    """
    z = ndtri(1 - ALPHA)
    all_must_pass = ndtri(1 - (1 - POWER) / agents) - ndtri(POWER)
    c = nctdtrit(pilot_seeds - 1, z, POWER) + all_must_pass
    planned = (c * relative_sd) ** 2 + z**2 / 2  # The last term corrects z to t.
    # If the pilot should have sufficed, the true change is near the margin: add at least 50%.
    return math.ceil(max(planned, 1.5 * pilot_seeds, MIN_SEEDS))
