import numpy as np
import pandas as pd
import pytest

from seedproof import InputError
from tests.auditing.importers.samples import (
    DATES,
    MARKET,
    STRATEGY,
    assert_returns,
    compute_levels,
    read_pair,
    read_returns,
    write_table,
)

CLOSE, EQUITY = compute_levels(MARKET), compute_levels(STRATEGY, 1e4)
POSITION = pd.Series(np.arange(len(DATES)) // 30 % 2, DATES)
GROSS = STRATEGY + 2e-4
EXPORTS = {
    "close and position": {"close": CLOSE, "position": POSITION, "equity": EQUITY},
    "indicators": {"Close": CLOSE, "sma_20": CLOSE.rolling(20).mean(), "Portfolio Value": EQUITY},
    "bars": {"open": CLOSE, "high": CLOSE, "low": CLOSE, "close": CLOSE, "net_worth": EQUITY},
    "profit and cash": {"pnl": EQUITY.diff(), "cash": 100 * POSITION, "equity": EQUITY},
    "balance": {"Balance": EQUITY[::10].reindex(DATES).ffill(), "Equity": EQUITY},
    "balance and profit": {"profit": EQUITY.diff(), "balance": EQUITY},
    "total": {"cash": 0.3 * EQUITY + 9, "holdings": 0.7 * EQUITY - 9, "total": EQUITY},
    "equity as a component": {"cash": 900, "equity": EQUITY - 900, "total_value": EQUITY},
    "gross and net": {"gross_return": GROSS, "net_return": STRATEGY},
    "bare gross and net": {"gross": GROSS, "net": STRATEGY},
    "after costs": {"return": GROSS, "return_after_costs": STRATEGY},
    "gross equity": {"gross_equity": compute_levels(GROSS), "equity": EQUITY},
    "asset return": {"close": CLOSE, "returns": MARKET, "position": POSITION, "strategy": STRATEGY},
    "asset return and equity": {"close": CLOSE, "return": MARKET, "equity": EQUITY},
    "benchmark return": {"benchmark_return": MARKET, "strategy_return": STRATEGY},
    "benchmark equity": {"Buy & Hold Equity": CLOSE, "Equity": EQUITY, "Drawdown": -POSITION},
    "benchmark": {"benchmark": CLOSE, "portfolio": EQUITY},
    "two units": {"return": STRATEGY, "log_return": np.log1p(STRATEGY), "ret_pct": 100 * STRATEGY},
    "cumulative": {"cum_return": EQUITY / 1e4 - 1, "Return (%)": 100 * STRATEGY},
    "counters": {"No": np.arange(len(DATES)), "Year": DATES.year, "growth": EQUITY},
    "named equity": {"close": CLOSE, "position": POSITION, "ppo_equity": EQUITY},
    "start and end": {"Starting Balance": EQUITY.shift(), "Ending Balance": EQUITY},
    "broker history": {"equity": EQUITY, "profit_loss": EQUITY.diff(), "base_value": 1e4},
    "holdings": {"ending_value": EQUITY - 5, "ending_cash": 5, "portfolio_value": EQUITY},
    "trading environment": {"data_close": CLOSE, "portfolio_valuation": EQUITY},
    "actions": {"actions": POSITION, "account_value": EQUITY},
}


@pytest.mark.parametrize("export", EXPORTS)
def test_result_column_is_selected(export):
    actual = read_pair(EXPORTS[export])
    assert list(actual) == ["mine", "spy"]
    assert_returns(actual["mine"], STRATEGY)


@pytest.mark.parametrize(
    "columns",
    [
        {"close": CLOSE, "position": POSITION},
        {"close": CLOSE, "return": MARKET, "signal": POSITION},
        {"close": CLOSE, "growth": EQUITY},
        {"pnl": EQUITY.diff(), "cash": EQUITY / 2},
        {"balance": EQUITY / 2, "shares": POSITION},
        {"nav": EQUITY, "account_value": CLOSE},
        {"gross_return": GROSS, "cost": 2e-4},
    ],
    ids=",".join,
)
def test_ambiguous_export_is_refused(columns):
    with pytest.raises(InputError, match=r"mine\.csv: which of .* --metric"):
        read_pair(columns)


@pytest.mark.parametrize(
    "names", [("equity", "bond"), ("low_vol", "equal_weight"), ("a_ret", "b_ret")]
)
def test_wide_table_keeps_every_series(names):
    columns = dict.fromkeys(names, STRATEGY) | {"spy": MARKET}
    assert set(read_returns(write_table("all.csv", columns))) == set(columns)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"return": STRATEGY, "fees": 2e-4}, "may be before or after 'fees'"),
        ({"drawdown": STRATEGY}, "neither returns nor account values"),
    ],
)
def test_ambiguous_result_is_refused_until_named(columns, message):
    with pytest.raises(InputError, match=message):
        read_pair(columns)
    assert_returns(read_pair(columns, metric=next(iter(columns)))["mine"], STRATEGY)


@pytest.mark.parametrize("stem", ["ppo", "mine_seed0"])
def test_unknown_columns_of_one_run_are_not_agents(stem):
    files = [
        write_table(f"{stem}.csv", {"spy_price": CLOSE, "acct": EQUITY}),
        write_table("spy.csv", {"return": MARKET}),
    ]
    with pytest.raises(InputError, match=r"which of 'spy_price', 'acct'"):
        read_returns(*files)


def test_baseline_is_found_by_column_prefix():
    actual = read_returns(write_table("mine.csv", {"equity": EQUITY, "spy_close": CLOSE}))
    assert_returns(actual["spy"], MARKET)


def test_options_name_the_columns_of_each_file():
    table = {"x": POSITION.to_numpy(), "Wert": EQUITY.to_numpy(), "Tag": DATES.strftime("%Y%m%d")}
    write_table("mine.csv", table, index=False)
    write_table("spy.csv", {"a": CLOSE + 1, "b": CLOSE}, header=False)
    with pytest.raises(InputError, match=r"spy\.csv: .*--value-column"):
        read_returns("mine.csv", "spy.csv", date_column="Tag", value_column="Wert")
    actual = read_returns("mine.csv", "spy.csv", date_column="Tag", value_column=["Wert", "3"])
    assert_returns(actual["mine"], STRATEGY)
    assert_returns(actual["spy"], MARKET)


def test_misspelt_metric_is_refused():
    with pytest.raises(InputError, match="--metric names 'equiti'"):
        read_pair(EXPORTS["balance"], metric="equiti")


def test_metatrader_export_without_header():
    bars = {"time": "00:00", "o": CLOSE + 1, "h": CLOSE + 2, "l": CLOSE - 2, "c": CLOSE, "v": 7}
    write_table("spy.csv", bars, header=False, date_format="%Y.%m.%d")
    assert_returns(read_returns("spy.csv")["spy"], MARKET)


def test_encoding_option(audit):
    columns = {
        "开盘": CLOSE + 1,
        "收盘": CLOSE,
        "最高": CLOSE + 2,
        "最低": CLOSE - 2,
        "涨跌幅": 100 * MARKET,
    }
    write_table("spy.csv", columns, index_label="日期", encoding="gbk")
    with pytest.raises(InputError, match="--encoding"):
        audit("spy.csv")
    assert_returns(read_returns("spy.csv", encoding="gbk")["spy"], MARKET)
