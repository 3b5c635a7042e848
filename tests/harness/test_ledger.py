from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from seedproof.harness.ledger import Ledger, TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.rewards import compute_excess_reward
from seedproof.harness.weighting import convert_scores_to_weights


def make_ledger(closes, bars=1, **trading):
    prices = pd.DataFrame(closes, pd.bdate_range("2020-01-01", periods=len(closes)))
    return Ledger.from_market(
        Market.from_prices(prices, periods_per_year=252), TradingSettings(**trading), bars
    )


def run_targets(ledger, targets, convert=np.array):
    """Simulate one portfolio from row 1, trading at the rows in `targets`."""
    rows = range(1, len(ledger.returns))
    result = ledger.run_backtest(
        rows, targets, lambda row, _: convert(np.array([targets[row]], float)), 1
    )
    return [np.asarray(values[0]) for values in (result.returns, result.turnover, result.weights)]


def compute_reference_returns(closes, targets, cost):
    """Compute reference returns from share counts, a cash balance and last prices."""
    dates, assets = closes.shape
    shares, last, cash, returns = [0.0] * assets, list(np.nan_to_num(closes[0])), 1.0, []
    for row in range(1, dates):
        before = cash + sum(n * price for n, price in zip(shares, last, strict=True))
        if row in targets:
            target = targets[row]
            tradable = [a for a in range(assets) if not np.isnan(closes[row - 1, a])]
            free = cash + sum(shares[a] * last[a] for a in tradable)
            total = 1 - sum(target) + sum(target[a] for a in tradable)
            traded = 0.0
            for a in tradable:
                order = free * target[a] / total - shares[a] * last[a]
                shares[a] += order / last[a]
                cash -= order
                traded += abs(order)
            # The fee comes out of every position alike.
            remaining_fraction = 1 - cost * traded / before
            shares, cash = [n * remaining_fraction for n in shares], cash * remaining_fraction
        for a in range(assets):
            if not np.isnan(closes[row, a]):
                last[a] = closes[row, a]
            elif np.isnan(closes[row:, a]).all():
                cash, shares[a] = cash + shares[a] * last[a], 0.0
        after = cash + sum(n * price for n, price in zip(shares, last, strict=True))
        returns.append(after / before - 1)
    return returns


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.15, 0.5]), st.sampled_from([0, 0.001, 0.05]))
def test_ledger_matches_share_count_reference(seed, missing, cost):
    rng = np.random.default_rng(seed)
    closes = np.exp(rng.normal(0, 0.1, (25, 4)).cumsum(0))
    closes[rng.random(closes.shape) < missing] = np.nan
    if missing:
        closes[: rng.integers(10), 0] = closes[rng.integers(10, 25) :, 1] = np.nan
    targets = {row: rng.dirichlet(np.ones(5))[:4] for row in range(1, 25) if rng.random() < 0.6}
    expected, ledger = (
        compute_reference_returns(closes, targets, cost),
        make_ledger(closes, cost=cost),
    )
    assert run_targets(ledger, targets)[0] == pytest.approx(expected, abs=1e-12)
    torch_result = run_targets(ledger.map_arrays(torch.tensor), targets, torch.tensor)[0]
    assert torch_result == pytest.approx(expected, abs=1e-12)


def test_transaction_cost_is_charged_on_drifted_weights():
    ledger = make_ledger([[100, 100], [120, 80], [120, 80]])
    assert run_targets(ledger, {1: [0.5, 0.5]})[2][1] == pytest.approx([0.6, 0.4])
    returns, traded, _ = run_targets(ledger, {1: [0.5, 0.5], 2: [0.5, 0.5]})
    assert (traded[1], returns[1]) == pytest.approx((0.2, -0.0002))


def test_cash_has_no_transaction_cost():
    assert run_targets(make_ledger([[100], [100]]), {1: [1]})[0] == pytest.approx([-0.001])


def test_worthless_asset_realises_total_loss():
    returns, _, weights = run_targets(
        make_ledger([[100, 100], [110, 0], [121, np.nan]], cost=0), {1: [0.5, 0.5]}
    )
    assert returns == pytest.approx([-0.45, 0.1])
    assert weights[1] == pytest.approx([1, 0])


def test_total_loss_has_finite_reward():
    ledger = make_ledger([[100], [0], [np.nan]])
    returns, _, _ = run_targets(ledger, {1: [1]})
    assert returns.tolist() == [-1, 0]
    assert np.isfinite(compute_excess_reward(returns[:1], ledger.returns[1], np.ones(1))).all()


def test_halted_holding_cannot_be_sold():
    ledger = make_ledger([[100, 100], [np.nan, 100], [20, 100]], cost=0)
    assert run_targets(ledger, {1: [0.5, 0.5], 2: [0, 1]})[0] == pytest.approx([0, -0.4])


