from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from seedproof.agents.ppo_her import forecaster
from seedproof.agents.ppo_her.changepoint import (
    UPDATE_COUNT,
    ChangepointSettings,
    _build_inputs,
    _compute_gaussian_nll,
    compute_ema_distance,
    compute_market_returns,
)
from seedproof.agents.ppo_her.changepoint_evaluation import (
    build_detector_tables,
    evaluate_synthetic_breaks,
)
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.splits import Splits
from seedproof.harness.task import Task


def make_task(volatility, train, seed=0):
    """Make a task of three assets with `[dates]` volatility and `train` training rows."""
    bars = len(volatility)
    log_returns = (
        0.01 * volatility[:, None] * np.random.default_rng(seed).standard_normal((bars, 3))
    )
    prices = pd.DataFrame(
        np.exp(log_returns.cumsum(0)), pd.date_range("2000", periods=bars, freq="5min")
    )
    splits = Splits(range(2, train), range(train, train + 100), range(train + 100, bars))
    return Task(Market.from_prices(prices, periods_per_year=105_120), splits, TradingSettings())


def make_break_volatility(bars):
    """Volatility is doubled in the last 50 of every 200 bars."""
    return 1.0 + (np.arange(bars) % 200 >= 150)


@pytest.mark.parametrize("rate", [0.004, 0.01])
def test_false_alarm_rate_holds_out_of_sample(rate):
    task = make_task(np.ones(40_000), train=20_000)
    alarms = ChangepointSettings(false_alarms=rate).detect_changepoints(task).alarms
    assert alarms[task.splits.train].mean() == pytest.approx(rate, abs=1e-4)
    # Each half has about 80 or 200 alarms, so the sampling error is 10% to 15%.
    assert alarms[task.splits.test].mean() == pytest.approx(rate, rel=0.3)


def test_synthetic_breaks_are_detected_out_of_sample():
    task = make_task(make_break_volatility(23_000), train=3000)
    alarms = ChangepointSettings().detect_changepoints(task).alarms[3000:].reshape(-1, 200)
    assert alarms[:, 150:170].any(1).mean() > 0.85
    assert alarms[:, 50:150].mean() < 0.01


def test_forecaster_learns_variance():
    volatility = make_break_volatility(6000)
    log_returns = volatility * np.random.default_rng(0).standard_normal(6000)
    inputs = _build_inputs(log_returns)
    network = forecaster.fit_forecaster(
        inputs[:3000], log_returns[1:3001, None], _compute_gaussian_nll, 2, UPDATE_COUNT
    )
    variance = np.exp(network.compute_forecasts(inputs)[3000:, 0, 1]).reshape(-1, 200)
    assert variance[:, 50:150].mean() == pytest.approx(1, abs=0.35)
    assert variance[:, 170:].mean() == pytest.approx(4, abs=1.2)


def test_detection_is_causal_and_independent_of_global_rng():
    task = make_task(make_break_volatility(1400), train=500)
    with torch.inference_mode():
        full = ChangepointSettings().detect_changepoints(task)
    forecaster._fit_cached.cache_clear()
    state = torch.manual_seed(7).get_state()
    for cutoff in (500, 513, 1100):
        returns = task.market.returns.copy()
        returns[cutoff:] *= -5
        for market in (task.market.head(cutoff), replace(task.market, returns=returns)):
            actual = ChangepointSettings().detect_changepoints(replace(task, market=market))
            assert actual.threshold == full.threshold
            np.testing.assert_array_equal(actual.distance[:cutoff], full.distance[:cutoff])
            np.testing.assert_array_equal(actual.alarms[:cutoff], full.alarms[:cutoff])
        assert actual.distance[cutoff] != full.distance[cutoff]
    assert torch.equal(torch.get_rng_state(), state)


def test_ema_distance_matches_50_bar_average():
    hidden = np.random.default_rng(0).standard_normal((120, 3))
    for row, actual in enumerate(compute_ema_distance(hidden)):
        average = np.average(hidden[row::-1], 0, (49 / 51) ** np.arange(row + 1))
        assert actual == pytest.approx(np.linalg.norm(hidden[row] - average))


def test_market_returns_use_previous_close_members(task):
    market = task.market
    for row in (1, 90, 91, 158, 205, 206):
        expected = np.log1p(market.returns[row][market.member[row - 1]].mean())
        assert compute_market_returns(market)[row] == pytest.approx(expected)


@pytest.mark.parametrize(("volatility", "train"), [(0, 600), (1, 32)])
def test_alarm_rate_holds_for_constant_prices_and_short_histories(volatility, train):
    task = make_task(np.full(800, volatility), train)
    actual = ChangepointSettings().detect_changepoints(task)
    assert np.isfinite(actual.distance).all() and actual.threshold > 0
    assert actual.alarms[task.splits.train].mean() <= 0.01
    assert volatility or not actual.alarms[train:].any()
    assert build_detector_tables(ChangepointSettings(), task, task.splits.validation) == {}


def test_synthetic_breaks_recover_known_delay():
    rng = np.random.default_rng(0)
    detectors = {
        "prompt": lambda log_returns: log_returns,
        "late": lambda log_returns: np.roll(log_returns, 3),
    }
    tables = evaluate_synthetic_breaks(
        detectors, rng.standard_normal, 0.01, change=lambda log_returns: log_returns + 100
    )
    delays = tables["break_delays"]
    assert (delays["prompt"] == 1).all() and delays["late"].median() == 4
    assert 180 < len(delays) < 200
    np.testing.assert_allclose(tables["false_alarms"].iloc[0], 0.01, rtol=0.2)


def test_lstm_delay_is_close_to_correctly_specified_hmm():
    task = make_task(make_break_volatility(3300), train=3000)
    tables = build_detector_tables(ChangepointSettings(), task, task.splits.validation)
    delays = tables["break_delays"].mean()
    assert delays["hmm"] < 10 and delays["lstm"] < 1.5 * delays["hmm"]
    assert tables["markov"]["date"].tolist() == task.market.dates[3000:3100].tolist()
