"""Find and read the date columns of a result table."""

from dataclasses import replace

import pandas as pd

from seedproof.parsing import dates
from seedproof.parsing.cells import convert_to_text
from seedproof.parsing.dates import DateOrder, Timestamps, read_joined_timestamps, read_timestamps
from seedproof.parsing.tables import RawTable, normalize_column_name

_SCORE_NAMES = ("score", "sharpe", "sharpe ratio", "reward")


def find_date_column(table: RawTable) -> int | None:
    """Find the column of dates, months or years."""
    if (column := dates.find_date_column(table)) is not None:
        return column
    # A score for each year is a table of tasks.
    if not {normalize_column_name(name) for name in table.names}.isdisjoint(
        map(normalize_column_name, _SCORE_NAMES)
    ):
        return None
    if (column := table.find_column("year")) is not None:
        return column
    is_index = normalize_column_name(table.names[0]) in ("", "index", "unnamed0", "period")
    return 0 if is_index and _is_year_column(table, 0) else None


def _is_year_column(table: RawTable, column: int) -> bool:
    return bool(convert_to_text(table.cells[column]).str.fullmatch(r"(1[89]|20)\d\d(\.0)?").all())


def read_dates(table: RawTable, column: int, order: DateOrder | None) -> Timestamps:
    """Read `[rows]` dates. A year is joined with the columns `month` and `day`, if any."""
    if not _is_year_column(table, column):
        return read_joined_timestamps(table, column, order)
    month, day = table.find_column("month"), table.find_column("day")
    text = convert_to_text(table.cells[column]).str.removesuffix(".0")
    if month is None:
        text += "-12-31"
    else:
        text += "-" + _get_month_numbers(convert_to_text(table.cells[month]).str.removesuffix(".0"))
        text += (
            "" if day is None else "-" + convert_to_text(table.cells[day]).str.removesuffix(".0")
        )
    return read_timestamps(
        replace(table.select_columns([column]), cells=text.to_frame(0)), 0, order
    )


def _get_month_numbers(months: pd.Series) -> pd.Series:
    named = pd.to_datetime(months.str[:3], format="%b", errors="coerce")
    return months.mask(named.notna(), named.dt.strftime("%m"))
