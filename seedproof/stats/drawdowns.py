"""The circular block bootstrap of the maximum drawdown."""

import numpy as np

from seedproof.stats.metrics import Floats


def choose_block_count(periods: int) -> int:
    """Return the square root of `periods`: drawdowns outlast the cube-root blocks of a mean."""
    return round(periods**0.5)


def sample_block_starts(periods: int, reps: int, seed: int) -> np.ndarray:
    """Draw first indices `[blocks, reps]`. Strategies with the same `seed` share their paths."""
    return np.random.default_rng(seed).integers(periods, size=(choose_block_count(periods), reps))


def bootstrap_max_drawdowns(returns: Floats, starts: np.ndarray) -> Floats:
    """Resample maximum drawdowns `[seeds, reps]` of `returns[seeds, periods]`, all above -1.

    Each block is reduced to four numbers, so a path takes one step per block, not per period.
    """
    logs = np.log1p(returns)
    total, high, low, block_drawdown = np.zeros((4, *logs.shape))
    for offset in range(round(logs.shape[1] / len(starts))):
        total += np.roll(logs, -offset, axis=1)
        high, low = np.maximum(high, total), np.minimum(low, total)
        block_drawdown = np.minimum(block_drawdown, total - high)
    below_peak, worst = np.zeros((2, len(logs), starts.shape[1]))
    for indices in starts:
        worst = np.minimum(
            worst, np.minimum(block_drawdown[:, indices], below_peak + low[:, indices])
        )
        below_peak = np.minimum(below_peak, -high[:, indices]) + total[:, indices]
    return np.expm1(worst)
