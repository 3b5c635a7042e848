"""Sample efficiency: the episodes needed to reach 80% of the best reward.

Rewards may be negative, so the 80% is of the gain since the first checkpoint.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from seedproof.stats.arguments import check_finite, compute_tolerance
from seedproof.stats.comparison import Interval
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import DEFAULT_CONFIDENCE, DEFAULT_REPS, iter_chunk_sizes
from seedproof.stats.student import compute_t_critical

TARGET_FRACTION = 0.8
MIN_CHECKPOINTS, MIN_CURVE_SEEDS = 4, 2
LATE_GAIN_THRESHOLD = 0.1
"""A curve is still rising if its last quarter exceeds the previous one by this share of its gain.

For a straight line, the share is above 0.25.
"""


class Rewards(NamedTuple):
    """One agent's training rewards, the input of `episodes_to_target` and `speedup`."""

    episodes: ArrayLike
    """Cumulative episodes at each checkpoint, ascending, of shape (n_checkpoints,)."""
    rewards: ArrayLike
    """Mean reward since the previous checkpoint, of shape (n_seeds, n_checkpoints)."""


@dataclass(frozen=True)
class Efficiency:
    """The result of `episodes_to_target`. Infinity means not within the training budget."""

    start: float
    """The mean reward over seeds at the first checkpoint."""
    best: float
    """The mean over seeds of their best rewards."""
    improved: tuple[bool, ...]
    """Whether each seed's mean reward in the second half exceeds its first checkpoint's."""
    improves: bool
    """Whether the mean improvement is significant. If not, the last three fields are None."""
    still_rising: bool
    """Whether the reward is still rising, in which case the interval has no upper bound."""
    runs: Floats | None
    """Each seed's episodes to the target, of shape (n_seeds,)."""
    estimate: float | None
    """The median of `runs`."""
    interval: Interval | None
    """The bootstrap interval over seeds."""


@dataclass(frozen=True)
class Speedup:
    """The result of `speedup`."""

    episodes: float
    """The training budget that both agents had."""
    estimate: float | None
    """The episodes that `b` needs, divided by those that `a` needs. None if undefined."""
    interval: Interval | None
    """The bootstrap interval over seeds. None if either agent does not improve."""


