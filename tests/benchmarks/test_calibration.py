import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration.cache import ResultCache
from benchmarks.calibration.markets import ResampledMarket, SyntheticMarket
from benchmarks.calibration.measure import BASE, STUDIES, Study, measure_error_rates
from benchmarks.calibration.page import find_violated_bounds, render_page
from benchmarks.calibration.procedures import DEFAULT, DEFAULT_MEAN, KNOWN_VARIANCE
from seedproof import stats


@pytest.fixture(scope="module")
def records():
    return pd.DataFrame(measure_error_rates(BASE, Study(SyntheticMarket(), 600, power=True), 60))


def test_default_test_holds_its_level_where_one_way_tests_do_not(records):
    rates = records.groupby("test").false_positives
    assert 2 < rates.mean()[DEFAULT] < 5.5
    assert 2 < rates.mean()[DEFAULT_MEAN] < 5.5
    assert rates.max()["Seeds only, t"] > 70
    assert rates.max()["Time only"] > 30


def test_effect_is_sized_for_80_percent_power(records):
    power = records.groupby("test").power.mean()
    assert power[KNOWN_VARIANCE] == pytest.approx(80, abs=0.5)
    assert 60 < power[DEFAULT] < 80


@pytest.mark.parametrize(
    "market", [SyntheticMarket(failure=6), SyntheticMarket(leverage_spread=0.5)]
)
def test_synthetic_markets_have_no_true_difference(market):
    for _, agent, baselines in market.sample_comparisons(np.random.default_rng(0), 300, 250):
        agent_sharpe, baseline_sharpe = (
            stats.sharpe(runs.compute_returns("sharpe", 252), periods_per_year=252).mean(1)
            for runs in (agent, baselines["deterministic"])
        )
        assert (
            abs(np.mean(agent_sharpe - baseline_sharpe))
            < 3.5 * np.std(agent_sharpe - baseline_sharpe) / 300**0.5
        )


def test_resampled_seeds_match_baseline_mean_with_higher_volatility():
    ((_, agent, baselines),) = ResampledMarket().sample_comparisons(
        np.random.default_rng(0), 200, 20
    )
    market = baselines["deterministic"].noise
    assert agent.noise.mean() == pytest.approx(market.mean(), rel=0.02)
    assert agent.noise.std() > 1.1 * market.std()


@pytest.mark.parametrize(
    ("errors", "power", "violation_count"), [(6.5, 65, 0), (6.51, 65, 2), (6.5, 64.9, 1)]
)
def test_violated_bounds_are_reported(records, errors, power, violation_count):
    changed = records.assign(false_positives=errors, power=power)
    assert len(find_violated_bounds(changed)) == violation_count
    text = render_page(pd.concat(changed.assign(study=name) for name in STUDIES))
    assert ("It does not." in text) == bool(violation_count)


def test_result_cache_is_invalidated_by_source_change(tmp_path):
    source = tmp_path / "code.py"
    source.write_text("1")
    assert ResultCache(tmp_path, [source]).get_or_compute("piece", lambda: 1) == 1
    assert ResultCache(tmp_path, [source]).get_or_compute("piece", lambda: 2) == 1
    source.write_text("2")
    assert ResultCache(tmp_path, [source]).get_or_compute("piece", lambda: 2) == 2
