"""Agreement between the validation and test rankings of candidates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import check_positive, check_positive_int, require_periods
from seedproof.stats.candidates import (
    BlockMoments,
    Candidates,
    check_candidates,
    choose_block_length,
    compute_argmax_weights,
    compute_block_starts,
    round_for_ties,
    sample_seed_weights,
)
from seedproof.stats.labels import align_labels, orient_periods, split_named_series
from seedproof.stats.metrics import Floats
from seedproof.stats.resampling import (
    DEFAULT_CONFIDENCE,
    DEFAULT_REPS,
    Estimate,
    iter_chunk_sizes,
    make_percentile_estimate,
)

_MIN_BLOCKS = 4
_CELLS_PER_SEED = 4  # temporary values per seed in the Sharpe ratio of one permutation


@dataclass(frozen=True)
class RankInversion:
    """The result of `rank_inversion`. Its intervals resample seeds, on this market path."""

    validation: dict[str, float]
    """Each candidate's mean annualised Sharpe ratio on validation data."""
    test: dict[str, float]
    """Each candidate's mean annualised Sharpe ratio on test data."""
    selected: tuple[str, ...]
    """The best candidates on validation data; several if they tie."""
    test_best: tuple[str, ...]
    """The best candidates on test data; several if they tie."""
    tau: Estimate | None
    """Kendall's tau-b. None if all candidates tie on either split."""
    inversion_share: Estimate
    """The fraction of pairs whose order reverses, with a tie counting half."""
    regret: Estimate
    """The best test score minus the selected candidate's. Noise biases it upwards."""
    gain: Estimate
    """The selected candidate's test score minus the candidates' mean."""
    selection_frequency: dict[str, float]
    """The fraction of resamples that select each candidate."""


@dataclass(frozen=True)
class InversionNull:
    """The result of `rank_inversion_null`."""

    tau: float
    """The observed Kendall's tau-b, or 0 if all candidates tie."""
    p_value: float
    """The probability of a tau this low with no distribution shift between the splits."""
    null_tau: float
    """The mean of tau under the null hypothesis."""
    null_tau_range: tuple[float, float]
    """Its 5th and 95th percentiles."""
    winner_changes: float
    """The probability that noise alone changes the best candidate."""
    block: int
    """The shortest block, in periods."""


def rank_inversion(
    validation: Candidates,
    test: Candidates,
    *,
    periods_per_year: float,
    reps: int = DEFAULT_REPS,
    seed: int = 0,
    confidence: float = DEFAULT_CONFIDENCE,
) -> RankInversion:
    """Compare the validation and test rankings of candidates by Kendall's (1945) tau-b.

    Candidates may be agents, configurations, or single seeds. Noise alone often changes the best
    candidate, so use `rank_inversion_null` before attributing that to a distribution shift.

    Parameters
    ----------
    validation : mapping of str to array-like of shape (n_seeds, n_periods)
        Each candidate's excess returns on validation data.
    test : mapping of str to array-like of shape (n_seeds, n_periods)
        The same runs, in the same order, on test data.
    periods_per_year : float
        Annualisation factor, such as 252.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.
    confidence : float
        Confidence level.

    Returns
    -------
    RankInversion
    """
    scale = check_positive(periods_per_year, "periods_per_year") ** 0.5
    scores = [
        scale
        * np.hstack(
            [
                BlockMoments.from_returns(window, [0]).compute_sharpe(np.ones((1, 1)))
                for window in pair
            ]
        )
        for pair in _pair_windows(validation, test, min_periods=2)
    ]
    v, y = round_for_ties(np.stack([runs.mean(axis=0) for runs in scores], axis=1))
    check_positive_int(reps, "reps")
    if all(len(runs) == 1 for runs in scores):
        reps = 1  # Every resample of single runs is the same.
    rng = np.random.default_rng(seed)
    draws, wins = [], np.zeros(len(scores))
    for size in iter_chunk_sizes(reps, len(scores) + max(map(len, scores))):
        means = [sample_seed_weights(len(runs), size, rng) @ runs for runs in scores]
        v_star, y_star = round_for_ties(np.stack([mean.T for mean in means], axis=1))
        draws.append(_compute_rank_statistics(v_star, y_star))
        wins += compute_argmax_weights(v_star).sum(axis=1)
    points = _compute_rank_statistics(v[:, None], y[:, None])[:, 0]
    tau, share, regret, gain = (
        make_percentile_estimate(point, row, confidence)
        for point, row in zip(points, np.hstack(draws), strict=True)
    )
    names = list(split_named_series(validation, "validation"))
    return RankInversion(
        validation=dict(zip(names, v.tolist(), strict=True)),
        test=dict(zip(names, y.tolist(), strict=True)),
        selected=tuple(names[i] for i in np.flatnonzero(v == v.max())),
        test_best=tuple(names[i] for i in np.flatnonzero(y == y.max())),
        tau=tau if np.ptp(v) and np.ptp(y) else None,
        inversion_share=share,
        regret=regret,
        gain=gain,
        selection_frequency=dict(zip(names, (wins / reps).tolist(), strict=True)),
    )


