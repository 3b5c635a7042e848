"""Compustat, its link, GICS history and I/B/E/S."""

import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.harness.features.fundamentals import (
    iter_fundamental_features,
    list_fundamental_features,
)

DAYS = pd.bdate_range("2020-01-01", "2021-03-31")
STOCKS = pd.concat(
    pd.DataFrame({"permno": n, "dlycaldt": DAYS, "dlyret": 0.0, "dlyprc": 9}).assign(
        dlycumfacshr=np.where((DAYS < "2020-04-20") & (n == 1), 2, 1)
    )
    for n in (1, 2)
)
LINK = "GVKEY,LPERMNO,LINKTYPE,LINKPRIM,LINKDT,LINKENDDT  001004,1,LC,P,19900101,E"
FUNDQ = "GVKEY,DATADATE,FYEARQ,FQTR,RDQ,OANCFY,CAPXY"
IBES = {
    "fundq": """gvkey,datadate,fyearq,fqtr,rdq,ajexq
        1004,20200331,2020,1,20200423,1  1004,20201231,2020,4,20210121,4""",
    "link": LINK,
    "actuals": """TICKER,PENDS,MEASURE,PDICITY,ANNDATS,VALUE
        NA,20200331,EPS,QTR,20200423,1.1  NA,20201231,EPS,ANN,20210121,0.1
        NA,20201231,EPS,QTR,20210121,2""",
    "estimates": """TICKER,STATPERS,FPEDATS,FPI,MEANEST,STDEV
        NA,20200319,20200331,6,3,0.2  NA,20200416,20200331,6,2,0.2  NA,20200514,20200331,6,9,0.2
        NA,20201217,20201231,6,1.6,0  NA,20210114,20201231,1,7,1  NA,20210121,20201231,6,2,1""",
    "iclink": "TICKER,PERMNO,SDATE,EDATE,SCORE  NA,1,19900101,20211231,1",
}


@pytest.fixture
def import_fundamentals(import_tables):
    def run_import(**tables):
        return import_tables(**{"stocks": STOCKS, "link": LINK} | tables)["fundamentals"]

    return run_import


def format_dates(column):
    return column.dt.strftime("%Y-%m-%d").tolist()


def test_year_to_date_figures_become_quarterly(import_fundamentals):
    fundamentals = import_fundamentals(
        fundq=f"""{FUNDQ}  1004,20200930,2020,3,,45,6  1004,20200331,2020,1,,10,1
        1004,20200630,2020,2,,25,3  1004,20191231,2019,4,,99,9  1004,20210630,2021,2,,7,1"""
    )
    np.testing.assert_allclose(
        fundamentals["operating_cash_flow"] / 1e6, [np.nan, 10, 15, 20, np.nan]
    )
    np.testing.assert_allclose(fundamentals["free_cash_flow"] / 1e6, [np.nan, 9, 13, 17, np.nan])


@pytest.mark.parametrize("later", ["20200930,2020,3", "20201231,2020,2"])
def test_only_adjacent_quarters_are_differenced(import_fundamentals, later):
    fundamentals = import_fundamentals(
        fundq=f"{FUNDQ}  1004,20200331,2020,1,,10,1  1004,{later},,45,6"
    )
    np.testing.assert_allclose(fundamentals["operating_cash_flow"], [1e7, np.nan])


def test_report_is_available_day_after_release(import_fundamentals):
    fundamentals = import_fundamentals(
        fundq=f"""{FUNDQ}  1004,20200229,2020,1,20200320,1,1  1004,20200531,2020,2,20201015,2,1
        1004,20200831,2020,3,20210301,4,1  1004,20201130,2020,4,,8,1"""
    )
    assert format_dates(fundamentals["available_date"]) == [
        "2020-03-21",
        "2020-10-16",
        "2021-03-01",
    ]
    assert fundamentals["fiscal_quarter"].tolist() == [1, 2, 4], (
        "the third came over six months late"
    )


