from dataclasses import replace

import numpy as np
import pytest

from seedproof.agents import AGENTS
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.price_noise import add_price_noise
from seedproof.harness.splits import SplitSettings, make_walk_forward_splits
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.pipeline.cache_keys import compute_block_keys


def add_noise(task, noise=0.2):
    return replace(task, trading=TradingSettings(price_noise=noise))


def test_price_noise_does_not_accumulate():
    market = make_synthetic_market(0, assets=200, days=300)
    noisy_market = add_price_noise(market, 0.05, start=100)
    error = np.cumprod((1 + noisy_market.returns) / (1 + market.returns), 0) - 1
    assert (noisy_market.returns[:100] == market.returns[:100]).all()
    assert [error[100:110].std(), error[-10:].std()] == pytest.approx([0.05, 0.05], rel=0.05)


def test_price_noise_skips_unpriced_bars(task):
    market = task.market
    noisy_market = add_price_noise(market, 1.0, start=0)
    assert ((noisy_market.returns == 0) == (market.returns == 0)).all()
    assert (noisy_market.returns > -1).all()


def test_price_noise_does_not_affect_equal_weight(task, play):
    clean, noisy = (
        play(AGENTS["equal_weight"](), variant, [0]) for variant in (task, add_noise(task))
    )
    assert clean.activity.equals(noisy.activity)


@pytest.mark.parametrize("name", ["ppo", "ewma_crp"])
def test_price_noise_changes_test_weights_but_not_realised_prices(task, tiny, play, name):
    clean, noisy = (play(tiny(name), variant, [0]) for variant in (task, add_noise(task)))
    assert clean.weights.xs("validation", level=1).equals(noisy.weights.xs("validation", level=1))
    assert not np.allclose(clean.weights, noisy.weights, atol=1e-4)
    weights, activity = (
        table.xs("test", level="split") for table in (noisy.weights, noisy.activity)
    )
    gross = (weights.to_numpy() * task.market.returns[task.splits.test]).sum(1)
    expected = (1 + gross) * (1 - activity["cost"].to_numpy()) - 1
    assert activity["return"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_price_noise_preserves_training_rows_and_block_keys(task, tiny):
    split = SplitSettings(retrain=20, shares=(0.6, 0.05, 0.35))
    splits = replace(task.splits, validation=range(280, 290), test=range(290, 400))
    window_splits = tuple(make_walk_forward_splits(split, splits, task.market.dates))
    task = replace(task, splits=splits, window_splits=window_splits)
    for clean, noisy in zip(
        task.make_window_tasks(), add_noise(task).make_window_tasks(), strict=True
    ):
        keys = [
            compute_block_keys(tiny("ppo"), variant, [[0]], "cpu") for variant in (clean, noisy)
        ]
        assert keys[0] == keys[1]
        differs = (clean.market.returns != noisy.market.returns).any(1)
        assert not differs[clean.splits.train].any()
        assert differs[clean.splits.test].all()
