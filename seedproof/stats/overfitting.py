"""Selection bias: backtest overfitting, the best of k seeds, and variance components."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from seedproof.stats.arguments import check_finite, is_constant, require_periods
from seedproof.stats.candidates import (
    BlockMoments,
    Candidates,
    check_candidates,
    compute_argmax_weights,
    compute_block_starts,
    round_for_ties,
    sample_seed_weights,
)
from seedproof.stats.labels import split_named_series, split_named_tasks
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import (
    DEFAULT_CONFIDENCE,
    Estimate,
    iter_chunk_sizes,
    make_percentile_estimate,
)

_MAX_BLOCKS = 16


@dataclass(frozen=True)
class BestOfK:
    """The result of `best_of_k`. Index k - 1 is for k seeds."""

    expected_best: tuple[float, ...]
    """The expected maximum score of k seeds."""
    gain: tuple[float, ...]
    """That maximum minus the mean over seeds."""


@dataclass(frozen=True)
class VarianceComponents:
    """The result of `variance_components`."""

    seed_sd: float
    """The standard deviation between seeds of one configuration."""
    configuration_sd: float
    """The standard deviation between the configurations' true means."""
    seed_share: float | None
    """The fraction of the total variance that is due to seeds. None if all scores are equal."""
    p_value: float | None
    """Of the F test for equal means on this market path. None if seeds do not differ."""


def backtest_overfitting(
    candidates: Candidates,
    *,
    blocks: int = 12,
    reps: int = 500,
    seed: int = 0,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Estimate:
    """Estimate the probability of backtest overfitting (Bailey et al., 2017).

    For every choice of half the time blocks, the candidate with the best mean Sharpe ratio is
    selected. The estimate is how often it ranks below the median on the other half, so 0.5 means
    that selection is no better than random. Prefer it to `rank_inversion` if there is no separate
    validation period.

    Parameters
    ----------
    candidates : mapping of str to array-like of shape (n_seeds, n_periods)
        Each candidate's excess returns.
    blocks : int
        Number of contiguous time blocks: even, from 2 to 16.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    confidence : float
        Confidence level.

    Returns
    -------
    Estimate
        The interval resamples seeds.
    """
    matrices = check_candidates(split_named_series(candidates, "candidates"), "candidates")
    if blocks not in range(2, _MAX_BLOCKS + 1, 2):
        raise ValueError(f"blocks must be an even number from 2 to {_MAX_BLOCKS}; it is {blocks}")
    periods = matrices[0].shape[1]
    require_periods(periods, max(blocks, 4), f"cross-validation with {blocks} blocks")
    halves = list(combinations(range(blocks), blocks // 2))
    selection = np.eye(blocks)[:, halves].sum(axis=2)
    scores = [
        BlockMoments.from_returns(runs, compute_block_starts(periods, blocks)).compute_sharpe(
            selection
        )
        for runs in matrices
    ]
    point = _compute_overfit_share(np.stack([runs.mean(axis=0) for runs in scores]))
    rng = np.random.default_rng(seed)
    draws = [
        _compute_overfit_share(
            np.stack([sample_seed_weights(len(runs), size, rng) @ runs for runs in scores])
        )
        for size in iter_chunk_sizes(reps, len(scores) * len(halves))
    ]
    return make_percentile_estimate(float(point), np.concatenate(draws), confidence)


def best_of_k(scores: ArrayLike) -> BestOfK:
    """Estimate the expected best score of k seeds, for every k.

    The mean of the maximum over all subsets of size k is unbiased on this market path. Use it to
    measure how much reporting the best seed overstates a result (Henderson et al., 2018).

    Parameters
    ----------
    scores : array-like of shape (n_seeds,)
        One score per seed.

    Returns
    -------
    BestOfK
    """
    ordered = np.sort(check_finite(scores, "scores", "seeds"))
    seeds = len(ordered)
    below = np.arange(seeds, dtype=float)
    weights = np.ones(seeds)
    gains = [0.0]
    for k in range(2, seeds + 1):
        # A score is the maximum of C(below, k - 1) subsets. The recursion avoids overflow.
        weights *= np.maximum(below - (k - 2), 0)
        weights /= weights.sum()
        gains.append(max(float(weights @ (ordered - ordered.mean())), 0.0))
    return BestOfK(tuple((ordered.mean() + np.array(gains)).tolist()), tuple(gains))


def variance_components(scores: Mapping[str, ArrayLike]) -> VarianceComponents:
    """Split the variance of scores between seeds and configurations.

    This is a one-way random-effects analysis of variance (Searle, Casella and McCulloch, 1992). Use
    it to check whether a sweep varies more than its seeds do.

    Parameters
    ----------
    scores : mapping of str to array-like of shape (n_seeds,)
        Each configuration's scores. Seed counts may differ.

    Returns
    -------
    VarianceComponents
    """
    groups = [
        check_finite(runs, f"scores[{name!r}]", "seeds")
        for name, runs in split_named_tasks(scores).items()
    ]
    sizes = np.array([len(runs) for runs in groups])
    between_df, within_df = len(groups) - 1, int(sizes.sum()) - len(groups)
    if between_df < 1 or within_df < 1:
        raise ValueError("scores needs two configurations, and two seeds of at least one")
    pooled = np.concatenate(groups)
    if is_constant(pooled):
        return VarianceComponents(0.0, 0.0, None, None)
    between = sizes @ np.square([runs.mean() - pooled.mean() for runs in groups]) / between_df
    within = sum(len(runs) * runs.var() for runs in groups if not is_constant(runs)) / within_df
    typical_size = (sizes.sum() - sizes @ sizes / sizes.sum()) / between_df
    configuration = max((between - within) / typical_size, 0)
    return VarianceComponents(
        seed_sd=float(within**0.5),
        configuration_sd=float(configuration**0.5),
        seed_share=float(within / (within + configuration)),
        p_value=float(fdtrc(between_df, within_df, between / within)) if within else None,
    )


def _compute_overfit_share(scores: Floats) -> Floats:
    """Compute the fraction `[...]` of overfitted halves from `scores[candidates, ..., halves]`."""
    in_sample = round_for_ties(scores)
    # Combinations come in lexical order, so the complement of the i-th is the i-th from last.
    out_of_sample = in_sample[..., ::-1]
    weights = compute_argmax_weights(in_sample)
    overfit = np.zeros(in_sample.shape[1:])
    for weight, score in zip(weights, out_of_sample, strict=True):
        is_selected = weight > 0
        # Wins minus losses: negative when the midrank is below the median.
        net_wins = np.sign(score[is_selected] - out_of_sample[:, is_selected]).sum(axis=0)
        overfit[is_selected] += weight[is_selected] * (1 - np.sign(net_wins)) / 2
    return overfit.mean(axis=-1)