def episodes_to_target(
    curves: Rewards,
    *,
    reps: int = DEFAULT_REPS,
    seed: int = 0,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Efficiency:
    """Estimate the episodes that the median seed needs for 80% of the best reward gain.

    Each curve is first fitted by isotonic regression, so that one noisy checkpoint cannot reach the
    target. Its best reward is the fit's mean over the last quarter. The bootstrap over seeds also
    resamples the target. To compare two agents, use `speedup`.

    Parameters
    ----------
    curves : Rewards
        At least 2 seeds and 4 checkpoints.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    confidence : float
        Confidence level.

    Returns
    -------
    Efficiency
    """
    return _estimate_efficiency(
        *_check_curves(curves), reps, np.random.default_rng(seed), confidence
    )[0]


def speedup(
    a: Rewards,
    b: Rewards,
    *,
    reps: int = DEFAULT_REPS,
    seed: int = 0,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Speedup:
    """Estimate the ratio of two agents' `episodes_to_target`, each to its own target.

    Both are truncated to the smaller budget, because a longer run reaches a higher best reward and
    so appears slower.

    Parameters
    ----------
    a : Rewards
        The agent's training rewards.
    b : Rewards
        The reference agent's training rewards.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    confidence : float
        Confidence level.

    Returns
    -------
    Speedup
        Above 1 if `a` learns faster.
    """
    rng, checked_curves = np.random.default_rng(seed), (_check_curves(a), _check_curves(b))
    budget = min(episodes[-1] for episodes, _ in checked_curves)
    measured = []
    for episodes, rewards in checked_curves:
        # Budgets are rounded up to whole rollouts, so a checkpoint counts by its middle.
        is_in_budget = _compute_midpoints(episodes) <= budget
        shorter = _check_curves(Rewards(episodes[is_in_budget], rewards[:, is_in_budget]))
        measured.append(_estimate_efficiency(*shorter, reps, rng, confidence))
    (result_a, draws_a), (result_b, draws_b) = measured
    if result_a.estimate is None or result_b.estimate is None:
        return Speedup(float(budget), None, None)
    with np.errstate(invalid="ignore"):
        estimate, ratios = np.divide(result_b.estimate, result_a.estimate), draws_b / draws_a
    # If neither reaches its target, the ratio is unbounded on both sides.
    is_undefined = np.isnan(ratios)
    low = (
        0.0
        if result_a.still_rising
        else _compute_percentile_interval(np.where(is_undefined, 0, ratios), confidence)[0]
    )
    high = (
        np.inf
        if result_b.still_rising
        else _compute_percentile_interval(np.where(is_undefined, np.inf, ratios), confidence)[1]
    )
    return Speedup(float(budget), float(estimate) if 0 < estimate < np.inf else None, (low, high))


def _check_curves(curves: Rewards) -> tuple[Floats, Floats]:
    episodes = check_finite(curves.episodes, "episodes", "checkpoints")
    rewards = check_finite(curves.rewards, "rewards", "seeds", "checkpoints")
    seeds, checkpoints = rewards.shape
    if len(episodes) != checkpoints or (np.diff(episodes, prepend=0) <= 0).any():
        raise ValueError("episodes must rise from above 0, with one for each checkpoint")
    if seeds < MIN_CURVE_SEEDS or checkpoints < MIN_CHECKPOINTS:
        raise ValueError(
            f"it needs {MIN_CURVE_SEEDS} seeds and {MIN_CHECKPOINTS} checkpoints, and there are "
            f"{seeds} and {checkpoints}"
        )
    return episodes, rewards


def _estimate_efficiency(
    episodes: Floats, rewards: Floats, reps: int, rng: np.random.Generator, confidence: float
) -> tuple[Efficiency, Floats]:
    """Return the result and the bootstrap medians `[reps]`."""
    seeds, checkpoints = rewards.shape
    monotone_curves = np.array([isotonic_regression(curve).x for curve in rewards])
    # A monotone fit follows a noisy last point upwards, so its end value is biased.
    quarter = round(checkpoints / 4)
    bests = monotone_curves[:, -quarter:].mean(1)
    start, best = float(rewards[:, 0].mean()), float(bests.mean())
    gains = rewards[:, checkpoints // 2 :].mean(1) - rewards[:, 0] - compute_tolerance(rewards)
    improved = tuple((gains > 0).tolist())
    if not _is_mean_positive(gains, confidence):
        return Efficiency(start, best, improved, False, False, None, None, None), np.empty(0)

    late = rewards[:, -quarter:].mean(1) - rewards[:, -2 * quarter : -quarter].mean(1)
    still_rising = bool(late.mean() > LATE_GAIN_THRESHOLD * (best - start)) and _is_mean_positive(
        late, confidence
    )
    goals = (1 - TARGET_FRACTION) * rewards[:, 0] + TARGET_FRACTION * bests

    def compute_crossings(seed_indices: np.ndarray) -> Floats:
        """Return the episodes `[resamples, seeds]` to each resample's own target."""
        midpoints, targets = _compute_midpoints(episodes), goals[seed_indices].mean(1)
        crossings = np.column_stack(
            [_find_crossings(midpoints, curve, targets) for curve in monotone_curves]
        )
        return np.take_along_axis(crossings, seed_indices, 1)

    runs = compute_crossings(np.arange(seeds)[None])[0]
    resamples = (rng.integers(seeds, size=(size, seeds)) for size in iter_chunk_sizes(reps, seeds))
    medians = np.concatenate(
        [np.median(compute_crossings(seed_indices), axis=1) for seed_indices in resamples]
    )
    low, high = _compute_percentile_interval(medians, confidence)
    interval = low, np.inf if still_rising else high
    result = Efficiency(start, best, improved, True, still_rising, runs, np.median(runs), interval)
    return result, medians


def _compute_midpoints(episodes: Floats) -> Floats:
    """Return the midpoints between checkpoints, since each reward is a mean over that span."""
    return episodes - np.diff(episodes, prepend=0) / 2


def _find_crossings(midpoints: Floats, curve: Floats, targets: Floats) -> Floats:
    """Find where a non-decreasing, linearly interpolated curve first reaches each target."""
    after = np.searchsorted(curve, targets).clip(1, len(curve) - 1)
    step = np.diff(curve)[after - 1]
    fraction = ((targets - curve[after - 1]) / np.where(step > 0, step, np.inf)).clip(0)
    return np.where(
        targets > curve[-1], np.inf, midpoints[after - 1] + fraction * np.diff(midpoints)[after - 1]
    )


def _is_mean_positive(values: Floats, confidence: float) -> bool:
    """Whether the t interval of the mean lies above zero."""
    critical = compute_t_critical(len(values) - 1, confidence)
    return bool(values.mean() > critical * values.std(ddof=1) / np.sqrt(len(values)))


def _compute_percentile_interval(draws: Floats, confidence: float) -> Interval:
    """Return the central interval without interpolation, since draws may be infinite."""
    ordered = np.sort(draws)
    outside = int(len(draws) * (1 - confidence) / 2)
    return float(ordered[outside]), float(ordered[-1 - outside])
