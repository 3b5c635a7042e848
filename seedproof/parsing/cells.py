"""Conversion of a table's column to numbers, identifiers or booleans."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from seedproof.parsing.option_names import format_option
from seedproof.parsing.tables import RawTable, normalize_column_name

MISSING_MARKERS = (
    *("", ".", "-", "--", "na", "n/a", "#n/a", "#n/a n/a"),
    *("<na>", "nan", "null", "none"),
)
_SUFFIX_MULTIPLIERS = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
_BOOLEAN_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0"), False),
}
_CURRENCY_PATTERN = "[ \u00a0]?[$€£¥₹][ \u00a0]?"
_GROUP_SEPARATORS = " \u00a0\u202f'\u2019"
_MAX_SAMPLED_CELLS = 2_000


def convert_to_text(column: pd.Series) -> pd.Series:
    """Convert a column to stripped text, with an empty string for a missing value."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    return column.astype("str").fillna("").str.strip()


@dataclass(frozen=True)
class NumberParser:
    """A parser of a table's numeric columns, which share one decimal mark."""

    table: RawTable
    decimal: Literal[".", ","] | None = None

    def read_column(self, column: int, *, scaled: bool = False) -> np.ndarray:
        """Read `[rows]` finite values; NaN where missing. `scaled` allows `0.36K` or `2M`."""
        values = self._parse_column(column, scaled)
        if np.isinf(values).any():
            raise self.table.make_cell_error(column, np.isinf(values), "is not a finite number.")
        return values

    def has_numbers(self, column: int) -> bool:
        """Return whether any cell is a number, which distinguishes a corrupt column from text."""
        cells = self.table.cells[column]
        if pd.api.types.is_any_real_numeric_dtype(cells):
            return bool(cells.notna().any())
        # One cell decides most columns, and a wide table has hundreds.
        if cells.dtype == "str" and re.fullmatch(_make_number_pattern("."), str(cells.max())):
            return True
        text = _strip_currency(convert_to_text(cells))
        return bool(
            text.str.fullmatch(f"{_make_number_pattern('.')}|{_make_number_pattern(',')}").any()
        )

    def find_numeric_columns(self, *excluded: int | None) -> list[int]:
        """Return the columns that contain a number, except `excluded` and a row-number column."""
        return [
            column
            for column in range(len(self.table.names))
            if column not in excluded
            and not is_row_number_column(self.table, column)
            and self.has_numbers(column)
        ]

    def _parse_column(self, column: int, scaled: bool) -> np.ndarray:
        cells = self.table.cells[column]
        if pd.api.types.is_any_real_numeric_dtype(cells):
            return cells.to_numpy("float64", na_value=np.nan)
        text = convert_to_text(cells)
        mark = (
            self.decimal
            or self._table_decimal_mark
            or self._infer_column_decimal_mark(column, text)
        )
        if mark == ".":
            with suppress(pa.ArrowInvalid):
                return _parse_floats(text.mask(text == ""))
        missing = text.str.lower().isin(MISSING_MARKERS)
        text = _strip_currency(text)
        scale: np.ndarray = np.ones(len(text))
        if scaled:
            scale = text.str[-1:].map(_SUFFIX_MULTIPLIERS).to_numpy("float64", na_value=1.0)
            text = text.mask(scale != 1, text.str[:-1])
        if (
            is_invalid := ~(missing | text.str.fullmatch(_make_number_pattern(mark))).to_numpy()
        ).any():
            raise self.table.make_cell_error(
                column, is_invalid, f"is not a number (with {mark!r} as the decimal mark)."
            )
        digits = text.str.replace(f"[^0-9eE+{mark}-]", "", regex=True).str.replace(mark, ".")
        return _parse_floats(digits.mask(missing)) * scale

    @cached_property
    def _table_decimal_mark(self) -> str | None:
        cells: pd.DataFrame = self.table.cells.select_dtypes("str")
        sample = cells.iloc[:: 1 + cells.size // _MAX_SAMPLED_CELLS].to_numpy().ravel()
        return _detect_decimal_mark(convert_to_text(pd.Series(sample, dtype="str")))

    def _infer_column_decimal_mark(self, column: int, text: pd.Series) -> str:
        if mark := _detect_decimal_mark(text):
            return mark
        # Comma-separated files come from locales that use a decimal point.
        ambiguous_marks = {",": "", ";": ".,"}.get(self.table.separator or "", ",")
        if (
            ambiguous_marks
            and (
                is_invalid := _strip_currency(text).str.fullmatch(rf"\d+[{ambiguous_marks}]\d{{3}}")
            ).any()
        ):
            raise self.table.make_cell_error(
                column,
                is_invalid.to_numpy(),
                "may hold a decimal mark or a thousands mark. Name the decimal mark with "
                f"{format_option('decimal', '.')} or {format_option('decimal', ',')}",
            )
        return "."


def is_row_number_column(table: RawTable, column: int) -> bool:
    """Return whether `column` is the row index that pandas and R write as the first column."""
    if column > 0 or normalize_column_name(table.names[0]) not in ("", "unnamed0", "index"):
        return False
    return bool(convert_to_text(table.cells[0]).str.isdecimal().all())


def read_identifiers(table: RawTable, column: int) -> "pd.Categorical[str]":
    """Read `[rows]` identifiers, such as tickers, normalised by `normalize_identifier`."""
    cells = table.cells[column]
    codes, uniques = pd.factorize(cells if cells.dtype != object else convert_to_text(cells))
    text = convert_to_text(pd.Series(uniques))
    if cells.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    names = pd.Categorical([*map(normalize_identifier, text), ""])[codes]
    if (is_invalid := np.asarray(names == "")).any():
        raise table.make_cell_error(
            column, is_invalid, "is not a valid name. Fill in the cell, or remove the row."
        )
    return names.remove_categories([""])


def normalize_identifier(name: str) -> str:
    """Normalise the case, whitespace and Unicode form of `name`."""
    visible = (character for character in " ".join(name.split()) if character.isprintable())
    return unicodedata.normalize("NFKC", "".join(visible)).upper()


def read_flags(table: RawTable, column: int) -> np.ndarray:
    """Read `[rows]` booleans as 1.0 or 0.0; NaN for an empty cell."""
    cells = table.cells[column]
    if cells.dtype == bool:
        return cells.to_numpy("float32")
    codes, uniques = pd.factorize(convert_to_text(cells).str.lower())
    if (is_invalid := ~uniques.isin([*_BOOLEAN_VALUES, ""])[codes]).any():
        raise table.make_cell_error(column, is_invalid, "is not true, false, 1 or 0.")
    return np.array([_BOOLEAN_VALUES.get(word, np.nan) for word in uniques], dtype="float32")[codes]


def _make_number_pattern(mark: str) -> str:
    thousands = ("," if mark == "." else ".") + _GROUP_SEPARATORS
    integer_part = rf"([1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+|[0-9]+)"
    return rf"[-+]?({integer_part}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"


def _strip_currency(text: pd.Series) -> pd.Series:
    """Remove currency signs, and replace the Unicode minus sign with a hyphen."""
    return text.str.replace(
        f"^{_CURRENCY_PATTERN}|{_CURRENCY_PATTERN}$", "", regex=True
    ).str.replace("\u2212", "-")


def _detect_decimal_mark(text: pd.Series) -> str | None:
    """Return the decimal mark that fits more cells. `1,234` and `1.234` fit either mark."""
    text = _strip_currency(text)
    point, comma = (text.str.fullmatch(_make_number_pattern(mark)).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _parse_floats(text: pd.Series) -> np.ndarray:
    return np.asarray(pa.array(text).cast(pa.float64()))
