"""Ratios of the standard deviation over seeds, to another agent's and to that of settings."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.stats import ncf

from seedproof.stats.arguments import check_finite, is_constant
from seedproof.stats.contrasts import MetricSample, estimate_difference
from seedproof.stats.effects import EffectEstimate
from seedproof.stats.overfitting import variance_components


def estimate_sd_ratio(a: ArrayLike, b: ArrayLike, alpha: float = 0.05) -> EffectEstimate:
    """Estimate the SD of the scores `a[seeds]` over that of `b[seeds]`.

    The interval is Miller's (1968) jackknife of the log SDs, since one failed seed would make an
    F test significant.
    """
    return estimate_difference(_jackknife_log_sd(a), _jackknife_log_sd(b), alpha).apply_transform(
        math.exp, math.log
    )


def estimate_settings_sd_ratio(scores: Sequence[ArrayLike], alpha: float = 0.05) -> EffectEstimate:
    """Estimate the SD between the true means of several settings over the SD between seeds.

    `scores` holds each setting's `[seeds]`, truncated to the smallest seed count. The settings are
    fixed, not sampled, so the interval inverts the noncentral F distribution.
    """
    groups = [check_finite(runs, "scores", "seeds") for runs in scores]
    seeds, between = min(map(len, groups)), len(groups) - 1
    table = np.stack([runs[:seeds] for runs in groups])
    components = variance_components({str(index): runs for index, runs in enumerate(table)})
    if not components.seed_sd:
        raise ValueError("the seeds do not differ")
    statistic = seeds * table.mean(axis=1).var(ddof=1) / components.seed_sd**2

    def compute_cdf(value: float) -> float:
        noncentrality = seeds * between * value**2
        return float(ncf.cdf(statistic, between, len(table) * (seeds - 1), noncentrality))

    def find_bound(probability: float) -> float:
        upper = 1.0
        while compute_cdf(upper) > probability:
            upper *= 2
        return (
            float(brentq(lambda x: compute_cdf(x) - probability, 0, upper))
            if compute_cdf(0) > probability
            else 0.0
        )

    return EffectEstimate(
        components.configuration_sd / components.seed_sd,
        (find_bound(1 - alpha / 2), find_bound(alpha / 2)),
        lambda value: 2 * min(compute_cdf(value), 1 - compute_cdf(value)),
    )


def _jackknife_log_sd(scores: ArrayLike) -> MetricSample:
    """Return jackknife pseudo-values, centred on the log SD of all the seeds."""
    values = check_finite(scores, "scores", "seeds")
    seeds = len(values)
    if seeds < 3 or any(is_constant(np.delete(values, seed)) for seed in range(seeds)):
        raise ValueError("an SD needs three seeds that still differ with any one left out")
    leave_one_out = np.log([np.delete(values, seed).std(ddof=1) for seed in range(seeds)])
    return MetricSample.from_scores(
        np.log(values.std(ddof=1)) + (seeds - 1) * (leave_one_out.mean() - leave_one_out)
    )
