"""Orientation and alignment of pandas objects by their labels."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_TIME_NAMES = frozenset({"date", "dates", "datetime", "time", "timestamp", "period", "periods"})
_CALENDAR_NAMES = frozenset({"day", "week", "month", "quarter", "year"})
_STEP_NAMES = frozenset({"step", "steps", "timestep", "timesteps", "episode", "episodes"})
_RUN_NAMES = frozenset({"seed", "seeds", "run", "runs"})
_TASK_NAMES = frozenset({"task", "tasks", "game", "env", "environment", "market"})
_DATE_PATTERN = r"\d{4}[-/]\d{1,2}(?:[-/]\d{1,2})?(?:[ T]\d.*)?|\d{4}-?Q[1-4]"
_AMBIGUOUS_DATE_PATTERN = r"\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}(?: .*)?"


def orient_periods(values: Any, name: str) -> Any:
    """Return a Series or DataFrame with time on its last axis, and any other input unchanged.

    The time axis is the one that holds dates, which come back in ascending order. Without dates,
    it is the one named like "period" or "step", or the one opposite the seeds' labels. A DataFrame
    with no such label is `[seeds, periods]`, as an array is.
    """
    if not isinstance(values, pd.Series | pd.DataFrame):
        return values
    values = _index_by_dates(values, name)
    with suppress(TypeError, ValueError):  # The caller rejects text, with the argument's name.
        values = values.astype("float64")  # numpy.ma cannot read pandas' nullable dtypes.
    is_dated = isinstance(values.axes[-1], pd.DatetimeIndex | pd.PeriodIndex)
    return values.sort_index(axis=values.ndim - 1) if is_dated else values


def _index_by_dates(values: Any, name: str) -> Any:
    """Move time to the last axis, as `orient_periods` does, without sorting."""
    if values.ndim == 2:
        values = _index_by_date_column(values)
        values = values.T if _has_periods_on_index(values, name) else values
    dates = _parse_dates(values.axes[-1], name)
    if dates is None:
        return values
    if dates.hasnans or dates.has_duplicates:
        label = dates[dates.isna() | dates.duplicated()][0]
        raise ValueError(f"{name} has a missing or repeated date: {label}")
    return values.set_axis(dates, axis=values.ndim - 1)


def orient_runs(scores: Any) -> Any:
    """Return a DataFrame of scores with runs on its index, and any other input unchanged."""
    if not isinstance(scores, pd.DataFrame) or _is_run_axis(scores.index):
        return scores
    if _is_run_axis(scores.columns) or _has_name(scores.index, _TASK_NAMES):
        return scores.T
    if _has_name(scores.columns, _TASK_NAMES) or _is_text(scores.columns):
        return scores
    # Runs are numbered, so names or dates on the index are tasks.
    has_tasks = _is_text(scores.index) or _parse_dates(scores.index, "scores") is not None
    return scores.T if has_tasks else scores


def orient_dates_by_assets(values: Any, name: str) -> Any:
    """Return a DataFrame with dates on its index, and any other input unchanged."""
    is_transposed = isinstance(values, pd.DataFrame) and _is_time_axis(values.columns, name)
    return values.T if is_transposed else values


def require_same_periods(inputs: Mapping[str, Any]) -> None:
    """Raise ValueError unless the pandas objects among `inputs`, by name, share one time axis."""
    axes = {k: _get_period_labels(values, k) for k, values in inputs.items() if values is not None}
    labelled = []
    for name, axis in axes.items():
        if isinstance(axis, pd.DatetimeIndex | pd.PeriodIndex) and not axis.is_monotonic_increasing:
            if undated := [other for other in axes if axes[other] is None]:
                raise ValueError(f"{name} is not in date order, and {undated[0]} has no dates")
            axis = axis.sort_values()
        if axis is not None:
            labelled.append((name, axis))
    for name, axis in labelled[1:]:
        first_name, first = labelled[0]
        if len(axis) != len(first) or not (axis == first).all():
            raise ValueError(
                f"{first_name} and {name} have different dates: {_describe_axis(first)} and "
                f"{_describe_axis(axis)}. Align their dates, as with DataFrame.align(join='inner')"
            )


def require_days(values: Any, days: np.ndarray, name: str) -> None:
    """Raise ValueError if `values` has timestamps whose local days are not `days[periods]`."""
    dates = _get_period_labels(values, name)
    if isinstance(dates, pd.DatetimeIndex):
        local_days = dates.sort_values().tz_localize(None).to_numpy("datetime64[D]")
        if not np.array_equal(local_days, days):
            raise ValueError(f"{name} and dates have different dates: {_describe_axis(dates)}")


def select_periods(series: Any, reference: Any, name: str) -> Any:
    """Return a dated Series at the dates of `reference`, and any other input unchanged.

    It may extend beyond `reference` at either end, but must have the same dates in between.
    """
    if not np.ndim(series):
        return series
    dates, series_dates = _get_period_labels(reference, "returns"), _get_period_labels(series, name)
    if dates is not None and series_dates is not None and series.ndim == 1:
        with suppress(TypeError):  # Labels of different types are rejected below.
            series = series[(dates.min() <= series_dates) & (series_dates <= dates.max())]
    require_same_periods({"returns": reference, name: series})
    return orient_periods(series, name)


def align_labels(values: Any, reference: Any, names: tuple[str, str], axis: int = 0) -> Any:
    """Return `values` in the order of `reference` along `axis`, if both are pandas objects."""
    if not all(isinstance(side, pd.Series | pd.DataFrame) for side in (values, reference)):
        return values
    labels, expected = values.axes[axis], reference.axes[axis]
    if labels.equals(expected):
        return values
    if unmatched := labels.symmetric_difference(expected, sort=False).tolist():
        raise ValueError(f"only one of {names[0]} and {names[1]} has the labels {unmatched[:5]}")
    if labels.has_duplicates or expected.has_duplicates:
        raise ValueError(f"{names[0]} and {names[1]} repeat a label, so they cannot be aligned")
    return values.reindex(expected, axis=axis)


def split_named_tasks(scores: Any) -> Any:
    """Return a DataFrame of scores as task label -> `[runs]`, and any other input unchanged."""
    scores = orient_runs(scores)
    if not isinstance(scores, pd.DataFrame) or _is_default_index(scores.columns):
        return scores
    if scores.columns.has_duplicates:
        raise ValueError(f"the task {scores.columns[scores.columns.duplicated()][0]!r} is repeated")
    return dict(scores.items())


def split_named_series(series: Any, name: str) -> Mapping[Any, ArrayLike]:
    """Return a DataFrame as label -> `[periods]`, and a mapping unchanged."""
    if isinstance(series, np.ndarray):
        raise ValueError(f"{name} must map names to returns, or be a DataFrame; it is an array")
    if not isinstance(series, pd.DataFrame):
        return series
    return dict(_index_by_date_column(orient_dates_by_assets(series, name)).items())


def has_price_index_name(values: Any) -> bool:
    """Whether `values` is a Series named with an index symbol other than a total-return one."""
    name = str(values.name).upper() if isinstance(values, pd.Series) else ""
    return name.startswith("^") and not name.endswith("TR")


def _has_periods_on_index(frame: pd.DataFrame, name: str) -> bool:
    on_index, on_columns = (_is_time_axis(axis, name) for axis in frame.axes)
    if on_index and on_columns:
        raise ValueError(f"{name} has time labels on both its index and its columns")
    if on_index or on_columns or _is_run_axis(frame.index):
        return on_index
    # Periods are numbered, so names on the columns alone are runs.
    return _is_run_axis(frame.columns) or (_is_text(frame.columns) and not _is_text(frame.index))


def _get_period_labels(values: Any, name: str) -> pd.Index | None:
    """Return the time labels, or None for an array or for pandas' default positional labels."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return None
    axis = _index_by_dates(values, name).axes[-1]
    return None if _is_default_index(axis) else axis


