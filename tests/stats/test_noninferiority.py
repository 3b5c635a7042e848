import numpy as np
import pytest
from scipy.stats import ttest_rel

from seedproof.stats import non_inferiority

OLD = np.array([1.38, 1.23, 1.22, 1.40, 0.73])
NOISE = np.array([0.1, -0.1, 0.05, -0.05, 0.0])


def test_interval_matches_scipy_paired_t():
    new = OLD + NOISE - 0.03
    result = non_inferiority(OLD, new, margin=0.2)
    assert result.interval == pytest.approx(tuple(ttest_rel(new, OLD).confidence_interval(0.96)))
    assert result.estimate == pytest.approx(-0.03)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (1 + NOISE, "pass"),
        (NOISE / 100 - 0.1, "pass"),  # Significantly worse, but within the margin.
        (NOISE - 0.15, "cannot tell"),  # Significantly worse, perhaps within the margin.
        (5 * NOISE - 0.3, "cannot tell"),  # Beyond the margin, perhaps by chance.
        (NOISE - 0.3, "regression"),
        (0 * NOISE - 0.3, "regression"),
    ],
)
def test_non_inferiority_returns_expected_verdict(change, verdict):
    result = non_inferiority(OLD, OLD + change, margin=0.2)
    assert result.verdict == verdict
    assert (result.seeds_needed is not None) == (verdict == "cannot tell")


@pytest.mark.parametrize("seeds", [1, 2, 5])
@pytest.mark.parametrize("noise", [0, 1e-5])
def test_identical_scores_always_pass(seeds, noise):
    result = non_inferiority(10 * OLD[:seeds], 10 * OLD[:seeds] - noise, margin=0.1)
    assert (result.verdict, result.identical) == ("pass", True)


def test_single_run_is_exact_only_if_deterministic():
    assert non_inferiority([1], [0.9], margin=0.2, deterministic=True).verdict == "pass"
    assert non_inferiority([1], [0.7], margin=0.2, deterministic=True).verdict == "regression"
    for score in (-5, 5):
        assert non_inferiority([1], [score], margin=0.2).seeds_needed == 10


def test_more_agents_require_more_evidence_and_seeds():
    new = OLD + 2 * NOISE - 0.25
    assert non_inferiority(OLD, new, margin=0.2).verdict == "regression"
    few, many = (non_inferiority(OLD, new, margin=0.2, agents=n) for n in (4, 40))
    assert few.verdict == many.verdict == "cannot tell"
    assert few.seeds_needed < many.seeds_needed


def test_seeds_needed_exceeds_current_count_at_any_scale():
    rng, advised = np.random.default_rng(0), 0
    for seeds in rng.integers(2, 200, 200):
        old, new = rng.normal([[1], [0.85]], 0.27, (2, seeds))
        plain, scaled = (non_inferiority(k * old, k * new, margin=k * 0.2) for k in (1, 1024))
        assert (plain.verdict, plain.seeds_needed) == (scaled.verdict, scaled.seeds_needed)
        if plain.seeds_needed:
            assert plain.seeds_needed > seeds
            advised += 1
    assert advised > 50


@pytest.mark.parametrize(
    ("new", "margin", "cause"),
    [(OLD[:4], 0.2, "pair up"), (OLD * np.nan, 0.2, "new holds nan"), (OLD, 0, "margin")],
)
def test_non_inferiority_rejects_invalid_input(new, margin, cause):
    with pytest.raises(ValueError, match=cause):
        non_inferiority(OLD, new, margin=margin)
