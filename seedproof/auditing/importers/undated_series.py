"""Distinguish an undated time series from a table of scores, whose rows are runs."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.returns.headers import PROFIT_WORDS, ColumnHeader, parse_header
from seedproof.auditing.importers.returns.values import (
    LEVEL_COLUMNS,
    MAX_RETURN_RMS,
    compute_rms,
    is_time_series,
)
from seedproof.auditing.importers.scores.rows import STEP_COLUMNS, TASK_COLUMNS
from seedproof.errors import InputError

_PERIOD_WORDS = frozenset(("daily", "weekly", "monthly", "hourly", "pctchange"))
_SUMMARY_WORDS = frozenset(
    ("total", "final", "mean", "avg", "average", "annual", "annualized", "annualised", "cum")
) | frozenset(("cumulative", "episode", "episodic", "ep", "eval", "test"))
_BAR_COUNTER_COLUMNS = ("t", "bar", "day", "week", "month", "period")
MIN_CORRELATION_T = 5.0
"""Runs of different agents are independent, whereas returns of one period share the market's."""


def reject_undated_series(source: SourceTable, context: ImportContext) -> None:
    """Raise InputError if a table without dates holds returns, levels or weights over time."""
    table = source.table
    if cause := _find_series_evidence(source, context):
        raise InputError(
            f"{table.path}: these look like values over time, but there are no dates to align "
            f"them with the baseline's by ({cause}). Add a column named date, or name one with "
            f"--date-column, with the {len(table.cells):,} dates that were traded; in FinRL they "
            "are the sorted, distinct dates of the environment's df. If the rows are runs' "
            "scores, give them columns named algorithm, run and score."
        )


def _find_series_evidence(source: SourceTable, context: ImportContext) -> str | None:
    table, settings, reader = source.table, context.settings, ColumnReader(source.table, context)
    task = table.find_column(*TASK_COLUMNS)
    step = table.find_column(*STEP_COLUMNS)
    batch = table.find_column("batch")
    counter = table.find_column(*_BAR_COUNTER_COLUMNS)
    if not (numeric := reader.list_numeric_columns(task, step, batch, counter)):
        return None
    if settings.prices or settings.values:
        return f"--{'prices' if settings.prices else 'values'} applies to dated series"
    if (metric := table.find_column(settings.metric or "score")) in numeric:
        numeric = [metric]
    elif table.names[numeric[0]].isdigit():
        return f"column {table.names[numeric[0]]!r} has no name"
    has_row_per_run = reader.seed_column is not None and step is None and counter is None
    if has_row_per_run:
        keys = [n for n in (reader.agent_column, reader.seed_column, task, batch) if n is not None]
        if not pd.DataFrame({n: reader.read_text(n) for n in keys}).duplicated().any():
            return None
    if (named := table.find_column(*LEVEL_COLUMNS, "daily_return")) in numeric:
        return f"column {table.names[named]!r} is a series"
    is_curve = step is not None
    for column in numeric:
        if _is_series_header(
            parse_header(table.names[column]), reader.read_numbers(column), is_curve
        ):
            return f"column {table.names[column]!r} is a series"
    if metric is not None or task is not None:
        return None
    values = np.column_stack([reader.read_numbers(column) for column in numeric])
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 2:
        return None
    if values.shape[1] > 1 and values.min() >= 0 and np.allclose(values.sum(1), 1, atol=0.01):
        return "every row sums to 1, like weights"
    if values.min() < 0 < values.max() and max(map(compute_rms, values.T)) < MAX_RETURN_RMS:
        return "the values are small and of both signs, like returns"
    if counter is not None:
        return f"column {table.names[counter]!r} counts periods"
    if _starts_from_capital(values):
        return "the values move in small steps from a starting capital"
    if is_curve or reader.agent_column is not None or batch is not None:
        return None
    if _has_correlated_changes(values):
        return "the columns rise and fall together, like returns in one market"
    return "each value is near the one before" if any(map(is_time_series, values.T)) else None


def _is_series_header(header: ColumnHeader, values: np.ndarray, is_curve: bool) -> bool:
    values = values[np.isfinite(values)]
    if header.words & _PERIOD_WORDS and header.role == "return":
        return True
    if header.words & _SUMMARY_WORDS or len(values) < 2:
        return False
    if header.role == "return" or header.words & PROFIT_WORDS:
        # An episode's return is a score, and is seldom centred on zero.
        is_centred = values.min() < 0 < values.max() and abs(values.mean()) < values.std()
        is_small = compute_rms(values) < MAX_RETURN_RMS
        return header.divisor != 1 or is_small or (is_centred and not is_curve)
    if "weight" in header.words:
        return not header.subject
    is_level = header.role in ("account", "price") and not header.words & {"value", "last"}
    return is_level and (not header.subject or not is_curve)


def _starts_from_capital(values: np.ndarray) -> bool:
    """Return whether `[rows, columns]` start at a round amount and move like accounts."""
    if values.min() <= 0 or len(values) < 3:
        return False
    changes = values[1:] / values[:-1] - 1
    is_round = (np.log10(values[0]) % 1 == 0) | (values[0] % 1000 == 0)
    # A score at its task's maximum is round too, but no other run exceeds it.
    is_maximum = (values[0] == values.max(axis=0)).all()
    return bool(is_round.all() and not is_maximum and compute_rms(changes) < MAX_RETURN_RMS)


def _has_correlated_changes(values: np.ndarray) -> bool:
    """Return whether the row-to-row changes of `[rows, columns]` are correlated."""
    changes = np.diff(values[:, :50], axis=0)
    changes = changes[:, (changes.min(axis=0) < 0) & (changes.max(axis=0) > 0)]
    if changes.shape[1] < 2 or len(changes) < 8:
        return False
    correlation = np.median(np.corrcoef(changes.T)[np.triu_indices(changes.shape[1], 1)])
    return bool(
        correlation * (len(changes) - 2) ** 0.5 > MIN_CORRELATION_T * (1 - correlation**2) ** 0.5
    )
