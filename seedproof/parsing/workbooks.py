"""An Excel workbook's data sheet as CSV text, so that one parser finds every table's header."""

import re
import zipfile
from numbers import Real
from pathlib import Path

import pandas as pd

from seedproof.errors import InputError
from seedproof.parsing.tables import check_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
MAX_WORKBOOK_BYTES = 500_000_000
"""After decompression."""
MAX_SHEET_CELLS = 50_000_000
_FILLED_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')


def read_workbook_text(path: Path) -> str:
    """Return the only sheet that holds data, with one line for each of its rows."""
    from python_calamine import CalamineError

    try:
        _check_workbook_size(path)
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (CalamineError, OverflowError) as error:
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error}).") from error
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    candidates = {name: sheet for name, sheet in filled.items() if _has_data(sheet)} or filled
    if len(candidates) > 1:
        raise InputError(
            f"{path}: more than one sheet holds a table ({', '.join(map(repr, candidates))}). "
            "Save the sheet to read as a file of its own."
        )
    sheet = next(iter(candidates.values()), pd.DataFrame())
    return sheet.map(lambda cell: " ".join(str(cell).split())).to_csv(header=False, index=False)


def _has_data(sheet: pd.DataFrame) -> bool:
    """Whether three or more rows hold a number, which a sheet of notes rarely does."""
    is_number = sheet.head(200).map(lambda cell: isinstance(cell, Real))
    return sheet.shape[1] > 1 and is_number.any(axis=1).sum() >= 3


def _check_workbook_size(path: Path) -> None:
    """calamine allocates the whole rectangle up to a sheet's last filled row and column."""
    if not zipfile.is_zipfile(path):  # The binary .xls format has at most 2**24 cells in a sheet.
        return
    with zipfile.ZipFile(path) as archive:
        byte_count = sum(entry.file_size for entry in archive.infolist())
        check_size(path, byte_count, MAX_WORKBOOK_BYTES, "bytes")
        cell_count = 0
        for entry in archive.infolist():
            last_row, last_column = 0, b""
            for match in _FILLED_CELL_PATTERN.finditer(archive.read(entry)):
                last_row = max(last_row, int(match[2]))
                last_column = max(last_column, match[1].rjust(3, b"@"))
            digits = enumerate(reversed(last_column))
            cell_count += last_row * sum(
                (letter - ord("@")) * 26**power for power, letter in digits
            )
        check_size(path, cell_count, MAX_SHEET_CELLS, "cells")
