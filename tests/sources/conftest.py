"""Synthetic exports in WRDS's schemas. No value here comes from a vendor."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from seedproof.harness.prices.loading import load_market
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.sources.wrds import import_wrds


@pytest.fixture
def run_data_command(cli):
    """Run `seedproof data ...`."""
    return partial(cli, "data")


@pytest.fixture
def load_directory():
    return lambda directory: load_market(load_settings(directory / "params.yaml").data)


@pytest.fixture
def write_exports(tmp_path):
    """Write tables, given as frames or as whitespace-separated rows."""

    def write_tables(**tables):
        directory = tmp_path / "exports"
        directory.mkdir(exist_ok=True)
        for name, rows in tables.items():
            text = "\n".join(rows.split()) if isinstance(rows, str) else rows.to_csv(index=False)
            (directory / f"{name}.csv").write_text(text + "\n")
        return directory

    return write_tables


@pytest.fixture
def import_tables(write_exports, tmp_path):
    """Import tables. Returns the tables written, and the report under `report`."""

    def run_import(policy="osap", **tables):
        _, report = import_wrds(write_exports(**tables), tmp_path / "out", policy)
        files = (tmp_path / "out").glob("*.parquet")
        return {path.stem: pd.read_parquet(path) for path in files} | {"report": report}

    return run_import


@pytest.fixture
def database():
    return make_database(stocks=6, first_year=2018, last_year=2020)


@pytest.fixture
def long_database():
    """A database with the years and the number of stocks that the top-K study needs."""
    return make_database(stocks=105, first_year=1996, last_year=2024)


def make_database(stocks, first_year, last_year):
    """Make every table in CIZ and legacy form. 10005 is delisted and 10006 is never a member."""
    rng = np.random.default_rng(0)
    days = pd.bdate_range(f"{first_year}-01-01", f"{last_year}-12-31")
    permnos, delisting_date = 10001 + np.arange(stocks), pd.Timestamp("2020-06-15")
    returns = pd.DataFrame(rng.normal(0, 0.01, (len(days), stocks)).round(6), days, permnos)
    returns.loc[days > delisting_date, 10005] = np.nan
    returns.loc["2020-06-16", 10005] = -0.7
    prices = 50 * (1 + returns).cumprod()
    member = returns.notna() & (permnos != 10006)
    weights = prices.shift().where(member)
    index = ((weights * returns).sum(axis=1) / weights.sum(axis=1)).fillna(0)

    def make_stock_file(returns, prices):
        rows = pd.concat({"ret": returns.stack(), "prc": prices.stack()}, axis=1).dropna()
        rows = rows.rename_axis(["date", "permno"]).reset_index()
        return rows.assign(permco=rows["permno"] + 40000, vol=1000, shrout=2000, cfacshr=1)

    def convert_to_ciz(rows, prefix, flag):
        ended = (rows["permno"] == 10005) & (rows["date"] > delisting_date)
        rows = rows.assign(cap=rows["prc"] * 2000, delflg=np.where(ended, flag, "N"))
        rows = rows.rename(columns={"date": "caldt", "cfacshr": "cumfacshr"})
        return rows.rename(
            columns=lambda n: n if n in ("permno", "permco", "shrout") else prefix + n
        )

    def make_monthly_file(returns):
        growth = (1 + returns).resample("BME").prod(min_count=1)
        return make_stock_file(growth - 1, 50 * growth.cumprod())

    traded = returns.copy()
    traded.loc["2020-06-16", 10005] = np.nan
    firms = pd.DataFrame({"permno": permnos, "gvkey": [f"00{n - 9000}" for n in permnos]})
    firms = firms.assign(ticker=[f"T{n}" for n in range(stocks)], since="1990-01-02")
    membership = firms.assign(
        end=np.where(permnos == 10005, "2020-06-16", f"{last_year}-12-31")
    ).drop(5)
    ends = pd.DataFrame(
        {"datadate": pd.date_range(f"{first_year - 1}-03", f"{last_year}-10", freq="QE")}
    )
    quarters = firms.merge(ends, how="cross")
    date = quarters["datadate"]
    quarters = quarters.assign(fyearq=date.dt.year, fqtr=date.dt.quarter)
    quarters = quarters.assign(rdq=date + pd.Timedelta(days=25), measure="EPS")
    amounts = "atq ltq ceqq seqq pstkq txditcq saleq revtq cogsq ibq niq oiadpq dlttq dlcq epsfxq"
    figures = [*amounts.split(), "epspxq", "cshoq", "prccq", "oancfy", "capxy"]
    tables = {
        "crsp.dsf": make_stock_file(traded, prices),
        "crsp.msf": make_monthly_file(traded),
        "crsp.dsf_v2": convert_to_ciz(make_stock_file(returns, prices), "dly", "Y"),
        "crsp.msf_v2": convert_to_ciz(make_monthly_file(returns), "mth", "P"),
        "crsp.dsedelist": pd.DataFrame(
            {"permno": [10001, 10005], "dlstdt": [days[-1], delisting_date]}
        ).assign(dlstcd=[100, 574], dlret=[np.nan, -0.7]),
        "crsp.stkdelists": firms.loc[[4], ["permno"]].assign(
            delistingdt=delisting_date, delret=-0.7, delactiontype="GDR"
        ),
        "crsp.msenames": firms[["permno"]].assign(
            permco=permnos + 40000, namedt=firms["since"], exchcd=1
        ),
        "crsp.stksecurityinfohist": firms[["permno"]].assign(
            permco=permnos + 40000, secinfostartdt=firms["since"], primaryexch="N"
        ),
        "crsp.dsp500list": membership[["permno"]].assign(
            start=membership["since"], ending=membership["end"]
        ),
        "crsp.dsp500list_v2": membership[["permno"]].assign(
            mbrstartdt=membership["since"], mbrenddt=membership["end"]
        ),
        "crsp.dsp500": pd.DataFrame({"caldt": days, "vwretd": index.array}),
        "crsp.ccmxpf_lnkhist": firms[["gvkey"]].assign(
            lpermno=permnos, linktype="LC", linkprim="P", linkdt=firms["since"], linkenddt=None
        ),
        "comp.fundq": quarters[["gvkey", "datadate", "fyearq", "fqtr", "rdq"]].assign(
            **{name: rng.uniform(1, 9, len(quarters)).round(2) for name in figures},
            indfmt="INDL",
            datafmt="STD",
            consol="C",
            popsrc="D",
            curcdq="USD",
            ajexq=1,
        ),
        "comp.co_filedate": quarters[["gvkey", "datadate"]].assign(
            srctype="10Q", filedate=date + pd.Timedelta(days=35)
        ),
        "comp.co_hgic": firms[["gvkey"]].assign(
            indtype="GICS",
            gsector=45 - 5 * (np.arange(stocks) // 3 % 8),
            indfrom=f"{first_year + 1}-01-01",
            indthru=None,
        ),
        "wrdsapps.ibcrsphist": firms[["ticker", "permno"]].assign(
            sdate=firms["since"], edate=days[-1], score=1
        ),
        "ibes.statsumu_epsus": quarters[["ticker", "measure"]].assign(
            statpers=date, fpedats=date, fpi="6", meanest=1.0, stdev=0.1, curcode="USD"
        ),
        "ibes.actu_epsus": quarters[["ticker", "measure"]].assign(
            pends=date, pdicity="QTR", anndats=quarters["rdq"], value=1.2, curr_act="USD"
        ),
    }
    aliases = {"crsp.msedelist": "crsp.dsedelist", "crsp.dsp500_v2": "crsp.dsp500"}
    return tables | {alias: tables[name] for alias, name in aliases.items()} | {"truth": returns}
