"""Reading of table files, with detection of the separator, the header and the data rows.

Cells of a text file remain text, which preserves tickers such as `NA` and `0700`. To add a file
format, add its suffix to `TABLE_SUFFIXES` and a branch that returns a `RawTable` to `read_table`.
"""

import codecs
import csv
import lzma
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from io import StringIO
from itertools import takewhile
from pathlib import Path
from tarfile import TarError
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from seedproof.errors import InputError
from seedproof.parsing.dates import TIME_PATTERN
from seedproof.parsing.option_names import format_option
from seedproof.parsing.tables import (
    DATE_NAMES,
    DATE_PATTERN,
    RawTable,
    check_size,
    normalize_column_name,
)
from seedproof.parsing.workbooks import WORKBOOK_SUFFIXES, read_workbook_text

MAX_TABLE_BYTES = 4_000_000_000
MAX_CELLS = 400_000_000
MAX_COLUMNS = 100_000
_MAX_LINE_LENGTH = 4_000_000
PARQUET_SUFFIXES = (".parquet", ".pq")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
TABLE_SUFFIXES = (
    *_TEXT_SUFFIXES,
    *PARQUET_SUFFIXES,
    *WORKBOOK_SUFFIXES,
)
_DECOMPRESSION_ERRORS = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError)
"""zipfile raises RuntimeError for an encrypted member or an unsupported method."""
_CHUNK_SIZE = 1 << 22
_NUMBER_PATTERN = re.compile(r"[-+$\u2212]?[\d.,]*\d([eE][-+]?\d+)?$")
_SEPARATORS = "\t;|,"
"""In order of priority. The comma is last, because it may be a decimal mark."""
_MAX_SNIFFED_LINES = 200
_FRENCH_TRAILER_PATTERN = re.compile(rb'(?im)^[ "]*(annual factors|copyright \d{4} .*french)')
"""Ken French's files append an annual table and a copyright line to the main table."""
_FOOTER_PATTERN = re.compile(r"(?i)(totals?|sum|average|mean|source|notes?)\b")
_MAX_FRENCH_BYTES = 20_000_000


def read_table(path: Path, *, encoding: str | None = None, may_be_empty: bool = False) -> RawTable:
    """Read a Parquet file, an Excel workbook or, for any other suffix, delimited text.

    Parameters
    ----------
    path : Path
        Text is decompressed if the name ends in .gz, .bz2, .xz or .zip.
    encoding : str, optional
        The text encoding. The default is UTF-8.
    may_be_empty : bool, default=False
        Whether a header without rows is a valid table.

    Returns
    -------
    RawTable
        The header, and cells of shape (n_rows, n_columns).
    """
    try:
        check_size(path, count_content_bytes(path), MAX_TABLE_BYTES, "bytes")
        if path.suffix.lower() in PARQUET_SUFFIXES:
            table = _read_parquet_table(path)
        elif path.suffix.lower() in WORKBOOK_SUFFIXES:
            table = _read_text_table(path, StringIO(read_workbook_text(path), newline=""), ",")
        else:
            encoding = _resolve_encoding(path, encoding)
            with get_handle(path, "r", encoding=encoding, compression="infer") as opened:
                table = _read_text_table(path, opened.handle, _SEPARATORS)
    except UnicodeError as error:
        raise InputError(
            f"{path}: is not {encoding} text ({str(error)[:200]}). Name its encoding, "
            f"such as cp1252, gbk or utf-16, with {format_option('encoding', 'NAME')}, "
            "or save it as 'CSV UTF-8'."
        ) from error
    except (OSError, *_DECOMPRESSION_ERRORS) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({cause}).") from error
    except (csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"{path}: cannot be read as CSV or as Parquet ({str(error)[:200]})."
        ) from error
    except LookupError as error:
        if type(error) is not LookupError:  # KeyError and IndexError are defects.
            raise
        raise InputError(f"{path}: {encoding!r} is not a text encoding.") from error
    if table.cells.empty and not may_be_empty:
        raise InputError(f"{path}: the table has no rows of data.")
    return table


def is_table_file(path: Path) -> bool:
    """Whether the name is that of a table, such as spy.xlsx or spy.csv.gz."""
    if path.suffix.lower() in _COMPRESSION_SUFFIXES:
        return Path(path.stem).suffix.lower() in _TEXT_SUFFIXES
    return path.suffix.lower() in TABLE_SUFFIXES


def get_table_stem(path: Path) -> str:
    """The file name without its format and compression suffixes: spy for spy.csv.gz."""
    is_compressed = path.suffix.lower() in _COMPRESSION_SUFFIXES and is_table_file(path)
    return Path(path.stem).stem if is_compressed else path.stem


