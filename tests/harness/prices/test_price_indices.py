import pytest

from seedproof.harness.prices.price_indices import is_price_index


@pytest.mark.parametrize(
    "name",
    [
        *("^GSPC", "^DJI", "^N225", "^FTSE", "^KLSE", "gspc", "_GSPC", ".INX", "$SPX", "SPX Index"),
        *("S&P 500", "sp500_daily", "S&P 500 Historical Data", "dji_2010_2020", "Russell 2000"),
        *("000300", "000300.SH", "sh000001", "399006.SZ", "CSI 300", "沪深300"),
        *("GSPC_2019-01-01_2022-12-30", "S&P 500 Historical Data (1)", "HistoricalData_SPX"),
        *("SP_SPX, 1D", "NIFTY 50-01-01-2019-to-30-12-2022", "sp500_yahoo", "gspc_adj_close"),
    ],
)
def test_price_index_is_detected(name):
    assert is_price_index(name)


@pytest.mark.parametrize(
    "name",
    [
        *("^SP500TR", "^GDAXI", "^GDAXI_daily", "^RUTTR", "^XNDX", "^BVSP", "S&P 500 Total Return"),
        *("SPY", "sp500_etf", "510300", "000001.SZ", "H00300", "equal_weight", "ppo_sp500", "DOW"),
    ],
)
def test_total_return_series_is_not_detected(name):
    assert not is_price_index(name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[(name, True) for name in ("dow", "index", "my_sp500_export")],
        *[(name, False) for name in ("sp500_etf", "spy_sp500", "sp500_total_return_v2", "hold")],
    ],
)
def test_baseline_name_may_contain_any_other_words(name, expected):
    assert is_price_index(name, is_baseline=True) is expected
