from itertools import product

import numpy as np
import pandas as pd
import pytest

from seedproof import InputError
from tests.auditing.importers.samples import (
    MARKET,
    STRATEGY,
    assert_returns,
    compute_levels,
    read_pair,
    read_returns,
    write_table,
)

UNCORRELATED = STRATEGY - 0.8 * MARKET
CONVERSIONS = {
    "returns": lambda returns: returns,
    "percent": lambda returns: 100 * returns,
    "bps": lambda returns: 10_000 * returns,
    "log": np.log1p,
    "gross": lambda returns: 1 + returns,
    "cumulative": lambda returns: compute_levels(returns, 1) - 1,
    "levels": lambda returns: compute_levels(returns, 1),
}


@pytest.mark.parametrize("returns", [STRATEGY, 0.05 * UNCORRELATED], ids=["equity", "carry"])
@pytest.mark.parametrize(
    ("header", "convert"),
    [
        *((name, CONVERSIONS["percent"]) for name in ("Return (%)", "ret_pct", "ReturnPercent")),
        *((name, CONVERSIONS["bps"]) for name in ("bps", "Return (basis points)", "pnl_bps")),
        *((name, np.log1p) for name in ("log_return", "Daily Log Returns", "logret")),
        ("log return, %", lambda returns: 100 * np.log1p(returns)),
        ("Return (%)", lambda returns: (100 * returns).astype(str) + "%"),
        *((name, CONVERSIONS["returns"]) for name in ("pct_change", "Close", "account_value")),
        ("cumulative_return", CONVERSIONS["levels"]),
    ],
)
def test_header_gives_unit(header, convert, returns):
    assert_returns(read_pair({header: convert(returns)})["mine"], returns)


@pytest.mark.parametrize("header", ["return_pct", "pnl_pct", "Return (%)"])
@pytest.mark.parametrize("name", ["mine", "spy"])
def test_fractions_under_percent_header_are_refused_until_stated(name, header):
    columns = [
        {header if agent == name else "return": returns}
        for agent, returns in (("mine", STRATEGY), ("spy", MARKET))
    ]
    with pytest.raises(InputError, match=f"may be fractions.*--values {name}=returns"):
        read_pair(*columns)
    actual = read_pair(*columns, values=f"{name}=returns")
    assert_returns(actual["mine"], STRATEGY)
    assert_returns(actual["spy"], MARKET)


def test_treasury_bills_in_percent_are_a_valid_baseline():
    bills = 1e-4 + MARKET / 500
    assert_returns(read_pair({"return": STRATEGY}, {"Return (%)": 100 * bills})["spy"], bills)


@pytest.mark.parametrize(
    ("strategy", "market"),
    [(8 * UNCORRELATED, MARKET), (8 * STRATEGY, 8 * MARKET), (14 * STRATEGY, 4 * MARKET)],
    ids=["market neutral", "both in percent", "volatile baseline"],
)
def test_low_volatility_percent_returns_are_refused(strategy, market):
    with pytest.raises(InputError, match=r"as fractions its volatility .*=percent"):
        read_pair({"return": strategy}, {"return": market})


def test_percent_header_on_a_mostly_cash_strategy_is_checked():
    strategy = STRATEGY / 20
    with pytest.raises(InputError, match=r"may be fractions.*--values mine=returns"):
        read_pair({"return_pct": strategy})
    assert_returns(read_pair({"return_pct": 100 * strategy})["mine"], strategy)


def test_volatile_strategy_has_the_unit_of_the_baseline_in_its_table():
    strategy = UNCORRELATED * 0.035 / UNCORRELATED.std()
    actual = read_returns(write_table("returns.csv", {"mine": strategy, "spy": MARKET}))
    assert_returns(actual["mine"], strategy)


def test_leveraged_fund_and_coin_are_fractions():
    assert_returns(read_pair({"return": 3 * MARKET})["mine"], 3 * MARKET)
    coin = 2 * MARKET.asfreq("D", fill_value=0)
    coin += np.random.default_rng(0).normal(0, 0.055, len(coin))
    assert len(read_pair({"return": coin})) == len(MARKET) - 1


def test_missing_value_code_in_returns_is_refused_by_date():
    with pytest.raises(InputError, match="mine on 2018-07-30 is -999: a missing-value code"):
        read_pair({"return": STRATEGY.mask(STRATEGY.index == "2018-07-30", -999)})


# In these pairs the first series needs no option, so the option can only describe the second.
CONTRADICTORY = {("returns", "cumulative"), ("levels", "gross")}


