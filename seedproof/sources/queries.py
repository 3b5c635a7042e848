"""The SQL queries that produce the exports for `wrds.import_wrds`."""

from datetime import date
from textwrap import fill

from seedproof.sources.exports import SCHEMAS

_SCRIPT_HEADER = """\
-- Every stock that was in the S&P 500 on or after {start}, with its accounts and forecasts.
-- Run this with psql, in an empty directory outside any repository: the rows are licensed.
-- With another client, run each SELECT and save its result as CSV or Parquet, under any name.
-- Leave out Compustat or I/B/E/S if you lack them. Then:
--   seedproof data wrds-import EXPORT_DIR --out DIR
\\pset format csv
"""


def build_wrds_queries(start: date, *, legacy: bool, monthly: bool) -> str:
    """Build a psql script that writes one CSV file per table."""
    bar, prefix, version = "dm"[monthly], ("dly", "mth")[monthly], "" if legacy else "_v2"
    listing = f"crsp.dsp500list{version}"
    first, last = ("start", "ending") if legacy else ("mbrstartdt", "mbrenddt")
    current = f"({last} >= '{start}' OR {last} IS NULL)"
    # No filter on share codes: it would remove the members that are REITs or foreign.
    listed = f"(SELECT permno FROM {listing} WHERE {current})"
    # A company's market value includes its share classes that are not in the index.
    names = "crsp.msenames" if legacy else "crsp.stksecurityinfohist"
    permcos = f"(SELECT permco FROM {names} WHERE permno IN {listed})"
    permnos = f"(SELECT permno FROM {names} WHERE permco IN {permcos})"
    member = f"permno IN {permnos}"
    gvkey = f"gvkey IN (SELECT gvkey FROM crsp.ccmxpf_lnkhist WHERE lpermno IN {permnos})"
    ticker = f"ticker IN (SELECT ticker FROM wrdsapps.ibcrsphist WHERE {member})"
    # Growth over a year needs the quarters before the first price.
    accounts_start = f"'{start.year - 2:04}-01-01'"
    if legacy:
        crsp = {
            f"crsp.{bar}sf": (
                "permno permco date ret prc vol shrout cfacshr",
                f"date >= '{start}' AND {member}",
            ),
            f"crsp.{bar}sedelist": ("permno dlstdt dlstcd dlret", member),
            "crsp.msenames": ("permno namedt exchcd", member),
        }
    else:
        columns = "permno permco *caldt *ret *prc *vol shrout *cap *delflg *cumfacshr"
        crsp = {
            f"crsp.{bar}sf_v2": (
                columns.replace("*", prefix),
                f"{prefix}caldt >= '{start}' AND {member}",
            ),
            "crsp.stkdelists": ("permno delistingdt delret delactiontype", member),
            "crsp.stksecurityinfohist": ("permno secinfostartdt primaryexch", member),
        }
    quarters = SCHEMAS["quarters"]
    tables = crsp | {
        listing: (f"permno {first} {last}", current),
        f"crsp.dsp500{version}": ("caldt vwretd", f"caldt >= '{start}'"),
        "crsp.ccmxpf_lnkhist": (
            "gvkey lpermno linktype linkprim linkdt linkenddt",
            f"lpermno IN {permnos}",
        ),
        "comp.fundq": (
            f"{quarters.identifying_columns} {quarters.required_columns} "
            f"{quarters.optional_columns}",
            f"datadate >= {accounts_start} AND {gvkey}",
        ),
        "comp.co_filedate": (
            "gvkey datadate srctype filedate",
            f"srctype IN ('10Q', '10K') AND datadate >= {accounts_start} AND {gvkey}",
        ),
        "comp.co_hgic": ("gvkey indtype gsector indfrom indthru", gvkey),
        "wrdsapps.ibcrsphist": ("ticker permno sdate edate score", member),
        "ibes.statsumu_epsus": (
            "ticker statpers fpedats fpi measure meanest stdev curcode",
            f"fpi = '6' AND fpedats >= {accounts_start} AND {ticker}",
        ),
        "ibes.actu_epsus": (
            "ticker pends pdicity measure anndats value curr_act",
            f"pdicity = 'QTR' AND pends >= {accounts_start} AND {ticker}",
        ),
    }
    return "\n".join(
        [_SCRIPT_HEADER.format(start=start), *(_format_query(n, *q) for n, q in tables.items())]
    )


def _format_query(table: str, columns: str, condition: str) -> str:
    clauses = (f"SELECT {', '.join(columns.split())}", f"FROM {table}", f"WHERE {condition}")
    lines = [fill(text, 96, subsequent_indent="  ", break_on_hyphens=False) for text in clauses]
    return "\n".join([*lines, f"\\g {table}.csv\n"])
