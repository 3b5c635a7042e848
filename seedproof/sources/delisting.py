"""Delisting returns that CRSP's stock file does not already include."""

from typing import Literal

import numpy as np
import pandas as pd

from seedproof.harness.calendars import DAY
from seedproof.sources.crsp import is_monthly
from seedproof.sources.exports import WrdsExports

DelistingPolicy = Literal["osap", "tidy", "reported"]
POLICY_DESCRIPTIONS = {
    "osap": "compounded; a missing one after poor performance is -35%, or -55% on Nasdaq",
    "tidy": "a missing one after poor performance is -30%; in legacy files any other is -100%, "
    "and each replaces its bar's return",
    "reported": "compounded; a missing one is 0",
}
_ACTIVE_CODE = 100
_PERFORMANCE_DELISTING_CODES = {
    "osap": [500, *range(520, 585)],
    "tidy": [500, 520, *range(551, 575), 580, 584],
    "reported": [],
}
_EXCLUDED_RETURN_FLAGS = ("M", "G")
"""Values of `mthdelflg` for which `mthret` excludes the delisting return."""


def apply_delistings(
    bars: pd.DataFrame, stocks: pd.DataFrame, policy: DelistingPolicy, exports: WrdsExports
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `bars` with a bar for each delisting, and the `permno, date, return` to compound.

    The columns `assumed` and `policy` record the origin of those returns for the report.
    """
    is_ciz, monthly = bool(stocks["ciz"].any()), is_monthly(stocks)
    last_rows = stocks.dropna(subset="ret").drop_duplicates("permno", keep="last")
    if is_ciz:
        events = _find_ciz_events(stocks, last_rows, monthly, exports)
    else:
        rows = exports.require_table(
            "legacy_delistings", "a legacy stock file, which omits delistings,"
        )
        rows = rows[rows["dlstcd"].notna() & (rows["dlstcd"] != _ACTIVE_CODE)]
        events = rows.rename(columns={"dlstdt": "date", "dlret": "return"}).assign(included=False)
        events["is_performance"] = events["dlstcd"].isin(_PERFORMANCE_DELISTING_CODES[policy])
    events = events.dropna(subset="date").sort_values(["date", "return"], na_position="first")
    events = _align_to_bars(events.drop_duplicates("permno", keep="last"), bars, monthly)
    unknown = events["return"].isna()
    exports.record_row_count("Delisting returns already in the stock file", events["included"])
    exports.record_row_count("Delisting returns added as reported", ~unknown & ~events["included"])
    assumed = pd.Series(-1.0 if policy == "tidy" and not is_ciz else 0.0, events.index)
    if policy == "osap" and (unknown & events["is_performance"]).any():
        assumed = assumed.mask(events["is_performance"], -0.35)
        assumed = assumed.mask(events["is_performance"] & _is_nasdaq_listed(events, exports), -0.55)
    elif policy == "tidy":
        assumed = assumed.mask(events["is_performance"], -0.3)
    for value in sorted(set(assumed[unknown])):
        exports.record_row_count(
            f"Delisting returns missing, taken as {value:.0%}", assumed[unknown] == value
        )
    events = events[["permno", "date"]].assign(**{"return": events["return"].fillna(assumed)})
    bars = bars.merge(events[["permno", "date"]], how="outer", indicator="found")
    ends = bars.pop("found") != "left_only"
    replaced = policy == "tidy" and not is_ciz
    bars["return"] = bars["return"].mask(ends & (replaced | bars["return"].isna()), 0.0)
    return bars, events.assign(assumed=unknown, policy=policy).sort_values("permno")


def _find_ciz_events(
    stocks: pd.DataFrame, last_rows: pd.DataFrame, monthly: bool, exports: WrdsExports
) -> pd.DataFrame:
    """Find CIZ delistings. One already included in `last_rows` has return 0, but still delists."""
    omitted = stocks["delflg"].isin(_EXCLUDED_RETURN_FLAGS) | (
        stocks["delflg"].eq("Y") & stocks["ret"].isna()
    )
    if "ciz_delistings" not in exports.tables and not omitted.any():
        return (
            stocks[["permno", "date"]]
            .head(0)
            .assign(is_performance=False, included=False, **{"return": np.nan})
        )
    rows = exports.require_table(
        "ciz_delistings", "a stock file that flags missing delisting returns"
    )
    rows = rows.merge(last_rows, on="permno")
    if monthly:
        reached = rows["date"].dt.to_period("M") >= rows["delistingdt"].dt.to_period("M")
        is_included = reached & ~rows["delflg"].isin(_EXCLUDED_RETURN_FLAGS)
    else:
        # The daily file posts the return on the trading day after the delisting date.
        has_same_return = rows["delflg"].isna() & np.isclose(rows["ret"], rows["delret"])
        is_included = (
            (rows["date"] > rows["delistingdt"]) | (rows["delflg"] == "Y") | has_same_return
        )
    return rows[["permno"]].assign(
        date=(rows["delistingdt"] + DAY * (0 if monthly else 1)).mask(is_included, rows["date"]),
        included=is_included,
        is_performance=rows["delactiontype"] == "GDR",  # dropped by the exchange
        **{"return": rows["delret"].mask(is_included, 0.0)},
    )


def _align_to_bars(events: pd.DataFrame, bars: pd.DataFrame, monthly: bool) -> pd.DataFrame:
    """Date each event at its month's bar or the next daily bar, but not before the last price."""
    calendar = pd.DatetimeIndex(bars["date"].unique()).sort_values()
    last_rows = bars.dropna(subset="return").groupby("permno")["date"].max().rename("last")
    events = events.merge(last_rows.reset_index(), on="permno")
    dates = events["date"].dt.to_period("M").dt.start_time if monthly else events["date"]
    rows = calendar.searchsorted(dates.where(dates > events["last"], events["last"]))
    is_in_calendar = rows < len(calendar)
    return events[is_in_calendar].assign(date=calendar[rows[is_in_calendar]])


def _is_nasdaq_listed(events: pd.DataFrame, exports: WrdsExports) -> pd.Series:
    """Test each event's last real exchange: a delisted stock's final row has a placeholder."""
    rows = exports.require_table("exchanges", "the delisting policy osap")
    rows = rows[rows["exchange"].isin(["1", "2", "3", "N", "A", "Q"])].sort_values("since")
    return events["permno"].map(rows.groupby("permno")["exchange"].last()).isin(["3", "Q"])
