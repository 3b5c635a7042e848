"""rliable's comparisons of whole distributions: probability of improvement and profiles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import check_finite
from seedproof.stats.labels import split_named_tasks
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import (
    DEFAULT_CONFIDENCE,
    DEFAULT_REPS,
    Estimate,
    Scores,
    collect_tail_draws,
    count_independent_runs,
    iter_chunk_sizes,
    make_identity_counts,
    make_proportion_estimate,
    require_runs,
    resample_tasks,
    split_by_task,
)

_MAX_MATRIX_RUNS = 200


@dataclass(frozen=True)
class Profile:
    """One agent's performance profile."""

    thresholds: tuple[float, ...]
    """The score thresholds."""
    shares: tuple[Estimate, ...]
    """The fraction of runs above each threshold, with a pointwise interval."""


def probability_of_improvement(
    x: Scores,
    y: Scores,
    reps: int = DEFAULT_REPS,
    seed: int = 0,
    *,
    together: bool = False,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Estimate:
    """Estimate the probability that a run of `x` beats a run of `y` on a random task.

    This is the Mann-Whitney statistic of Agarwal et al. (2021); a tie counts half. It measures how
    often `x` wins. For the size of the difference, use `interval_estimates`.

    Parameters
    ----------
    x : array-like or mapping
        One agent's scores, in any form that `interval_estimates` accepts.
    y : array-like or mapping
        The other agent's scores on the same tasks. One side may have a single run per task.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    together : bool
        Resample whole rows, as in `interval_estimates`.
    confidence : float
        Confidence level.

    Returns
    -------
    Estimate
        The two sides are resampled independently.
    """
    x, y = split_named_tasks(x), split_named_tasks(y)
    if isinstance(x, Mapping) and isinstance(y, Mapping):
        if unmatched := x.keys() ^ y.keys():
            raise ValueError(f"only one of x and y has the tasks {sorted(unmatched, key=str)}")
        y = {task: y[task] for task in x}
    xs, ys = split_by_task(x, "x"), split_by_task(y, "y")
    if len(xs) != len(ys):
        raise ValueError(f"x has {len(xs)} tasks and y has {len(ys)}")
    sides = {"x": xs, "y": ys}
    seeded = {name: side for name, side in sides.items() if max(map(len, side)) > 1} or sides
    for name, side in seeded.items():
        require_runs(side, name)

    def compute_probability(x_counts: Iterable[Floats], y_counts: Iterable[Floats]) -> Floats:
        return np.sum(list(map(_compute_win_rate, xs, ys, x_counts, y_counts)), axis=0) / len(xs)

    rng = np.random.default_rng(seed)
    draws = [
        compute_probability(
            resample_tasks(xs, size, rng, together), resample_tasks(ys, size, rng, together)
        )
        for size in iter_chunk_sizes(reps, max(map(len, xs + ys)) + len(xs))
    ]
    runs = min(count_independent_runs(side, together) for side in seeded.values())
    point = compute_probability(make_identity_counts(xs), make_identity_counts(ys))[0]
    return make_proportion_estimate(point, np.concatenate(draws), runs, confidence)


def performance_profiles(
    scores: Mapping[str, Scores],
    thresholds: ArrayLike,
    reps: int = DEFAULT_REPS,
    seed: int = 0,
    *,
    task_means: bool = False,
    together: bool = False,
    confidence: float = DEFAULT_CONFIDENCE,
) -> dict[str, Profile]:
    """Estimate the fraction of runs that score above each threshold (Agarwal et al., 2021).

    Prefer it to a single aggregate where scores are bimodal or heavy-tailed.

    Parameters
    ----------
    scores : mapping of str to array-like
        As in `interval_estimates`.
    thresholds : array-like of shape (n_thresholds,)
        A score counts if it is strictly greater.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    task_means : bool
        Count tasks by their mean score instead of runs (rliable's average-score distribution).
    together : bool
        Resample whole rows, as in `interval_estimates`.
    confidence : float
        Confidence level.

    Returns
    -------
    dict of str to Profile
        By agent.
    """
    levels = check_finite(thresholds, "thresholds", "points")

    def compute_shares(tasks: list[Floats], counts: Iterable[Floats]) -> Floats:
        total = np.zeros(())
        for runs, task_counts in zip(tasks, counts, strict=True):
            if task_means:
                total = total + (runs @ task_counts / len(runs) > levels[:, None])
            else:
                total = total + _count_above(runs, task_counts, levels) / len(runs)
        return total / len(tasks)

    profiles = {}
    for name, table in scores.items():
        tasks = split_by_task(table, name)
        require_runs(tasks, name)
        rng = np.random.default_rng(seed)
        sizes = iter_chunk_sizes(reps, max(map(len, tasks)) + len(levels))
        chunks = (
            compute_shares(tasks, resample_tasks(tasks, size, rng, together)) for size in sizes
        )
        draws = collect_tail_draws(chunks, reps, confidence)
        runs = count_independent_runs(tasks, together)
        estimates = [
            make_proportion_estimate(point, row, runs, confidence)
            for point, row in zip(
                compute_shares(tasks, make_identity_counts(tasks))[:, 0], draws, strict=True
            )
        ]
        profiles[name] = Profile(tuple(levels.tolist()), tuple(estimates))
    return profiles


def _count_above(runs: Floats, counts: Floats, levels: Floats) -> Floats:
    """Count each resample's runs above each level, as `[levels, reps]`."""
    if len(runs) <= _MAX_MATRIX_RUNS:
        return (runs > levels[:, None]) @ counts
    ordered, below = _compute_cumulative_counts(runs, counts)
    return len(runs) - below[ordered.searchsorted(levels, "right")]


def _compute_cumulative_counts(runs: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Return the sorted runs and cumulative counts `[1 + runs, reps]`, in linear memory."""
    order = runs.argsort()
    return runs[order], np.pad(counts[order].cumsum(axis=0), ((1, 0), (0, 0)))


def _compute_win_rate(x: Floats, y: Floats, x_counts: Floats, y_counts: Floats) -> Floats:
    """Compute Mann-Whitney's U over the number of pairs, `[reps]`, for one task's resamples."""
    if len(y) <= _MAX_MATRIX_RUNS:
        beaten = (np.sign(x[:, None] - y) + 1) / 2 @ y_counts
    else:
        ordered, below = _compute_cumulative_counts(y, y_counts)
        beaten = (below[ordered.searchsorted(x)] + below[ordered.searchsorted(x, "right")]) / 2
    return np.einsum("ir,ir->r", x_counts, beaten) / (len(x) * len(y))
