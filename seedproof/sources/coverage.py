"""Yearly coverage of the universe by an import. It reports aggregates only, never licensed rows."""

import numpy as np
import pandas as pd

from seedproof.harness.calendars import DAY

MAX_REPORT_AGE = pd.Timedelta(days=366)
"""A report counts towards coverage for this long after its quarter ends."""


def coverage(
    prices: pd.DataFrame,
    value: str,
    membership: pd.DataFrame | None,
    fundamentals: pd.DataFrame | None = None,
    sectors: pd.DataFrame | None = None,
) -> str:
    """Format a table of the yearly share of member-bars that have each kind of data.

    Parameters
    ----------
    prices : DataFrame
        The columns `date`, `ticker`, `value` and optionally `market_cap`.
    value : str
        The name of the price or return column.
    membership : DataFrame or None
        `ticker`, `start_date` and `end_date`. If None, an asset is a member from its first bar to
        its last.
    fundamentals, sectors : DataFrame, optional
        Rows per `ticker`, dated by `available_date` and by `date` respectively.

    Returns
    -------
    str
        A title and one line per year.
    """
    rows = _expand_membership(prices, membership).merge(prices, on=["date", "ticker"], how="left")
    availability = {"price": rows[value].notna()}
    if "market_cap" in rows:
        availability["cap"] = rows["market_cap"].notna()
    if sectors is not None:
        availability["sector"] = _merge_latest(rows, sectors, "date")["sector"].notna()
    if fundamentals is not None:
        reports = _merge_latest(rows, fundamentals, "available_date")
        availability["accounts"] = rows["date"] - reports["period_end"] <= MAX_REPORT_AGE
        if "eps_estimate" in reports:
            availability["forecast"] = availability["accounts"] & reports["eps_estimate"].notna()
    years = rows["date"].dt.year.rename("year")
    # Rounded down, so that 100% means all.
    shares = (pd.DataFrame(availability).groupby(years).mean() * 1000 + 1e-9) // 1 / 1000
    table = shares.map("{:.1%}".format)
    dates = rows["date"].groupby(years)
    table.insert(0, "members", (dates.size() / dates.nunique()).map("{:.0f}".format))
    title = "Members on an average bar, and the share of member-bars with each kind of data:"
    return f"{title}\n{table.reset_index().to_string(index=False)}"


def check_index_tracking(
    prices: pd.DataFrame, delistings: pd.DataFrame, membership: pd.DataFrame, index: pd.DataFrame
) -> str:
    """Compare cap-weighted members with the index, to expose wrong members, caps or returns."""
    rows = prices.merge(delistings, on=["ticker", "date"], how="left", suffixes=("", "_after"))
    rows["return"] = (1 + rows["return"]) * (1 + rows["return_after"].fillna(0)) - 1
    rows = rows.merge(_expand_membership(prices, membership).assign(member=1.0), how="left")
    rows["weight"] = (rows["market_cap"] * rows["member"]).groupby(rows["ticker"]).shift()
    rows = rows.dropna(subset=["weight", "return"])
    sums = (
        rows.assign(gain=rows["weight"] * rows["return"]).groupby("date")[["gain", "weight"]].sum()
    )
    differences = (
        sums["gain"] / sums["weight"] - index.set_index("date")["index"].pct_change()
    ).dropna()
    if differences.empty:
        return "The stock file has no caps, so the import was not checked against CRSP's index."
    basis_points = differences.abs() * 1e4
    return (
        f"Members weighted by cap differ from CRSP's index (vwretd) by {basis_points.mean():.1f} "
        "bp on "
        f"an average bar, and by {basis_points.max():.1f} bp at most."
    )


def _expand_membership(prices: pd.DataFrame, membership: pd.DataFrame | None) -> pd.DataFrame:
    """Return every `date, ticker` pair of the membership, priced or not, in date order."""
    dates = np.sort(prices["date"].unique())
    if membership is None:
        spans = prices.groupby("ticker")["date"].agg(start_date="min", end_date="max")
        membership = spans.assign(end_date=spans["end_date"] + DAY).reset_index()
    codes, tickers = pd.factorize(membership["ticker"])
    member = np.zeros((len(dates), len(tickers)), bool)
    # NaT sorts last, so an open interval runs to the end.
    starts, ends = (dates.searchsorted(membership[key]) for key in ("start_date", "end_date"))
    for code, start, end in zip(codes, starts, ends, strict=True):
        member[start:end, code] = True
    rows, columns = member.nonzero()
    return pd.DataFrame({"date": dates[rows], "ticker": tickers[columns]})


def _merge_latest(rows: pd.DataFrame, table: pd.DataFrame, date_column: str) -> pd.DataFrame:
    table = table.rename(columns={date_column: "date"}).filter(
        ["date", "ticker", "sector", "period_end", "eps_estimate"]
    )
    table = table.sort_values("date", kind="stable")
    return pd.merge_asof(rows[["date", "ticker"]], table, on="date", by="ticker")
