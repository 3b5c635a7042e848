"""The `data:` section of a parameter file."""

import re
from pathlib import Path
from typing import Annotated, Final, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)

from seedproof.harness.calendars import Period
from seedproof.harness.prices.demo import list_demo_files
from seedproof.parsing.cells import normalize_identifier
from seedproof.parsing.dates import DateOrder
from seedproof.parsing.settings import ONE_OR_MORE, Settings
from seedproof.parsing.table_files import is_table_file

CALENDAR_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q"}
DELISTING_RETURNS_BY_POLICY = {"shumway": -0.3, "last_price": 0.0, "total_loss": -1.0}
"""The value that each policy assumes for an unknown delisting return."""
DEFAULT_DELISTING_POLICY: Final = "shumway"

AssetName = Annotated[str, AfterValidator(normalize_identifier)]
_FILE_SHORTHAND = BeforeValidator(
    lambda value: {"file": value} if isinstance(value, str | Path) else value
)


class ColumnSettings(Settings):
    """Column names, where they are not detected. Without a header, use column numbers from 1."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    date: str | None = None
    """The date, or date and time."""
    asset: str | None = None
    """The ticker, in a long table."""
    close: str | None = None
    """The closing price, adjusted for splits and dividends."""
    returns: str | None = None
    """Simple total returns, 0.01 for 1%, in a long table. They replace the closes."""
    high: str | None = None
    """The bar's highest price."""
    low: str | None = None
    """The bar's lowest price."""
    volume: str | None = None
    """Units traded, such as shares or coins."""
    value_traded: str | None = None
    """The value traded, in money."""
    cap: str | None = None
    """Market capitalisation."""
    member: str | None = None
    """Whether the asset is in the universe on that date."""


class SeriesSettings(Settings):
    """One column of a dated table."""

    file: Path
    """A table with a column of dates."""
    column: str | None = None
    """The column to read. It may be omitted if the file has only one candidate."""


class RateSettings(SeriesSettings):
    unit: Literal["annual_percent", "annual_fraction", "percent", "fraction"] | None = None
    """An annual yield, or a return per row. It is detected for FRED's and Ken French's files."""


class ColumnSelectionSettings(Settings):
    """Several columns of a dated table."""

    file: Path
    """A table with a column of dates."""
    columns: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """The columns to read. The default is all numeric columns."""


