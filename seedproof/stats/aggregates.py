"""rliable's four aggregate scores over runs and tasks, at the end of training and during it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from seedproof.stats.arguments import check_finite
from seedproof.stats.comparison import MIN_SEEDS
from seedproof.stats.labels import require_same_periods, split_named_tasks
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import (
    DEFAULT_CONFIDENCE,
    DEFAULT_REPS,
    Estimate,
    Scores,
    iter_chunk_sizes,
    make_identity_counts,
    make_percentile_estimate,
    require_runs,
    resample_tasks,
    split_by_task,
)
from seedproof.stats.trimmed import trimmed_t

AGGREGATES = ("iqm", "mean", "median", "optimality_gap")
"""The keys of each agent's result from `interval_estimates` and `sample_efficiency`."""
DEFAULT_GAMMA = 1.0


def interval_estimates(
    scores: Mapping[str, Scores],
    reps: int = 50_000,
    seed: int = 0,
    *,
    gamma: float = DEFAULT_GAMMA,
    together: bool = False,
    confidence: float = DEFAULT_CONFIDENCE,
) -> dict[str, dict[str, Estimate]]:
    """Estimate the IQM, mean, median and optimality gap by stratified bootstrap.

    These are the aggregates of rliable (Agarwal et al., 2021), with equal weight for every task.
    The intervals cover variation between seeds only; to allow for another market path, use
    `compare`. With fewer than 10 runs of one task, or of tasks resampled together, the bootstrap is
    too narrow, so `interval` is a t interval, trimmed for the IQM.

    Parameters
    ----------
    scores : mapping of str to array-like
        Each agent's scores: shape (n_runs, n_tasks), shape (n_runs,), or a mapping from task name
        to shape (n_runs,).
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    gamma : float
        Threshold of the optimality gap. Use 0 for differences from a baseline.
    together : bool
        Resample whole rows. Set it if each row is one trained agent on every task, such as the
        regimes of one test period; otherwise the intervals are too narrow.
    confidence : float
        Confidence level.

    Returns
    -------
    dict of str to dict of str to Estimate
        By agent, then by the names in `AGGREGATES`. No result depends on the other agents.
    """
    return {
        name: _estimate_aggregates(
            split_by_task(table, name), name, reps, seed, gamma, together, confidence
        )
        for name, table in scores.items()
    }


def sample_efficiency(
    curves: Mapping[str, Scores],
    reps: int = DEFAULT_REPS,
    seed: int = 0,
    *,
    gamma: float = DEFAULT_GAMMA,
    together: bool = False,
    confidence: float = DEFAULT_CONFIDENCE,
) -> dict[str, dict[str, tuple[Estimate, ...]]]:
    """Compute `interval_estimates` at every training step (Agarwal et al., 2021).

    The intervals are pointwise. For a single measure of training speed, use `episodes_to_target`.

    Parameters
    ----------
    curves : mapping of str to array-like
        Each agent's scores on one grid of steps: shape (n_runs, n_tasks, n_steps), shape (n_runs,
        n_steps), or a mapping from task name to shape (n_runs, n_steps).
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    gamma : float
        Threshold of the optimality gap. Use 0 for differences from a baseline.
    together : bool
        Resample whole rows, as in `interval_estimates`.
    confidence : float
        Confidence level.

    Returns
    -------
    dict of str to dict of str to tuple of Estimate
        By agent, then by the names in `AGGREGATES`, then by step.
    """
    result = {}
    for name, table in curves.items():
        if isinstance(table, Mapping):
            require_same_periods({f"{name}, task {task!r}": runs for task, runs in table.items()})
        tasks = split_by_task(table, name, curves=True)
        if len({runs.shape[1] for runs in tasks}) > 1:
            raise ValueError(f"the tasks of {name} have different numbers of steps")
        steps = [
            _estimate_aggregates(step, name, reps, seed, gamma, together, confidence)
            for step in zip(*(runs.T for runs in tasks), strict=True)
        ]
        result[name] = {key: tuple(step[key] for step in steps) for key in AGGREGATES}
    return result


def to_rliable(scores: Mapping[str, Scores]) -> dict[str, Floats]:
    """Convert scores to the `score_dict` of the rliable package.

    Parameters
    ----------
    scores : mapping of str to array-like
        As in `interval_estimates`, with the same tasks for every agent.

    Returns
    -------
    dict of str to ndarray of shape (n_runs, n_tasks)
        By agent. Named tasks become columns in sorted order.
    """
    scores = {name: split_named_tasks(table) for name, table in scores.items()}
    named = [set(table) for table in scores.values() if isinstance(table, Mapping)]
    if any(tasks != named[0] for tasks in named):
        raise ValueError("rliable needs the same tasks for every agent")
    exported = {}
    for name, table in scores.items():
        tasks = split_by_task(
            dict(sorted(table.items())) if isinstance(table, Mapping) else table, name
        )
        if len({len(runs) for runs in tasks}) > 1:
            raise ValueError(f"rliable needs the same number of runs on every task of {name}")
        exported[name] = np.column_stack(tasks)
    return exported


