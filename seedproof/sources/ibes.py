"""I/B/E/S: quarterly earnings, each with the last consensus forecast before its announcement."""

import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.calendars import DAY
from seedproof.sources.exports import WrdsExports, is_one_of

IBES_TABLES = ("estimates", "actuals", "ibes_links")


def add_earnings_surprises(
    quarters: pd.DataFrame, stocks: pd.DataFrame, exports: WrdsExports
) -> pd.DataFrame:
    """Add `eps_estimate` and `eps_actual` on `eps_diluted`'s share basis, `sue` and their date."""
    events = _link_to_crsp(_build_announcements(exports), exports)
    if stocks["cfacshr"].isna().all():
        raise InputError(
            f"{exports.directory}: to align I/B/E/S forecasts across splits, the stock file needs "
            "the "
            "column cfacshr, dlycumfacshr or mthcumfacshr."
        )
    factors = stocks.loc[stocks["cfacshr"] > 0, ["permno", "date", "cfacshr"]].sort_values("date")
    split_adjustment = _get_split_factor(events, "anndats", factors) / _get_split_factor(
        events, "statpers", factors
    )
    unaligned = events["meanest"].notna() & split_adjustment.isna()
    exports.record_row_count("Forecasts dropped because their share basis is unknown", unaligned)
    estimate = events["meanest"] * split_adjustment
    # A dispersion of zero would make the standardised surprise infinite.
    dispersion = events["stdev"].where(events["stdev"] > 0) * split_adjustment
    earnings = pd.DataFrame(
        {
            "permno": events["permno"],
            "month": events["pends"].dt.to_period("M"),
            "anndats": events["anndats"],
            "eps_estimate": estimate,
            "eps_actual": events["value"],
            "sue": (events["value"] - estimate) / dispersion,
        }
    ).drop_duplicates(["permno", "month"])
    rows = quarters.assign(month=quarters["period_end"].dt.to_period("M"))
    rows = rows.merge(earnings, on=["permno", "month"], how="left")
    for name in ("eps_estimate", "eps_actual"):
        rows[name] /= rows["split_factor"]
    # An announcement may come after the close. One dated within its own quarter is a data error.
    announced = rows["anndats"].where(rows["anndats"] > rows["period_end"])
    rows["earnings_available_date"] = announced + DAY
    return rows.drop(columns=["month", "anndats"])


def _build_announcements(exports: WrdsExports) -> pd.DataFrame:
    """Build one row per announcement, with the last consensus strictly before its day."""
    actuals, estimates = (
        exports.require_table(name, "I/B/E/S data") for name in ("actuals", "estimates")
    )
    # The annual figure has the same dates as the fourth quarter's.
    actuals = actuals[
        (actuals["pdicity"] == "QTR")
        & is_one_of(actuals["measure"], "EPS")
        & is_one_of(actuals["curr_act"], "USD", "")
    ].dropna(subset=["pends", "anndats", "value"])
    estimates = estimates[
        (estimates["fpi"] == "6")
        & is_one_of(estimates["measure"], "EPS")
        & is_one_of(estimates["curcode"], "USD", "")
    ].dropna(subset=["fpedats", "statpers", "meanest"])
    return pd.merge_asof(
        actuals.sort_values(["anndats", "value"]).drop_duplicates(["ticker", "pends"]),
        estimates.rename(columns={"fpedats": "pends"}).sort_values(["statpers", "meanest"]),
        left_on="anndats",
        right_on="statpers",
        by=["ticker", "pends"],
        allow_exact_matches=False,
    )


def _link_to_crsp(events: pd.DataFrame, exports: WrdsExports) -> pd.DataFrame:
    """Add each event's `permno` from the link with the lowest score, which is the best match."""
    links = exports.require_table("ibes_links", "I/B/E/S data").dropna(subset="permno")
    rows = events.merge(links, on="ticker")
    rows = rows[rows["anndats"].between(rows["sdate"], rows["end"])]
    rows = rows.sort_values(["score", "ticker", "permno"]).drop_duplicates(["ticker", "pends"])
    unlinked_count = len(events) - len(rows)
    exports.row_counts["Announcements dropped for having no link to CRSP"] += unlinked_count
    return rows.reset_index(drop=True)


def _get_split_factor(events: pd.DataFrame, column: str, factors: pd.DataFrame) -> pd.Series:
    """Return the share factor on each date; NaN if a split lies between the adjacent bars."""
    dated = events[["permno", column]].dropna().sort_values(column)
    before, after = (
        pd.merge_asof(
            dated, factors, left_on=column, right_on="date", by="permno", direction=direction
        )
        for direction in ("backward", "forward")
    )
    is_unchanged = after["cfacshr"].isna() | (before["cfacshr"] == after["cfacshr"])
    return before["cfacshr"].where(is_unchanged).set_axis(dated.index).reindex(events.index)
