"""Downsampling of long series for figures."""

import numpy as np


def downsample_indices(length: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indices, including the first and the last."""
    return np.unique(np.linspace(0, length - 1, max_count).round().astype(int))
