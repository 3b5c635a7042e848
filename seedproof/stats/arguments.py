"""Argument validation: invalid input raises a ValueError that names the argument."""

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.labels import orient_periods
from seedproof.stats.metrics import ABSOLUTE_TOLERANCE, Floats

_RELATIVE_TOLERANCE = 1e-12
_MAX_MAGNITUDE = 1e100  # Squares of anything smaller, and their sums, cannot overflow.


def check_finite(values: ArrayLike, name: str, *axes: str) -> Floats:
    """Return `values` as floats if they are finite, not empty, and have exactly the named axes."""
    shape = f"[{', '.join(axes)}]"
    if axes[-1:] in (("periods",), ("steps",), ("checkpoints",)):
        values = orient_periods(values, name)
    try:
        array: Floats = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers, {shape}") from None
    if array.ndim != len(axes) or not array.size:
        raise ValueError(f"{name} must be a non-empty array {shape}; its shape is {array.shape}")
    is_valid = np.abs(array) < _MAX_MAGNITUDE
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        raise ValueError(f"{name} holds {array[tuple(index)]} at {shape} = {index}")
    return array


def check_run_matrix(values: ArrayLike, name: str, periods: int | None = None) -> Floats:
    """Return `[seeds, periods]`, reading `[periods]` as one run; check the length if given."""
    array = check_finite(np.ma.atleast_2d(orient_periods(values, name)), name, "seeds", "periods")
    if periods is not None and array.shape[1] != periods:
        raise ValueError(f"{name} has {array.shape[1]} periods where {periods} are expected")
    return array


def compute_tolerance(*sources: Floats | float) -> float:
    """Return the largest rounding error of a value computed from `sources`."""
    return max(
        ABSOLUTE_TOLERANCE,
        *(_RELATIVE_TOLERANCE * float(np.abs(values).max()) for values in sources),
    )


def is_constant(values: Floats, *sources: Floats | float) -> bool:
    """Whether `values`, computed from `sources` if any are named, differ only by rounding."""
    return bool(np.ptp(values) <= compute_tolerance(values, *sources))


def require_periods(periods: int, minimum: int, procedure: str) -> None:
    """Raise a ValueError if there are fewer than `minimum` periods for `procedure`."""
    if periods < minimum:
        raise ValueError(f"{procedure} needs at least {minimum} periods; there are {periods}")


def check_probability(value: float, name: str) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie between 0 and 1; it is {value}")
    return value


def check_positive(value: float, name: str) -> float:
    """Return `value` if it is finite and above 0."""
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive number; it is {value}")
    return value


def check_positive_int(value: int, name: str) -> int:
    """Return `value` if it is an integer of at least 1."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more; it is {value}")
    return int(value)
