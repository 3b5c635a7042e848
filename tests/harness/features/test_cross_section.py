from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from seedproof.harness.features.cross_section import StockView, compute_peer_z_scores
from seedproof.harness.features.fundamentals import (
    iter_fundamental_features,
    list_fundamental_features,
)
from seedproof.harness.market import Market
from seedproof.harness.prices.asset_data import FUNDAMENTAL_FIELDS

DATES = pd.bdate_range("2018-01-01", periods=900)
SHAPE = (len(DATES), 14)
DATED = ("returns", "priced", "universe", "volume", "caps", "sectors", "signals")


def make_random_market(seed):
    """Make a market with every observable field, and missing values in each."""
    rng = np.random.default_rng(seed)

    def add_missing_values(values):
        return np.where(rng.random(values.shape) < 0.02, np.nan, values)

    ends = pd.date_range("2016-03-31", DATES[-1], freq="QE").repeat(SHAPE[1])
    rows = DATES.searchsorted(ends + pd.to_timedelta(rng.integers(20, 130, len(ends)), "D"))
    keys = [rows, np.arange(len(ends)) % SHAPE[1], ends.to_numpy("M8[D]").astype(int)]
    filings = np.column_stack(
        [*keys, add_missing_values(rng.lognormal(size=(len(ends), len(FUNDAMENTAL_FIELDS))))]
    )
    return Market.from_prices(
        pd.DataFrame(add_missing_values(np.exp(rng.normal(0, 0.02, SHAPE).cumsum(0))), DATES),
        rng.random(SHAPE) < 0.95,
        periods_per_year=252,
        volume=add_missing_values(rng.lognormal(size=SHAPE)),
        caps=add_missing_values(rng.lognormal(size=SHAPE)),
        sectors=rng.choice([-1, 0, 1], SHAPE, p=[0.05, 0.6, 0.35]),
        sector_names=("Energy", "Utilities"),
        signals=add_missing_values(rng.normal(size=SHAPE))[:, None],
        signal_names=("mine",),
        filings=filings[np.argsort(rows, kind="stable")],
        filing_names=FUNDAMENTAL_FIELDS,
    ).head(len(DATES))


@settings(max_examples=3, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(635, 850), st.booleans())
def test_features_do_not_depend_on_future_data(task_of, tiny, learner, end, caps):
    market, other = make_random_market(0), make_random_market(1)
    future = {n: np.concatenate([getattr(market, n)[:end], getattr(other, n)[end:]]) for n in DATED}
    filings = np.vstack([market.head(end).filings, other.filings[other.filings[:, 0] >= end]])
    versions = [market, market.head(end), replace(market, filings=filings, **future)]
    full, truncated, changed = (
        tiny(learner).compute_observations(
            replace(task_of(market, lag=0), market=variant if caps else replace(variant, caps=None))
        )
        for variant in versions
    )
    for part in ("bars", "indicators"):
        np.testing.assert_array_equal(getattr(full, part)[:end], getattr(truncated, part))
        # Row `end` is the decision that is made at the last unchanged close.
        before, after = (getattr(variant, part)[: end + 1] for variant in (full, changed))
        np.testing.assert_array_equal(before, after)
    assert (full.indicators != changed.indicators).any((0, 2)).all()


def test_user_features_reach_every_learner(task_of, tiny, learner):
    market = make_random_market(0)
    flipped = replace(market, signals=-market.signals)
    original, other = (
        tiny(learner).compute_observations(task_of(m)).indicators for m in (market, flipped)
    )
    assert (original != other).any((0, 2)).sum() == 1


def test_notes_list_every_feature(task_of, tiny):
    task = task_of(make_random_market(0))
    names = StockView().list_feature_names(task.market)
    assert len(names) == StockView().compute_features(task).indicators.shape[1] == 26
    assert ", ".join(names) in " ".join(tiny("topk_ppo").get_notes(task))


