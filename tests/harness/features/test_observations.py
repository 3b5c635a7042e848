from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from seedproof.harness.features.cross_section import StockView
from seedproof.harness.features.observations import View


@settings(max_examples=5, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(285, 399))
def test_observations_do_not_depend_on_future_data(task, tiny, learner, end):
    agent = tiny(learner)
    full, truncated = (
        agent.compute_observations(task),
        agent.compute_observations(replace(task, market=task.market.head(end))),
    )
    np.testing.assert_array_equal(full.bars[:end], truncated.bars)
    np.testing.assert_array_equal(full.indicators[:end], truncated.indicators)
    assert np.isfinite(full.indicators).all()


@pytest.mark.parametrize("lag", [0, 1])
def test_observations_reflect_price_after_lag(prices, market_of, task_of, tiny, learner, lag):
    changed_prices = prices.copy()
    changed_prices.iloc[370:, 5] *= 1.02
    before, after = (
        tiny(learner).compute_observations(task_of(market_of(p), lag=lag))
        for p in (prices, changed_prices)
    )
    differs = (before.indicators != after.indicators).any((1, 2)) | (before.bars != after.bars).any(
        (1, 2)
    )
    assert differs.argmax() == 371 + lag


def test_build_table_orders_windows_before_indicators(task):
    observations = View(window=4).compute_features(task)
    values, stride, offset = observations.build_table()
    expected = np.concatenate(
        [observations.bars[97:101, 0], observations.bars[97:101, 1], observations.indicators[100]]
    )
    np.testing.assert_array_equal(values[100 * stride + offset], expected)


def test_stock_features_are_z_scores_among_members(task):
    row = StockView().compute_features(task).indicators[260]
    member_features = row[:, task.member[260]]
    assert member_features.mean(1) == pytest.approx(0, abs=1e-6)
    assert member_features.std(1, ddof=1) == pytest.approx(1, abs=1e-5)
    assert not row[:, ~task.member[260]].any()
