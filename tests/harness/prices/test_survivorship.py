from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seedproof.harness.market import Market
from seedproof.harness.prices.survivorship import apply_survivor_policy, compute_field_coverage

IS_SURVIVOR = np.arange(40) < 25


@pytest.fixture
def market():
    """Only survivors have estimates and the feature `leaky`. Every asset has the other fields."""
    closes = pd.DataFrame(1.0, pd.bdate_range("2024-01-01", periods=100), range(40))
    closes.iloc[50:, ~IS_SURVIVOR] = np.nan
    leaky, ones = np.where(IS_SURVIVOR, 1, np.nan), np.ones(40)
    return Market.from_prices(
        closes,
        periods_per_year=252,
        signals=np.tile([leaky, ones], (100, 1, 1)),
        signal_names=("leaky", "fair"),
        filings=np.column_stack([0 * ones, np.arange(40), 19_700 * ones, ones, leaky]),
        filing_names=("revenue", "eps_estimate"),
    )


def test_only_leaking_fields_are_withheld(market):
    filtered = apply_survivor_policy(market, "withhold")
    assert (filtered.signal_names, filtered.filing_names) == (("fair",), ("revenue",))
    assert not np.isnan(filtered.signals).any()
    assert not np.isnan(filtered.filings).any()
    assert filtered.withheld == ("feature leaky", "fundamentals: eps_estimate")
    assert filtered.universe.all()


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_completely_separated_feature_is_withheld(market, filler):
    market.signals[:, 0] = np.where(np.arange(40) < 10, 1, filler)
    assert apply_survivor_policy(market, "withhold").signal_names == ("fair",)


def test_survivor_policy_withholds_restricts_or_keeps_fundamentals(market):
    market = replace(market, signals=None, signal_names=(), filings=market.filings[IS_SURVIVOR])
    assert apply_survivor_policy(market, "withhold").filings is None
    covered = apply_survivor_policy(market, "covered")
    assert covered.filing_names == market.filing_names
    assert (covered.universe == IS_SURVIVOR).all()
    assert "agents can see the future" in apply_survivor_policy(market, "keep").notes[-1]


def test_random_coverage_is_rarely_flagged():
    rng, member = np.random.default_rng(0), np.ones((20, 100), bool)
    false_positives = [
        compute_field_coverage(
            member & (rng.random(100) < 0.7), member, rng.random(100) < 0.6
        ).predicts_survival
        for _ in range(500)
    ]
    assert np.mean(false_positives) < 0.01


def test_late_coverage_for_all_assets_is_not_flagged(market):
    is_present = np.broadcast_to(np.arange(100)[:, None] >= 45, (100, 40))
    assert not compute_field_coverage(is_present, market.priced, IS_SURVIVOR).predicts_survival


@pytest.mark.parametrize("field", ["volume", "caps", "high", "low"])
def test_survivor_only_bar_fields_are_withheld(market, field):
    leaky = replace(market, **{field: market.signals[:, 0]})
    assert getattr(apply_survivor_policy(leaky, "withhold"), field) is None
    fair = replace(market, **{field: market.signals[:, 1]})
    assert getattr(apply_survivor_policy(fair, "withhold"), field) is not None