@pytest.mark.parametrize(
    ("kind", "market_kind"), sorted({*product(CONVERSIONS, repeat=2)} - CONTRADICTORY)
)
def test_default_kind_never_rescales_another_unit(kind, market_kind):
    columns = {"x": CONVERSIONS[kind](STRATEGY)}
    header = "log_return" if market_kind == "log" else "y"
    market_columns = {header: CONVERSIONS[market_kind](MARKET)}
    try:
        actual = read_pair(columns, market_columns, values=kind)
    except InputError as error:
        if "--values spy=" not in str(error) or market_kind in ("levels", "log", kind):
            raise
        actual = read_pair(columns, market_columns, values=[kind, f"spy={market_kind}"])
    assert_returns(actual["mine"], STRATEGY)
    assert_returns(actual["spy"], MARKET)


@pytest.mark.parametrize("name", ["mine", "mine.csv", "m*.csv", "x"])
def test_named_kind_applies_to_one_series(name):
    actual = read_pair({"x": 2 * STRATEGY}, {"return": MARKET}, values=f"{name}=percent")
    assert_returns(actual["mine"], STRATEGY / 50)
    assert_returns(actual["spy"], MARKET)


def test_default_percent_skips_percent_signs():
    market_columns = {"return": (100 * MARKET).astype(str) + "%"}
    assert_returns(read_pair({"x": 2 * STRATEGY}, market_columns, values="percent")["spy"], MARKET)


def test_mixed_units_in_one_table_are_refused():
    path = write_table("all.csv", {"mine": 100 * STRATEGY, "spy": MARKET})
    with pytest.raises(InputError, match=r"column 'spy'.*fractions.*--values spy=returns"):
        read_returns(path, values="percent")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"pnl": 1e4 * STRATEGY}, {}, "profit and loss in money"),
        ({"Cumulative Return (%)": 100 * STRATEGY.cumsum()}, {}, "compounded or summed"),
        ({"return": 12 * STRATEGY}, {}, "the baseline's is 15%.*--values mine=percent"),
        ({"return": 0.016 + STRATEGY / 10}, {}, "typical gain would be over 300%"),
        ({"pct_return": STRATEGY}, {}, "may be fractions"),
        ({"value": 1 + STRATEGY[:12]}, {}, "one plus a return"),
        ({"Close": 1 + STRATEGY}, {}, "one plus a return"),
        ({"x": STRATEGY}, {"values": "mien=log"}, "--values names 'mien'"),
        ({"x": STRATEGY}, {"values": "percnet"}, "one of returns, percent"),
        ({"x": STRATEGY}, {"values": ["log", "percent"]}, "both log and percent"),
    ],
)
def test_ambiguous_unit_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        read_pair(columns, **options)


def scale_rows(values, rows, factor):
    return values * np.where(np.isin(np.arange(len(values)), rows), factor, 1)


@pytest.mark.parametrize("as_returns", [False, True])
@pytest.mark.parametrize(
    ("rows", "factor", "message"),
    [([150], 100, "bad tick"), (range(150, 300), 0.25, "split"), (range(150, 300), 100, "unit")],
)
def test_data_error_is_refused_until_accepted(rows, factor, message, as_returns):
    closes = scale_rows(compute_levels(MARKET), rows, factor)
    columns = {"return": closes.pct_change()} if as_returns else {"Close": closes}
    with pytest.raises(InputError, match=rf"spy\.csv.*{message}.*--accept-move spy=2018-07-30"):
        read_pair({"return": STRATEGY}, columns)
    actual = read_pair({"return": STRATEGY}, columns, accept_move=["spy=2018-07-30"])
    assert_returns(actual["spy"], closes.pct_change())


@pytest.mark.parametrize(("row", "value"), [(150, 0), (150, -999), (299, 0), (0, 0)])
def test_missing_value_code_in_account_is_refused(row, value):
    values = compute_levels(STRATEGY)
    values.iloc[row] = value
    with pytest.raises(InputError, match=f"mine on {values.index[row]:%Y-%m-%d} is {value}"):
        read_pair({"equity": values})


def test_total_loss_is_a_result():
    returns = pd.concat([STRATEGY[:200] - 0.01, 0 * STRATEGY[200:]])
    returns.iloc[200] = -1
    assert_returns(read_pair({"equity": compute_levels(returns)})["mine"], returns)


def test_prices_of_weights_are_checked():
    closes = {"A": compute_levels(STRATEGY), "B": scale_rows(compute_levels(MARKET), [150], 100)}
    weights = write_table("mine.csv", {"A": 0 * MARKET + 0.5, "B": 0.5})
    options = {"prices": write_table("prices.csv", closes), "weights_dated": "start", "cost": 0}
    with pytest.raises(InputError, match=r"B on 2018-07-30.*bad tick"):
        read_returns(weights, baseline="A", **options)
    accepted = read_returns(weights, baseline="A", accept_move="B=2018-07", **options)
    assert accepted["mine"].max() > 40
    overrides = ["data.exclude={B: 2018-07-30}"]
    assert read_returns(weights, baseline="A", overrides=overrides, **options)["mine"].max() < 0.1
