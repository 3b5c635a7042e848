"""One run's returns, and the rows and dates that each run has in a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.returns.timestamps import resolve_timestamps
from seedproof.auditing.importers.returns.values import ValueSeries, ValueUnit
from seedproof.harness.calendars import format_time
from seedproof.parsing.tables import normalize_column_name

SPLIT_ALIASES = {
    **dict.fromkeys(("test", "testing", "trade"), "test"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("train", "training"), "train"),
}


@dataclass(frozen=True, eq=False)
class ImportedRun:
    label: RunLabel
    returns: pd.Series
    """Simple returns by ascending date. NaN is unknown, as on the date of the starting capital."""
    source: str
    split: str = "test"
    endpoint_levels: tuple[float, float] | None = None
    """The first and last account value, if any. Each return then spans absent dates."""
    has_seed_column: bool = False
    has_own_format: bool = False
    """Whether the table is seedproof's returns.csv, where an empty seed means deterministic."""
    series: ValueSeries | None = None
    """The values as written. None for weights, and for results that seedproof checked earlier."""
    unit: ValueUnit | None = None
    omits_dividends: bool = False
    has_cash_flows: bool = False


def describe_run(run: ImportedRun) -> str:
    """Return the run's agent, seed and file, for a message."""
    seed = f"seed {run.label.seed} in " if run.label.seed not in ("", run.source) else ""
    return f"{run.label.agent} ({seed}{run.source})"


def format_date_range(dates: pd.Index) -> str:
    """Return the first and last of ascending `dates`, for a message."""
    return " to ".join(dict.fromkeys(format_time(dates[end]) for end in (0, -1)))


def group_rows_by_run(
    source: SourceTable,
    reader: ColumnReader,
    context: ImportContext,
    within: np.ndarray | None = None,
) -> Iterator[tuple[RunLabel | None, str, np.ndarray, pd.DatetimeIndex]]:
    """Yield each run's label (None unless the table is long), split, row indices and dates.

    Dates must be unique within a run or, given `[rows]` `within`, within each of its values.
    """
    table, date_column = source.table, reader.date_column
    assert date_column is not None
    written = resolve_timestamps(reader.timestamps, str(table.path), context)
    file_label = RunLabel.from_file(table.path, source.agent_name)
    keys = pd.DataFrame(
        {
            "agent": "" if reader.agent_column is None else reader.read_names(reader.agent_column),
            "seed": reader.read_text(reader.seed_column),
            "split": _read_splits(reader),
            "date": written,
            "within": 0 if within is None else within,
        }
    )
    if reader.seed_column is not None:
        seeded = keys["seed"] != ""
        if (is_unseeded := ~seeded & keys["agent"].isin(keys["agent"][seeded].unique())).any():
            raise table.make_cell_error(
                reader.seed_column,
                is_unseeded.to_numpy(),
                "has no seed, but other rows of its agent do.",
            )
    if (repeated := (keys.duplicated() & keys["date"].notna()).to_numpy()).any():
        cause = "repeats an earlier row's date. Several runs need columns named agent and seed."
        raise table.make_cell_error(date_column, repeated, cause)
    for key, rows in keys.dropna(subset="date").groupby(["agent", "seed", "split"], sort=False):
        agent, seed, split = map(str, key)
        if split == "train":
            context.add_note("training rows left out", table.path)
            continue
        label = None
        if reader.seed_column is not None:
            label = RunLabel(
                agent or source.agent_name or file_label.full_name or file_label.agent, seed
            )
        elif agent:
            label = RunLabel.from_column(agent, source)
        order = rows.sort_values("date", kind="stable").index.to_numpy()
        yield label, split, order, pd.DatetimeIndex(written[order])


def _read_splits(reader: ColumnReader) -> np.ndarray | str:
    if (column := reader.table.find_column("split")) is None:
        return "test"
    codes, names = pd.factorize(reader.read_names(column))
    splits = np.array([SPLIT_ALIASES.get(normalize_column_name(name), "") for name in names])[codes]
    if (splits == "").any():
        raise reader.table.make_cell_error(
            column, splits == "", "is not train, validation or test."
        )
    return splits
