import numpy as np
import pytest

from seedproof.errors import InputError

LEGACY = """PERMNO,DATE,RET,PRC,VOL,SHROUT
    1,20200131,C,10,5,100  1,20200228,0.1,-11,5,100  1,20200331,B,0,-99,100  1,20200430,-99,9,5,100
    2,20200131,0.2,20,5,100  2,20200228,-0.1,18,5,100  {}"""
NAMES = "PERMNO,NAMEDT,EXCHCD  2,19900101,{}  2,20200320,0"
CIZ = """PERMNO,MthCalDt,MthRet,MthPrc,MthDelFlg
    1,2020-01-31,0,10,N  1,2020-02-28,0,10,N  1,2020-03-31,0,10,N  1,2020-04-30,0,10,N
    2,2020-01-31,0.2,20,N  2,2020-02-28,-0.1,18,N  {}"""
CIZ_DAILY = """PERMNO,DlyCalDt,DlyRet,DlyPrc,DlyDelFlg
    1,2020-03-12,0,10,N  1,2020-03-13,0,10,N  1,2020-03-16,0,10,N  1,2020-03-17,0,10,N
    2,2020-03-12,0.2,20,N  2,2020-03-13,-0.1,18,N  {}"""
CIZ_NAMES = "permno,secinfostartdt,primaryexch  2,1990-01-01,Q  2,2020-03-14,X"
NO_DELISTING = "PERMNO,DLSTDT,DLSTCD,DLRET  1,20200430,100,A"


@pytest.fixture
def load_returns(import_tables, load_directory, tmp_path):
    """Stock 2's returns from its second bar on, as a run sees them."""

    def load(policy="osap", **tables):
        import_tables(policy, **tables)
        market = load_directory(tmp_path / "out")
        assert market.returns[1:, 0].min() >= 0
        assert not market.universe[-2:, 1].any(), "it cannot be bought once it is delisted"
        return market.returns[1:, market.assets.index("2")].tolist()

    return load


@pytest.mark.parametrize(
    ("policy", "row", "code", "dlret", "exchange", "expected"),
    [
        ("osap", "2,20200331,-0.4,9,5,100", 574, "-0.7", 1, -0.82),
        ("reported", "2,20200331,-0.4,9,5,100", 574, "-0.7", 1, -0.82),
        ("tidy", "2,20200331,-0.4,9,5,100", 574, "-0.7", 1, -0.7),
        ("osap", "2,20200331,B,,,100", 574, "-0.7", 1, -0.7),
        ("osap", "", 574, "-0.7", 1, -0.7),
        ("osap", "", 574, "-1", 1, -1),
        ("osap", "", 574, "S", 1, -0.35),
        ("osap", "", 500, "-55", 3, -0.55),
        ("osap", "2,20200331,-0.4,9,5,100", 584, "P", 2, 0.6 * 0.65 - 1),
        ("osap", "", 233, "T", 3, 0),
        ("tidy", "", 574, "S", 3, -0.3),
        ("tidy", "", 233, "", 1, -1),
        ("reported", "", 574, "S", 3, 0),
    ],
)
def test_legacy_delisting_follows_policy(
    load_returns, policy, row, code, dlret, exchange, expected
):
    actual = load_returns(
        policy,
        msf=LEGACY.format(row),
        delist=f"{NO_DELISTING} 2,20200312,{code},{dlret}",
        names=NAMES.format(exchange),
    )
    assert actual == pytest.approx([-0.1, expected, 0])


def test_web_form_stock_file_provides_delistings_and_exchanges(load_returns):
    rows = """PERMNO,date,EXCHCD,DLSTCD,DLRET,PRC,RET
        1,01/31/2020,1,,,10,0  1,02/28/2020,1,,,10,0  1,03/31/2020,1,100,A,10,0
        2,01/31/2020,3,,,10,C  2,02/28/2020,3,560,S,,B"""
    assert load_returns(xk3f=rows) == pytest.approx([-0.55, 0])


