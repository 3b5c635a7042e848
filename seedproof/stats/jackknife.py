"""Each run's score and its jackknife influence values, projected on cosines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.fft import dct

from seedproof.stats.metrics import ABSOLUTE_TOLERANCE, Floats

Statistic = Literal["sharpe", "mean"]


@dataclass(frozen=True)
class JackknifeSample:
    """One side of a comparison. Leading axes, if any, are separate comparisons."""

    scores: Floats  # [..., seeds], annualised
    cosines: Floats  # [..., seeds, terms]; each squared estimates its score's variance over paths
    seed_count: int  # independent runs: fewer than the rows where some are copies

    @classmethod
    def from_excess_returns(
        cls, excess: Floats, statistic: Statistic, periods_per_year: float, seeds: int | None = None
    ) -> "JackknifeSample":
        """Summarise excess returns `[..., seeds, periods]`."""
        periods = excess.shape[-1]
        if statistic == "sharpe":
            scores, influence = compute_sharpe_jackknife(excess)
            scale = periods_per_year**0.5
        else:
            scores, influence, scale = excess.mean(-1), excess, periods_per_year
        # Term 0 is the mean, so leaving it out also centres the influence values.
        cosines = dct(influence, norm="ortho")[..., 1 : count_cosine_terms(periods) + 1]
        return cls(scale * scores, scale / periods**0.5 * cosines, seeds or excess.shape[-2])


def count_cosine_terms(periods: float) -> int:
    """Return the number of low-frequency cosines that estimate the variance over time."""
    # The offset keeps exact cubes, such as 1,000 periods, from rounding down.
    return max(1, int(0.7 * periods ** (2 / 3) + 1e-9))


def compute_sharpe_jackknife(excess: Floats) -> tuple[Floats, Floats]:
    """Compute per-period Sharpe ratios `[...]` and uncentred influence values `[..., periods]`.

    A constant series scores 0.
    """
    periods = excess.shape[-1]
    mean = excess.mean(-1, keepdims=True)
    centred = excess - mean
    squares = centred**2
    total = squares.sum(-1, keepdims=True)
    # Subtracting one period from the total cancels digits, hence the relative tolerance.
    tolerance = periods * ABSOLUTE_TOLERANCE**2 + 64 * np.finfo(excess.dtype).eps * total

    def compute_ratio(means: Floats, sum_of_squares: Floats, count: int) -> Floats:
        norm = np.sqrt(np.where(sum_of_squares > tolerance, sum_of_squares, np.inf))
        return means * (count - 1) ** 0.5 / norm

    leave_one_out = compute_ratio(
        mean - centred / (periods - 1), total - squares * (periods / (periods - 1)), periods - 1
    )
    return compute_ratio(mean, total, periods)[..., 0], (1 - periods) * leave_one_out