def _index_by_date_column(frame: pd.DataFrame) -> pd.DataFrame:
    """Use a first column of dates as the index, as after `read_csv` without `index_col`."""
    is_dated = frame.shape[1] > 1 and frame.dtypes.iloc[0].kind in "MO"
    if is_dated and _parse_dates(pd.Index(frame.iloc[:, 0]), "the first column") is not None:
        return frame.set_index(frame.columns[0])
    return frame


def _parse_dates(axis: pd.Index, name: str) -> pd.Index | None:
    if isinstance(axis, pd.DatetimeIndex | pd.PeriodIndex):
        return axis
    if isinstance(axis, pd.MultiIndex):
        if any(_parse_dates(level, name) is not None for level in axis.levels):
            raise ValueError(f"{name} has dates in a MultiIndex: unstack its other levels")
    elif len(axis) and all(isinstance(label, date | np.datetime64) for label in axis):
        return pd.to_datetime(axis)
    elif _is_text(axis) and axis.str.fullmatch(_DATE_PATTERN).all():
        return pd.to_datetime(axis, utc=bool(axis.str.contains(r":\d\d(?:Z|[-+]\d)").any()))
    elif _is_text(axis) and axis.str.fullmatch(_AMBIGUOUS_DATE_PATTERN).all():
        raise ValueError(f"{name} has dates as text, such as {axis[0]!r}: use pandas.to_datetime")
    elif axis.dtype.kind == "i" and len(axis):
        for date_format, scale in (("%Y%m%d", 10_000), ("%Y%m", 100)):
            if 1800 * scale < axis.min() and axis.max() < 2200 * scale:
                dates = pd.to_datetime(axis.astype(str), format=date_format, errors="coerce")
                return None if dates.hasnans else dates
    return None


def _is_time_axis(axis: pd.Index, name: str) -> bool:
    if _has_name(axis, _RUN_NAMES):
        return False
    is_named = _has_name(axis, _TIME_NAMES | _CALENDAR_NAMES | _STEP_NAMES)
    return is_named or axis.dtype.kind == "m" or _parse_dates(axis, name) is not None


def _is_run_axis(axis: pd.Index) -> bool:
    return _has_name(axis, _RUN_NAMES) or (
        _is_text(axis) and bool(axis.str.contains(r"(?i)(?:seed|run)[ _=-]?\d+$").all())
    )


def _has_name(axis: pd.Index, names: frozenset[str]) -> bool:
    return str(axis.name).lower() in names


def _is_text(axis: pd.Index) -> bool:
    return axis.inferred_type == "string"


def _is_default_index(axis: pd.Index) -> bool:
    return axis.equals(pd.RangeIndex(len(axis)))


def _describe_axis(axis: pd.Index) -> str:
    return f"{len(axis):,} from {axis[0]} to {axis[-1]}" if len(axis) else "none"
