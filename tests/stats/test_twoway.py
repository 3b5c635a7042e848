from dataclasses import replace

import numpy as np
import pytest
from scipy import stats as peer

from seedproof.stats import compare
from seedproof.stats.jackknife import JackknifeSample, count_cosine_terms
from seedproof.stats.twoway import TwoWayTest

GUARDS = ("fixed", "adaptive", "cautious")


def generate_runs(seed, seeds, periods=60):
    rng = np.random.default_rng(seed)
    shared, lasting = rng.normal(0.01, 0.03, periods), rng.normal(0, 0.004, (seeds, 1))
    return shared + lasting + 0.01 * rng.standard_t(4, (seeds, periods))


def compute_reference_half_width(a, b, score):
    """The fixed test by the definitions, one run, period and cosine at a time."""
    periods = a.shape[1]
    terms = int(0.7 * periods ** (2 / 3))

    def cosines(run):
        without = np.array([score(np.delete(run, t)) for t in range(periods)])
        influence = -(periods - 1) * (without - without.mean())
        waves = [
            np.cos(np.pi * j * (np.arange(periods) + 0.5) / periods) for j in range(1, terms + 1)
        ]
        return [np.sqrt(2 / periods) * wave @ influence for wave in waves]

    loads = [np.array([cosines(run) for run in side]) for side in (a, b)]
    time = np.mean((loads[0].mean(0) - loads[1].mean(0)) ** 2) / periods
    seed = shared = spread = 0
    for side, load in zip((a, b), loads, strict=True):
        if len(side) > 1:
            v = np.var([score(run) for run in side], ddof=1) / len(side)
            seed, spread = seed + v, spread + v**2 / (len(side) - 1)
            shared += load.var(0, ddof=1).mean() / (len(side) * periods)
    t, s = peer.t.ppf(0.975, [terms, seed**2 / spread if seed else np.inf]) ** 2
    return np.sqrt(max(t * time, s * seed, t * time + s * seed - max(t, s) * shared))


@pytest.mark.parametrize("guard", GUARDS)
def test_two_way_test_matches_golden_values(guard):
    t, s = np.arange(20), np.arange(1, 6)[:, None]
    b = 0.02 + 0.08 * np.sin(1.7 * t)
    a = b + 0.004 * s + 0.02 * np.cos(0.9 * t) + 0.02 * np.sin(s * t + s)
    result = compare(a, b, periods_per_year=4, guard=guard)
    assert result.estimate == pytest.approx(0.311223, abs=5e-7)
    assert np.ptp(result.interval) / 2 == pytest.approx(0.550456, abs=5e-7)
    assert result.p_value == pytest.approx(0.202849, abs=5e-7)
    variances = (
        result.test.time_variance,
        result.test.seed_variance,
        result.test.interaction_variance,
    )
    assert variances == pytest.approx((0.0363848, 0.0096422, 0.0015247), abs=5e-8)
    assert (result.verdict, result.provisional) == ("inconclusive", True)


@pytest.mark.parametrize("seeds", [(1, 1), (4, 1), (1, 3), (12, 5)])
@pytest.mark.parametrize(
    ("statistic", "score"),
    [("sharpe", lambda r: 12**0.5 * r.mean() / r.std(ddof=1)), ("mean", lambda r: 12 * r.mean())],
)
def test_half_width_matches_reference_loop(seeds, statistic, score):
    a, b = generate_runs(0, seeds[0]), generate_runs(1, seeds[1])
    result = compare(a, b, periods_per_year=12, statistic=statistic, guard="fixed")
    gap = np.mean([score(run) for run in a]) - np.mean([score(run) for run in b])
    half = compute_reference_half_width(a, b, score)
    assert result.interval == pytest.approx((gap - half, gap + half))


def test_seed_interval_matches_welch():
    a, b = generate_runs(0, 12), generate_runs(1, 4)
    welch = peer.ttest_ind(12 * a.mean(1), 12 * b.mean(1), equal_var=False).confidence_interval()
    assert compare(a, b, periods_per_year=12, statistic="mean").seed_interval == pytest.approx(
        welch
    )


def test_cosine_term_count_matches_rule():
    assert [count_cosine_terms(t) for t in (20, 60, 250, 1000, 1250)] == [5, 10, 27, 70, 81]


def test_leading_axes_are_separate_comparisons():
    a, b = (np.stack([generate_runs(k + i, 11) for i in range(4)]) for k in (0, 9))
    batch = TwoWayTest.from_samples(
        JackknifeSample.from_excess_returns(a, "sharpe", 12),
        JackknifeSample.from_excess_returns(b, "sharpe", 12),
        "adaptive",
    )
    singly = [compare(x, y, periods_per_year=12).interval[1] for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(batch.estimate + batch.compute_half_width(0.05), singly)


@pytest.mark.parametrize("seed", range(25))
def test_intervals_nest_and_match_p_value(seed):
    a, b = (
        generate_runs(seed, 2 + seed, 20 + 9 * seed),
        generate_runs(seed + 100, 1 + seed % 3, 20 + 9 * seed),
    )
    result = compare(a, b, periods_per_year=12)
    test = result.test
    one_way = max(test.compute_seed_half_width(0.05), test.compute_time_half_width(0.05))
    widths = [one_way, *(replace(test, guard=guard).compute_half_width(0.05) for guard in GUARDS)]
    assert np.all(np.diff(widths) >= -1e-12)
    assert test.compute_half_width(result.p_value) == pytest.approx(abs(result.estimate))


def test_visible_regime_widens_default_interval():
    b = generate_runs(0, 1, 500)
    noise = np.random.default_rng(1).normal(0, 0.01, 500)
    a = b + noise + np.repeat([0.003, -0.003], 250)
    widths = [np.ptp(compare(a, b, periods_per_year=12, guard=g).interval) for g in GUARDS[:2]]
    assert widths[1] > 1.5 * widths[0]


@pytest.mark.parametrize(("seeds", "df"), [(3, 2), (5, 4), (8, 4), (10, 4.5), (31, 15)])
def test_default_guard_halves_seed_degrees_of_freedom(seeds, df):
    b = generate_runs(0, 1)
    offsets = np.linspace(-0.01, 0.02, seeds)
    result = compare(b + offsets[:, None], b, periods_per_year=1, statistic="mean")
    assert result.interval == pytest.approx(peer.t.interval(0.95, df, 0.005, peer.sem(offsets)))
