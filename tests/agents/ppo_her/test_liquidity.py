from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from seedproof.agents.ppo_her.liquidity import LiquiditySettings
from seedproof.harness.impact import estimate_bar_volatility, estimate_squared_spreads
from seedproof.harness.market import Market

VOLATILITY, SPREADS, CAPITAL = 0.01, np.array([0.0, 0.002, 0.005, 0.01, 0.02]), 1e6


@pytest.fixture(scope="module")
def illiquid_market():
    """Simulate bars of trades at the bid or ask, with autocorrelated depth.

    Also returns the true `[dates, assets]` cost of trading an equal weight, excluding the fee.
    """
    rng, bars, trades = np.random.default_rng(0), 1500, 200
    steps = rng.normal(0, VOLATILITY / np.sqrt(trades), (bars * trades, 5))
    trade_prices = steps.cumsum(0) + SPREADS / 2 * rng.choice([-1, 1], steps.shape)
    trade_prices = np.exp(trade_prices).reshape(bars, trades, 5)
    depth = 1e5 * np.exp(lfilter([1], [1, -0.9], rng.normal(0, 0.5, (bars, 5)), axis=0))
    market = Market.from_prices(
        pd.DataFrame(trade_prices[:, -1], pd.bdate_range("2000", periods=bars)),
        periods_per_year=252,
        high=trade_prices.max(1) / trade_prices[:, -1],
        low=trade_prices.min(1) / trade_prices[:, -1],
        volume=depth,
    )
    return market, SPREADS / 2 + VOLATILITY * np.sqrt(CAPITAL / 5 / depth)


def test_spreads_and_volatility_are_recovered_from_bars(illiquid_market):
    market, _ = illiquid_market
    np.testing.assert_allclose(
        np.nanmean(estimate_squared_spreads(market), 0), SPREADS**2, 0.1, 1.5e-5
    )
    assert estimate_bar_volatility(market)[:, 0].mean() == pytest.approx(VOLATILITY, rel=0.07)
    closes_only = estimate_bar_volatility(replace(market, high=None, low=None))
    assert np.nanmean(closes_only[:, 0]) == pytest.approx(VOLATILITY, rel=0.07)


@pytest.mark.parametrize("ranges", [True, False])
def test_predicted_cost_correlates_better_than_rolling_mean(illiquid_market, task_of, ranges):
    market, true_cost = illiquid_market
    task = task_of(market if ranges else replace(market, high=None, low=None), cost=0.0)
    forecast, rows = LiquiditySettings().forecast_liquidity(task), np.array(task.splits.test[:-1])
    average = pd.DataFrame(forecast.realised).rolling(21).mean().to_numpy()[rows - 1]
    lstm_correlation, average_correlation = (
        np.corrcoef(prediction.ravel(), true_cost[rows + 1].ravel())[0, 1]
        for prediction in (forecast.predicted[rows], average)
    )
    # Depth is an AR(1) process with a coefficient of 0.9, which no forecast can beat.
    assert lstm_correlation > 0.75 and lstm_correlation > average_correlation + 0.15
    assert 0.7 < forecast.predicted[rows].mean() / true_cost[rows + 1].mean() < 1.7


def test_adaptive_limit_costs_less_than_no_limit_and_fixed_limit(illiquid_market, task_of):
    market, true_cost = illiquid_market
    task = task_of(market, impact=1.0)
    limit, rows = (
        task.seen(LiquiditySettings(limit=0.5).forecast_liquidity(task).limit),
        task.splits.test,
    )
    targets = np.random.default_rng(1).dirichlet(np.ones(5), (len(limit), 1))

    def run_backtest(limit):
        """`[2, dates]` value traded and cost, after the opening purchase."""
        ledger = replace(task.ledger, trade_limit=limit)
        backtest = ledger.run_backtest(rows, rows, lambda row, _: targets[row], 1)
        return np.stack([backtest.turnover[0, 1:], backtest.cost[0, 1:]])

    traded, cost = run_backtest(limit)
    assert cost.sum() < run_backtest(None)[1].sum() / 2
    max_cost = true_cost[rows.start : rows.stop - 1].max(1)
    expensive = max_cost > np.median(max_cost)
    assert traded[expensive].mean() < 0.85 * traded[~expensive].mean()
    # At equal turnover. Cost is convex in it, so only logarithms interpolate fairly.
    fixed = np.log([run_backtest(np.full_like(limit, size)).sum(1) for size in (0.06, 0.08, 0.1)]).T
    assert fixed[0, 0] < np.log(traded.sum()) < fixed[0, -1]
    assert np.log(cost.sum()) < np.interp(np.log(traded.sum()), *fixed)


def test_limit_is_lambda_equal_weights_at_median_cost(illiquid_market, task_of):
    task = task_of(illiquid_market[0])
    forecast = LiquiditySettings(limit=0.3).forecast_liquidity(task)
    assert np.median(forecast.limit[task.splits.train]) == pytest.approx(0.3 / 5, rel=0.01)
    assert np.ptp(forecast.limit * forecast.predicted) < 1e-12


def test_forecast_is_causal(illiquid_market, task_of):
    task = task_of(illiquid_market[0])
    market, full = task.market, LiquiditySettings().forecast_liquidity(task)
    for cutoff in (task.splits.train.stop, 1300):
        factor = np.where(np.arange(len(market.dates)) < cutoff, 1.0, 1.5)[:, None]
        names = ("returns", "volume", "high")
        changed = replace(market, **{name: getattr(market, name) * factor for name in names})
        for other in (market.head(cutoff), changed):
            forecast = LiquiditySettings().forecast_liquidity(replace(task, market=other))
            np.testing.assert_array_equal(forecast.predicted[:cutoff], full.predicted[:cutoff])
            np.testing.assert_array_equal(forecast.limit[:cutoff], full.limit[:cutoff])
        assert (forecast.predicted[cutoff] != full.predicted[cutoff]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("volume", [0.0, np.nan, 1e6])
@pytest.mark.parametrize("bars", [50, 400])
def test_limits_are_finite_and_positive_with_missing_volumes(task, task_of, volume, bars):
    market = replace(task.market, volume=np.full_like(task.market.volume, volume)).head(bars)
    for item in (market, replace(market, returns=0 * market.returns)):
        limit = LiquiditySettings().forecast_liquidity(task_of(item, cost=0.0)).limit
        assert np.isfinite(limit).all() and (limit > 0).all()


def test_asset_without_volume_gets_maximum_cost(task):
    volume = task.market.volume.copy()
    volume[:, 6] = np.nan
    forecast = LiquiditySettings().forecast_liquidity(
        replace(task, market=replace(task.market, volume=volume))
    )
    others = np.where(task.market.member, forecast.predicted, 0)[:, :6]
    np.testing.assert_array_equal(forecast.predicted[1:, 6], others.max(1)[1:])
    assert np.isnan(forecast.realised[:, 6]).all()
