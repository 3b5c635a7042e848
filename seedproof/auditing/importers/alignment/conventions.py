"""Select the convention by which a run's labels name its intervals.

Each convention is a function that indexes returns by the ends of their intervals. The usual one
applies, unless another correlates decisively better with a run that is already resolved.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from seedproof.auditing.importers.alignment.lags import compute_likelihood_ratio, correlate_returns
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun

DateConvention = Callable[[pd.Series], pd.Series]
MIN_LIKELIHOOD_RATIO = 15.0
"""The likelihood-ratio statistic above which a convention replaces the usual one."""
PERIOD_END_CONVENTION = "dated at the end of each period"


def get_dates(run: ImportedRun) -> pd.DatetimeIndex:
    """Return the labels of a run's returns."""
    return pd.DatetimeIndex(run.returns.index)


def relabel_returns(returns: pd.Series, ends: pd.Index) -> pd.Series:
    """Index `returns` by ascending `ends`, and compound those with the same end."""
    if ends.is_unique:
        return returns.set_axis(ends)
    starts = np.flatnonzero(~ends.duplicated())
    return pd.Series(np.multiply.reduceat(1 + returns.to_numpy(), starts) - 1, ends[starts])


def insert_nan_rows(returns: pd.Series, ends: pd.Index) -> pd.Series:
    """Return `returns` with a NaN row at each of `ends` that it lacks."""
    return returns.reindex(returns.index.union(ends.unique()))


def apply_conventions(
    runs: list[ImportedRun],
    list_conventions: Callable[[ImportedRun], dict[str, DateConvention]],
    reference: pd.Series | None,
    context: ImportContext,
) -> list[ImportedRun]:
    """Apply the convention that fits `reference`, the same one to an agent's runs of one kind."""
    selected: dict[tuple[object, ...], str] = {}
    resolved = []
    for run in runs:
        if not (conventions := list_conventions(run)):
            resolved.append(run)
            continue
        key = (run.label.agent, run.endpoint_levels is None, *conventions)
        if key not in selected:
            selected[key] = _select_convention(run.returns, conventions, reference)
        if selected[key] != PERIOD_END_CONVENTION:
            context.add_note(selected[key], run.source)
        resolved.append(replace(run, returns=conventions[selected[key]](run.returns)))
    return resolved


def _select_convention(
    returns: pd.Series, conventions: dict[str, DateConvention], reference: pd.Series | None
) -> str:
    default = next(iter(conventions))
    if reference is None or len(conventions) == 1:
        return default
    fits = {
        name: correlate_returns(convert(returns), reference)
        for name, convert in conventions.items()
    }
    evidence = {
        name: compute_likelihood_ratio(correlation, fits[default][0], period_count)
        for name, (correlation, period_count) in fits.items()
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] > MIN_LIKELIHOOD_RATIO else default
