"""The data checks of `run`, applied to the series in a result file."""

import shlex

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.values import ValueSeries
from seedproof.errors import prefix_errors
from seedproof.harness.calendars import format_time
from seedproof.harness.prices.anomalies import PriceError, find_series_errors, reject_errors

MAX_RUIN_LEVEL = 0.5
"""An account whose last value is below this fraction of its peak may end at zero."""


def check_levels(levels: pd.Series, series: ValueSeries, context: ImportContext) -> None:
    """Raise InputError for a data error in `[dates]` levels that `--accept-move` does not cover."""
    live = levels.iloc[: len(levels) - int(np.argmax(levels.to_numpy()[::-1] != 0))]
    if live.iloc[-1] < MAX_RUIN_LEVEL * live.max():
        levels = live
    accepted = context.get_accepted_moves(series.aliases)
    with prefix_errors(series.location):
        errors = find_series_errors(series.aliases[0], levels, levels.index[-1])
        notes = reject_errors(errors, accepted, _format_advice)
    context.warnings += notes


def check_returns(returns: pd.Series, series: ValueSeries, context: ImportContext) -> None:
    """Apply `check_levels` to the compounded `[dates]` returns, up to any total loss."""
    returns = returns.dropna()
    with np.errstate(over="ignore"):
        growth = (1 + returns[(returns > -1).cummin()]).cumprod()
    if len(growth):
        check_levels(growth, series, context)


def _format_advice(error: PriceError) -> str:
    move = shlex.quote(f"{error.asset}={format_time(error.time)}")
    return f"Correct or delete the row or, if the move is real, add --accept-move {move}"
