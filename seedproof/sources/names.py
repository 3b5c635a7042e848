"""The tickers to download: from arguments, a list file, or a table with membership dates."""

import re
from pathlib import Path

import pandas as pd

from seedproof.errors import InputError
from seedproof.parsing.cells import normalize_identifier, read_identifiers
from seedproof.parsing.dates import DateOrder
from seedproof.parsing.option_names import use_dedicated_options
from seedproof.parsing.table_files import is_table_file, read_table
from seedproof.parsing.tables import DATE_PATTERN, TICKER_NAMES, check_size, normalize_column_name
from seedproof.sources.exports import read_column

MAX_TICKERS = 20_000
MAX_LIST_BYTES = 10_000_000
_TICKER_COLUMNS = (*TICKER_NAMES, "tickers", "symbols")
_TICKER_PATTERN = re.compile(r"\^?[A-Z0-9][A-Z0-9._=&-]{0,29}")


def read_tickers(
    arguments: list[str], date_order: DateOrder | None, encoding: str | None = None
) -> pd.DataFrame:
    """Return a `ticker` column, plus `start_date` and `end_date` from a membership file."""
    path = Path(arguments[0])
    if len(arguments) == 1 and (path.is_file() or _is_file_name(arguments[0])):
        with use_dedicated_options("date_order", "encoding"):
            tickers, prefix = _read_ticker_file(path, date_order, encoding), f"{path}: "
    else:
        if files := [argument for argument in arguments if _is_file_name(argument)]:
            raise InputError(f"{files[0]}: give either tickers or one file.")
        words = " ".join(arguments).replace(",", " ").split()
        tickers, prefix = pd.DataFrame({"ticker": [*map(normalize_identifier, words)]}), ""
    if tickers.empty:
        raise InputError(f"{prefix}there are no tickers.")
    check_size(path, tickers["ticker"].nunique(), MAX_TICKERS, "tickers")
    for ticker in tickers["ticker"]:
        if not _TICKER_PATTERN.fullmatch(ticker):
            raise InputError(f"{prefix}{ticker[:40]!r} is not a ticker.")
    return tickers.drop_duplicates().sort_values(list(tickers.columns), ignore_index=True)


def _is_file_name(argument: str) -> bool:
    return is_table_file(Path(argument))


def _read_ticker_file(
    path: Path, date_order: DateOrder | None, encoding: str | None
) -> pd.DataFrame:
    check_size(path, path.stat().st_size, MAX_LIST_BYTES, "bytes")
    if is_table_file(path) and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return _read_ticker_table(path, date_order, encoding)
    try:
        lines = path.read_text(encoding=encoding or "utf-8-sig").splitlines()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path}: cannot be read as {encoding or 'UTF-8'} text ({str(error)[:200]}). Name its "
            "encoding with --encoding."
        ) from error
    cells = [re.split(r"[,;|\t]", line.partition("#")[0].replace('"', "")) for line in lines]
    rows = [[*filter(None, map(normalize_identifier, row))] for row in cells]
    for index, row in enumerate(rows):
        # TIC is also a ticker, so it names a column only beside other names.
        if {*map(normalize_column_name, row)} & {*_TICKER_COLUMNS} and row != ["TIC"]:
            if len(row) > 1:
                return _read_ticker_table(path, date_order, encoding)
            rows = rows[index + 1 :]
            break
    filled = [row for row in rows if row]
    is_rectangular = len(filled) > 1 and len({*map(len, filled)}) == 1 and len(filled[0]) > 1
    if is_rectangular or any(DATE_PATTERN.match(cell) for row in filled for cell in row):
        raise InputError(f"{path}: a table needs a column named ticker or symbol.")
    return pd.DataFrame({"ticker": [ticker for row in filled for ticker in row]})


def _read_ticker_table(
    path: Path, date_order: DateOrder | None, encoding: str | None
) -> pd.DataFrame:
    table = read_table(path, encoding=encoding)
    if (column := table.find_column(*_TICKER_COLUMNS)) is None:
        raise InputError(f"{path}: a table needs a column named ticker or symbol.")
    tickers = pd.DataFrame(
        {"ticker": read_identifiers(table, column).astype("str")}, table.cells.index
    )
    start, end = table.find_column("start_date", "start"), table.find_column("end_date", "end")
    if start is None and end is None:
        return tickers
    if start is None or end is None:
        raise InputError(f"{path}: a membership file needs both start_date and end_date.")
    tickers["start_date"] = read_column(table, start, "date", date_order)[0]
    tickers["end_date"] = read_column(table, end, "date", date_order)[0]
    if (is_invalid := tickers["start_date"].isna()).any():
        raise table.make_cell_error(start, is_invalid.to_numpy(), "is not a valid start date.")
    if (is_invalid := tickers["end_date"] < tickers["start_date"]).any():
        raise table.make_cell_error(
            end, is_invalid.to_numpy(), "is before the start date of that row."
        )
    return tickers
