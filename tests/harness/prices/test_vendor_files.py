"""Vendors' real files, which cannot be redistributed, against plain pandas."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedproof.harness.prices.loading import DataSettings, load_market

DATA = Path(__file__).parents[4] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason=f"no vendor files in {DATA}")
BINANCE = {"columns": {"date": 1, "close": 5}}


def load_vendor_file(name, **settings):
    return load_market(DataSettings(root=DATA, prices=name, **settings))


@pytest.mark.parametrize(
    ("name", "skip", "date", "close", "date_format", "settings", "periods"),
    [
        ("yahoo_ABNB", 1, 0, 5, "%Y-%m-%d", {}, 252),
        ("yahoo_2012_descending_KO", 1, 0, 6, "%Y-%m-%d", {}, 252),
        ("yfinance_multiheader_KO", 3, 0, 1, "%Y-%m-%d", {}, 252),
        ("yfinance_history_tz_GEHC", 1, 0, 4, "%Y-%m-%d", {}, 252),
        ("nasdaq_com_ABNB", 1, 0, 1, "%m/%d/%Y", {}, 252),
        ("stooq_qqq_us_d", 1, 0, 4, "%Y-%m-%d", {}, 252),
        ("tiingo_KO", 1, 1, 7, "%Y-%m-%d", {}, 252),
        ("quandl_wiki_KO", 1, 0, 11, "%Y-%m-%d", {}, 252),
        ("investing_com_gold_futures", 1, 0, 1, "%m/%d/%Y", {}, 252),
        ("metatrader5_EURUSD_M15", 1, 0, 4, "%Y-%m-%d %H:%M:%S", {}, 96 * 252),
        ("tradingview_micro_gold_5min", 1, 0, 4, "s", {}, 276 * 252),
        ("binance_BTCUSDT-1h-2021-02", 0, 0, 4, "ms", BINANCE, 24 * 365),
        ("binance_BTCUSDT-1m-2022-05-05", 0, 0, 4, "ms", BINANCE | {"periods_per_year": 9}, 9),
    ],
)
def test_csv_layouts_match_pandas(name, skip, date, close, date_format, settings, periods):
    raw = pd.read_csv(DATA / f"formats/{name}.csv", header=None, skiprows=skip)
    date_options = (
        {"format": date_format, "exact": False} if "%" in date_format else {"unit": date_format}
    )
    closes = raw[close].astype(str).str.replace("[$,]", "", regex=True).astype(float)
    closes = closes.set_axis(pd.to_datetime(raw[date], **date_options)).sort_index()
    market = load_vendor_file(f"formats/{name}.csv", **settings)
    assert list(market.dates) == list(closes.index)
    np.testing.assert_allclose(market.returns[1:, 0], closes.pct_change()[1:], atol=1e-12)
    assert market.periods_per_year == periods


@pytest.mark.parametrize(
    ("name", "settings", "periods"),
    [
        ("us100_ohlcv_daily", {}, 252),
        ("crypto_daily", {"columns": {"value_traded": "volume"}}, 365),
        ("crypto_hourly_sample", {}, 24 * 365),
        ("intraday_5min_sample", {}, 288 * 365),
        (
            "commodities_fx_daily",
            {"exclude": {"WTI": ["2020-04-20"]}, "accept_moves": {"EURUSD": "2008-12-08"}},
            252,
        ),
    ],
)
def test_long_parquet_matches_pandas(name, settings, periods):
    raw = pd.read_parquet(DATA / f"{name}.parquet").query("close > 0")
    closes = raw.pivot(index=raw.columns[0], columns="ticker", values="close").astype(float)
    market = load_vendor_file(f"{name}.parquet", **settings)
    assert (market.assets, market.periods_per_year) == (tuple(closes), periods)
    np.testing.assert_array_equal(market.priced, closes.notna())
    growth = closes.ffill().iloc[-1] / closes.bfill().iloc[0]
    np.testing.assert_allclose((1 + market.returns).prod(axis=0), growth)


def test_spy_returned_96_percent_from_2020_to_2024():
    market = load_vendor_file(
        "benchmarks_daily.parquet", assets=["spy_adj_close"], index="sp500_price"
    )
    rows = (market.dates.year >= 2020) & (market.dates.year <= 2024)
    assert (1 + market.returns[rows, 0]).prod() - 1 == pytest.approx(0.964, abs=5e-4)


def test_point_in_time_equal_weight_returned_68_percent_from_2020_to_2024():
    market = load_vendor_file("sp500_daily.parquet")
    ends = market.dates.searchsorted(pd.date_range("2019-12-31", "2024-12-31", freq="QE"), "right")
    wealth = 1.0
    for start, stop in pairwise(ends):
        is_held = market.universe[start - 1] & market.priced[start - 1]
        wealth *= (1 + market.returns[start:stop, is_held]).prod(axis=0).mean()
    assert wealth - 1 == pytest.approx(0.677, abs=5e-4)
