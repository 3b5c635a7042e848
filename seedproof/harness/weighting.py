"""Portfolio weights from a mask or from scores, for NumPy and torch."""

from typing import Any

from array_api_compat import array_namespace

Array = Any
"""A NumPy array or a torch tensor."""

EPSILON = 1e-30
"""Added to a divisor that may be zero. It is too small to change a nonzero divisor."""


def equal_weights(member: Array) -> Array:
    """Compute equal weights over the investable assets.

    Parameters
    ----------
    member : array of shape (..., n_assets)
        1 for an investable asset, otherwise 0.

    Returns
    -------
    array of shape (..., n_assets)
        Sums to 1, or to 0 (all cash) if no asset is investable.
    """
    return member / (member.sum(-1)[..., None] + EPSILON)


def convert_scores_to_weights(scores: Array, member: Array, scale: float, cash: bool) -> Array:
    """Apply a masked softmax to `scale` x `scores` clipped to [-1, 1]. Cash has score 0."""
    exponentials = array_namespace(scores).exp(scale * scores.clip(-1, 1)) * member
    return exponentials / (exponentials.sum(-1)[..., None] + (1.0 if cash else EPSILON))
