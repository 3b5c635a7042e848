"""Assignment of a price table's columns to roles, by usual names or by `data.columns`."""

from seedproof.errors import InputError
from seedproof.harness.prices.settings import DataSettings
from seedproof.parsing.cells import normalize_identifier
from seedproof.parsing.dates import Timestamps, find_date_column, read_joined_timestamps
from seedproof.parsing.option_names import format_option
from seedproof.parsing.tables import DATE_NAMES, TICKER_NAMES, RawTable

_ADJUSTED_CLOSE_NAMES = ("adj close", "adjusted close", "close adj", "close adjusted", "adj price")
RAW_CLOSE_NAMES = (
    *("close", "close last", "close price", "closing price", "px last"),
    *("price", "last"),
)
CLOSE_NAMES = (*_ADJUSTED_CLOSE_NAMES, "adjusted price", "adjusted", *RAW_CLOSE_NAMES)
ASSET_NAMES = ("permno", *TICKER_NAMES, "asset", "instrument", "code", "id", "name")
CAP_NAMES = ("market cap", "mkt cap", "mcap", "cap", "market capitalization")
RETURN_NAMES = ("return", "returns", "ret")
_NAMES_BY_ROLE = {
    "date": DATE_NAMES,
    "asset": ASSET_NAMES,
    "close": CLOSE_NAMES,
    "volume": ("volume", "vol"),
    "value_traded": ("dollar volume", "value traded", "quote volume", "quote asset volume"),
    "cap": CAP_NAMES,
    "returns": RETURN_NAMES,
    "high": ("high",),
    "low": ("low",),
    "member": ("in index", "in universe", "is member", "member", "in sp500", "constituent"),
}


def find_column(table: RawTable, settings: DataSettings, role: str) -> int | None:
    if (name := getattr(settings.columns, role)) is None:
        return table.find_column(*_NAMES_BY_ROLE[role])
    if (column := table.find_column(name)) is None:
        raise InputError(
            f"{table.path}: data.columns.{role} is {name!r}, but the columns are "
            f"{table.format_column_names()}."
        )
    return column


def find_returns_column(table: RawTable, settings: DataSettings) -> int | None:
    """Find the returns column, if it is configured or a long table has no closes."""
    if settings.columns.returns or (
        find_column(table, settings, "close") is None
        and find_column(table, settings, "asset") is not None
    ):
        return find_column(table, settings, "returns")
    return None


def find_ticker_spellings(table: RawTable, settings: DataSettings) -> dict[str, str]:
    """Map normalised tickers to their spelling in the file, where the two differ."""
    names = [*table.names, *(table.groups or ())]
    if not table.groups and (column := find_column(table, settings, "asset")) is not None:
        names += map(str, table.cells[column].astype("str").unique())
    return {
        normalize_identifier(name): name for name in names if normalize_identifier(name) != name
    }


def make_column_error(table: RawTable, role: str, problem: str, guess: str = "NAME") -> InputError:
    return InputError(
        f"{table.path}: {problem}. The columns are {table.format_column_names()}. "
        f"Select the column with {format_option(f'columns.{role}', guess)}"
    )


def find_timestamps(table: RawTable, settings: DataSettings) -> tuple[int, Timestamps]:
    named = settings.columns.date
    date = find_column(table, settings, "date") if named else find_date_column(table)
    if date is None:
        raise make_column_error(table, "date", "found no column of dates")
    return date, read_joined_timestamps(table, date, settings.date_order)
