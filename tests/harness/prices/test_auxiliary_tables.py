from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.harness.features.fundamentals import (
    iter_fundamental_features,
    list_fundamental_features,
)
from seedproof.harness.ledger import Ledger, TradingSettings
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.snapshot import market_digest
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.runner import make_task

DAYS = pd.bdate_range("2024-01-01", periods=10, name="date")
CLOSES = pd.DataFrame({"A": np.arange(10.0, 20), "B": [10, 10, 6] + [np.nan] * 7}, DAYS)


@pytest.fixture
def load_tables(tmp_path):
    """Write each text or frame to the file that its keyword names, and load the market."""

    def write_and_load(prices=CLOSES, settings=None, **tables):
        names = {}
        for key, table in {"prices": prices, **tables}.items():
            names[key] = f"{key}.csv"
            (tmp_path / names[key]).write_text(table if isinstance(table, str) else table.to_csv())
        data_settings = DataSettings(root=tmp_path, **names | (settings or {}))
        assert set(data_settings.list_files()) == {tmp_path / name for name in names.values()}
        return load_market(data_settings)

    return write_and_load


def test_membership_includes_start_and_excludes_end(load_tables):
    market = load_tables(
        membership="Ticker;Start Date;End Date\na;2024-01-02;2024-01-04\nA;2024-01-11;\n"
        "GONE;2020-01-01;2024-01-03\n"
    )
    assert np.flatnonzero(market.universe[:, 0]).tolist() == [1, 2, 8, 9]
    assert not market.universe[:, 1].any()
    assert market.unpriced_members.tolist() == [1, 1] + [0] * 8


@pytest.mark.parametrize(
    ("row", "policy", "total"),
    [
        ("2024-01-03,-0.7", "shumway", -0.82),
        ("2024-01-04,-0.7", "shumway", -0.82),
        ("2024-01-10,-0.7", "total_loss", -0.82),
        ("2024-01-04,", "shumway", -0.58),
        ("2024-01-04,", "last_price", -0.4),
        ("2024-01-04,", "total_loss", -1),
    ],
)
def test_delisting_return_is_compounded_once(load_tables, row, policy, total):
    market = load_tables(
        delistings=f"ticker,date,return\nB,{row}", settings={"delisting_policy": policy}
    )
    result = Ledger.from_market(market, TradingSettings(cost=0)).run_backtest(
        range(1, 10), {1}, lambda row, holdings: np.array([[0.0, 1]]), 1
    )
    assert np.prod(1 + result.returns) - 1 == pytest.approx(total)
    assert not result.weights[0, -1].any()
    assert f"policy {policy}" in " ".join(market.notes)


def test_returns_and_closes_give_same_market(load_tables):
    long = CLOSES.pct_change().stack().rename("RET").rename_axis(["date", "ticker"])
    market, expected = load_tables(long.iloc[::-1]), load_tables()
    np.testing.assert_allclose(market.returns, expected.returns, atol=1e-15)
    np.testing.assert_array_equal(market.priced, expected.priced)


SECTOR_HISTORY = (
    "date,ticker,sector\n2024-01-09,A,Energy\n2024-01-03,A,utilities\n2023-01-01,B,ENERGY"
)


def get_sector_labels(market, asset):
    labels = np.array([*market.sector_names, "unknown"])
    return labels[market.sectors[:, market.assets.index(asset)]].tolist()


def test_sector_is_unknown_before_first_record(load_tables):
    market = load_tables(sectors=SECTOR_HISTORY)
    assert get_sector_labels(market, "A") == ["unknown"] * 2 + ["Utilities"] * 4 + ["Energy"] * 4
    assert "back-filled" not in " ".join(market.notes)


def test_sectors_are_back_filled_on_request_and_labelled(load_tables):
    market = load_tables(sectors=SECTOR_HISTORY, settings={"backfill_sectors": True})
    assert get_sector_labels(market, "A") == ["Utilities"] * 6 + ["Energy"] * 4
    assert "back-filled" in " ".join(market.notes)


