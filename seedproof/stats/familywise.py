"""The Holm correction for multiple tests."""

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.metrics import Floats


def holm(p_values: ArrayLike) -> Floats:
    """Adjust p-values by the step-down method of Holm (1979).

    It controls the family-wise error rate under any dependence, and is never less powerful than
    Bonferroni's correction. For results of `compare`, use `adjust`.

    Parameters
    ----------
    p_values : array-like of shape (n_tests,)
        Unadjusted p-values.

    Returns
    -------
    ndarray of shape (n_tests,)
        Adjusted p-values, in the same order.
    """
    p = np.asarray(p_values, dtype=np.float64)
    if p.ndim != 1 or not np.all((p >= 0) & (p <= 1)):
        raise ValueError("p_values must be a list of numbers from 0 to 1")
    # statsmodels' multipletests gives the same values, but calls gc.collect(), which takes 0.1 s.
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
