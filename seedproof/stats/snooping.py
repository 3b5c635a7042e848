"""Tests of many candidates at once, through arch: SPA, StepM and the model confidence set.

They compare mean returns of each candidate's seed average, and take the trained seeds as given.
arch expects losses, so returns are negated. It treats a constant difference as highly significant,
or fails on it, so such candidates are handled here first.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import (
    check_probability,
    check_run_matrix,
    compute_tolerance,
    is_constant,
    require_periods,
)
from seedproof.stats.candidates import Candidates, check_candidates, choose_block_length
from seedproof.stats.comparison import MIN_PERIODS
from seedproof.stats.labels import require_same_periods, split_named_series
from seedproof.stats.metrics import Floats

_DEFAULT_ALPHA = 0.05
_DEFAULT_REPS = 1_000
_MAX_MODELS = 100  # The confidence set costs the cube of this in time and the square in memory.


@dataclass(frozen=True)
class Superiority:
    """The result of `superior_predictive_ability`."""

    p_value: float | None
    """The consistent SPA p-value for no candidate beating the baseline. None if none is tested."""
    superior: tuple[str, ...]
    """The candidates that StepM finds better than the baseline."""
    untested: tuple[str, ...]
    """The candidates whose returns differ from the baseline's by a constant."""
    duplicates: dict[str, str]
    """Each duplicate candidate's first identical one, whose result it shares."""
    alpha: float
    """The family-wise error rate."""
    block: int
    """The mean block length of the stationary bootstrap, in periods."""


@dataclass(frozen=True)
class ConfidenceSet:
    """The result of `model_confidence_set`."""

    included: tuple[str, ...]
    """The candidates that are not significantly worse than the best."""
    p_values: dict[str, float]
    """A candidate is included if its p-value is above `alpha`."""
    duplicates: dict[str, str]
    """Each duplicate candidate's first identical one, whose result it shares."""
    alpha: float
    """The significance level."""
    block: int
    """The mean block length of the stationary bootstrap, in periods."""


def superior_predictive_ability(
    candidates: Candidates,
    baseline: ArrayLike,
    *,
    alpha: float = _DEFAULT_ALPHA,
    reps: int = _DEFAULT_REPS,
    seed: int = 0,
) -> Superiority:
    """Test whether any candidate beats a baseline, correcting for data snooping.

    It runs the studentised SPA test of Hansen (2005) and StepM of Romano and Wolf (2005) on mean
    returns, with seeds averaged and taken as given. For many correlated candidates it has more
    power than the Holm correction.

    Parameters
    ----------
    candidates : mapping of str to array-like of shape (n_seeds, n_periods)
        Each candidate's returns.
    baseline : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's returns on the same dates.
    alpha : float
        Family-wise error rate.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.

    Returns
    -------
    Superiority
    """
    from arch.bootstrap import StepM

    candidates = split_named_series(candidates, "candidates")
    require_same_periods(
        {f"candidates[{k!r}]": v for k, v in candidates.items()} | {"baseline": baseline}
    )
    returns, block = _average_over_seeds(candidates, alpha, minimum=1)
    periods = len(next(iter(returns.values())))
    reference = check_run_matrix(baseline, "baseline", periods).mean(axis=0)
    untested = tuple(
        name for name, series in returns.items() if _has_constant_difference(series, reference)
    )
    distinct, duplicates = _split_duplicates(
        {k: v for k, v in returns.items() if k not in untested}
    )
    if not distinct:
        return Superiority(None, (), untested, duplicates, alpha, block)
    losses = reference[:, None] - np.column_stack(list(distinct.values()))
    # The tests are studentised; scaling only keeps tiny differences above arch's absolute floors.
    stepm = StepM(np.zeros(periods), losses / losses.std(axis=0), alpha, block, reps, seed=seed)
    stepm.compute()
    superior = [name for i, name in enumerate(distinct) if i in stepm.superior_models]
    stepm.spa.compute()  # StepM leaves its last step's result; this reuses its resamples.
    # Hansen floors the statistic at 0. arch does not, and gives about 0.5 if all candidates trail.
    any_ahead = losses.mean(axis=0).min() < 0
    return Superiority(
        p_value=_correct_bootstrap_p_value(stepm.spa.pvalues["consistent"], reps)
        if any_ahead
        else 1.0,
        superior=tuple(name for name in returns if duplicates.get(name, name) in superior),
        untested=untested,
        duplicates=duplicates,
        alpha=alpha,
        block=block,
    )