def rank_inversion_null(
    validation: Candidates,
    test: Candidates,
    *,
    block: int | None = None,
    reps: int = DEFAULT_REPS,
    seed: int = 0,
) -> InversionNull:
    """Test whether validation and test rankings agree less than noise alone would explain.

    This is a permutation test that reassigns time blocks to the two splits. Pass the returns of the
    last checkpoints: selecting a checkpoint on validation data makes the splits differ.

    Parameters
    ----------
    validation : mapping of str to array-like of shape (n_seeds, n_periods)
        Each candidate's excess returns on validation data.
    test : mapping of str to array-like of shape (n_seeds, n_periods)
        The same runs, in the same order, on test data.
    block : int, optional
        Block length in periods. The default is the cube root of the total length.
    reps : int
        Number of permutations.
    seed : int
        Random seed.

    Returns
    -------
    InversionNull
    """
    pairs = _pair_windows(validation, test, min_periods=2 * _MIN_BLOCKS)
    lengths = [window.shape[1] for window in pairs[0]]
    if block is None:
        block = min(choose_block_length(sum(lengths)), min(lengths) // _MIN_BLOCKS)
    description = f"each window, with blocks of {check_positive_int(block, 'block')},"
    require_periods(min(lengths), _MIN_BLOCKS * block, description)
    first, second = (compute_block_starts(length, length // block) for length in lengths)
    starts = np.concatenate([first, lengths[0] + second])
    moments = [BlockMoments.from_returns(np.hstack(pair), starts) for pair in pairs]

    def evaluate_assignment(in_validation: Floats) -> Floats:
        v, y = (
            round_for_ties(
                np.stack([blocks.compute_sharpe(selected).mean(axis=0) for blocks in moments])
            )
            for selected in (in_validation, 1 - in_validation)
        )
        return np.stack(
            [
                _compute_concordance(v, y)[0],
                (compute_argmax_weights(v) * (y < y.max(axis=0))).sum(0),
            ]
        )

    actual = (starts < lengths[0]).astype(float)[:, None]
    rng = np.random.default_rng(seed)
    sizes = iter_chunk_sizes(
        reps, len(starts) + len(moments) + _CELLS_PER_SEED * max(len(v) for v, _ in pairs)
    )
    taus, changes = np.hstack(
        [evaluate_assignment(rng.permuted(actual.repeat(n, 1), axis=0)) for n in sizes]
    )
    tau = float(evaluate_assignment(actual)[0, 0])
    low, high = np.quantile(taus, [0.05, 0.95]).tolist()
    p_value = (1 + int((taus <= tau).sum())) / (reps + 1)
    return InversionNull(
        tau, p_value, float(taus.mean()), (low, high), float(changes.mean()), block
    )


def _pair_windows(
    validation: Candidates, test: Candidates, min_periods: int
) -> list[tuple[Floats, Floats]]:
    validation, test = (
        split_named_series(validation, "validation"),
        split_named_series(test, "test"),
    )
    if unmatched := validation.keys() ^ test.keys():
        raise ValueError(f"only one of validation and test has the candidates {sorted(unmatched)}")
    validation_runs = check_candidates(validation, "validation")
    test_runs = check_candidates(
        {name: _align_seeds(test[name], validation[name], name) for name in validation}, "test"
    )
    for name, v, y in zip(validation, validation_runs, test_runs, strict=True):
        if len(v) != len(y):
            raise ValueError(f"{name} has {len(v)} seeds on validation and {len(y)} on test")
    require_periods(
        min(validation_runs[0].shape[1], test_runs[0].shape[1]), min_periods, "each window"
    )
    return list(zip(validation_runs, test_runs, strict=True))


def _align_seeds(test: ArrayLike, validation: ArrayLike, name: str) -> ArrayLike:
    if np.ndim(test) < 2 or np.ndim(validation) < 2:
        return test
    names = f"test[{name!r}]", f"validation[{name!r}]"
    return align_labels(orient_periods(test, names[0]), orient_periods(validation, names[1]), names)


def _compute_rank_statistics(v: Floats, y: Floats) -> Floats:
    """Compute tau, inversion share, regret and gain `[4, reps]` from `[candidates, reps]`."""
    selected = (compute_argmax_weights(v) * y).sum(axis=0)
    return np.stack(
        [
            *_compute_concordance(v, y),
            round_for_ties(y.max(0) - selected),
            round_for_ties(selected - y.mean(0)),
        ]
    )


def _compute_concordance(v: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Compute Kendall's tau-b (0 if undefined) and the inversion share of `[candidates, reps]`."""
    net, untied_v, untied_y = np.zeros((3, v.shape[1]))
    for i in range(1, len(v)):
        v_order, y_order = (
            (s[:i] > s[i]).view(np.int8) - (s[:i] < s[i]).view(np.int8) for s in (v, y)
        )
        net += (v_order * y_order).sum(axis=0, dtype=np.int16)
        untied_v += np.abs(v_order).sum(axis=0, dtype=np.int16)
        untied_y += np.abs(y_order).sum(axis=0, dtype=np.int16)
    pairs = len(v) * (len(v) - 1) / 2
    return net / np.sqrt(np.maximum(untied_v * untied_y, 1)), (1 - net / pairs) / 2