def test_undated_sectors_do_not_extend_dated_history(tmp_path):
    CLOSES.to_csv(tmp_path / "prices.csv")
    (tmp_path / "dated.csv").write_text(SECTOR_HISTORY)
    (tmp_path / "latest.csv").write_text("ticker,sector\nA,Energy\nB,Energy")
    undated, mixed = (
        load_market(DataSettings(root=tmp_path, prices="prices.csv", sectors=files))
        for files in (["latest.csv"], ["dated.csv", "latest.csv"])
    )
    assert get_sector_labels(undated, "A") == ["Energy"] * 10
    assert get_sector_labels(mixed, "A")[:3] == ["unknown", "unknown", "Utilities"]


def test_values_are_forward_filled_from_next_close(load_tables):
    market = load_tables(
        caps="ticker,date,market_cap\nA,2024-01-07,7\nA,2024-01-06,6\nB,2023-12-01,1",
        features="date,vix\n2024-01-03,20",
        settings={"survivor_fields": "keep"},
    )
    np.testing.assert_array_equal(market.caps[:, 0], [np.nan] * 5 + [7] * 5)
    np.testing.assert_array_equal(market.signals[:, 0, 1], [np.nan] * 2 + [20] * 8)


def test_daily_value_reaches_intraday_bars_next_day(load_tables):
    hours = pd.date_range("2024-01-01", periods=48, freq="h", name="date")
    market = load_tables(
        pd.DataFrame({"A": np.arange(1, 49)}, hours), features="date,x\n2024-01-01,1"
    )
    assert np.isnan(market.signals[:, 0, 0]).sum() == 24


def test_bare_date_among_times_means_end_of_day(load_tables):
    hours = pd.date_range("2024-01-01", periods=72, freq="h", name="date")
    features = "date,x\n2024-01-01 00:00,1\n2024-01-01 10:00,2\n2024-01-02,3"
    market = load_tables(pd.DataFrame({"A": np.arange(1, 73)}, hours), features=features)
    assert market.signals[:, 0, 0].tolist() == [1] * 10 + [2] * 38 + [3] * 24


def test_fundamentals_are_point_in_time(load_tables):
    market = load_tables(
        CLOSES[["A"]],
        fundamentals="ticker,period_end,available_date,total_assets,total_debt\n"
        "A,2023-09-30,2024-01-03,100,50\n"
        "A,2022-09-30,2024-01-05,50,50\n"  # late, so it does not displace the newer quarter
        "A,2023-09-30,2024-01-10,100,25\n",  # restated
    )
    features = dict(
        zip(list_fundamental_features(market), iter_fundamental_features(market), strict=True)
    )
    assert list(features) == ["asset growth", "leverage"]
    np.testing.assert_array_equal(features["leverage"][:, 0], [np.nan] * 2 + [0.5] * 5 + [0.25] * 3)
    np.testing.assert_array_equal(features["asset growth"][:, 0], [np.nan] * 7 + [1] * 3)


def test_yield_accrues_from_quote_date(load_tables):
    market = load_tables(risk_free="DATE,DTB3\n2023-12-29,3.65\n2024-01-02,.\n2024-01-05,7.3")
    expected = np.array([0, 1, 1, 1, 1, 6, 2, 2, 2, 2]) * 1e-4
    np.testing.assert_allclose(np.log1p(market.risk_free), expected)


FRENCH = """Made from a database.

,Mkt-RF,SMB,RF
202312,  1.00,  1.00, 0.40
202401,  2.00, -1.00, 0.40
202402,  3.00,-99.99, 0.50
202403, -4.00,  2.00, 0.60

 Annual Factors: January-December
,Mkt-RF,SMB,RF
  2023, 20.00, 1.00, 5.00
"""