def _estimate_aggregates(
    tasks: Sequence[Floats],
    name: str,
    reps: int,
    seed: int,
    gamma: float,
    together: bool,
    confidence: float,
) -> dict[str, Estimate]:
    require_runs(tasks, name)
    aggregate = _Aggregator(tasks, float(check_finite(gamma, "gamma")))
    rng = np.random.default_rng(seed)
    draws = np.hstack(
        [
            aggregate(resample_tasks(tasks, size, rng, together), size)
            for size in iter_chunk_sizes(reps, aggregate.cell_count)
        ]
    )
    points = aggregate(make_identity_counts(tasks), 1)[:, 0].tolist()
    scale = max(float(np.median(np.abs(runs))) for runs in tasks)
    result = {
        key: make_percentile_estimate(point, row, confidence, scale)
        for key, point, row in zip(AGGREGATES, points, draws, strict=True)
    }
    if (together or len(tasks) == 1) and len(tasks[0]) < MIN_SEEDS:
        for key, t in _compute_t_estimates(np.column_stack(tasks), gamma, confidence).items():
            result[key] = replace(result[key], interval=t.interval, method=t.method)
    return result


def _compute_t_estimates(table: Floats, gamma: float, confidence: float) -> dict[str, Estimate]:
    mean = trimmed_t(table, 0, confidence)
    gap = trimmed_t(np.maximum(gamma - table, 0), 0, confidence)
    if gap.interval:
        gap = replace(gap, interval=(max(gap.interval[0], 0.0), gap.interval[1]))
    result = {"iqm": trimmed_t(table, confidence=confidence), "mean": mean, "optimality_gap": gap}
    # rliable's median is of the tasks' means: with one task it is the mean; otherwise it has no t.
    return result | {"median": mean} if table.shape[1] == 1 else result


class _Aggregator:
    """The four aggregates of many resamples of one score table, which is sorted only once."""

    def __init__(self, tasks: Sequence[Floats], gamma: float) -> None:
        pooled = np.concatenate(tasks)
        order = pooled.argsort()
        sizes = [len(runs) for runs in tasks]
        self.cell_count = len(pooled)
        self._ranks = np.split(order.argsort(), np.cumsum(sizes)[:-1])
        self._weights = [self.cell_count / (len(tasks) * size) for size in sizes]
        self._linear_terms = [np.stack([r, np.maximum(gamma - r, 0)]) / len(r) for r in tasks]
        self._sorted_scores = pooled[order]

    def __call__(self, counts: Iterable[Floats], reps: int) -> Floats:
        """Map each task's counts `[runs, reps]` to `[4, reps]`, in the order of `AGGREGATES`."""
        mass = np.empty((self.cell_count, reps))
        linear = np.empty((len(self._ranks), 2, reps))
        for task, task_counts in enumerate(counts):
            np.matmul(self._linear_terms[task], task_counts, out=linear[task])
            weight = self._weights[task]
            mass[self._ranks[task]] = task_counts if weight == 1 else task_counts * weight
        mean, gap = linear.mean(axis=0)
        means = np.sort(linear[:, 0].T, axis=1)
        median = (means[:, len(linear) // 2] + means[:, (len(linear) - 1) // 2]) / 2
        return np.stack([self._compute_iqm(mass), mean, median, gap])

    def _compute_iqm(self, mass: Floats) -> Floats:
        """Compute the mean of the middle half from the sorted scores' `mass[cells, reps]`."""
        trim_count = self.cell_count // 4
        # Row by row, this is ten times quicker than cumsum down the first axis.
        for previous_row, row in pairwise(mass):
            row += previous_row
        mass.clip(trim_count, self.cell_count - trim_count, out=mass)
        # Summation by parts outwards from the middle score: a trimmed outlier adds an exact zero.
        middle = self.cell_count // 2
        mass[:middle] -= trim_count
        mass[middle:] -= self.cell_count - trim_count
        # einsum avoids BLAS, whose threads would busy-wait after so small a product.
        steps = np.einsum("c,cr->r", np.diff(self._sorted_scores), mass[:-1])
        return self._sorted_scores[middle] - steps / (self.cell_count - 2 * trim_count)
