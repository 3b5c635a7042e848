import pytest

from benchmarks.gate_rates import Case, generate_cases, measure_rates, sample_normal_scores
from seedproof.stats import noninferiority

FIVE_SEEDS = Case("Normal", sample_normal_scores, margin=0.1)


def test_gate_keeps_bounds_where_naive_rule_blocks_28_percent():
    rates = measure_rates(FIVE_SEEDS, 3000)
    assert rates.naive == pytest.approx(27.9, abs=2.5)
    assert not rates.violates_bounds()


def test_six_agents_do_not_inflate_false_regressions():
    rates = measure_rates(FIVE_SEEDS._replace(agents=6), 600)
    assert rates.false_regression <= 5
    assert rates.advised_pass >= 80


@pytest.mark.parametrize(("name", "value"), [("ALPHA", 0.1), ("POWER", 0.5)])
def test_miscalibrated_gate_violates_bounds(monkeypatch, name, value):
    monkeypatch.setattr(noninferiority, name, value)
    assert measure_rates(FIVE_SEEDS, 500).violates_bounds()


def test_bounds_hold_on_real_skewed_scores(repository):
    scores = repository.parent / "shared/data/scores/halfcheetah_sac_td3.csv"
    if not scores.exists():
        pytest.skip("the 192-run HalfCheetah scores are not here")
    hardest = next(case for case in generate_cases(scores) if case.label.startswith("SAC"))
    assert not measure_rates(hardest, 2000).violates_bounds()
