"""The stratified bootstrap over runs, and its confidence intervals.

A resample is stored as counts: how often each run was drawn. Every statistic of rliable (Agarwal et
al., 2021) is then a matrix product or a running sum, with no sorting inside the bootstrap.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import (
    check_finite,
    check_positive_int,
    check_probability,
    is_constant,
)
from seedproof.stats.comparison import Interval
from seedproof.stats.labels import split_named_tasks
from seedproof.stats.metrics import Floats

Scores = ArrayLike | Mapping[str, ArrayLike]
"""`[runs, tasks]`; `[runs]` for one task; or task name -> `[runs]` where run counts differ."""

IntervalMethod = Literal["percentile bootstrap", "trimmed t", "t", "binomial bound", "no variation"]

DEFAULT_CONFIDENCE = 0.95
DEFAULT_REPS = 2_000
_CHUNK_CELLS = 1_000_000
_CHUNK_REPS = 4_096
_MAX_PACKED_RUNS = 48


@dataclass(frozen=True)
class Estimate:
    """A statistic of several runs, with its uncertainty over seeds on one market path."""

    estimate: float
    """The point estimate."""
    interval: Interval | None
    """The confidence interval. None if the runs vary too little to give one."""
    method: IntervalMethod
    """How `interval` was computed."""
    bootstrap_interval: Interval | None
    """The percentile interval that rliable would give. None if it has zero width."""


def split_by_task(scores: Scores, name: str, *, curves: bool = False) -> list[Floats]:
    """Check scores and split them into `[runs]` for each task, or `[runs, steps]` for curves."""
    axes = ("runs", "steps") if curves else ("runs",)
    if not curves:
        scores = split_named_tasks(scores)
    if isinstance(scores, Mapping):
        if not scores:
            raise ValueError(f"{name} has no tasks")
        return [
            check_finite(runs, f"{name}, task {task!r}", *axes) for task, runs in scores.items()
        ]
    try:
        one_task = np.ndim(scores) == len(axes)
    except ValueError:
        raise ValueError(
            f"{name} has rows of unequal length; pass a mapping from each task to its runs"
        ) from None
    if one_task:
        return [check_finite(scores, name, *axes)]
    return list(check_finite(scores, name, "runs", "tasks", *axes[1:]).swapaxes(0, 1))


def require_runs(tasks: Sequence[Floats], name: str) -> None:
    """Reject a task with one run, whose variance the bootstrap would estimate as zero."""
    single_count = sum(len(runs) == 1 for runs in tasks)
    if single_count:
        raise ValueError(
            f"{name} has one run on {single_count} of {len(tasks)} tasks, and an interval needs "
            "at least two on each. Scores are [runs, tasks]: are the axes swapped?"
        )


def sample_run_counts(runs: int, reps: int, rng: np.random.Generator) -> Floats:
    """Draw `reps` resamples with replacement, as counts of each run `[runs, reps]`."""
    if runs > _MAX_PACKED_RUNS:
        cells = rng.integers(runs, size=(runs, reps)) * reps + np.arange(reps)
        return np.bincount(cells.ravel(), minlength=cells.size).reshape(runs, reps).astype(float)
    # Random numbers are the largest cost, so each gives two draws: its digits in base `runs`.
    pairs = rng.integers(runs**2, size=((runs + 1) // 2, reps), dtype=np.uint16)
    first = pairs // runs
    draws = np.concatenate([first, pairs - first * runs], dtype=np.uint8)[:runs]
    # Comparing every draw with every run is quadratic, but on bytes it is 3 times faster.
    matches = draws == np.arange(runs, dtype=np.uint8)[:, None, None]
    return matches.view(np.uint8).sum(axis=1, dtype=np.uint8).astype(float)


def iter_chunk_sizes(reps: int, cells: int) -> Iterator[int]:
    """Split `reps` replications of `cells` numbers each into chunks of bounded memory."""
    check_positive_int(reps, "reps")
    size = min(max(_CHUNK_CELLS // cells, 1), _CHUNK_REPS)
    return (min(size, reps - start) for start in range(0, reps, size))


def resample_tasks(
    tasks: Sequence[Floats], reps: int, rng: np.random.Generator, together: bool
) -> Iterator[Floats]:
    """Yield `[runs, reps]` counts for each task in turn; the same counts for all if `together`."""
    if not together:
        return (sample_run_counts(len(runs), reps, rng) for runs in tasks)
    if len({len(runs) for runs in tasks}) > 1:
        raise ValueError("tasks resampled together must all have the same runs")
    return iter([sample_run_counts(len(tasks[0]), reps, rng)] * len(tasks))


def make_identity_counts(tasks: Sequence[Floats]) -> Iterator[Floats]:
    """Return the counts of the original sample: ones `[runs, 1]` for each task."""
    return (np.ones((len(runs), 1)) for runs in tasks)


def count_independent_runs(tasks: Sequence[Floats], together: bool) -> int:
    """Count the independently trained agents, with every task at the smallest run count."""
    return min(map(len, tasks)) * (1 if together else len(tasks))


def collect_tail_draws(chunks: Iterable[Floats], reps: int, confidence: float) -> Iterator[Floats]:
    """Yield each statistic's `[reps]` draws from chunks `[statistics, size]`, in bounded memory.

    Only the two tails are exact, which suffices for a percentile interval.
    """
    tail = int(reps * (1 - check_probability(confidence, "confidence")) / 2) + 2
    buffered: list[Floats] = []
    for chunk in chunks:
        buffered.append(chunk)
        if sum(array.shape[1] for array in buffered) > 4 * tail:
            buffered = [np.delete(np.sort(np.hstack(buffered)), slice(tail, -tail), axis=1)]
    for row in np.sort(np.hstack(buffered)):
        middle = len(row) // 2
        yield np.insert(row, middle, np.full(reps - len(row), row[middle]))


def make_percentile_estimate(
    point: float, draws: Floats, confidence: float, scale: float = 1.0
) -> Estimate:
    """Build a percentile interval from `draws[reps]`. `scale` is the magnitude of the data."""
    tail = (1 - check_probability(confidence, "confidence")) / 2
    bounds = np.quantile(draws, [tail, 1 - tail])
    if is_constant(bounds, scale):
        return Estimate(float(point), None, "no variation", None)
    low, high = bounds.tolist()
    return Estimate(float(point), (low, high), "percentile bootstrap", (low, high))


def make_proportion_estimate(share: float, draws: Floats, runs: int, confidence: float) -> Estimate:
    """Build the bootstrap interval of a proportion.

    If all resamples agree, as when every run wins, it is the Clopper-Pearson bound for `runs` runs.
    """
    share = min(max(float(share), 0.0), 1.0)
    estimate = make_percentile_estimate(share, draws.clip(0, 1), confidence)
    if estimate.interval:
        return estimate
    unobserved_rate = 1 - ((1 - confidence) / 2) ** (1 / runs)
    bound = (share * (1 - unobserved_rate), share + unobserved_rate * (1 - share))
    return Estimate(share, bound, "binomial bound", None)
