"""Read the runs in a long or wide table of dated returns or account values."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.returns.cash_flows import (
    CashFlow,
    read_cash_flows,
    remove_cash_flows,
)
from seedproof.auditing.importers.returns.columns import is_qlib, select_columns
from seedproof.auditing.importers.returns.dividends import omits_dividends
from seedproof.auditing.importers.returns.headers import ColumnHeader, parse_header
from seedproof.auditing.importers.returns.runs import ImportedRun, group_rows_by_run
from seedproof.auditing.importers.returns.series_checks import check_levels, check_returns
from seedproof.auditing.importers.returns.values import (
    ValueSeries,
    ValueUnit,
    compute_level_returns,
    convert_values,
    infer_unit,
)
from seedproof.errors import InputError
from seedproof.parsing.counter_columns import is_counter_column
from seedproof.parsing.table_files import get_table_stem
from seedproof.parsing.tables import DATE_NAMES, TICKER_NAMES, RawTable, normalize_column_name
from seedproof.parsing.workbooks import WORKBOOK_SUFFIXES

_CALENDAR_FIELDS = ("year", "quarter", "month", "week", "day", "hour", "minute")


def read_runs(source: SourceTable, context: ImportContext) -> list[ImportedRun]:
    """Read the runs in a dated table."""
    table, reader = source.table, ColumnReader(source.table, context)
    flows = read_cash_flows(reader, context)
    numeric = _find_value_columns(reader, flows, context)
    has_actions = table.find_column("actions") is not None and set(numeric) <= {
        table.find_column("actions")
    }
    if re.match(r"(df_)?actions", table.path.name) or has_actions:
        raise InputError(
            f"{table.path}: FinRL's actions are no results. Pass its account values or, if these "
            "are portfolio weights, add --prices FILE --weights-dated end."
        )
    columns = select_columns(source, reader, numeric, context, has_flows=bool(flows))
    values = {column: reader.read_numbers(column) for column in columns}
    if len(values) > 1 and np.allclose(sum(values.values()), 1, atol=0.01):
        raise InputError(f"{table.path}: every row sums to 1, like weights. Add --prices FILE.")
    if is_qlib(table) and (gross := table.find_column("return")) in values:
        values[gross] = values[gross] - _read_qlib_costs(reader, context)
    runs = []
    for label, split, rows, dates in group_rows_by_run(source, reader, context):
        positions = pd.Series(rows, dates)
        for column, column_label in columns.items():
            run_label = _get_label(source, column, column_label, label, context)
            numbers = _trim_empty_ends(
                pd.Series(values[column][rows], dates), table, column, context
            )
            series = _build_series(numbers, reader, column, run_label)
            unit = ValueUnit("returns") if source.is_own_result else infer_unit(series, context)
            context.add_note(unit.describe(), table.path)
            converted, is_level = convert_values(series, unit)
            if is_level:
                run_flows = flows if unit.kind == "levels" else []
                returns, ends = _read_levels(converted, series, run_flows, positions, context)
            else:
                returns, ends = _read_returns(converted, table, column, positions, context), None
                if not source.is_own_result:
                    check_returns(returns, series, context)
            run = ImportedRun(
                run_label,
                returns,
                str(table.path),
                split,
                ends,
                has_seed_column=reader.seed_column is not None,
                has_own_format=_has_own_format(table) and reader.seed_column is not None,
                has_cash_flows=bool(flows) and unit.kind == "levels",
                omits_dividends=run_label.agent in source.price_indices,
            )
            if not source.is_own_result:
                is_whole_file = column_label is None and label is None
                names = _list_names(reader, column, rows[0], is_whole_file=is_whole_file)
                is_baseline = any(map(context.is_baseline, (run_label.agent, run_label.full_name)))
                is_price_only = omits_dividends(
                    series, [*names, series.aliases[0]], reader, is_baseline=is_baseline
                )
                run = replace(run, series=series, unit=unit, omits_dividends=is_price_only)
            runs.append(run)
    if table.find_column("portfolio_values") is not None:
        context.warnings.append("FinRL's PortfolioOptimizationEnv charges no fee by default.")
    return _apply_source_name(runs, source, context) if reader.agent_column is not None else runs


def _has_own_format(table: RawTable) -> bool:
    return table.names == ("date", "agent", "seed", "split", "return")


def _list_names(reader: ColumnReader, column: int, row: int, *, is_whole_file: bool) -> list[str]:
    """List the ticker, the header and, if the file has no other run, its stem."""
    table = reader.table
    names = [table.names[column], *(table.groups or ())[column : column + 1]]
    if not is_whole_file:
        return names
    ticker_column = table.find_column(*TICKER_NAMES, "code")
    tickers = [] if ticker_column is None else [str(table.cells[ticker_column].iloc[row])]
    return [*tickers, *names, get_table_stem(table.path)]


def _find_value_columns(
    reader: ColumnReader, flows: list[CashFlow], context: ImportContext
) -> list[int]:
    table = reader.table
    dates = [n for n, name in enumerate(table.names) if normalize_column_name(name) in DATE_NAMES]
    numeric = reader.list_numeric_columns(
        reader.date_column, *dates, *(flow.column for flow in flows)
    )
    if len(numeric) < 2:
        return numeric
    # A constant column may be a run that stayed in cash, which must not be dropped.
    return [
        n
        for n in numeric
        if re.search(r"[.,]\d*[1-9]", str(table.cells[n].iloc[-1]))
        or not is_counter_column(table, n, reader.timestamps.written)
        or (
            table.cells[n].nunique() == 1
            and normalize_column_name(table.names[n]) not in _CALENDAR_FIELDS
        )
    ]


def _get_label(
    source: SourceTable,
    column: int,
    column_label: RunLabel | None,
    row_label: RunLabel | None,
    context: ImportContext,
) -> RunLabel:
    table = source.table
    text = table.names[column] if column_label else get_table_stem(table.path)
    # Beside a baseline with a numeric ticker, numbers of the same length are tickers, not seeds.
    is_ticker = text.isdigit() and context.baseline.isdigit() and len(text) == len(context.baseline)
    if is_ticker and not (source.agent_name or row_label or table.groups):
        return RunLabel(text)
    return column_label or row_label or RunLabel.from_file(table.path, source.agent_name)


def _build_series(
    values: pd.Series, reader: ColumnReader, column: int, label: RunLabel
) -> ValueSeries:
    path, name = reader.table.path, reader.table.names[column]
    names = (
        label.full_name or label.agent,
        str(path),
        label.agent,
        path.name,
        get_table_stem(path),
    )
    return ValueSeries(
        values,
        _parse_value_header(reader.table, column),
        f"{path}, column {name!r}",
        (*names, name),
        reader.has_percent_signs(column),
        path.suffix.lower() in WORKBOOK_SUFFIXES,
    )


def _parse_value_header(table: RawTable, column: int) -> ColumnHeader:
    """Parse the column's name or, if it names the field as yfinance's does, the row above."""
    if table.groups and (header := parse_header(table.groups[column])).role == "price":
        return header
    return parse_header(table.names[column])


def _read_levels(
    levels: pd.Series,
    series: ValueSeries,
    flows: list[CashFlow],
    rows: pd.Series,
    context: ImportContext,
) -> tuple[pd.Series, tuple[float, float]]:
    """Return the `[dates]` returns of `levels`, and the first and last value."""
    adjusted, path = levels, series.aliases[1]
    if flows:
        is_account = series.header.role != "price" and not context.is_baseline(series.aliases[-1])
        adjusted = remove_cash_flows(levels, flows, rows, series.location, is_account=is_account)
    if adjusted is not levels:
        names = ", ".join(repr(flow.name) for flow in flows)
        context.add_note(f"time-weighted returns, without the cash flows in {names}", path)
    check_levels(adjusted, series, context)
    return compute_level_returns(adjusted, series.location), (adjusted.iloc[0], levels.iloc[-1])


def _read_returns(
    returns: pd.Series, table: RawTable, column: int, rows: pd.Series, context: ImportContext
) -> pd.Series:
    if normalize_column_name(table.names[column]) == "dailyreturn" and returns.iloc[0] == 0:
        returns.iloc[0] = np.nan
        context.add_note("a first return of 0 left out, as FinRL's dummy row", table.path)
        context.warnings.append(
            "Some files look like those of FinRL's StockPortfolioEnv, which never charges "
            "its transaction cost. To charge it, audit the weights with --prices."
        )
    elif returns.hasnans and not context.settings.drop_gaps:
        gaps = np.isin(np.arange(len(table.cells)), rows[returns.index[returns.isna()]])
        cause = "is no return, and a gap is not a flat period. Fill it, or add --drop-gaps."
        raise table.make_cell_error(column, gaps, cause)
    return returns


def _apply_source_name(
    runs: list[ImportedRun], source: SourceTable, context: ImportContext
) -> list[ImportedRun]:
    """Apply `NAME=FILE`, which renames a table's only agent or prefixes several as `NAME/`."""
    if not source.agent_name or not runs or not runs[0].has_seed_column:
        return runs
    agents = {run.label.agent for run in runs}
    renamed = {agent for agent in agents if not context.is_baseline(agent) or len(agents) == 1}
    names = {agent: f"{source.agent_name}/{agent}" for agent in renamed}
    # Every result directory has deterministic baselines beside the agents that it was made for.
    candidates = renamed - {"equal_weight"} or renamed
    candidates = candidates & {run.label.agent for run in runs if run.label.seed} or candidates
    if len(candidates) == 1 and not any(map(context.is_baseline, names.values())):
        names[candidates.pop()] = source.agent_name
    return [
        replace(run, label=replace(run.label, agent=names.get(run.label.agent, run.label.agent)))
        for run in runs
    ]


def _read_qlib_costs(reader: ColumnReader, context: ImportContext) -> np.ndarray:
    context.add_note("qlib's 'return' less its 'cost'", reader.table.path)
    return reader.read_numbers(list(map(normalize_column_name, reader.table.names)).index("cost"))


def _trim_empty_ends(
    series: pd.Series, table: RawTable, column: int, context: ImportContext
) -> pd.Series:
    known = np.flatnonzero(series.notna())
    if not len(known):
        raise InputError(f"{table.path}, column {table.names[column]!r}: a run has no values.")
    if known[-1] - known[0] + 1 < len(series):
        context.add_note("empty cells before or after a run left out", table.path)
    return series.iloc[known[0] : known[-1] + 1].copy()
