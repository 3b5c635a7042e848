"""Conversion of a table's column to timestamps. An ambiguous format is rejected, never guessed."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from seedproof.parsing.cells import convert_to_text
from seedproof.parsing.option_names import format_option
from seedproof.parsing.tables import DATE_NAMES, DATE_PATTERN, RawTable, normalize_column_name

DateOrder = Literal["dmy", "mdy", "ymd"]
TIME_PATTERN = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"

_TIMESTAMP_PATTERN = (
    rf"^(?P<day>.*?)(?:[T ,]+(?P<clock>{TIME_PATTERN}) ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$"
)
_MONTH_FORMATS = ("%Y-%m", "%b-%Y", "%B-%Y", "%m-%Y")
_UNAMBIGUOUS_FORMATS = (
    "%Y-%m-%d",
    "%d-%b-%Y",
    "%d-%B-%Y",
    "%b-%d-%Y",
    "%B-%d-%Y",
    "%d-%b-%y",
    *_MONTH_FORMATS,
)
_FORMATS_BY_ORDER = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
    "ymd": ("%y-%m-%d",),
}
_COMPACT_DATE_PATTERN = r"(19|20)\d\d[-/M]?(0[1-9]|1[0-2])([0-3]\d)?(\.0)?"
_MIN_DATE, _MAX_DATE = pd.Timestamp("1700-01-01"), pd.Timestamp("2200-01-01")


class Timestamps(NamedTuple):
    """Two `[rows]` arrays of the same timestamps."""

    written: np.ndarray
    """The date and time as the file shows them."""
    utc: np.ndarray
    """The same instant in UTC; NaT where the file gives no time zone."""


def find_date_column(table: RawTable) -> int | None:
    """Find the column with a date name, else the first with dates or months such as 202401."""
    if (column := table.find_column(*DATE_NAMES)) is not None:
        return column
    for column, cell in enumerate(table.cells.iloc[0]):
        if DATE_PATTERN.match(str(cell)):
            return column
    for column, name in enumerate(table.names):
        if column == 0 or normalize_column_name(name) in ("month", "period"):
            text = convert_to_text(table.cells[column])
            if text.str.fullmatch(rf"{_COMPACT_DATE_PATTERN}|[A-Za-z]{{3,9}}[- ]\d{{4}}").all():
                return column
    return None


def read_joined_timestamps(
    table: RawTable, column: int, order: DateOrder | None = None
) -> Timestamps:
    """Call `read_timestamps`, adding the times of day from a separate `time` column, if any."""
    time = table.find_column("time")
    if time in (None, column) or not re.fullmatch(TIME_PATTERN, str(table.cells[time].iloc[0])):
        return read_timestamps(table, column, order)
    days = convert_to_text(table.cells[column]).str.removesuffix(" 00:00:00")
    joined = days + " " + convert_to_text(table.cells[time])
    return read_timestamps(
        replace(table.select_columns([column]), cells=joined.to_frame(0)), 0, order
    )


def read_timestamps(table: RawTable, column: int, order: DateOrder | None = None) -> Timestamps:
    """Read dates in a single consistent format, with optional times and UTC offsets."""
    cells = table.cells[column]
    # A long table repeats each date for every asset, so parse each only once.
    codes, uniques = pd.factorize(
        convert_to_text(cells) if cells.dtype == object else cells, use_na_sentinel=False
    )
    if uniques.dtype == "str":
        # Plain ISO dates are the usual case, and Arrow reads them many times faster.
        with suppress(pa.ArrowInvalid):
            uniques = pd.DatetimeIndex(pa.array(uniques).cast(pa.timestamp("us")).to_pandas())
    if isinstance(uniques, pd.DatetimeIndex):
        written = uniques.tz_localize(None)
        offset = written - uniques.tz_convert(None) if uniques.tz else None
    else:
        text = convert_to_text(pd.Series(uniques)).str.upper()
        if normalize_column_name(table.names[column]) == "year":
            text = text.str.replace(r"^(\d{4})(\.0)?$", r"\1-12-31", regex=True)
        if text.str.fullmatch(r"[0-9]{5}(\.[0-9]+)?").all():
            cause = "looks like a spreadsheet's serial number. Format the column as dates."
            raise table.make_cell_error(column, codes >= 0, cause)
        if text.str.fullmatch(r"[0-9]{9,19}(\.0*)?").mean() > 0.5:
            written, offset = (
                _parse_epoch_times(text),
                pd.TimedeltaIndex(np.zeros(len(text), "m8[s]")),
            )
        else:
            parts = pa.compute.extract_regex(
                pa.array(text.str.replace("\n", " ")), _TIMESTAMP_PATTERN
            )
            day, clock, meridiem, zone = (part.to_pandas() for part in parts.flatten())
            first, *others = _parse_date_candidates(day, order)
            for other in others:
                if (differs := first != other).any() and first.notna().all():
                    option = format_option("date_order", "dmy")
                    cause = f"can be read in two ways. Add {option}, or mdy or ymd."
                    raise table.make_cell_error(column, differs[codes], cause)
            written, offset = first + _parse_time_of_day(clock, meridiem), _parse_utc_offsets(zone)
    if (is_invalid := ~((written >= _MIN_DATE) & (written < _MAX_DATE))).any():
        cause = "is not a date, or is not written like the others. Use the format 2024-01-31."
        raise table.make_cell_error(column, is_invalid[codes], cause)
    written = written.as_unit("us")
    utc = np.full(len(written), "NaT", "M8[us]") if offset is None else written - offset
    return Timestamps(written.to_numpy()[codes], np.asarray(utc, "M8[us]")[codes])


def _parse_epoch_times(text: pd.Series) -> pd.DatetimeIndex:
    """Parse Unix times, inferring the unit (seconds to nanoseconds) from the magnitude."""
    count = pd.to_numeric(text, errors="coerce").to_numpy("float64")
    count = np.where((count >= 1e8) & (count < 1e19), count, np.nan)
    micros = count * np.select([count < 1e11, count < 1e14, count < 1e17], [1e6, 1e3, 1], 1e-3)
    return pd.to_datetime(micros.round(), unit="us", errors="coerce")


def _parse_date_candidates(text: pd.Series, order: DateOrder | None) -> list[pd.DatetimeIndex]:
    """Parse `text` with each format that fits the most cells; NaT where a cell does not fit."""
    codes, uniques = pd.factorize(text)
    days = (
        uniques.str.replace(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", regex=True)
        .str.replace(r"^((?:1[89]|20)\d\d)M?(\d\d)(\.0)?$", r"\1-\2", regex=True)
        .str.replace(r"^(\d{4})[- ]?Q([1-4])$", lambda m: f"{m[1]}-{3 * int(m[2])}", regex=True)
        .str.replace("[日月]$", "", regex=True)
        .str.replace(r"[-/., 年月]+", "-", regex=True)
    )
    days = days.where(days.str.contains("-"))  # pandas would read "today" and "now"
    ordered = [
        date_format
        for key, date_formats in _FORMATS_BY_ORDER.items()
        if order in (key, None)
        for date_format in date_formats
    ]
    candidates = []
    for date_format in (*_UNAMBIGUOUS_FORMATS, *ordered):
        parsed = pd.to_datetime(days, format=date_format, errors="coerce").as_unit("us")
        # A monthly value is dated at the end of its month.
        candidates.append(
            parsed + pd.offsets.MonthEnd(0) if date_format in _MONTH_FORMATS else parsed
        )
        if date_format in _UNAMBIGUOUS_FORMATS and parsed.notna().all():
            break
    max_count = max(len(candidate.dropna()) for candidate in candidates)
    return [candidate[codes] for candidate in candidates if len(candidate.dropna()) == max_count]


def _parse_time_of_day(clock: pd.Series, meridiem: pd.Series) -> pd.TimedeltaIndex:
    codes, uniques = pd.factorize(clock.replace("", "0:00"))
    seconds = uniques.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    valid = seconds.str.match(r"([01]?\d|2[0-3]):[0-5]\d:[0-5]\d")
    time = pd.to_timedelta(seconds.where(valid), errors="coerce").as_unit("us")[codes]
    noon = pd.Timedelta(hours=12)
    is_afternoon = np.asarray(time >= noon)
    return (
        time
        + noon
        * (
            ((meridiem == "PM") & ~is_afternoon).astype(int) - ((meridiem == "AM") & is_afternoon)
        ).to_numpy()
    )


def _parse_utc_offsets(zone: pd.Series) -> pd.TimedeltaIndex:
    codes, uniques = pd.factorize(zone)
    minutes = [_parse_offset_minutes(name) if name else np.nan for name in uniques]
    return pd.to_timedelta(minutes, unit="min").as_unit("us")[codes]


def _parse_offset_minutes(zone: str) -> int:
    if zone.isalpha():
        return 0
    return int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0))
