"""Conversion of a directory of WRDS exports to a market directory."""

from pathlib import Path

import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.calendars import DAY
from seedproof.parsing.dates import DateOrder
from seedproof.parsing.option_names import use_dedicated_options
from seedproof.sources import compustat, crsp, ibes, share_classes
from seedproof.sources.coverage import check_index_tracking, coverage
from seedproof.sources.delisting import POLICY_DESCRIPTIONS, DelistingPolicy, apply_delistings
from seedproof.sources.exports import SCHEMAS, DecimalMark, WrdsExports, read_exports
from seedproof.sources.folder import require_replaceable, write_folder
from seedproof.storage.checksums import hash_file

SOURCE_NAME = "crsp"
_MISSING_TABLE_EFFECTS = {
    "members": "the universe is every stock in the stock file",
    "index": "there is no index baseline",
    "quarters": "there are no fundamentals",
    "sectors": "there are no sectors",
    "estimates": "there are no earnings surprises",
}


def import_wrds(
    export_directory: Path,
    output_directory: Path,
    policy: DelistingPolicy,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
) -> tuple[Path, str]:
    """Convert CRSP, Compustat and I/B/E/S exports to a market directory.

    Parameters
    ----------
    export_directory, output_directory : Path
        The exported tables, and where to write the market.
    policy : {"osap", "tidy", "reported"}
        How to fill missing delisting returns.
    date_order, encoding, decimal : str, optional
        How to read the exports, as in `DataSettings`.

    Returns
    -------
    params_path : Path
        The market's parameter file.
    report : str
        The coverage report.
    """
    require_replaceable(output_directory, SOURCE_NAME)
    with use_dedicated_options("date_order", "encoding", "decimal"):
        exports = read_exports(export_directory, date_order, encoding, decimal)
    stocks = all_stocks = crsp.get_stock_rows(exports)
    monthly = crsp.is_monthly(stocks)
    remarks = [
        f"No export of {SCHEMAS[name].source}: {result}."
        for name, result in _MISSING_TABLE_EFFECTS.items()
        if name not in exports.tables
    ]
    tables: dict[str, pd.DataFrame] = {}
    if "members" in exports.tables:
        tables["membership"] = crsp.build_membership(exports)
        stocks = _select_member_rows(stocks, tables["membership"], exports, remarks)
    # Share classes outside the index count toward their company's market value.
    bars = crsp.build_bars(all_stocks, exports)
    prices, delistings = apply_delistings(bars.loc[stocks.index], stocks, policy, exports)
    if prices["return"].isna().all():
        raise InputError(f"{export_directory}: the stock file has no returns.")
    dates = pd.DatetimeIndex(prices.dropna(subset="return")["date"].unique()).sort_values()
    tables["delistings"] = delistings
    for key, table in _build_company_tables(all_stocks, bars, exports).items():
        tables[key] = table[table["permno"].isin(stocks["permno"].unique())]
    tables = {
        key: _convert_permno_to_ticker(table)
        for key, table in ({"prices": prices} | tables).items()
    }
    if "index" in exports.tables:
        if (levels := crsp.compute_index_levels(exports, dates)) is None:
            remarks.append("The index export lacks some of the stock file's dates: it is left out.")
        else:
            tables["benchmark"] = levels
    if {"benchmark", "membership"} <= tables.keys():
        parts = (tables[key] for key in ("prices", "delistings", "membership", "benchmark"))
        remarks.append(check_index_tracking(*parts))
    sections = [
        f"CRSP {'monthly' if monthly else 'daily'}, {'CIZ' if stocks['ciz'].any() else 'legacy'} "
        f"form, delisting policy {policy}: {prices['permno'].nunique():,} stocks, "
        f"{dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}.\nDelisting returns: "
        f"{POLICY_DESCRIPTIONS[policy]}.",
        coverage(
            tables["prices"], "return", *map(tables.get, ("membership", "fundamentals", "sectors"))
        ),
        "\n".join(
            f"{count:>9,}  {description}"
            for description, count in exports.row_counts.items()
            if count
        ),
        "\n".join(remarks),
    ]
    report = "\n\n".join(filter(None, sections))
    metadata = {
        "delisting_policy": policy,
        "exports": {
            p.name: {"sha256": hash_file(p), "tables": t} for p, t in exports.files.items()
        },
    }
    filled = {key: table for key, table in tables.items() if len(table)}
    return write_folder(output_directory, SOURCE_NAME, filled, report, metadata), report


def _select_member_rows(
    stocks: pd.DataFrame, membership: pd.DataFrame, exports: WrdsExports, remarks: list[str]
) -> pd.DataFrame:
    """Select members' rows, including those after they leave, when an agent may still hold them."""
    # The list closes every interval at its last update, so later bars would have no members.
    end = membership["end_date"].max(skipna=False)
    if (is_late := stocks["date"] >= end).any():
        remarks.append(f"The membership list ends on {end - DAY:%Y-%m-%d}, so the data does too.")
    stocks = stocks[~is_late & stocks["permno"].isin(membership["permno"])]
    if not (stocks["date"] >= membership["start_date"].min()).any():
        raise InputError(
            f"{exports.directory}: the stock file and the membership list share no stock and date."
        )
    return stocks


def _build_company_tables(
    stocks: pd.DataFrame, bars: pd.DataFrame, exports: WrdsExports
) -> dict[str, pd.DataFrame]:
    permcos = share_classes.find_multi_class_companies(exports)
    tables = {"company_caps": share_classes.sum_company_caps(bars, permcos)}
    has_ibes = not exports.tables.keys().isdisjoint(ibes.IBES_TABLES)
    if has_ibes:
        exports.require_table("quarters", "I/B/E/S data, which joins the quarterly reports,")
    if "quarters" in exports.tables:
        quarters = compustat.build_fundamentals(exports)
        if has_ibes:
            quarters = ibes.add_earnings_surprises(quarters, stocks, exports)
        quarters = quarters.drop(columns="split_factor")
        tables["fundamentals"] = share_classes.copy_to_classes(quarters, "period_end", permcos)
    if "sectors" in exports.tables:
        tables["sectors"] = share_classes.copy_to_classes(
            compustat.build_sectors(exports), "date", permcos
        )
    return tables


def _convert_permno_to_ticker(table: pd.DataFrame) -> pd.DataFrame:
    """Use `permno` as the ticker, because symbols change and are reused."""
    table = table.rename(columns={"permno": "ticker"})
    return table.assign(ticker=table["ticker"].astype("int64").astype("str"))