def model_confidence_set(
    candidates: Candidates,
    *,
    alpha: float = _DEFAULT_ALPHA,
    reps: int = _DEFAULT_REPS,
    seed: int = 0,
) -> ConfidenceSet:
    """Compute the model confidence set of Hansen, Lunde and Nason (2011).

    It applies the range statistic to mean returns, with seeds averaged and taken as given. A
    candidate that trails another by a constant is excluded. Prefer it to
    `superior_predictive_ability` if there is no natural baseline.

    Parameters
    ----------
    candidates : mapping of str to array-like of shape (n_seeds, n_periods)
        The returns of 2 to 100 candidates.
    alpha : float
        Significance level.
    reps : int
        Bootstrap replications.
    seed : int
        Random seed.

    Returns
    -------
    ConfidenceSet
    """
    from arch.bootstrap import MCS

    candidates = split_named_series(candidates, "candidates")
    if len(candidates) > _MAX_MODELS:
        raise ValueError(
            f"the model confidence set takes at most {_MAX_MODELS} candidates; "
            f"there are {len(candidates):,}"
        )
    returns, block = _average_over_seeds(candidates, alpha, minimum=2)
    distinct, duplicates = _split_duplicates(returns)
    contenders = {
        name: series
        for name, series in distinct.items()
        if not any(
            _has_constant_difference(series, o) and o.mean() > series.mean()
            for o in distinct.values()
        )
    }
    raw_p_values = dict.fromkeys(distinct, 0.0) | dict.fromkeys(contenders, 1.0)
    if len(contenders) > 1:
        losses = -np.column_stack(list(contenders.values()))
        mcs = MCS(losses - losses.mean(axis=1, keepdims=True), alpha, reps, block, seed=seed)
        mcs.compute()
        raw_p_values |= zip(contenders, mcs.pvalues["Pvalue"].sort_index(), strict=True)
    p_values = {
        name: _correct_bootstrap_p_value(raw_p_values[duplicates.get(name, name)], reps)
        for name in returns
    }
    included = tuple(name for name, p in p_values.items() if p > alpha)
    return ConfidenceSet(included, p_values, duplicates, alpha, block)


def _average_over_seeds(
    candidates: Candidates, alpha: float, minimum: int
) -> tuple[dict[str, Floats], int]:
    """Return each candidate's `[periods]`, and the stationary bootstrap's mean block length."""
    check_probability(alpha, "alpha")
    matrices = check_candidates(candidates, "candidates", minimum)
    periods = matrices[0].shape[1]
    require_periods(periods, MIN_PERIODS, "a block bootstrap")
    averages = {name: runs.mean(axis=0) for name, runs in zip(candidates, matrices, strict=True)}
    return averages, choose_block_length(periods)


def _split_duplicates(returns: dict[str, Floats]) -> tuple[dict[str, Floats], dict[str, str]]:
    distinct: dict[str, Floats] = {}
    duplicates = {}
    for name, series in returns.items():
        tolerance = compute_tolerance(series)
        for first, other in distinct.items():
            if np.abs(series - other).max() <= tolerance:
                duplicates[name] = first
                break
        else:
            distinct[name] = series
    return distinct, duplicates


def _has_constant_difference(a: Floats, b: Floats) -> bool:
    return is_constant(a - b, a, b)


def _correct_bootstrap_p_value(p_value: float, reps: int) -> float:
    """Count the sample among its resamples, so that the p-value is never zero."""
    return float((1 + reps * p_value) / (1 + reps))