def test_monthly_factors_align_with_last_trading_day(load_tables):
    days = pd.bdate_range("2024-01-01", "2024-03-28", name="date")
    prices = pd.DataFrame({"A": np.arange(len(days)) + 5}, days)
    market = load_tables(prices, {"resample": "month"}, factors=FRENCH, risk_free=FRENCH)
    assert market.factor_names == ("Mkt-RF", "SMB")
    np.testing.assert_allclose(market.factors[1:], [[0.03, np.nan], [-0.04, 0.02]])
    assert market.risk_free[1] == pytest.approx(0.005)
    with pytest.raises(InputError, match="Daily bars need daily factors"):
        load_tables(prices, factors=FRENCH)


def test_benchmark_file_equals_index_column(load_tables):
    levels = (CLOSES["A"] ** 2).rename("SPY")
    expected = load_tables(CLOSES.join(levels), {"index": "SPY"})
    assert market_digest(load_tables(benchmark=levels.iloc[::-1])) == market_digest(expected)


def test_highs_and_lows_are_relative_to_the_close(load_tables):
    text = "date,high,low,close,adj close\n2024-01-01,12,9,10,5\n2024-01-02,30,10,20,10\n"
    text += "2024-01-08,4,2,4,4"
    np.testing.assert_allclose(load_tables(text).high[:, 0], [1.2, 1.5, 1])
    np.testing.assert_allclose(load_tables(text, {"resample": "week"}).low[:, 0], [0.45, 0.5])


def test_coin_volume_unit_is_inferred_or_required(load_tables):
    coin = pd.DataFrame({"close": 3e4}, pd.date_range("2024-01-01", periods=90, name="date"))
    assert load_tables(coin.assign(volume=2e10)).volume[0, 0] == 2e10
    assert (
        load_tables(coin.assign(volume=10), {"columns": {"volume": "volume"}}).volume[0, 0] == 3e5
    )
    with pytest.raises(InputError, match="value_traded=volume"):
        load_tables(coin.assign(volume=10))


def test_head_truncates_every_field(load_tables):
    tables = {
        "caps": "ticker,date,cap\nA,2024-01-01,1\nA,2024-01-09,2",
        "features": "date,ticker,x\n2024-01-01,A,1\n2024-01-09,A,2",
        "fundamentals": "ticker,period_end,available_date,revenue\n"
        "A,2023-06-30,2023-08-01,1\nA,2023-09-30,2024-01-09,2",
        "membership": "ticker,start_date,end_date\nA,2024-01-02,2024-01-10",
        "sectors": "ticker,sector\nA,Energy",
        "risk_free": "date,DTB3\n2024-01-01,5\n2024-01-02,4",
        "factors": CLOSES[["A"]] / 10,
        "benchmark": CLOSES[["A"]],
    }
    truncated, early = (
        load_tables(CLOSES[["A"]], **tables).head(5),
        load_tables(CLOSES[["A"]][:5], **tables),
    )
    for name in {field.name for field in fields(truncated)} - {"notes"}:
        np.testing.assert_array_equal(getattr(truncated, name), getattr(early, name))


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("membership", "ticker,start_date\nA,2024-01-01", "no column 'end_date'"),
        ("membership", "ticker,start,end\nA,2024-01-05,2024-01-01", "row 2.*before the start date"),
        ("sectors", "ticker,sector\n10107,Energy", "none of its tickers has prices"),
        ("sectors", "ticker,sector\nA,Energy\nA,Utilities", "row 3.*contradicts"),
        ("delistings", "ticker,date,return\nB,2024-01-04,-30", "loss of over 100%"),
        ("delistings", "ticker,date,return\nA,2024-01-04,0", "has later prices"),
        ("fundamentals", "ticker,period_end,revenue\nA,2023-12-31,1", "'available_date'"),
        ("fundamentals", "ticker,period_end,available_date\nA,2023-12-31,2023-12-31", "not after"),
        ("features", "ticker,datadate,rdq,x\nA,2023-12-31,2024-01-09,1", "available_date"),
        ("features", "stock,date,x\nA,2024-01-02,1\nB,2024-01-03,2", "'stock' seems to hold"),
        ("risk_free", "date,rate\n2024-01-01,0.05", "unit of 'rate' is not known"),
        ("risk_free", "date,DTB3\n2020-01-01,1\n2020-01-02,1", "does not reach the last price"),
        ("benchmark", "date,x,y\n2024-01-01,1,2", "column: NAME"),
        ("benchmark", "date,x\n2024-01-01,1\n2024-01-31,2", "fewer dates than the prices"),
    ],
)
def test_invalid_table_error_names_file_and_cause(load_tables, key, text, message):
    with pytest.raises(InputError, match=f"{key}.csv.*{message}"):
        load_tables(**{key: text})


