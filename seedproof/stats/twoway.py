"""The two-way test: a difference of mean scores, uncertain over both seeds and market paths.

docs/method/statistics.md gives the formulas. The guards' constants were chosen by simulation, and
`nox -s calibrate` measures what they gain and cost.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq

from seedproof.stats.jackknife import JackknifeSample
from seedproof.stats.metrics import Floats
from seedproof.stats.student import compute_t_quantile

Guard = Literal["fixed", "adaptive", "cautious"]

MIN_P_VALUE = 1e-16
LOW_FREQUENCY_TERMS = 3  # the cosines in which persistent regimes appear
LOW_FREQUENCY_WEIGHT = 0.5  # they count only above twice the average, which noise seldom reaches
REGIME_ALLOWANCE = 0.5  # additional path variance assumed for regimes too weak to detect
REGIME_TERMS = 5  # so few cosines are all of low frequency, and need no allowance
UNGUARDED_DF = 4  # up to here, Student's t has tails wide enough that halving costs too much power


@dataclass(frozen=True)
class SeedVariance:
    """One seeded side's contribution to the variance of the estimate."""

    total: Floats  # from the variance of its scores
    interaction: Floats  # the part of that which the variance over time counts too
    seed_count: int


@dataclass(frozen=True)
class TwoWayTest:
    """The estimate and its variances, each `[...]`: one value per comparison."""

    estimate: Floats
    time_variance: Floats  # the variance over paths, from `term_count` cosines
    low_frequency_variance: Floats  # the same from the lowest frequencies
    term_count: int
    seed_components: tuple[SeedVariance, ...]
    guard: Guard

    @classmethod
    def from_samples(cls, a: JackknifeSample, b: JackknifeSample, guard: Guard) -> "TwoWayTest":
        """Compare `a` with `b`, period by period. Their seeds are not paired."""
        squares = (a.cosines.mean(-2) - b.cosines.mean(-2)) ** 2
        return cls(
            estimate=a.scores.mean(-1) - b.scores.mean(-1),
            time_variance=squares.mean(-1),
            low_frequency_variance=squares[..., :LOW_FREQUENCY_TERMS].mean(-1),
            term_count=squares.shape[-1],
            seed_components=tuple(
                _compute_seed_variance(side) for side in (a, b) if side.seed_count > 1
            ),
            guard=guard,
        )

    @property
    def seed_variance(self) -> Floats:
        return sum((side.total for side in self.seed_components), np.zeros_like(self.time_variance))

    @property
    def interaction_variance(self) -> Floats:
        return sum(
            (side.interaction for side in self.seed_components), np.zeros_like(self.time_variance)
        )

    @property
    def guarded_time_variance(self) -> Floats:
        """The variance over paths, increased for persistent regimes."""
        if self.guard == "fixed":
            return self.time_variance
        allowance = REGIME_ALLOWANCE * max(1 - REGIME_TERMS / self.term_count, 0)
        hidden = (
            (self.guard == "cautious")
            * allowance
            * np.maximum(self.time_variance - self.interaction_variance, 0)
        )
        return np.maximum(
            self.time_variance + hidden, LOW_FREQUENCY_WEIGHT * self.low_frequency_variance
        )

    def compute_seed_half_width(self, alpha: float) -> Floats:
        """Return the half-width of Welch's interval, which takes the market path as given."""
        return compute_t_quantile(self._compute_seed_df(guarded=False), alpha / 2) * np.sqrt(
            self.seed_variance
        )

    def compute_time_half_width(self, alpha: float) -> Floats:
        """Return the half-width of the interval that takes the seeds as given."""
        return compute_t_quantile(self.term_count, alpha / 2) * np.sqrt(self.time_variance)

    def compute_half_width(self, alpha: float) -> Floats:
        """Return the two-way half-width at level 1 - `alpha`, never below a one-way one."""
        a = compute_t_quantile(self.term_count, alpha / 2) ** 2
        b = compute_t_quantile(self._compute_seed_df(guarded=self.guard != "fixed"), alpha / 2) ** 2
        time, seed = a * self.guarded_time_variance, b * self.seed_variance
        both = time + seed - np.maximum(a, b) * self.interaction_variance
        return np.sqrt(np.maximum(np.maximum(time, seed), both))

    def compute_p_value(self, distance: float) -> float:
        """Return the `alpha` at which the half-width equals `distance`, for one comparison."""

        def compute_overshoot(log_alpha: float) -> float:
            return float(self.compute_half_width(np.exp(log_alpha))) - distance

        if compute_overshoot(0) >= 0:
            return 1.0
        if compute_overshoot(np.log(MIN_P_VALUE)) <= 0:
            return MIN_P_VALUE
        return float(np.exp(brentq(compute_overshoot, np.log(MIN_P_VALUE), 0)))

    def _compute_seed_df(self, guarded: bool) -> Floats:
        """Return Welch's degrees of freedom, which are infinite if the seeds do not differ."""

        def count_df(seeds: int) -> float:
            # Where seeds sometimes fail, a sample without a failure understates their variance.
            return min(seeds - 1, max((seeds - 1) / 2, UNGUARDED_DF)) if guarded else seeds - 1

        denominator = sum(
            side.total**2 / count_df(side.seed_count) for side in self.seed_components
        )
        infinity = np.full_like(self.time_variance, np.inf)
        return np.divide(self.seed_variance**2, denominator, out=infinity, where=denominator > 0)


def _compute_seed_variance(side: JackknifeSample) -> SeedVariance:
    return SeedVariance(
        total=side.scores.var(-1) / (side.seed_count - 1),
        interaction=side.cosines.var(-2).mean(-1) / (side.seed_count - 1),
        seed_count=side.seed_count,
    )