def test_peer_z_scores_match_reference_loop():
    market, rng = make_random_market(0).head(60), np.random.default_rng(0)
    values = np.where(rng.random((60, 14)) < 0.15, np.nan, rng.standard_cauchy((60, 14)))
    actual = compute_peer_z_scores(values, market.member, market.sectors)
    for row, asset in np.argwhere(market.member):
        sector = market.sectors[row, asset]
        peers = market.member[row] & (market.sectors[row] == sector)
        if sector < 0 or np.isfinite(values[row, peers]).sum() < 5:
            peers = market.member[row]
        low, median, high = np.nanquantile(values[row, peers], [0.25, 0.5, 0.75])
        limit = 5 * (high - low)
        clean = np.nan_to_num(values[row], nan=median).clip(median - limit, median + limit)
        score = (clean[asset] - clean[peers].mean()) / clean[peers].std(ddof=1)
        assert actual[row, asset] == pytest.approx(np.clip(score, -3, 3), abs=1e-5)


def test_fundamental_features_match_manual_values():
    ends = pd.date_range("2016-03-31", periods=8, freq="QE")
    quarters = np.arange(1.0, 9)
    figures = dict.fromkeys(FUNDAMENTAL_FIELDS, quarters) | {
        "total_assets": 10 * quarters,
        "market_cap": np.full(8, 100),
        "eps_actual": quarters + np.array([1, -1, 1, -1, 1, -1, 1, 3]),
    }
    keys = [np.zeros(8), np.zeros(8), ends.to_numpy("M8[D]").astype(int)]
    market = Market.from_prices(
        pd.DataFrame({"A": [1, 2]}, DATES[:2]),
        periods_per_year=252,
        filings=np.column_stack([*keys, *figures.values()]),
        filing_names=FUNDAMENTAL_FIELDS,
    )
    actual = dict(
        zip(list_fundamental_features(market), iter_fundamental_features(market), strict=True)
    )
    expected = {
        "book to market": 8 / 200,
        "earnings yield": 26 / 200,
        "return on equity": 26 / 8,
        "gross profitability": 26 / 80,
        "asset growth": 1,
        "revenue growth": 1.6,
        "earnings growth": 16 / 80,
        "earnings surprise": 3 / np.sqrt(2),
        "change in surprise": 3 / np.sqrt(2) - 1,
    }
    assert {name: actual[name][1, 0] for name in expected} == pytest.approx(expected)


def compute_named_indicators(task, **settings):
    view = StockView(**settings)
    indicators = view.compute_features(task).indicators.swapaxes(0, 1)
    return dict(zip(view.list_feature_names(task.market), indicators, strict=True))


def test_universe_normalisation_preserves_sector_differences(task_of):
    sectors = np.tile(np.arange(14) // 7, (len(DATES), 1))
    market = replace(make_random_market(0), sectors=sectors, universe=np.ones(SHAPE, bool))
    task = task_of(replace(market, returns=market.returns + 0.01 * sectors))
    within, across = (
        compute_named_indicators(task, normalise=peers)["12-month return"][300:, 7:].mean(1)
        for peers in ("sector", "universe")
    )
    assert within == pytest.approx(0, abs=1e-6)
    assert (across > 0.8).all()


def test_one_hot_sectors_use_last_known_sector(task_of):
    task = task_of(make_random_market(0))
    default, actual = (
        compute_named_indicators(task),
        compute_named_indicators(task, one_hot_sectors=True),
    )
    assert list(actual) == [*default, "in Energy", "in Utilities"]
    expected = (task.market.sectors == 1) & task.market.member
    np.testing.assert_array_equal(actual["in Utilities"][2:], expected[:-2])


def test_disabling_earnings_surprise_preserves_other_features(task_of):
    task = task_of(make_random_market(0))
    full, reduced = (
        compute_named_indicators(task),
        compute_named_indicators(task, earnings_surprise=False),
    )
    assert full.keys() - reduced == {"earnings surprise", "change in surprise", "12-1 momentum"}
    for name, values in reduced.items():
        np.testing.assert_array_equal(values, full[name])


def test_feature_cache_is_keyed_by_data_lag_and_training_rows(task_of):
    task, view = task_of(make_random_market(0).head(300)), StockView()
    assert view.compute_features(task) is view.compute_features(
        task_of(make_random_market(0).head(300))
    )
    for other in (
        task_of(make_random_market(1).head(300)),
        task_of(task.market, lag=0),
        replace(task, splits=replace(task.splits, train=range(50, 100))),
    ):
        assert (
            view.compute_features(task).indicators != view.compute_features(other).indicators
        ).any()
