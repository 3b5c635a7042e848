"""An estimate that can be tested against any null value."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from scipy.special import ndtr, ndtri

from seedproof.stats.comparison import Interval


@dataclass(frozen=True)
class EffectEstimate:
    """A point estimate with its confidence interval and p-value function."""

    estimate: float
    interval: Interval | None  # None if it is unbounded or has zero width
    p_value: Callable[[float], float] = field(repr=False)  # two-sided, for a given null value

    @classmethod
    def from_interval(cls, estimate: float, interval: Interval, alpha: float) -> Self:
        """Build from a 1 - `alpha` interval, with a normal approximation on each side."""
        low, high = interval
        if not low <= estimate <= high:
            raise ValueError(f"the estimate {estimate:g} lies outside its interval")

        def p_value(value: float) -> float:
            half_width = high - estimate if value > estimate else estimate - low
            if not half_width:
                return 1.0
            return float(2 * ndtr(ndtri(alpha / 2) * abs(value - estimate) / half_width))

        return cls(estimate, (low, high), p_value)

    def compute_p_above(self, value: float) -> float:
        """Return the two-sided p-value if the estimate is above `value`, and otherwise 1."""
        return self.p_value(value) if self.estimate > value else 1.0

    def compute_p_below(self, value: float) -> float:
        return self.p_value(value) if self.estimate < value else 1.0

    def apply_transform(
        self, transform: Callable[[float], float], inverse: Callable[[float], float]
    ) -> "EffectEstimate":
        """Change the scale by a monotone `transform`, given its `inverse`."""
        bounds = sorted(map(transform, self.interval or ()))
        interval = (bounds[0], bounds[1]) if bounds else None
        return EffectEstimate(
            transform(self.estimate), interval, lambda value: self.p_value(inverse(value))
        )

    def apply_affine(self, factor: float, shift: float = 0.0) -> "EffectEstimate":
        return self.apply_transform(lambda x: factor * x + shift, lambda y: (y - shift) / factor)