class DataSettings(Settings):
    """The `data:` section: the market's files and how to read them.

    Pass it to `load_market`. Every field is optional, and is described where it is defined.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    root: Path = Path()
    """The directory that file names are relative to."""
    prices: Path | None = None
    """A table of prices, or a directory of tables. The default is the demonstration data."""
    columns: ColumnSettings = ColumnSettings()
    """The names of the price table's columns, where they are not detected."""
    assets: Annotated[tuple[AssetName, ...], ONE_OR_MORE] = ()
    """The assets to trade. The default is all."""
    index: AssetName | None = None
    """The column or ticker that is the market's index rather than an asset."""
    benchmark: Annotated[SeriesSettings, _FILE_SHORTHAND] | None = None
    """A file of index levels, if the index is not in the price table."""
    risk_free: Annotated[RateSettings, _FILE_SHORTHAND] | None = None
    """A risk-free rate, such as FRED's DTB3 or Ken French's RF."""
    demo_risk_free: bool = True
    """Whether the demonstration data includes the Treasury bill rate. False gives it no rate."""
    factors: Annotated[ColumnSelectionSettings, _FILE_SHORTHAND] | None = None
    """Factor returns, such as Ken French's, at least as frequent as the bars."""
    membership: Path | None = None
    """Universe membership: ticker, start_date, end_date (exclusive; empty if still a member)."""
    sectors: Annotated[tuple[Path, ...], ONE_OR_MORE] = ()
    """Tables of ticker, sector and, if known, date. A dated sector holds from its date on."""
    backfill_sectors: bool = False
    """Whether bars before an asset's first dated sector take a later one, which is look-ahead."""
    caps: Path | None = None
    """A file of market capitalisations: ticker, date, market_cap."""
    company_caps: Path | None = None
    """Market values of companies with several share classes: ticker, date, market_cap."""
    delistings: Path | None = None
    """Returns after the last price: ticker, date, return (empty where unknown)."""
    delisting_policy: Literal["shumway", "last_price", "total_loss"] = DEFAULT_DELISTING_POLICY
    """An unknown delisting return is -30% (shumway), 0 (last_price) or -100% (total_loss)."""
    fundamentals: Path | None = None
    """Quarterly reports: ticker, period_end, available_date, and the figures."""
    features: Annotated[
        tuple[Annotated[ColumnSelectionSettings, _FILE_SHORTHAND], ...], ONE_OR_MORE
    ] = ()
    """Your own features for all learning agents: date known, optional ticker, numeric columns."""
    survivor_fields: Literal["withhold", "covered", "keep"] = "withhold"
    """If mostly survivors have a field: withhold it, trade only covered assets, or keep it."""
    exclude: dict[AssetName, Annotated[tuple[Period, ...], ONE_OR_MORE]] = Field(default={})
    """Bars to exclude, as a list of dates for each asset. The report lists them."""
    accept_moves: dict[AssetName, Annotated[tuple[Period, ...], ONE_OR_MORE]] | Literal["all"] = (
        Field(default={})
    )
    """Real moves that resemble data errors, as dates under each asset; all skips the checks."""
    resample: str | None = None
    """Aggregate to longer bars: day, week, month, quarter, or a length such as 15min or 4h."""
    periods_per_year: PositiveFloat | None = None
    """The number of bars per year. By default it is inferred from the dates."""
    timezone: str | None = None
    """The market's time zone, such as Asia/Tokyo, used to assign UTC times to trading days."""
    date_order: DateOrder | None = None
    """The order of day, month and year in ambiguous dates such as 01/02/2024."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for files in which it is ambiguous."""
    encoding: str | None = None
    """The encoding of text files, such as cp1252, gbk or utf-16. The default is UTF-8."""

    @field_validator("resample")
    @classmethod
    def _validate_resample(cls, length: str | None) -> str | None:
        if (
            length is None
            or length in CALENDAR_FREQUENCIES
            or re.fullmatch(r"[1-9][0-9]{0,2}(min|h)", length)
        ):
            return length
        raise ValueError(f"use {', '.join(CALENDAR_FREQUENCIES)}, or a length such as 15min or 4h")

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, zone: str | None) -> str | None:
        if zone is None or zone in available_timezones():
            return zone
        raise ValueError("use a name such as America/New_York or UTC")

    @model_validator(mode="after")
    def _validate_index(self) -> Self:
        if self.index and self.benchmark:
            raise ValueError("give index or benchmark, not both")
        return self

    @model_validator(mode="after")
    def _validate_delisting_policy(self) -> Self:
        if self.delisting_policy != DEFAULT_DELISTING_POLICY and not self.delistings:
            raise ValueError(
                "delisting_policy fills the empty returns in data.delistings, which is not given. "
                "Prices alone cannot distinguish a failure from a takeover"
            )
        return self

    @property
    def uses_demo_risk_free(self) -> bool:
        return self.prices is None and self.risk_free is None and self.demo_risk_free

    def list_files(self) -> list[Path]:
        """List every file that `load_market` reads."""
        tables = (self.benchmark, self.risk_free, self.factors, *self.features)
        names = [self.membership, *self.sectors, self.caps, self.delistings, self.fundamentals]
        names += [self.company_caps, *(table.file for table in tables if table)]
        auxiliary_paths = [self.root / name for name in names if name]
        return list(dict.fromkeys([*self.list_price_files(), *auxiliary_paths]))

    def list_price_files(self) -> list[Path]:
        if self.prices is None:
            return list_demo_files()
        path = self.root / self.prices
        if not path.is_dir():
            return [path]
        # Names that start with . or ~ are temporary files of editors and archivers.
        return sorted(file for file in path.glob("[!.~]*") if is_table_file(file))
