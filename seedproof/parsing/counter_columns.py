"""Detection of columns that number the rows or repeat a calendar field of the date."""

import re

import numpy as np
import pandas as pd

from seedproof.parsing.cells import convert_to_text
from seedproof.parsing.tables import RawTable, normalize_column_name

MIN_UNNAMED_ROWS = 20
"""With fewer rows, prices may match a counter by chance, so the name must agree too."""
_COUNTER_NAME_PATTERN = re.compile(
    r"|unnamed\d*|level\d|idx|序号|(row|line|obs|record|serial|seq|sr?|sl|bar|day|time)?"
    r"(no|nr|num|number|id|index|count|counter|step)|row|line|obs|seq|bar|day|week|month|period"
)
_FRACTION = re.compile(r"[.,](?!0{1,2}$|[0-9]{3}$)[0-9]+$")
_CALENDAR_RANGES = {
    r"(fiscal|calendar|f)?(year|yr)|yyyy|fy|年份?": (1700, 2200),
    r"(fiscal|f)?(quarter|qtr)|q": (1, 4),
    r"(month|mon|mth)(ofyear|no|num|number)?|mm|月份?": (1, 12),
    r"(iso)?(week|wk)(ofyear|no|num|number)?": (0, 53),
    r"day|dd|dayofmonth|dom|日": (0, 31),
    r"(iso)?weekday|dayofweek|dow|wday": (0, 7),
    r"dayofyear|doy|yday": (0, 366),
    r"hour|hr|minute": (0, 59),
}


def is_counter_column(table: RawTable, column: int, times: np.ndarray) -> bool:
    """Whether `column` holds row numbers or a calendar field of the `[rows]` `times`.

    The values decide, so that the prices of a ticker such as NO, DAY or DOW are kept.
    """
    cells = table.cells[column]
    # The first cells decide almost every column of prices, and a wide table has hundreds.
    if any(_FRACTION.search(str(cell)) for cell in cells.iloc[:MIN_UNNAMED_ROWS].tolist()):
        return False
    is_filled = (convert_to_text(cells) != "").to_numpy()
    values, times = _parse_integers(cells), times[is_filled]
    if values is None or not len(values):
        return False
    key = normalize_column_name(table.names[column])
    for pattern, (lowest, highest) in _CALENDAR_RANGES.items():
        if re.fullmatch(pattern, key) and lowest <= values.min() and values.max() <= highest:
            return True
    is_named = bool(_COUNTER_NAME_PATTERN.fullmatch(key))
    is_row_number = bool(values.min() <= 1 and (np.diff(np.sort(values)) == 1).all())
    if len(values) < MIN_UNNAMED_ROWS:
        return is_named and is_row_number
    # A counter has gaps where rows were filtered out, and an identifier may be constant.
    directions = np.unique(np.sign(np.diff(values[np.argsort(times, kind="stable")])))
    return is_row_number or (is_named and len(directions) == 1) or _matches_calendar(values, times)


def _parse_integers(cells: pd.Series) -> np.ndarray | None:
    """The filled cells as integers, or None if any is not one."""
    text = convert_to_text(cells)
    text = text[text != ""].str.replace(r"[.,]0{1,2}$", "", regex=True)
    if not text.str.fullmatch(r"[0-9]{1,18}|[1-9][0-9]{0,2}([,. ][0-9]{3}){1,4}").all():
        return None
    return text.str.replace(r"[,. ]", "", regex=True).astype("int64").to_numpy()


def _matches_calendar(values: np.ndarray, times: np.ndarray) -> bool:
    dates = pd.DatetimeIndex(times)
    year, month, day, weekday = (
        np.asarray(field, "int64")
        for field in (dates.year, dates.month, dates.day, dates.day_of_week)
    )
    days = times.astype("M8[D]").astype("int64")
    fields = [year, month, day, weekday, weekday + 1, (weekday + 1) % 7 + 1, dates.quarter]
    fields += [dates.day_of_year, dates.isocalendar().week, dates.hour, dates.minute]
    fields += [100 * year + month, 10_000 * year + 100 * month + day]
    fields += [days, days + 25_569]  # Days since 1970, and a spreadsheet's serial number.
    fields += [times.astype(f"M8[{unit}]").astype("int64") for unit in ("s", "ms")]
    return any(np.array_equal(values, field) for field in fields)