@pytest.mark.parametrize("end", ["", "\n", "\r\n,,\r\n"])
def test_delistings_file_may_be_empty(load_tables, end):
    market = load_tables(delistings=f"ticker,date,return{end}")
    assert market_digest(market) == market_digest(load_tables())
    assert "lists none" in market.notes[-1]


YEARS = pd.DataFrame({"A": np.arange(600.0) + 9}, pd.bdate_range("2020", periods=600, name="date"))


@pytest.mark.parametrize(("key", "name"), [("benchmark", "index"), ("risk_free", "risk-free rate")])
@pytest.mark.parametrize(
    ("absent", "split"),
    [
        (slice(300), None),
        (slice(540, 544), None),
        (slice(450), "validation"),
        (slice(520, 580), "test"),
    ],
)
def test_series_must_cover_validation_and_test(load_tables, key, name, absent, split):
    series = pd.DataFrame({"DTB3": 5.0}, YEARS.index.drop(YEARS.index[absent]))
    market = load_tables(YEARS, **{key: series})
    params = load_settings({"data": {"prices": "prices.csv"}, "agents": []})
    if split:
        with pytest.raises(InputError, match=f"split.{split}: the {name} has no data for"):
            make_task(params, market)
    else:
        make_task(params, market)
        assert any("has no data" in note for note in market.notes) == (absent.start is None)


def test_monthly_benchmark_aligns_with_last_trading_day(load_tables):
    prices = YEARS[:-13].resample("BME").last()
    levels = prices.set_axis(prices.index.strftime("%Y-%m"))
    market = load_tables(prices, benchmark=levels)
    np.testing.assert_allclose(market.index, market.returns[:, 0])


def test_benchmark_prefers_adjusted_close(load_tables):
    market = load_tables(benchmark=pd.DataFrame({"Close": 7, "Adjusted Close": CLOSES["A"]}))
    np.testing.assert_allclose(market.index, market.returns[:, 0])


def test_delisting_policy_requires_delistings():
    with pytest.raises(InputError, match=r"data\.delistings, which is not given"):
        load_settings({"data": {"delisting_policy": "total_loss"}})


def test_every_data_setting_has_help_text():
    schema = DataSettings.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        for name, field in section["properties"].items():
            assert field.get("description"), name


@pytest.mark.parametrize("end", ["9999-12-31", "99991231", "12/31/9999"])
def test_membership_ending_in_9999_is_open(load_tables, end):
    assert load_tables(membership=f"ticker,start,end\nA,2024-01-01,{end}").universe[:, 0].all()


@pytest.mark.parametrize("key", ["benchmark", "factors"])
def test_month_start_bars_reject_series_dated_at_close(load_tables, key):
    months = YEARS.resample("MS").last()
    load_tables(months, **{key: months})
    with pytest.raises(InputError, match="may be a month apart"):
        load_tables(months, **{key: YEARS})


def test_placeholder_sector_is_missing(load_tables):
    text = "ticker,sector\nA,Energy\nB,{}"
    assert load_tables(sectors=text.format("Unknown")).withheld == ("sectors",)
    assert load_tables(sectors=text.format("Utilities")).withheld == ()
