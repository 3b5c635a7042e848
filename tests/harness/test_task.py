import numpy as np
import pytest


@pytest.mark.parametrize(("lag", "expected"), [(0, 0.05), (1, 0.0)])
def test_only_zero_lag_trades_at_observed_close(prices, market_of, task_of, lag, expected):
    prices[:] = 100.0
    prices.iloc[10:, 0], prices.iloc[11:, 0] = 101.0, 101 * 1.05
    task = task_of(market_of(prices), lag=lag, cost=0)
    buy = task.seen(np.isclose(task.market.returns, 0.01)).astype(float)
    rows = range(2, 20)
    returns = task.ledger.run_backtest(rows, rows, lambda row, _: buy[None, row], 1).returns
    assert returns.sum() == pytest.approx(expected)


@pytest.mark.parametrize(("lag", "expected"), [(0, 0.6), (1, 0.5)])
def test_lagged_holdings_do_not_leak_latest_return(prices, market_of, task_of, lag, expected):
    prices = prices.iloc[:, :2] * 0 + 100
    prices = prices.fillna(100)
    prices.iloc[5:] = [120.0, 80.0]
    observed_holdings = {}

    def get_target(row, holdings):
        observed_holdings[row] = holdings[0, 0]
        return np.array([[0.5, 0.5]])

    task_of(market_of(prices), lag=lag).ledger.run_backtest(range(4, 8), range(4, 8), get_target, 1)
    assert observed_holdings[6] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("schedule", "expected_dates"),
    [
        ("quarter", ["2000-02-11", "2000-03-31", "2000-06-30"]),
        (
            "month",
            ["2000-02-11", "2000-02-29", "2000-03-31", "2000-04-28", "2000-05-31", "2000-06-30"],
        ),
        (60, ["2000-02-11", "2000-05-05"]),
        ("year", ["2000-02-11"]),
        ("never", ["2000-02-11"]),
    ],
)
def test_rebalance_indices_follow_last_close_of_period(task, schedule, expected_dates):
    rows = np.array(task.get_rebalance_indices(schedule, range(30, 140)))
    assert task.market.dates[rows - 1].astype(str).tolist() == expected_dates


def test_without_test_removes_test_rows(task):
    truncated = task.without_test()
    assert truncated.market.dates[-1] < task.market.dates[task.splits.test.start]
    assert (
        len(truncated.market.returns) == len(truncated.market.volume) == task.splits.validation.stop
    )
