"""Alignment of an auxiliary table's rows with a market's dates and assets."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.calendars import DAY, is_intraday
from seedproof.harness.market import Market
from seedproof.harness.prices.columns import ASSET_NAMES
from seedproof.harness.prices.settings import DataSettings
from seedproof.parsing.cells import MISSING_MARKERS, NumberParser, convert_to_text, read_identifiers
from seedproof.parsing.dates import read_timestamps
from seedproof.parsing.table_files import read_table
from seedproof.parsing.tables import DATE_NAMES, RawTable

_PUBLICATION_DATE_NAMES = (
    *("rdq", "anndats", "filing date", "filed", "announce date", "announcement date"),
    *("release date", "publish date", "report date", "realtime start"),
)


@dataclass(frozen=True, kw_only=True)
class AuxiliaryTable(RawTable):
    market: Market
    settings: DataSettings

    @classmethod
    def from_file(
        cls, name: Path, market: Market, settings: DataSettings, *, may_be_empty: bool = False
    ) -> Self:
        path = settings.root / name
        table = read_table(path, encoding=settings.encoding, may_be_empty=may_be_empty)
        return cls(**vars(table), market=market, settings=settings)

    def make_error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}")

    def find_date_column(self) -> int:
        """Find the column of the dates on which the rows became known."""
        if (available := self.find_column("available date")) is not None:
            return available
        date = self.require_column(*DATE_NAMES)
        if (published := self.find_column(*_PUBLICATION_DATE_NAMES)) is not None:
            raise self.make_error(
                f"column {self.names[date]!r} may precede the publication date in "
                f"{self.names[published]!r}. Rename the column of the dates on which rows "
                "became known to available_date."
            )
        return date

    @property
    def parser(self) -> NumberParser:
        return NumberParser(self, self.settings.decimal)

    def read_numbers(self, column: int) -> np.ndarray:
        return self.parser.read_column(column)

    def select_numeric_columns(self, names: tuple[str, ...], *excluded: int | None) -> list[int]:
        """Return the columns called `names`, or by default all numeric ones but `excluded`."""
        columns = [*map(self.require_column, names)]
        if not (columns := columns or self.parser.find_numeric_columns(*excluded)):
            raise self.make_error("found no column of numbers.")
        return columns

    def find_filled_rows(self, column: int) -> np.ndarray:
        return ~convert_to_text(self.cells[column]).str.lower().isin(MISSING_MARKERS).to_numpy()

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(self, cells=self.cells[rows])

    def read_times(self, column: int) -> pd.DatetimeIndex:
        """Read `[rows]` times in the market's zone, which is UTC for intraday bars with offsets."""
        written, utc = read_timestamps(self, column, self.settings.date_order)
        has_offset = ~np.isnat(utc) & is_intraday(self.market.dates)
        times = pd.DatetimeIndex(np.where(has_offset, utc, written))
        if is_intraday(self.market.dates) and is_intraday(times):
            # Among times of day, a bare date means the end of that day, not its start.
            has_time = convert_to_text(self.cells[column]).str.contains(":").to_numpy(bool)
            if has_time.any():
                times = times.where(has_time, times + DAY)
        return times

    def find_available_rows(self, times: pd.DatetimeIndex) -> np.ndarray:
        """Find the first bar at or after each time. A bare date means the end of that day."""
        if is_intraday(self.market.dates) and not is_intraday(times):
            times += DAY
        return self.market.dates.searchsorted(times)

    def read_tickers(self) -> "pd.Categorical[str]":
        """Read `[rows]` tickers from the first identifier column that matches any market asset."""
        self.require_column("ticker", *ASSET_NAMES)
        candidates = [self.find_column(name) for name in ASSET_NAMES]
        for column in candidates:
            if column is not None and self.find_filled_rows(column).any():
                names = read_identifiers(self, column)
                # A few chosen assets may well be absent from a file, such as one of delistings.
                if self.settings.assets or names.categories.isin(self.market.assets).any():
                    return names
        raise self.make_error(
            "none of its tickers has prices. The price data has tickers such as "
            f"{', '.join(self.market.assets[:3])}."
        )

    def read_asset_indices(self) -> np.ndarray:
        """Read each row's index into `market.assets`; -1 for a ticker without prices."""
        names = self.read_tickers()
        return pd.Index(self.market.assets).get_indexer(names.categories)[names.codes]

    def find_unique_rows(
        self, column: int, keys: list[np.ndarray], values: np.ndarray
    ) -> np.ndarray:
        """Mask the first row with each key. Raise InputError if duplicates differ in value."""
        frame = pd.DataFrame(dict(enumerate(keys)))
        repeated = frame.duplicated().to_numpy()
        if repeated.any():
            conflict = repeated & ~frame.assign(value=values).duplicated().to_numpy()
            if conflict.any():
                raise self.make_cell_error(column, conflict, "contradicts an earlier row.")
        return ~repeated

    def forward_fill_values(
        self, column: int, values: np.ndarray, times: pd.DatetimeIndex, assets: np.ndarray
    ) -> np.ndarray:
        """Forward-fill `[rows]` values into `[dates, assets]`; NaN before the first value."""
        rows, (date_count, asset_count) = self.find_available_rows(times), self.market.returns.shape
        is_valid = ~np.isnan(values) & (assets >= 0)
        self.select_rows(is_valid).find_unique_rows(
            column, [times.to_numpy()[is_valid], assets[is_valid]], values[is_valid]
        )
        order = np.flatnonzero(is_valid & (rows < date_count))
        order = order[np.argsort(times.to_numpy()[order], kind="stable")]
        latest = np.full((date_count, asset_count), -1)
        np.maximum.at(latest, (rows[order], assets[order]), np.arange(len(order)))
        return np.append(values[order], np.nan)[np.maximum.accumulate(latest)]
