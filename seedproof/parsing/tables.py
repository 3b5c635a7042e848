"""`RawTable`, and lookup of its columns by name.

`table_files` reads a table. `cells` and `dates` convert its columns to values.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.errors import InputError

DATE_NAMES = (
    *("date", "datetime", "timestamp", "dates", "tradedate", "datadate", "observationdate"),
    *("opentime", "time", "yyyymmdd", "yyyymm", "yearmonth"),
)
TICKER_NAMES = ("ticker", "symbol", "tic")
_NAME_ALIASES = {
    **dict.fromkeys(("日期", "交易日期", "净值日期"), "date"),
    **dict.fromkeys(("开盘", "开盘价"), "open"),
    **dict.fromkeys(("最高", "最高价"), "high"),
    **dict.fromkeys(("最低", "最低价"), "low"),
    **dict.fromkeys(("收盘", "收盘价"), "close"),
    **dict.fromkeys(("股票代码", "证券代码"), "symbol"),
    "代码": "code",
    "时间": "time",
    "成交额": "valuetraded",
    # Not "volume": mainland exchanges count lots, so price times this is not the value traded.
    "成交量": "volumeinlots",
}
"""The bar headers that akshare writes."""
DATE_PATTERN = re.compile(
    r"\d{1,4}[-/. 年](\d\d?|[A-Za-z]{3,9})[-/. 月]\d{1,4}|[A-Za-z]{3,9} \d\d?, |\d{4}[- ]?Q[1-4]$"
)


@dataclass(frozen=True)
class RawTable:
    """A file's rows, without its titles and its blank rows and columns."""

    path: Path
    cells: pd.DataFrame
    """Columns are numbered from 0. The index is the row number that a spreadsheet would show."""
    names: tuple[str, ...]
    """The header; "1", "2" and so on where the file has none."""
    groups: tuple[str, ...] | None = None
    """The upper row of a two-level header, as pandas and yfinance write it."""
    has_header: bool = True
    separator: str | None = None
    has_inferred_names: bool = False
    """Whether `names` come from a known layout and not from the file."""

    def find_column(self, *names: str) -> int | None:
        """Find the column of the first of `names` that exists, ignoring case and punctuation."""
        keys = [normalize_column_name(name) for name in self.names]
        for key in map(normalize_column_name, names):
            if keys.count(key) > 1:
                duplicate = self.names[keys.index(key)]
                raise InputError(
                    f"{self.path}: more than one column is named {duplicate!r}. Rename one."
                )
            if key in keys:
                return keys.index(key)
        return None

    def require_column(self, *names: str) -> int:
        """Return the result of `find_column`, or raise InputError if it is None."""
        if (column := self.find_column(*names)) is None:
            raise InputError(
                f"{self.path}: found no column {names[0]!r}. The columns are "
                f"{self.format_column_names()}. Add or rename a column."
            )
        return column

    def format_column_names(self, columns: Iterable[int] | None = None) -> str:
        """Format the quoted names of the first 12 of `columns`, by default of all columns."""
        names = self.names if columns is None else [self.names[column] for column in columns]
        return ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)

    def select_columns(self, columns: Sequence[int]) -> "RawTable":
        """Return a table of `columns` with a single-level header."""
        cells = self.cells.iloc[:, list(columns)].set_axis(range(len(columns)), axis=1)
        names = tuple(self.names[column] for column in columns)
        return RawTable(self.path, cells, names, None, self.has_header, self.separator)

    def make_cell_error(self, column: int, is_invalid: np.ndarray, cause: str) -> InputError:
        """Make an error that names the first cell of `column` where `is_invalid` is true."""
        row_index = int(np.argmax(is_invalid))
        value = self.cells[column].iloc[row_index]
        text = "" if pd.isna(value) is True else str(value)[:40]
        return InputError(
            f"{self.path}, row {self.cells.index[row_index]}, column {self.names[column]!r}: "
            f"{repr(text) if text else 'an empty cell'} {cause}"
        )


def normalize_column_name(name: str) -> str:
    """Normalise `name` so that `Adj. Close`, `adj_close` and `<ADJCLOSE>` are equal."""
    key = re.sub(r"[\W_]+", "", name.casefold())
    return _NAME_ALIASES.get(key, key)


def check_size(path: Path, size: int, limit: int, unit: str) -> None:
    """Raise InputError if `size` exceeds `limit`."""
    if size > limit:
        raise InputError(f"{path}: {size:,} {unit} are more than the limit of {limit:,}.")