def count_content_bytes(path: Path) -> int:
    """The file's size after decompression. Counting stops once it exceeds `MAX_TABLE_BYTES`."""
    if path.suffix.lower() not in _COMPRESSION_SUFFIXES:
        return path.stat().st_size
    byte_count = 0
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as opened:
            while byte_count <= MAX_TABLE_BYTES and (chunk := opened.handle.read(_CHUNK_SIZE)):
                byte_count += len(chunk)
    # pandas raises ValueError for an archive that does not hold exactly one file.
    except (OSError, ValueError, TarError, *_DECOMPRESSION_ERRORS) as error:
        raise InputError(f"{path}: cannot be decompressed ({str(error)[:200]}).") from error
    return byte_count


def _resolve_encoding(path: Path, encoding: str | None) -> str:
    """One option covers all files, but a file without a NUL byte cannot be UTF-16 or UTF-32."""
    if encoding and codecs.lookup(encoding).name.startswith(("utf-16", "utf-32")):
        with get_handle(path, "rb", compression="infer", is_text=False) as opened:
            if b"\0" not in opened.handle.read(_CHUNK_SIZE):
                return "UTF-8"
    return encoding or "UTF-8"


def _read_parquet_table(path: Path) -> RawTable:
    with pa.parquet.ParquetFile(path) as file:
        check_size(path, file.metadata.num_columns, MAX_COLUMNS, "columns")
        check_size(path, file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
        try:
            frame = file.read().to_pandas(date_as_object=False)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: the Parquet file is damaged ({error}).") from error
    return convert_frame_to_table(path, frame)


def convert_frame_to_table(path: Path, frame: pd.DataFrame) -> RawTable:
    """Convert `frame` without modifying it. `path` identifies the table in error messages."""
    frame = frame.copy(deep=False)
    if not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    for name, column in frame.items():
        if column.dtype.kind == "M" and not column.dropna().dt.year.between(1, 9999).all():
            raise InputError(f"{path}, column {name!r}: its years are not between 1 and 9999.")
    levels = [
        tuple(str(name).strip() for name in frame.columns.get_level_values(level))
        for level in range(frame.columns.nlevels)
    ]
    frame.index, frame.columns = pd.RangeIndex(1, len(frame) + 1), pd.RangeIndex(frame.shape[1])
    return RawTable(path, frame, levels[-1], levels[-2] if len(levels) > 1 else None)


def _read_text_table(path: Path, file: IO[str], separators: str) -> RawTable:
    lines: list[str] = []
    while len(lines) < _MAX_SNIFFED_LINES and (line := file.readline(_MAX_LINE_LENGTH + 1)):
        if len(line) > _MAX_LINE_LENGTH:
            raise InputError(
                f"{path}: a line is beyond the limit of {_MAX_LINE_LENGTH:,} characters."
            )
        if not lines and "\0" in line:  # UTF-16 without a byte-order mark is also valid UTF-8.
            raise UnicodeError("the first line has a NUL character")
        check_size(path, max(map(line.count, separators)) + 1, MAX_COLUMNS, "columns")
        lines.append(line if lines else line.removeprefix("\ufeff"))
    splits = {
        candidate: [_split_line(line, candidate) for line in lines] for candidate in separators
    }
    separator = max(splits, key=lambda candidate: _find_modal_width(splits[candidate])[1])
    rows = splits[separator]
    if not any(map(any, rows)):
        raise InputError(f"{path}: the file is empty.")
    if not _find_modal_width(rows)[1]:
        raise InputError(
            f"{path}: found no columns separated by commas, semicolons or tabs. If the file has "
            "a single column of values, add a date column and a header."
        )
    header, start = _find_header(rows)
    width = _find_modal_width(rows[start:])[0] or _find_modal_width(header or rows)[0]
    cells = _parse_body(path, _read_remainder(lines[start:], file), separator, start, width)
    cells = _drop_footer(cells)
    filled = [n for n in range(width) if (cells[n] != "").any()]
    for row in header:
        # Guessing which name is missing could put every column under its neighbour's.
        if any(row[width:]) or len(row) <= max(filled, default=0):
            raise InputError(
                f"{path}, row {start}: the header has {len(row)} cells, the rows below {width}."
            )
    levels = [(*row, *[""] * width) for row in header] or [tuple(map(str, range(1, width + 1)))]
    kept_columns = sorted({*filled, *(n for n in range(width) if levels[-1][n])})
    levels = [tuple(level[n] for n in kept_columns) for level in levels]
    cells = cells[kept_columns].set_axis(range(len(kept_columns)), axis=1)
    groups = levels[0] if len(levels) > 1 else None
    table = RawTable(path, cells, levels[-1], groups, bool(header), separator)
    return table if header or cells.empty else _name_metatrader_columns(table)


def _drop_footer(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop trailing rows such as "Total" or "Source: ..." from a table that starts with dates."""
    if cells.empty or not DATE_PATTERN.match(cells[0].iloc[0]):
        return cells
    footer = takewhile(_FOOTER_PATTERN.match, cells[0].iloc[:-10:-1].tolist())
    return cells.iloc[: len(cells) - len(list(footer))]


def _name_metatrader_columns(table: RawTable) -> RawTable:
    """MetaTrader writes no header: 2024.01.31, an optional time, open, high, low, close, counts."""
    first_row = table.cells.iloc[0].tolist()
    if len(first_row) < 5 or not re.fullmatch(
        rf"\d{{4}}\.\d\d\.\d\d( {TIME_PATTERN})?", first_row[0]
    ):
        return table
    names = ["date", "time"] if re.fullmatch(TIME_PATTERN, first_row[1]) else ["date"]
    bars = table.cells.iloc[:_MAX_SNIFFED_LINES, len(names) : len(names) + 4]
    prices = bars.apply(pd.to_numeric, errors="coerce").to_numpy("float64")
    names += ["open", "high", "low", "close"]
    count_names = ["tick volume", "real volume", "spread"]
    if not len(names) <= len(first_row) <= len(names) + len(count_names):
        return table
    if ((prices[:, 1] == prices.max(1)) & (prices[:, 2] == prices.min(1))).mean() < 0.9:
        return table
    names = (names + count_names)[: len(first_row)]
    return replace(table, names=tuple(names), has_header=True, has_inferred_names=True)


def _split_line(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _find_modal_width(rows: list[list[str]]) -> tuple[int, int]:
    """Return the most common cell count among rows of two or more cells, and its frequency."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return widths.most_common(1)[0] if widths else (0, 0)


def _is_data_row(row: list[str]) -> bool:
    if len(row) < 2:
        return False
    starts_with_value = DATE_PATTERN.match(row[0]) or _NUMBER_PATTERN.match(row[0])
    return bool(starts_with_value) or (
        any(map(DATE_PATTERN.match, row)) and any(map(_NUMBER_PATTERN.match, row))
    )


def _find_header(rows: list[list[str]]) -> tuple[list[list[str]], int]:
    """Return the zero, one or two header rows, and the number of lines before the data."""
    preamble = list(takewhile(lambda row: not _is_data_row(row), rows))
    header_indices = [
        n for n, row in enumerate(preamble) if any(row[1:]) and not row[0].startswith("#")
    ]
    if not header_indices:
        return [], len(preamble)
    # pandas writes two levels of names, then the index's name alone on a third row.
    last = max(n for n, row in enumerate(preamble) if any(row))
    if (
        len(header_indices) > 1
        and len(rows) > len(preamble)
        and len(preamble[last]) > 1
        and last > header_indices[-1]
    ):
        return [preamble[n] for n in header_indices[-2:]], last + 1
    header_index = max(
        header_indices,
        key=lambda n: (
            any(normalize_column_name(cell) in DATE_NAMES for cell in preamble[n]),
            not any(map(_NUMBER_PATTERN.match, preamble[n])),
            sum(map(bool, preamble[n][1:])),
        ),
    )
    return [preamble[header_index]], header_index + 1


def _read_remainder(lines: list[str], file: IO[str]) -> bytearray:
    """Encode `lines` and the rest of `file` as UTF-8, up to any trailer."""
    content = bytearray("".join(lines).encode())
    while chunk := file.read(_CHUNK_SIZE):
        content += chunk.encode()
    if len(content) <= _MAX_FRENCH_BYTES and (trailer := _FRENCH_TRAILER_PATTERN.search(content)):
        content = content[: trailer.start()]
    # Arrow refuses empty input, so a blank row follows.
    content += b"\n\n"
    return content


def _parse_body(
    path: Path, content: bytearray, separator: str, start: int, width: int
) -> pd.DataFrame:
    blank_rows, ragged_rows = [], []

    def handle_invalid_row(row: pa.csv.InvalidRow) -> str:
        if row.text.replace(separator, "").strip():
            ragged_rows.append(row)
            return "error"
        blank_rows.append(row.number - 1)
        return "skip"

    names = [str(n) for n in range(width)]
    try:
        # Arrow numbers the rows only when it reads on one thread.
        columns = pa.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handle_invalid_row,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged_rows:
            raise
        row = ragged_rows[0]
        raise InputError(
            f"{path}, row {start + row.number}: {row.text[:60]!r} does not have the table's "
            f"{width} columns."
        ) from error
    del content
    check_size(path, columns.num_rows * width, MAX_CELLS, "cells")
    cells = pd.DataFrame({n: columns[n].to_pandas().str.strip() for n in range(width)})
    row_numbers = np.arange(len(cells) + len(blank_rows)) + start + 1
    cells.index = pd.Index(np.delete(row_numbers, np.array(blank_rows, dtype=int)))
    filled = (cells != "").any(axis=1)
    return cells if filled.all() else cells[filled]
