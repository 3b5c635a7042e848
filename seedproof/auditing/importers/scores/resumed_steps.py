"""Step counters that decrease because training was resumed."""

from itertools import pairwise

import numpy as np

from seedproof.auditing.importers.context import ImportContext

RESET_TOLERANCE = 1.5
"""A counter was reset to 0 if it resumes within this many logging intervals of 0."""


def unwrap_steps(steps: np.ndarray, path: object, context: ImportContext) -> np.ndarray:
    """Convert `[rows]` logged steps to cumulative steps, with NaN where a rollback replaced them.

    After a reset to 0, which is the default of Stable-Baselines3's `learn`, counting continues from
    the last step. After a rollback to a checkpoint, the resumed rows replace the later ones.
    """
    increments = np.diff(steps)
    starts = np.flatnonzero(increments < 0) + 1
    cumulative = steps.astype(float)
    if not len(starts):
        return cumulative
    # A log with one row per segment has no increment to measure the interval by.
    interval = increments.max() if increments.max() > 0 else steps.min()
    offset = 0.0
    for start, end in pairwise([*starts, len(steps)]):
        if steps[start] <= RESET_TOLERANCE * interval:
            offset += steps[start - 1]
            context.add_note(
                "the step counter restarts after a resume, so steps are cumulative", path
            )
        else:
            context.add_note(
                "training resumes from a checkpoint, and the resumed rows are used", path
            )
        cumulative[start:end] += offset
    later_minimum = np.minimum.accumulate(cumulative[::-1])[::-1]
    return np.where(cumulative > later_minimum, np.nan, cumulative)
