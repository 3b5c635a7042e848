"""Sharpe ratios of candidates (agents, configurations or seeds) on subsets of time blocks."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import check_run_matrix
from seedproof.stats.labels import require_same_periods
from seedproof.stats.metrics import ABSOLUTE_TOLERANCE, Floats
from seedproof.stats.resampling import sample_run_counts

Candidates = Mapping[str, ArrayLike]
"""Name -> excess returns `[seeds, periods]` on the same dates. Seed counts may differ."""

MAX_CANDIDATES = 1_000
_TIE_DECIMALS = 10


def check_candidates(candidates: Candidates, name: str, minimum: int = 2) -> list[Floats]:
    """Return each candidate's `[seeds, periods]`, all of one length."""
    if not minimum <= len(candidates) <= MAX_CANDIDATES:
        raise ValueError(
            f"{name} needs {minimum} to {MAX_CANDIDATES:,} candidates; it has {len(candidates):,}"
        )
    require_same_periods({f"{name}[{key!r}]": returns for key, returns in candidates.items()})
    checked: list[Floats] = []
    for key, returns in candidates.items():
        periods = checked[0].shape[1] if checked else None
        checked.append(check_run_matrix(returns, f"{name}[{key!r}]", periods))
    return checked


def choose_block_length(periods: int) -> int:
    """Return the cube root of `periods`, the usual block length for resampling a mean."""
    return round(periods ** (1 / 3))


@dataclass(frozen=True)
class BlockMoments:
    """One candidate's sufficient statistics for the Sharpe ratio of any set of blocks."""

    centre: Floats  # [seeds, 1]; sums are taken about it, so that squares do not cancel
    sums: Floats  # [2, seeds, blocks]: of deviations, and of their squares
    lengths: Floats  # [blocks]

    @classmethod
    def from_returns(cls, returns: Floats, starts: ArrayLike) -> "BlockMoments":
        """Cut `returns[seeds, periods]` into contiguous blocks that begin at `starts`."""
        edges = np.asarray(starts, dtype=int)
        centre = returns.mean(axis=1, keepdims=True)
        deviations = returns - centre
        sums = np.add.reduceat(np.stack([deviations, deviations**2]), edges, axis=2)
        return cls(centre, sums, np.diff(edges, append=returns.shape[1]).astype(float))

    def compute_sharpe(self, selection: Floats) -> Floats:
        """Compute per-period Sharpe ratios `[seeds, subsets]` for a mask `[blocks, subsets]`.

        Constant returns score 0, as in `compare`.
        """
        count = self.lengths @ selection
        total, squares = self.sums @ selection
        sum_of_squares = squares - total**2 / count
        varies = sum_of_squares > count * (
            ABSOLUTE_TOLERANCE**2 + 8 * np.finfo(float).eps * squares
        )
        variance = np.where(varies, sum_of_squares, np.inf) / (count - 1)
        return (self.centre + total / count) / np.sqrt(variance)


def compute_block_starts(periods: int, blocks: int) -> Floats:
    """Return the first index of each block. Block lengths differ by at most one period."""
    return np.floor(np.arange(blocks) * periods / blocks)


def sample_seed_weights(seeds: int, reps: int, rng: np.random.Generator) -> Floats:
    """Draw weights `[reps, seeds]` that map seeds' scores to the means of bootstrap resamples."""
    return sample_run_counts(seeds, reps, rng).T / seeds


def round_for_ties(scores: Floats) -> Floats:
    """Round scores, so that copies of a run tie however their sums were ordered."""
    return scores.round(_TIE_DECIMALS)


def compute_argmax_weights(scores: Floats) -> Floats:
    """Put weight 1 on the best of `scores[candidates, ...]`, split equally among ties."""
    best = scores == scores.max(axis=0)
    return best / best.sum(axis=0)
