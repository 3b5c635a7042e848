"""CRSP's stock file and index list, in CIZ or legacy form."""

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.calendars import DAY
from seedproof.sources.exports import OPEN_END_DATE, WrdsExports

SP500_INDNO = 1000500


def get_stock_rows(exports: WrdsExports) -> pd.DataFrame:
    """Return the stock file, deduplicated and sorted by `permno` and `date`."""
    rows = exports.require_table("stocks", "an import")
    # The web forms repeat a row for each distribution on its date.
    rows = exports.drop_rows(rows, rows.duplicated(), "Stock rows dropped as exact repeats")
    if (is_duplicate := rows.duplicated(["permno", "date"])).any():
        first = rows[is_duplicate].iloc[0]
        raise InputError(
            f"{exports.directory}: permno {first['permno']:.0f} has two different rows for "
            f"{first['date']:%Y-%m-%d}. Keep one stock file, daily or monthly, of one release."
        )
    return rows.sort_values(["permno", "date"], ignore_index=True)


def is_monthly(stocks: pd.DataFrame) -> bool:
    return pd.DatetimeIndex(stocks["date"].unique()).to_period("M").is_unique


def build_bars(stocks: pd.DataFrame, exports: WrdsExports) -> pd.DataFrame:
    """Build `permno, date, return, dollar_volume, market_cap` in dollars, before delistings."""
    exports.record_row_count("Prices that are a bid-ask average", stocks["prc"] < 0)
    price = stocks["prc"].abs().replace(0, np.nan)
    # Such as a first day: the stock can be traded, and no move into the bar is known.
    lacks_return = price.notna() & stocks["ret"].isna()
    exports.record_row_count("Bars with a price but no return, taken as 0", lacks_return)
    lot_size = 100 if is_monthly(stocks) and not stocks["ciz"].any() else 1
    return stocks[["permno", "date"]].assign(
        **{"return": stocks["ret"].mask(lacks_return, 0.0)},
        dollar_volume=price * stocks["vol"].where(stocks["vol"] >= 0) * lot_size,
        market_cap=1000 * _compute_market_caps(price * stocks["shrout"], stocks["cap"], exports),
    )


def _compute_market_caps(
    product: pd.Series, reported: pd.Series, exports: WrdsExports
) -> pd.Series:
    """Compute caps in thousands. CRSP's own cap determines the unit of `shrout`."""
    product, reported = product.where(product > 0), reported.where(reported > 0)
    ratio = (reported / product).dropna()
    unit = 1e-3 if len(ratio) and ratio.median() < 0.03 else 1.0
    exports.record_row_count(
        "Caps more than 5% from price times shares", (ratio / unit - 1).abs() > 0.05
    )
    return reported.fillna(product * unit)


def build_membership(exports: WrdsExports) -> pd.DataFrame:
    """Build `permno, start_date, end_date`, converting CRSP's inclusive end to an exclusive one."""
    rows = exports.tables["members"]
    if rows["indno"].nunique() > 1:
        rows = rows[rows["indno"] == SP500_INDNO]
        if rows.empty:
            raise InputError(f"{exports.directory}: the membership list holds several indexes.")
    if (is_reversed := rows["end"] < rows["start"]).any():
        raise InputError(
            f"{exports.directory}: an interval of permno {rows['permno'][is_reversed].iloc[0]:.0f} "
            "in the "
            "membership list ends before it starts."
        )
    rows = rows.assign(start_date=rows["start"], end_date=(rows["end"] + DAY))
    rows["end_date"] = rows["end_date"].mask(rows["end"] == OPEN_END_DATE)
    columns = ["permno", "start_date", "end_date"]
    return rows[columns].drop_duplicates().sort_values(columns)


def compute_index_levels(exports: WrdsExports, dates: pd.DatetimeIndex) -> pd.DataFrame | None:
    """Compute the value-weighted total-return index; None unless the export covers `dates`."""
    rows = exports.tables["index"].dropna().drop_duplicates("caldt").sort_values("caldt")
    levels = (1 + rows.set_index("caldt")["vwretd"]).cumprod().reindex(dates)
    return None if levels.isna().any() else pd.DataFrame({"date": dates, "index": levels.array})
