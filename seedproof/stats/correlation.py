"""The correlation of forecasts with outcomes, over assets that share their dates."""

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import check_finite, is_constant
from seedproof.stats.resampling import DEFAULT_CONFIDENCE, Estimate
from seedproof.stats.student import compute_t_critical

JACKKNIFE_BLOCKS = 10


def estimate_pooled_correlation(
    forecasts: ArrayLike,
    outcomes: ArrayLike,
    dates: ArrayLike,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Estimate:
    """Estimate Pearson's correlation of dated `[pairs]`.

    Errors are correlated across assets and over time, so the interval is a block jackknife of
    Fisher's z.
    """
    pairs = np.stack(
        [check_finite(forecasts, "forecasts", "pairs"), check_finite(outcomes, "outcomes", "pairs")]
    )
    distinct, order = np.unique(np.asarray(dates), return_inverse=True)
    if len(distinct) < 2 * JACKKNIFE_BLOCKS:
        raise ValueError(f"it needs {2 * JACKKNIFE_BLOCKS} dates, and there are {len(distinct)}")
    block_indices = order * JACKKNIFE_BLOCKS // len(distinct)
    correlations = []
    for left_out in range(-1, JACKKNIFE_BLOCKS):
        retained = pairs[:, block_indices != left_out]
        if any(is_constant(row, abs(row).max()) for row in retained):
            raise ValueError("the forecasts or the outcomes hardly vary")
        correlations.append(np.asarray(np.corrcoef(retained))[0, 1])
    full_sample, *replicates = np.arctanh(np.clip(correlations, -1 + 1e-12, 1 - 1e-12))
    critical = compute_t_critical(JACKKNIFE_BLOCKS - 1, confidence)
    half_width = critical * np.sqrt((JACKKNIFE_BLOCKS - 1) * np.var(replicates))
    low, high = np.tanh([full_sample - half_width, full_sample + half_width]).tolist()
    return Estimate(float(correlations[0]), (low, high), "t", None)
