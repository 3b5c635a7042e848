"""Quantiles and tail probabilities of Student's t distribution."""

from scipy.special import stdtr, stdtrit

from seedproof.stats.arguments import check_probability
from seedproof.stats.metrics import Floats


def compute_t_quantile(df: Floats | float, upper_tail: float) -> Floats:
    """Return the value exceeded with probability `upper_tail`, which may be as small as 1e-16."""
    return -stdtrit(df, upper_tail)


def compute_t_critical(df: float, confidence: float) -> float:
    """Return the half-width of a central t interval, in standard errors."""
    return float(compute_t_quantile(df, 1 - (1 + check_probability(confidence, "confidence")) / 2))


def compute_t_p_value(df: float, statistic: float) -> float:
    """Return the two-sided p-value of a t statistic."""
    return float(2 * stdtr(df, -abs(statistic)))
