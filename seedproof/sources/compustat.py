"""Compustat's quarterly reports and sectors, linked point-in-time to CRSP's `permno`."""

import pandas as pd

from seedproof.harness.calendars import DAY
from seedproof.sources.exports import WrdsExports, is_one_of

MILLION = 1e6
REPORTING_LAG_MONTHS = 3
"""The reporting lag assumed for a quarter with neither a filing date nor a release date."""
MAX_REPORTING_LAG_MONTHS = 6
GICS_SECTORS = {
    10: "Energy",
    15: "Materials",
    20: "Industrials",
    25: "Consumer Discretionary",
    30: "Consumer Staples",
    35: "Health Care",
    40: "Financials",
    45: "Information Technology",
    50: "Communication Services",
    55: "Utilities",
    60: "Real Estate",
}
_STANDARD_FILTERS = {
    "indfmt": "INDL",
    "datafmt": "STD",
    "consol": "C",
    "popsrc": "D",
    "curcdq": "USD",
}


def build_fundamentals(exports: WrdsExports) -> pd.DataFrame:
    """Build one row per stock and quarter, in dollars, with per-share values split-adjusted."""
    rows = exports.tables["quarters"]
    standard = pd.concat(
        [is_one_of(rows[key], value) for key, value in _STANDARD_FILTERS.items()], axis=1
    )
    rows = exports.drop_rows(
        rows, ~standard.all(axis=1), "Quarters dropped as not standard or not USD"
    )
    rows = rows.drop_duplicates().sort_values(["gvkey", "datadate", "rdq", "fyearq", "fqtr"])
    unlabelled = rows[["fyearq", "fqtr"]].isna().any(axis=1)
    rows = exports.drop_rows(
        rows, unlabelled, "Quarters dropped for having no fiscal year or quarter"
    )
    # A change of fiscal year repeats a quarter. Keeping the first lets no later row alter the past.
    repeated = rows.duplicated(["gvkey", "fyearq", "fqtr"])
    rows = exports.drop_rows(rows, repeated, "Quarters dropped as repeats")
    cash, investment = (
        _convert_ytd_to_quarterly(rows, name, exports) for name in ("oancfy", "capxy")
    )
    revenue = rows["saleq"].fillna(rows["revtq"])
    preferred = rows["pstkq"].fillna(0)
    equity = rows["seqq"].fillna(rows["ceqq"] + preferred).fillna(rows["atq"] - rows["ltq"])
    factor = rows["ajexq"].where(rows["ajexq"] > 0)
    millions = {
        "revenue": revenue,
        "gross_profit": revenue - rows["cogsq"],
        "operating_income": rows["oiadpq"],
        "net_income": rows["niq"].fillna(rows["ibq"]),
        "operating_cash_flow": cash,
        "free_cash_flow": cash - investment,
        "total_assets": rows["atq"],
        "book_equity": equity + rows["txditcq"].fillna(0) - preferred,
        "total_debt": rows[["dlttq", "dlcq"]].sum(axis=1, min_count=1),
        "shares": rows["cshoq"] * factor,
        "market_cap": rows["cshoq"] * rows["prccq"],
    }
    released = rows["rdq"].where(rows["rdq"] > rows["datadate"])
    published = pd.concat([released, _find_filing_dates(rows, exports)], axis=1).max(axis=1)
    exports.record_row_count(
        "Quarters with no filing or release date, lagged three months", published.isna()
    )
    published = published.fillna(_shift_month_end(rows["datadate"], REPORTING_LAG_MONTHS))
    quarters = pd.DataFrame(
        {
            "gvkey": rows["gvkey"],
            "period_end": rows["datadate"],
            "fiscal_quarter": rows["fqtr"].astype("int64"),
            "announce_date": rows["rdq"],
            # A release or filing may come after the close of its day.
            "available_date": published + DAY,
            **{name: values * MILLION for name, values in millions.items()},
            "eps_diluted": rows["epsfxq"].fillna(rows["epspxq"]) / factor,
            "split_factor": factor,
        }
    )
    is_late = rows["rdq"] > _shift_month_end(rows["datadate"], MAX_REPORTING_LAG_MONTHS)
    quarters = exports.drop_rows(
        quarters, is_late, "Quarters dropped as reported over six months late"
    )
    linked = quarters.reset_index(names="row").merge(_select_ccm_links(exports), on="gvkey")
    linked = linked[linked["period_end"].between(linked["linkdt"], linked["end"])]
    unlinked = ~quarters.index.to_series().isin(linked["row"])
    exports.record_row_count("Quarters dropped for having no link to CRSP on their date", unlinked)
    primary_first = linked.sort_values("linkprim", ascending=False, kind="stable")
    kept = primary_first.drop_duplicates(["permno", "period_end"])
    return kept[["permno", *quarters.columns.drop("gvkey")]].sort_values(["permno", "period_end"])


