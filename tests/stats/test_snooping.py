import numpy as np
import pytest

from seedproof import stats

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MARKET, *NOISE = np.random.default_rng(0).normal(0, 0.01, (4, 200))
FIELD = {
    "good": MARKET + NOISE[0] / 10 + 0.001,
    "noisy": MARKET + (NOISE[1] - NOISE[1].mean()) * 5 + 0.0005,
    "bad": MARKET + NOISE[2] - 0.005,
}


def run_spa(candidates, baseline=MARKET):
    return stats.superior_predictive_ability(candidates, baseline, reps=200)


def test_spa_finds_low_variance_winner_beside_noisy_candidate():
    result = run_spa(FIELD)
    assert result.superior == ("good",)
    assert result.p_value == 1 / 201


def test_higher_returns_are_better():
    result = run_spa({"bad": FIELD["bad"]})
    assert result.superior == ()
    assert result.p_value == 1


def test_duplicate_candidates_do_not_change_result():
    weak = {name: FIELD[name] for name in ("noisy", "bad")}
    result = run_spa(weak | {"same": np.tile(MARKET, (3, 1)), "again": weak["noisy"]})
    assert result.p_value == run_spa(weak).p_value == pytest.approx(0.45, abs=0.1)
    assert (result.untested, result.duplicates) == (("same",), {"again": "noisy"})
    assert run_spa(FIELD | {"again": FIELD["good"]}).superior == ("good", "again")
    assert run_spa({"same": MARKET, "shifted": MARKET + 0.01}).p_value is None


def test_stepm_finds_all_superior_candidates():
    t = np.arange(40)
    losses = {"a": -5 + 10 * (-1) ** (t // 2), "b": -0.1 + 0.1 * (-1) ** t}
    assert run_spa({k: -loss for k, loss in losses.items()}, np.zeros(40)).superior == ("a", "b")


def test_confidence_set_keeps_indistinguishable_candidates():
    extra = {"again": FIELD["good"], "dearer": FIELD["good"] - 1e-5}
    result = stats.model_confidence_set(FIELD | extra, reps=200)
    assert result.included == ("good", "noisy", "again")
    assert result.p_values["good"] == result.p_values["again"] == 1
    assert result.duplicates == {"again": "good"}


def test_constant_and_ruined_candidates_give_defined_results():
    flat = {"a": np.zeros(30), "b": np.zeros(30)}
    assert stats.model_confidence_set(flat).included == ("a", "b")
    ruined = flat | {"ruined": np.r_[np.zeros(10), -1, np.zeros(19)]}
    assert all(0 < p <= 1 for p in stats.model_confidence_set(ruined, reps=200).p_values.values())
    assert run_spa(ruined, np.zeros(30)).superior == ()


def test_snooping_tests_reject_invalid_input():
    with pytest.raises(ValueError, match="at least 20 periods"):
        run_spa({"a": MARKET[:19]}, MARKET[:19])
    with pytest.raises(ValueError, match="baseline has 199 periods"):
        run_spa(FIELD, MARKET[1:])
    with pytest.raises(ValueError, match="at most 100"):
        stats.model_confidence_set(dict.fromkeys(map(str, range(101)), MARKET))


def test_unnamed_candidates_are_rejected():
    with pytest.raises(ValueError, match="candidates must map names to returns"):
        stats.superior_predictive_ability(np.array(NOISE), MARKET)
