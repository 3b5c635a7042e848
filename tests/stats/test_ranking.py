from itertools import combinations

import numpy as np
import pytest
from scipy.stats import kendalltau

from seedproof import stats


def generate_candidates(rng, means, periods=40, seeds=(3, 5, 1, 4, 2)):
    return {
        f"c{i}": rng.normal(mean, 0.02, (count, periods))
        for i, (mean, count) in enumerate(zip(means, seeds, strict=True))
    }


def compute_scores(candidates, columns=slice(None)):
    return np.array(
        [stats.sharpe(runs[:, columns], periods_per_year=4).mean() for runs in candidates.values()]
    )


@pytest.mark.parametrize("seed", range(5))
def test_rank_statistics_match_definitions_with_ties(seed):
    rng = np.random.default_rng(seed)
    validation, test = (
        generate_candidates(rng, np.zeros(5)),
        generate_candidates(rng, np.zeros(5), 30),
    )
    validation["copy"], test["copy"] = validation["c1"], rng.normal(0, 0.02, (5, 30))
    v, y = compute_scores(validation), compute_scores(test)
    result = stats.rank_inversion(validation, dict(reversed(test.items())), periods_per_year=4)
    orders = [np.sign((v[i] - v[j]) * (y[i] - y[j])) for i, j in combinations(range(6), 2)]
    chosen = y[v == v.max()].mean()
    assert list(result.test.values()) == pytest.approx(y)
    assert result.tau.estimate == pytest.approx(kendalltau(v, y).statistic)
    assert result.inversion_share.estimate == (
        pytest.approx((orders.count(-1) + orders.count(0) / 2) / 15)
    )
    assert result.regret.estimate == pytest.approx(y.max() - chosen, abs=1e-9)
    assert result.gain.estimate == pytest.approx(chosen - y.mean(), abs=1e-9)
    assert sum(result.selection_frequency.values()) == pytest.approx(1)


def test_seeds_stay_paired_across_splits():
    same = generate_candidates(np.random.default_rng(0), np.zeros(5))
    result = stats.rank_inversion(same, same, periods_per_year=4)
    assert (result.tau.estimate, result.tau.interval) == (1, None)
    assert result.gain.interval[0] > 0
    assert max(result.selection_frequency.values()) < 1


def test_selection_frequency_matches_seed_bootstrap():
    noise = np.resize([0.01, -0.01], 20)
    same = {"seeded": noise + np.array([[0.0], [0.01]]), "fixed": noise + 0.007}
    result = stats.rank_inversion(same, same, periods_per_year=4, reps=20_000)
    assert result.selected == ("fixed",)
    assert result.selection_frequency["seeded"] == pytest.approx(0.25, abs=0.01)


def test_idle_and_ruined_candidates_give_defined_results():
    idle = {"a": np.zeros((2, 20)), "b": np.full((3, 20), 0.1)}
    result = stats.rank_inversion(idle, idle, periods_per_year=4)
    assert result.tau is None
    assert (result.inversion_share.estimate, result.regret.estimate) == (0.5, 0)
    assert result.selected == ("a", "b")
    assert stats.rank_inversion_null(idle, idle).p_value == 1
    ruined = idle | {"c": np.r_[-1.0, np.zeros(19)]}
    assert stats.rank_inversion(ruined, ruined, periods_per_year=4).tau.estimate == 1
    assert np.isfinite(stats.rank_inversion_null(ruined, ruined).null_tau)


def test_null_matches_exhaustive_permutations():
    rng = np.random.default_rng(0)
    validation, test = (
        generate_candidates(rng, np.zeros(5), 8),
        generate_candidates(rng, np.zeros(5), 10),
    )
    pooled = {name: np.hstack([validation[name], test[name]]) for name in test}
    taus, changes = [], []
    for blocks in combinations(range(9), 4):
        first = np.isin(np.arange(18) // 2, blocks)
        v, y = compute_scores(pooled, first), compute_scores(pooled, ~first)
        taus.append(kendalltau(v, y).statistic)
        changes.append(v.argmax() != y.argmax())
    result = stats.rank_inversion_null(validation, test, block=2, reps=20_000)
    assert result.tau == pytest.approx(taus[0])
    assert result.p_value == pytest.approx(np.mean(np.array(taus) <= taus[0] + 1e-9), abs=0.012)
    assert result.null_tau == pytest.approx(np.mean(taus), abs=0.012)
    assert result.winner_changes == pytest.approx(np.mean(changes), abs=0.012)


def test_null_rejects_reversal_but_not_stable_order():
    rng, means = np.random.default_rng(0), np.linspace(0, 0.07, 8)

    def window(drifts):
        return {str(i): rng.normal(drift, 0.02, (3, 200)) for i, drift in enumerate(drifts)}

    validation = window(means)
    assert stats.rank_inversion_null(validation, window(means[::-1])).p_value < 0.05
    assert stats.rank_inversion_null(validation, window(means)).p_value > 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": np.ones(40)}, "only one of"),
        ({"c0": np.ones((2, 40))}, "3 seeds on validation and 2 on test"),
        ({"c1": np.ones((5, 39))}, "39 periods"),
    ],
)
def test_mismatched_splits_are_rejected(change, message):
    validation = generate_candidates(np.random.default_rng(0), np.zeros(5))
    with pytest.raises(ValueError, match=message):
        stats.rank_inversion(validation, validation | change, periods_per_year=4)


def test_invalid_sizes_are_rejected():
    short = generate_candidates(np.random.default_rng(0), np.zeros(5), 7)
    with pytest.raises(ValueError, match="at least 8 periods"):
        stats.rank_inversion_null(short, short)
    for count in (1, 1_001):
        crowd = dict.fromkeys(map(str, range(count)), np.ones(20))
        with pytest.raises(ValueError, match="2 to 1,000 candidates"):
            stats.rank_inversion(crowd, crowd, periods_per_year=4)
