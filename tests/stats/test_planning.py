import numpy as np
import pytest

from seedproof.stats.jackknife import JackknifeSample, count_cosine_terms
from seedproof.stats.planning import compute_detectable_effect, plan_sample_size, project_variances
from seedproof.stats.twoway import SeedVariance, TwoWayTest

PERIODS = 1260


def build_design(path, seed, interaction, seeds=10):
    """The variances to expect, given one run's, over five daily years."""
    arm = SeedVariance(np.float64((seed + interaction) / seeds), interaction / seeds, seeds)
    time = np.float64(path + arm.interaction)
    return TwoWayTest(np.float64(0), time, time, count_cosine_terms(PERIODS), (arm,), "adaptive")


def test_detectable_effect_converges_to_2_8_standard_errors():
    one = np.float64(1)
    test = TwoWayTest(one, one, one, 10**6, (), "adaptive")
    assert compute_detectable_effect(test, 0.05) == pytest.approx(2.8016, abs=1e-3)


def test_required_seeds_and_years_are_minimal():
    test = build_design(0.01, 0.03, 0.03)
    result = plan_sample_size(test, 0.33, PERIODS, 252, 0.05)
    seeds, periods = result.seeds_needed, round(result.years_needed * 252)

    def effect(*size):
        return compute_detectable_effect(project_variances(test, PERIODS, *size), 0.05)

    assert effect(PERIODS, seeds) <= 0.33 < effect(PERIODS, seeds - 1)
    assert effect(periods) <= 0.33 < effect(periods - 1)
    assert f"about {seeds} seeds or" in result.advice


@pytest.mark.parametrize(
    ("variances", "target", "helps", "advice"),
    [
        ((0.1, 0.001, 0.001), 0.3, (False, True), "more seeds cannot help"),
        ((0.001, 0.5, 0.001), 0.3, (True, False), "a longer test alone cannot help"),
        ((0.1, 0.5, 0.001), 0.3, (False, False), "of data together"),
        ((0.1, 0.5, 0.001), 0.0, (False, False), "neither can 1,000 years"),
    ],
)
def test_advice_names_insufficient_remedy(variances, target, helps, advice):
    result = plan_sample_size(build_design(*variances), target, PERIODS, 252, 0.05)
    assert (result.seeds_needed is not None, result.years_needed is not None) == helps
    assert advice in result.advice


def test_sufficient_design_needs_no_more_data():
    result = plan_sample_size(build_design(0.01, 0.01, 0.01), 1, PERIODS, 252, 0.05)
    assert (result.seeds_needed, result.years_needed) == (10, 5)


def test_projected_design_has_stated_power():
    rng = np.random.default_rng(0)

    def simulate(replications, seeds, periods, gap):
        shapes = {(1, periods): 1, (seeds, 1): 0.2, (seeds, periods): 2}
        a = gap + sum(rng.normal(0, sd, (replications, *shape)) for shape, sd in shapes.items())
        return TwoWayTest.from_samples(
            JackknifeSample.from_excess_returns(a, "mean", 1),
            JackknifeSample.from_excess_returns(0 * a[:, :1], "mean", 1),
            "adaptive",
        )

    pilot = simulate(2000, 5, 40, 0)
    arm = SeedVariance(pilot.seed_variance.mean(), pilot.interaction_variance.mean(), 5)
    typical = TwoWayTest(
        0,
        pilot.time_variance.mean(),
        pilot.low_frequency_variance.mean(),
        pilot.term_count,
        (arm,),
        "adaptive",
    )
    larger = simulate(
        2000, 15, 120, compute_detectable_effect(project_variances(typical, 40, 120, 15), 0.05)
    )
    assert np.mean(larger.estimate > larger.compute_half_width(0.05)) == pytest.approx(
        0.8, abs=0.04
    )
