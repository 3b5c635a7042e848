"""The t interval of a trimmed mean, for when there are too few seeds to bootstrap."""

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import is_constant
from seedproof.stats.resampling import DEFAULT_CONFIDENCE, Estimate, require_runs, split_by_task
from seedproof.stats.student import compute_t_critical


def trimmed_t(
    scores: ArrayLike, trim: float = 0.25, confidence: float = DEFAULT_CONFIDENCE
) -> Estimate:
    """Estimate a trimmed mean with the t interval of Tukey and McLaughlin (1963).

    Prefer it to the bootstrap with fewer than 10 runs.

    Parameters
    ----------
    scores : array-like of shape (n_runs,) or (n_runs, n_tasks)
        Each row is one trained agent. All scores are trimmed together, and each row's winsorised
        mean is one observation.
    trim : float
        The fraction trimmed from each tail. 0.25 gives the IQM, and 0 the ordinary t interval.
    confidence : float
        Confidence level.

    Returns
    -------
    Estimate
    """
    if not 0 <= trim < 0.5:
        raise ValueError(f"trim must be at least 0 and below 0.5; it is {trim}")
    tasks = split_by_task(scores, "scores")
    require_runs(tasks, "scores")
    table = np.column_stack(tasks)
    trim_count = int(trim * table.size)
    retained = np.sort(table, axis=None)[trim_count : table.size - trim_count]
    estimate = float(retained.mean())
    winsorised = table.clip(retained[0], retained[-1]).mean(axis=1)
    if is_constant(winsorised, retained):
        return Estimate(estimate, None, "no variation", None)
    retained_runs = len(retained) / len(tasks)
    df = max(retained_runs - 1, 1)
    error = np.sqrt((len(table) - 1) * winsorised.var(ddof=1) / (retained_runs * df))
    half_width = float(error * compute_t_critical(df, confidence))
    return Estimate(
        estimate, (estimate - half_width, estimate + half_width), "trimmed t" if trim else "t", None
    )