@pytest.mark.parametrize(
    ("stocks", "row", "delret", "expected"),
    [
        (CIZ, "2,2020-03-31,-0.3,0,P", "-0.3", -0.3),
        (CIZ, "2,2020-03-31,-0.4,9,G", "-0.7", -0.82),
        (CIZ, "2,2020-03-31,-0.4,9,M", "", 0.6 * 0.45 - 1),
        (CIZ, "", "-0.3", -0.3),
        (CIZ.replace(",MthDelFlg", "").replace(",N", ""), "2,2020-03-31,-0.3,0", "-0.3", -0.3),
        (CIZ_DAILY, "2,2020-03-16,-0.3,0,Y", "-0.3", -0.3),
        (CIZ_DAILY, "2,2020-03-16,,0,Y", "", -0.55),
        (CIZ_DAILY, "", "-0.3", -0.3),
    ],
    ids=["held", "late", "missing", "no row", "no flag", "daily", "daily missing", "daily no row"],
)
def test_ciz_delisting_is_counted_once(load_returns, stocks, row, delret, expected):
    delists = f"PERMNO,DelistingDt,DelRet,DelActionType  2,2020-03-13,{delret},GDR"
    actual = load_returns(stocks=stocks.format(row), delists=delists, names=CIZ_NAMES)
    assert actual == pytest.approx([-0.1, expected, 0])


def test_missing_codes_prices_and_units_are_converted(import_tables):
    result = import_tables(msf=LEGACY.format(""), delist=NO_DELISTING)
    first = result["crsp"].query("ticker == '1'")
    np.testing.assert_allclose(first["return"], [0, 0.1, np.nan, 0])
    np.testing.assert_allclose(first["market_cap"], [1e6, 1.1e6, np.nan, 9e5])
    np.testing.assert_allclose(first["dollar_volume"], [5000, 5500, np.nan, 4500])
    assert "3  Codes read as missing in ret" in result["report"]
    assert "1  Prices that are a bid-ask average" in result["report"]


@pytest.mark.parametrize("shrout", [100, 100_000])
def test_reported_cap_determines_share_unit(import_tables, shrout):
    result = import_tables(
        msf=f"""permno,mthcaldt,mthret,mthprc,mthvol,shrout,mthcap
        1,2020-01-31,0,10,5,{shrout},1000  1,2020-02-28,0.1,11,5,{shrout},"""
    )
    assert result["crsp"]["market_cap"].tolist() == pytest.approx([1e6, 1.1e6])
    assert result["crsp"]["dollar_volume"].tolist() == [50, 55]


def test_membership_includes_last_day_and_truncates_data(import_tables, load_directory, tmp_path):
    result = import_tables(
        dsf=CIZ_DAILY.format("2,2020-03-16,0.05,9,N  3,2020-03-16,0.5,9,N"),
        members="""permno,indno,mbrstartdt,mbrenddt  1,1000500,2020-03-13,2020-03-16
        2,1000500,2000-01-03,2020-03-13  3,1000200,2000-01-03,2020-12-31""",
    )
    market = load_directory(tmp_path / "out")
    assert market.assets == ("1", "2")
    assert market.universe.tolist() == [[False, True], [True, True], [True, False]]
    assert market.returns[-1, 1] == pytest.approx(0.05), "a holding earns on after it leaves"
    assert "ends on 2020-03-16" in result["report"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"msf": LEGACY.format("")}, "needs an export of crsp.dsedelist"),
        ({"msf": CIZ.format("2,2020-03-31,-0.4,9,M")}, "needs an export of crsp.stkdelists"),
        ({"msf": CIZ.format("2,2020-02-28,0.5,9,N")}, "permno 2 has two different rows"),
        ({"msf": CIZ.format("2,2020-03-31,-5,9,N")}, "row 8, column 'MthRet'.*below -100%"),
        ({"msf": CIZ.format("2,2020-03-31,oops,9,N")}, "row 8.*not a number"),
        ({"msf": CIZ.format("2,,0,9,N")}, "row 8, column 'MthCalDt'"),
        ({"a": CIZ.format(""), "b": LEGACY.format("")}, "both CIZ and legacy"),
        ({"msf": "permno,date,ret 1,20200131,0"}, "has no column prc"),
        ({"msf": "permno,date,ret,prc 1,01/02/2020,0,9"}, "two ways. Add --date-order"),
        ({"notes": "a,b 1,2"}, "notes.csv: its columns"),
        ({"names": NAMES.format(1)}, "needs an export of crsp.dsf_v2"),
        (
            {"msf": CIZ.format(""), "list": "permno,start,ending 7,20200131,20201231"},
            "share no stock",
        ),
    ],
)
def test_invalid_exports_are_rejected(import_tables, tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        import_tables(**tables)
    assert not (tmp_path / "out").exists()
