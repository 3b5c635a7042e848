import numpy as np
import pandas as pd
import pytest

from seedproof import InputError

DATES = pd.bdate_range("2021-01-04", periods=4, name="date")
HALVES = pd.DataFrame({"A": 0.5, "B": 0.5}, DATES)


@pytest.fixture
def backtest_weights(audit):
    pd.DataFrame({"A": [100, 120, 120, 132], "B": [100, 80, 80, 80]}, DATES).to_csv("prices.csv")

    def run_backtest(weights, agent="mine", **options):
        options = {"baseline": "equal_weight", "weights_dated": "start", "cost": 0} | options
        audit({"mine": weights}, prices="prices.csv", out="out", **options)
        return pd.read_csv("out/returns.csv").query("agent == @agent")["return"].tolist()

    return run_backtest


def test_rebalancing_pays_the_cost(backtest_weights):
    assert backtest_weights(HALVES, cost=0.001) == pytest.approx([-0.001, -0.0002, 0.05])


def test_weights_drift_between_rows_of_a_long_table(backtest_weights):
    rows = HALVES[:1].melt(ignore_index=False, var_name="ticker", value_name="weight")
    assert backtest_weights(rows) == pytest.approx([0, 0, 0.06])


def test_weights_dated_selects_the_held_bar(backtest_weights):
    weights = pd.DataFrame({"cash": [1, 0, 1, 0.5], "a": [0, 1, 0, 0.5]}, DATES)
    assert backtest_weights(weights) == pytest.approx([0, 0, 0])
    assert backtest_weights(weights, weights_dated="end") == pytest.approx([0.2, 0, 0.05])


def test_cash_earns_the_stated_rate(backtest_weights):
    daily_rate = 1.04 ** (1 / 252) - 1
    actual = backtest_weights(HALVES.assign(A=0.0), risk_free=0.04)
    assert actual == pytest.approx(np.array([-0.1, 0, 0]) + daily_rate / 2)


def test_asset_can_be_the_baseline(backtest_weights):
    assert backtest_weights(HALVES, "B", baseline="B") == pytest.approx([-0.2, 0, 0])


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (HALVES, {"weights_dated": None}, "--weights-dated start"),
        (HALVES.assign(B=-40), {}, "row 1, column 'B'.* not a weight"),
        (HALVES.assign(B=0.9), {}, "sum to 1.4"),
        (HALVES.assign(C=0.0), {}, "no prices for C"),
        (HALVES.shift(1, "D"), {"cost": -1}, "cost is -1"),
        (HALVES.shift(1, "D"), {}, "no prices on 2021-01-08"),
    ],
)
def test_bad_weights_are_refused(weights, options, message, backtest_weights):
    with pytest.raises(InputError, match=message):
        backtest_weights(weights, **options)
