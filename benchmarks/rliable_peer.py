"""The real rliable, and the rule for agreeing with it. Runs in rliable's own environment.

As a script it serves `rliable_speed.py`: a job as JSON on standard input, the answer on output.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from rliable import library, metrics
from scipy.stats import betabinom, trim_mean

AGGREGATES = ("iqm", "mean", "median", "optimality_gap")
FALSE_ALARM = 1e-7
"""The chance, for each end of each interval, that resampling noise alone is called a mismatch."""
ROUNDING = 1e-9


@dataclass(frozen=True)
class BootstrapResult:
    """What rliable returned for one statistic, and the draws it took its percentiles from."""

    estimate: float
    interval: tuple[float, float]
    draws: np.ndarray
    confidence: float

    def agrees(self, estimate: float, interval: Sequence[float] | None, reps: int) -> bool:
        """Whether a result made elsewhere from `reps` resamples could be this bootstrap's.

        If both draw from one distribution, the number of rliable's draws below the other's k-th
        smallest is beta-binomial, whatever that distribution is. So each end must lie between two
        of rliable's order statistics. Unlike a tolerance on the width, this stays valid with two
        or three seeds, where the distribution is a few atoms and a percentile jumps between them.
        An `interval` of None claims that the two ends coincide.
        """
        tail = (1 - self.confidence) / 2
        low, high = (self._get_allowed_range(share, reps) for share in (tail, 1 - tail))
        if interval is None:
            ends_agree = high[0] <= low[1]
        else:
            ends_agree = low[0] <= interval[0] <= low[1] and high[0] <= interval[1] <= high[1]
        return bool(ends_agree and abs(estimate - self.estimate) <= ROUNDING)

    def _get_allowed_range(self, share: float, reps: int) -> tuple[float, float]:
        ordered = np.concatenate([[-np.inf], np.sort(self.draws), [np.inf]])
        min_rank, max_rank = _compute_rank_bounds(share, reps, len(self.draws))
        return ordered[min_rank] - ROUNDING, ordered[max_rank + 1] + ROUNDING


@cache
def _compute_rank_bounds(share: float, reps: int, draws: int) -> tuple[int, int]:
    """The fewest and most of `draws` to expect below a percentile of `reps` other draws."""

    def compute_quantile(k: int, probability: float) -> int:
        cdf = betabinom.pmf(np.arange(draws + 1), draws, k, reps + 1 - k).cumsum()
        return min(int(cdf.searchsorted(probability * cdf[-1])), draws)

    k = int(share * (reps - 1)) + 1  # The percentile lies between the k-th smallest and the next.
    return compute_quantile(k, FALSE_ALARM / 2), compute_quantile(
        min(k + 1, reps), 1 - FALSE_ALARM / 2
    )


def run_bootstrap(
    scores: np.ndarray | list[np.ndarray], func: Callable, reps: int, confidence: float
) -> list[BootstrapResult]:
    """`library.get_interval_estimates` for each value that `func` returns."""
    recorded_values = []

    def record_value(*arrays: np.ndarray) -> np.ndarray:
        recorded_values.append(func(*arrays))
        return recorded_values[-1]

    np.random.seed(0)  # noqa: NPY002 - rliable ignores its random_state and draws from here.
    points, intervals = library.get_interval_estimates(
        {"": scores}, record_value, reps=reps, confidence_interval_size=confidence
    )
    draws = np.reshape(recorded_values[-reps:], (reps, -1)).T
    return [
        BootstrapResult(float(point), tuple(ends.tolist()), row, confidence)
        for point, ends, row in zip(np.ravel(points[""]), intervals[""].T, draws, strict=True)
    ]


def estimate_aggregates(
    scores: np.ndarray, gamma: float, reps: int, confidence: float
) -> dict[str, BootstrapResult]:
    """The four aggregates of `scores[runs, tasks]` from one bootstrap, rliable's quickest way."""

    def compute_aggregates(table: np.ndarray) -> np.ndarray:
        return np.array(
            [
                metrics.aggregate_iqm(table),
                metrics.aggregate_mean(table),
                metrics.aggregate_median(table),
                metrics.aggregate_optimality_gap(table, gamma),
            ]
        )

    return dict(
        zip(AGGREGATES, run_bootstrap(scores, compute_aggregates, reps, confidence), strict=True)
    )


def estimate_improvement(
    x: np.ndarray, y: np.ndarray, reps: int, confidence: float
) -> BootstrapResult:
    """The probability of improvement of `x[runs, tasks]` over `y[runs, tasks]`."""
    return run_bootstrap([x, y], metrics.probability_of_improvement, reps, confidence)[0]


def estimate_profile(
    scores: np.ndarray, thresholds: Sequence[float], reps: int, confidence: float
) -> list[BootstrapResult]:
    """The run-score distribution of `scores[runs, tasks]` at each threshold."""
    return run_bootstrap(
        scores, lambda table: library.score_distributions(table, thresholds), reps, confidence
    )


def estimate_iqm_curve(scores: np.ndarray, reps: int, confidence: float) -> list[BootstrapResult]:
    """The IQM of `scores[runs, steps]` at each step."""
    # `metrics.aggregate_iqm` is this call with no axis; one call for all steps is far quicker.
    return run_bootstrap(
        scores[:, None], lambda table: trim_mean(table[:, 0], 0.25), reps, confidence
    )


def format_estimate(estimate: float, interval: Sequence[float] | None) -> str:
    ends = "no width" if interval is None else f"{interval[0]:.4f}, {interval[1]:.4f}"
    return f"{estimate:.4f} [{ends}]"


def main() -> None:
    job = json.load(sys.stdin)
    x, y, reps, confidence = np.array(job["x"]), np.array(job["y"]), job["reps"], job["confidence"]
    start = time.process_time()
    if "improvement" in job["seedproof"]:
        results = {"improvement": estimate_improvement(x, y, reps, confidence)}
    else:
        results = estimate_aggregates(x, job["gamma"], reps, confidence)
    seconds = time.process_time() - start
    answers = {
        key: (
            result.agrees(*job["seedproof"][key], reps),
            f"seedproof {format_estimate(*job['seedproof'][key])}  "
            f"rliable {format_estimate(result.estimate, result.interval)}",
        )
        for key, result in results.items()
    }
    json.dump({"seconds": seconds, "results": answers}, sys.stdout)


if __name__ == "__main__":
    main()