def test_nonstandard_and_duplicate_quarters_are_dropped(import_fundamentals):
    fundamentals = import_fundamentals(
        fundq="""gvkey,datadate,fyearq,fqtr,rdq,indfmt,datafmt,curcdq,saleq,cogsq,seqq,pstkq,cshoq,\
prccq,ajexq,epspxq,dlttq
        1004,20200331,2020,1,,FS,STD,USD,1,1,1,1,1,1,1,1,1
        1004,20200331,2020,1,,INDL,PRE_AMENDS,USD,2,1,1,1,1,1,1,1,1
        1004,20200331,2020,1,,INDL,STD,USD,30,10,50,5,4,20,2,3,
        1004,20200430,2020,1,,INDL,STD,USD,4,1,1,1,1,1,1,1,1
        1004,20200630,2020,2,,INDL,STD,CAD,5,1,1,1,1,1,1,1,1"""
    )
    (row,) = fundamentals.itertuples()
    assert (row.revenue, row.gross_profit, row.book_equity) == (30e6, 20e6, 45e6)
    assert (row.market_cap, row.shares, row.eps_diluted) == (80e6, 8e6, 1.5)
    assert np.isnan(row.total_debt)


def test_links_apply_within_their_dates_and_types(import_tables):
    result = import_tables(
        stocks=STOCKS,
        fundq=f"""{FUNDQ}  1004,20200331,2020,1,,1,1  1004,20200630,2020,2,,2,1
        1004,20200930,2020,3,,3,1""",
        link="""gvkey,lpermno,linktype,linkprim,linkdt,linkenddt  001004,1,LU,C,19900101,20200331
        001004,2,LC,P,20200701,E  001004,2,LC,J,19900101,E  001004,1,LX,P,19900101,E
        001004,,NR,C,19900101,E""",
        gics="""gvkey,indtype,gsector,indfrom,indthru
        001004,GICS,40,19990630,20200831  001004,GICS,60,20200901,""",
    )
    assert result["fundamentals"][["ticker", "fiscal_quarter"]].values.tolist() == [
        ["1", 1],
        ["2", 3],
    ]
    assert "1  Quarters dropped for having no link" in result["report"]
    assert result["sectors"].assign(
        date=format_dates(result["sectors"]["date"])
    ).values.tolist() == [
        ["1", "1999-06-30", "Financials"],
        ["2", "2020-07-01", "Financials"],
        ["2", "2020-09-01", "Real Estate"],
    ]


def test_forecast_precedes_announcement_and_is_split_adjusted(import_fundamentals):
    fundamentals = import_fundamentals(**IBES)
    np.testing.assert_allclose(fundamentals["eps_estimate"], [1.0, 0.4])
    np.testing.assert_allclose(fundamentals["eps_actual"], [1.1, 0.5])
    np.testing.assert_allclose(fundamentals["sue"], [1.0, np.nan])


@pytest.fixture
def load_features(import_tables, load_directory, tmp_path):
    """Import tables. Returns each accounting feature as a frame of dates by tickers."""

    def load(**tables):
        import_tables(**{"stocks": STOCKS.assign(shrout=1000), "link": LINK} | tables)
        market = load_directory(tmp_path / "out")
        features = zip(
            list_fundamental_features(market), iter_fundamental_features(market), strict=True
        )
        return {
            name: pd.DataFrame(values, market.dates, market.assets) for name, values in features
        }

    return load


def get_changes(series):
    """The date and new value of each change, with NaN as -1."""
    values = series.fillna(-1).round(6)
    changes = values[values.diff().fillna(0) != 0]
    return dict(zip(changes.index.strftime("%Y-%m-%d"), changes, strict=True))


EQUITY = """gvkey,datadate,fyearq,fqtr,rdq,ajexq,seqq
    1004,20191231,2019,4,20200128,1,9  1004,20200331,2020,1,20200423,1,18"""


def test_surprises_and_accounts_each_arrive_the_bar_after_their_publication(load_features):
    filings = """gvkey,datadate,srctype,filedate  1004,20200331,8K,20200423
        1004,20200331,10Q,20200508  1004,20200331,10Q,20200901"""
    features = load_features(**IBES | {"fundq": EQUITY, "filings": filings})
    assert get_changes(features["earnings surprise"]["1"]) == {"2020-04-24": 1}
    assert get_changes(features["book to market"]["1"]) == {"2020-01-29": 1, "2020-05-11": 2}


def test_late_earnings_do_not_delay_the_accounts(load_features):
    actuals = "ticker,pends,pdicity,anndats,value  NA,20200331,QTR,20200428,1.2"
    features = load_features(**IBES | {"fundq": EQUITY, "actuals": actuals})
    assert get_changes(features["earnings surprise"]["1"]) == {"2020-04-29": 2}
    assert get_changes(features["book to market"]["1"]) == {"2020-01-29": 1, "2020-04-24": 2}