def test_delisted_holding_becomes_cash_without_cost():
    returns, traded, weights = run_targets(
        make_ledger([[100, 100], [np.nan, 100], [np.nan, 110]]), {1: [0.5, 0.5]}
    )
    assert weights[1] == pytest.approx([0, 0.5])
    assert (traded[1], returns[1]) == pytest.approx((0, 0.05))


def test_alternating_returns_compound_correctly():
    ledger = make_ledger(np.cumprod([[1], [1.01], [0.99], [1.01], [0.99]], 0), cost=0)
    assert np.prod(1 + run_targets(ledger, {1: [1], 2: [0], 3: [1], 4: [0]})[0]) == pytest.approx(
        1.0201
    )
    assert np.prod(1 + run_targets(ledger, {1: [1]})[0]) - 1 == pytest.approx(-0.0002, abs=1e-7)


def test_multi_bar_row_equals_compounded_bars(prices):
    target = np.full(7, 1 / 7)
    long, daily = make_ledger(prices.to_numpy(), bars=63), make_ledger(prices.to_numpy())
    for start in (60, 149, 152, 180):
        result = daily.run_backtest(range(start, start + 63), {start}, lambda *_: target[None], 1)
        step = long[start].step(np.zeros(7), target)
        assert 1 + step.net_return == pytest.approx(np.prod(1 + result.returns), rel=1e-12)


def test_float32_rounding_does_not_lever_halted_target():
    bar = make_ledger([[1, 1], [np.nan, 1], [1, 1]]).map_arrays(lambda x: torch.tensor(x).float())[
        2
    ]
    weights = bar.execute_trades(torch.tensor([0.3, 0.7]), torch.tensor([1.0, 1e-8]))
    assert weights.tolist() == pytest.approx([0.3, 0.7])


@pytest.mark.parametrize(("cash", "total"), [(False, 1), (True, 2 / 3)])
def test_scores_convert_to_weights_on_members_only(cash, total):
    weights = convert_scores_to_weights(np.array([0, 0, 9.0]), np.array([1, 1, 0.0]), 5, cash)
    assert weights == pytest.approx([total / 2, total / 2, 0])
    assert not convert_scores_to_weights(np.ones(3), np.zeros(3), 5, cash).any()


def test_transaction_cost_sums_fee_half_spread_and_impact(task):
    market = replace(task.market, volume=np.full(task.market.returns.shape, 4e7))
    ledger = Ledger.from_market(
        market, TradingSettings(cost=0.001, spread=0.004, impact=0.7, capital=1e6)
    )
    holdings, target = np.zeros(7), np.array([0, 0, 0, 0, 0, 0.64, 0.36])
    volatility = market.returns[279:300].std(0, ddof=1)
    expected = sum(target * (0.001 + 0.002 + 0.7 * volatility * np.sqrt(target * 1e6 / 4e7)))
    assert ledger[300].step(holdings, target).cost == pytest.approx(expected)
    torch_result = ledger.map_arrays(torch.tensor)[300].step(
        torch.tensor(holdings), torch.tensor(target)
    )
    assert torch_result.cost.item() == pytest.approx(expected)


def test_impact_is_capped_for_unknown_or_zero_volume(task):
    volume = np.full(task.market.returns.shape, 4e7)
    volume[:, 5], volume[:, 6] = np.nan, 0
    bar = Ledger.from_market(
        replace(task.market, volume=volume), TradingSettings(cost=0, impact=1)
    )[300]
    costs = bar.step(np.zeros(7), np.eye(7)).cost
    assert 0 < costs[3] < 0.01
    assert costs[5] == costs[6] == 0.25


def test_cash_earns_risk_free_rate(task):
    ledger = Ledger.from_market(
        replace(task.market, risk_free=np.full(400, 0.0002)), TradingSettings(cost=0)
    )
    step = ledger[300].step(np.zeros(7), 0.25 * np.eye(7)[6])
    assert step.net_return == pytest.approx(0.75 * 0.0002 + 0.25 * task.market.returns[300, 6])


def test_undrifted_turnover_is_measured_from_last_trade():
    closes, targets = [[1, 1], [2, 1], [3, 1], [3, 1], [3, 1]], {1: [0.5, 0.5], 3: [0.5, 0.5]}
    targets[4] = [0.4, 0.6]
    assert run_targets(make_ledger(closes), targets)[1] == pytest.approx([1, 0, 0.5, 0.2])
    returns, traded, _ = run_targets(make_ledger(closes, turnover="undrifted"), targets)
    assert traded == pytest.approx([1, 0, 0, 0.2])
    assert returns[2:] == pytest.approx([0, -0.0002])


def test_undrifted_turnover_continues_across_windows():
    ledger = make_ledger([[1, 1], [2, 1], [3, 1], [3, 1]], turnover="undrifted")
    first = ledger.run_backtest(range(1, 3), {1}, lambda *_: np.full((1, 2), 0.5), 1)
    second = ledger.run_backtest(range(3, 4), {3}, lambda *_: np.array([[0.4, 0.6]]), 1, first)
    assert second.turnover.item() == pytest.approx(0.2)
