"""The algorithms for large seed counts match their direct implementations."""

import numpy as np
import pytest

from seedproof import stats
from seedproof.stats import profiles
from seedproof.stats.resampling import collect_tail_draws, make_percentile_estimate


@pytest.mark.parametrize("confidence", [0.1, 0.95, 0.999])
@pytest.mark.parametrize("reps", [1, 7, 1_000])
def test_tail_draws_give_interval_of_all_draws(reps, confidence):
    draws = np.random.default_rng(0).normal(size=(3, reps))
    chunks = np.array_split(draws, min(reps, 40), axis=1)
    for row, kept in zip(draws, collect_tail_draws(chunks, reps, confidence), strict=True):
        assert make_percentile_estimate(0, kept, confidence) == make_percentile_estimate(
            0, row, confidence
        )


def test_cumulative_profile_matches_pairwise_profile(monkeypatch):
    scores = {"a": np.random.default_rng(0).integers(40, size=(250, 2)) / 10}
    levels = np.arange(-1, 41) / 10
    found = stats.performance_profiles(scores, levels, reps=200)
    monkeypatch.setattr(profiles, "_MAX_MATRIX_RUNS", 250)
    assert found == stats.performance_profiles(scores, levels, reps=200)


def test_signed_zeros_count_as_duplicates():
    assert stats.Runs.from_returns(np.array([[0.0, 0.1], [0.1, 0.0], [-0.0, 0.1]])).copies == (2,)