def test_release_date_within_quarter_is_ignored(import_fundamentals):
    fundamentals = import_fundamentals(fundq=f"{FUNDQ}  1004,20200331,2020,1,20200210,1,1")
    assert format_dates(fundamentals["available_date"]) == ["2020-07-01"]


@pytest.mark.parametrize("members", [(1, 2), (1,), (2,)])
def test_share_classes_have_one_market_value(load_features, load_directory, tmp_path, members):
    second_class_shares = np.where(STOCKS["dlycaldt"] < "2020-06-01", 3000, 7000)
    stocks = STOCKS.assign(
        permco=7, shrout=np.where(STOCKS["permno"] == 1, 1000, second_class_shares)
    )
    membership = "permno,start,ending " + " ".join(f"{permno},19900101," for permno in members)
    features = load_features(stocks=stocks, fundq=EQUITY, members=membership)
    expected = {"2020-01-29": 9 / 36, "2020-04-24": 18 / 36, "2020-06-01": 18 / 72}
    for permno in members:
        assert get_changes(features["book to market"][str(permno)]) == expected
    class_caps = [{1: 9e6, 2: 27e6}[permno] for permno in members]
    assert load_directory(tmp_path / "out").caps[0].tolist() == class_caps


@pytest.mark.parametrize(
    "header",
    [
        "permno,delistingdt,delret,delactiontype",
        "permno,dlycaldt,dlyret,dlyprc",
        "gvkey,datadate,srctype,filedate",
        "gvkey,indtype,gsector,indfrom,indthru",
        "ticker,statpers,fpedats,fpi,meanest",
        "ticker,pends,pdicity,anndats,value",
        "ticker,permno,sdate,edate,score",
        "gvkey,datadate,fyearq,fqtr,rdq",
        "gvkey,lpermno,linktype,linkprim,linkdt,linkenddt",
        "caldt,vwretd",
        "permno,dlstdt,dlstcd,dlret",
    ],
)
def test_header_only_export_does_not_abort_import(import_tables, header):
    tables = {"stocks": STOCKS, "empty": header} | IBES
    for name, rows in IBES.items():
        if rows.lower().split(",")[:3] == header.split(",")[:3]:
            del tables[name]
    result = import_tables(**tables)
    assert len(result["crsp"]) == len(STOCKS)
    assert "1  Export files with a header and no rows" in result["report"]


def test_best_ibes_link_is_selected(import_fundamentals):
    links = """ticker,permno,sdate,edate,score  NA,1,19900101,20211231,3  NA,2,20210101,20211231,1
        NA,2,19800101,19891231,0"""
    np.testing.assert_allclose(
        import_fundamentals(**IBES | {"iclink": links})["eps_actual"], [1.1, np.nan]
    )


def test_monthly_bars_drop_forecast_in_split_month(import_fundamentals):
    monthly = STOCKS[STOCKS["dlycaldt"].isin(pd.date_range("2020", "2022", freq="BME"))]
    fundamentals = import_fundamentals(
        **IBES, stocks=monthly.rename(columns=lambda n: n.replace("dly", "mth"))
    )
    np.testing.assert_allclose(fundamentals["eps_estimate"], [np.nan, 0.4])


def test_forecasts_require_share_factor(import_fundamentals):
    with pytest.raises(InputError, match="needs the column cfacshr"):
        import_fundamentals(**IBES, stocks=STOCKS.drop(columns="dlycumfacshr"))


def test_truncating_exports_preserves_available_rows(import_tables, database):
    names = ["dsf_v2", "ccmxpf_lnkhist", "fundq", "ibcrsphist", "statsumu_epsus", "actu_epsus"]
    tables = {name.split(".")[-1]: database[name] for name in database}
    tables = {name: tables[name] for name in names}
    all_rows = import_tables(**tables)["fundamentals"]
    date_columns = {"dsf_v2": "dlycaldt", "fundq": "rdq", "statsumu_epsus": "statpers"}
    for cutoff in ("2018-10-01", "2019-04-24", "2020-01-01"):
        early = {
            name: tables[name].query(f"{column} <= '{cutoff}'")
            for name, column in (date_columns | {"actu_epsus": "anndats"}).items()
        }
        part, full = (
            rows.query(f"available_date <= '{cutoff}'").reset_index(drop=True)
            for rows in (import_tables(**early)["fundamentals"], all_rows)
        )
        assert part["eps_estimate"].notna().any()
        pd.testing.assert_frame_equal(part, full)
