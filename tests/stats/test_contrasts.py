import numpy as np
import pytest
from scipy import stats as scipy_stats

from seedproof import stats
from seedproof.stats.contrasts import (
    RETURN_METRICS,
    MetricSample,
    compute_metric,
    estimate_difference,
    estimate_ratio,
)
from seedproof.stats.drawdowns import bootstrap_max_drawdowns, sample_block_starts
from seedproof.stats.effects import EffectEstimate
from seedproof.stats.jackknife import JackknifeSample
from seedproof.stats.spreads import estimate_sd_ratio, estimate_settings_sd_ratio

DAILY = {"periods_per_year": 252}


def generate_equal_agents(rng, periods=250, seeds=10, drift=0.0004):
    """Generate two agents that differ only by path noise and seed noise."""
    market = drift + 0.007 * rng.standard_t(4, periods)
    return [
        market + rng.normal(0, 0.003, periods) + rng.normal(0, 0.002, (seeds, periods))
        for _ in range(2)
    ]


def build_samples(sides, metric, **options):
    return [MetricSample.from_returns(side, metric, **DAILY, **options) for side in sides]


def test_sharpe_difference_matches_compare():
    a, b = generate_equal_agents(np.random.default_rng(0))
    found, expected = (
        estimate_difference(*build_samples([a, b], "sharpe")),
        stats.compare(a, b, **DAILY),
    )
    assert found.interval == pytest.approx(expected.interval)
    assert found.p_value(0) == pytest.approx(expected.p_value)


@pytest.mark.parametrize("metric", ["sortino", "total_return", "cagr", "volatility"])
def test_influence_values_match_leave_one_out(metric):
    returns = np.random.default_rng(1).normal(0.0005, 0.01, (1, 1000))
    whole = compute_metric(returns, metric, **DAILY)
    without = np.hstack(
        [compute_metric(np.delete(returns, t, 1), metric, **DAILY) for t in range(1000)]
    )
    expected = JackknifeSample.from_excess_returns(999 * (whole - without)[None], "mean", 1)
    [found] = build_samples([returns], metric)
    scale = np.abs(expected.cosines).max()
    np.testing.assert_allclose(found.jackknife.cosines, expected.cosines, atol=0.02 * scale)


def test_bootstrap_drawdowns_match_explicit_paths():
    returns = np.random.default_rng(2).normal(0, 0.03, (3, 50))
    starts = sample_block_starts(50, 40, seed=0)
    histories = [np.concatenate([np.arange(at, at + 7) % 50 for at in own]) for own in starts.T]
    expected = np.stack([stats.max_drawdown(returns[:, rows]) for rows in histories], axis=1)
    np.testing.assert_allclose(bootstrap_max_drawdowns(returns, starts), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["max_drawdown", "sortino", "volatility"])
def test_difference_has_low_false_positive_rate(metric):
    rng = np.random.default_rng(3)
    worlds = [generate_equal_agents(rng) for _ in range(120)]
    low, high = np.array(
        [estimate_difference(*build_samples(w, metric, reps=100)).interval for w in worlds]
    ).T
    assert np.mean((low > 0) | (high < 0)) <= 0.085
    scores = [[compute_metric(side, metric, **DAILY) for side in world] for world in worlds]
    assert np.mean([scipy_stats.ttest_ind(*pair).pvalue < 0.05 for pair in scores]) > 0.3


def test_half_exposure_has_smaller_drawdown():
    a, _ = generate_equal_agents(np.random.default_rng(4), periods=1000)
    assert estimate_difference(*build_samples([a / 2, a], "max_drawdown")).compute_p_above(0) < 0.05


@pytest.mark.parametrize("metric", RETURN_METRICS)
def test_self_comparison_is_not_significant(metric):
    one = generate_equal_agents(np.random.default_rng(5), seeds=1)[0]
    found = estimate_difference(*build_samples([one, one], metric))
    assert (found.interval, found.p_value(0), found.p_value(1)) == (None, 1, 1)


def test_ratio_bounds_are_roots_of_scaled_difference_test():
    rng = np.random.default_rng(6)
    a, b = rng.normal(30, 3, 12), rng.normal(10, 2, 12)
    found = estimate_ratio(MetricSample.from_scores(a), MetricSample.from_scores(b), guard="fixed")
    assert found.estimate == pytest.approx(a.mean() / b.mean())
    for end in found.interval:
        assert scipy_stats.ttest_ind(a, end * b, equal_var=False).pvalue == pytest.approx(0.05)
        assert found.p_value(end) == pytest.approx(0.05)
    assert (
        estimate_ratio(MetricSample.from_scores(a), MetricSample.from_scores(b - 10)).interval
        is None
    )


def test_sd_ratio_matches_miller_jackknife():
    rng = np.random.default_rng(7)
    a, b = rng.normal(0, 1, 5), rng.normal(0, 3, 4)
    pseudo = [
        [-(len(x) - 1) * np.log(np.delete(x, i).std(ddof=1)) for i in range(len(x))] for x in (a, b)
    ]
    low, high = scipy_stats.ttest_ind(*pseudo, equal_var=False).confidence_interval()
    found = estimate_sd_ratio(a, b)
    assert found.estimate == pytest.approx(a.std(ddof=1) / b.std(ddof=1))
    assert np.log(found.interval[1] / found.interval[0]) == pytest.approx(high - low)
    with pytest.raises(ValueError, match="three seeds"):
        estimate_sd_ratio([1, 1, 1, 2], b)


def test_sd_ratio_intervals_cover_true_value():
    rng = np.random.default_rng(8)
    ratios = [
        estimate_sd_ratio(2 * rng.standard_t(5, 30), rng.standard_t(5, 10)) for _ in range(300)
    ]
    assert 0.91 <= np.mean([r.interval[0] < 2 < r.interval[1] for r in ratios]) <= 0.99
    means = np.array([[-1.0], [0], [1]])  # their SD equals the seeds'
    found = [estimate_settings_sd_ratio(means + rng.normal(size=(3, 10))) for _ in range(100)]
    assert 0.9 <= np.mean([r.interval[0] < 1 < r.interval[1] for r in found]) < 1
    assert found[0].p_value(found[0].interval[1]) == pytest.approx(0.05)


def test_from_interval_preserves_bounds():
    found = EffectEstimate.from_interval(2, (1.5, 4), alpha=0.05)
    assert [found.compute_p_above(1.5), found.compute_p_below(4)] == pytest.approx([0.05, 0.05])
    assert (
        found.compute_p_above(4)
        == EffectEstimate.from_interval(2, (1, np.inf), 0.05).compute_p_below(9)
        == 1
    )
    assert found.apply_affine(-1).interval == (-4, -1.5)