def build_sectors(exports: WrdsExports) -> pd.DataFrame:
    """Build `permno, date, sector`, dated when each sector took effect."""
    rows = exports.tables["sectors"]
    rows = rows[is_one_of(rows["indtype"], "GICS") & rows["gsector"].isin(GICS_SECTORS)]
    rows = rows.dropna(subset="indfrom").merge(
        _select_ccm_links(exports), on="gvkey", suffixes=("", "_link")
    )
    rows["date"] = rows[["indfrom", "linkdt"]].max(axis=1)
    rows = rows[rows["date"] <= rows[["end", "end_link"]].min(axis=1)]
    rows = rows.assign(sector=rows["gsector"].map(GICS_SECTORS))
    rows = rows.sort_values(["permno", "date", "linkprim", "indfrom", "sector"])
    return rows.drop_duplicates(["permno", "date"], keep="last")[["permno", "date", "sector"]]


def _select_ccm_links(exports: WrdsExports) -> pd.DataFrame:
    links = (
        exports.require_table("links", "Compustat data").dropna(subset="permno").drop_duplicates()
    )
    return links[links["linktype"].isin(["LU", "LC"]) & links["linkprim"].isin(["P", "C"])]


def _find_filing_dates(rows: pd.DataFrame, exports: WrdsExports) -> pd.Series:
    """Find the date of each quarter's first 10-Q or 10-K; NaT if the exports have none."""
    if (filings := exports.tables.get("filings")) is None:
        return pd.Series(pd.NaT, rows.index, "datetime64[us]")
    is_report = is_one_of(filings["srctype"].str.replace("-", ""), "10Q", "10K")
    filings = filings[is_report & (filings["filedate"] > filings["datadate"])]
    first_dates = filings.groupby(["gvkey", "datadate"])["filedate"].min()
    return rows.join(first_dates, on=["gvkey", "datadate"])["filedate"]


def _convert_ytd_to_quarterly(rows: pd.DataFrame, name: str, exports: WrdsExports) -> pd.Series:
    """Subtract the previous quarter's year-to-date value; NaN if that quarter is missing."""
    previous = rows.groupby(["gvkey", "fyearq"])[[name, "fqtr", "datadate"]].shift()
    adjacent = (rows["fqtr"] - previous["fqtr"] == 1) & (
        _shift_month_end(previous["datadate"], 3) == _shift_month_end(rows["datadate"], 0)
    )
    values = (rows[name] - previous[name]).where(adjacent).mask(rows["fqtr"] == 1, rows[name])
    is_dropped = rows[name].notna() & values.isna()
    exports.record_row_count(
        f"Year-to-date {name} left empty because the previous quarter is missing", is_dropped
    )
    return values


def _shift_month_end(dates: pd.Series, months: int) -> pd.Series:
    return dates + pd.offsets.MonthEnd(0) + pd.offsets.MonthEnd(months)
