import json
from dataclasses import asdict, astuple
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedproof import stats

compare = partial(stats.compare, periods_per_year=252)
MARKET = np.random.default_rng(0).normal(0.0004, 0.01, 500)


def generate_agent(edge, seeds=10, seed=1):
    """Seeds whose daily return exceeds the market's by exactly `edge`, on average over them."""
    rng = np.random.default_rng(seed)
    active = rng.normal(0, 0.002, 500) + rng.normal(0, 0.001, (seeds, 500))
    return MARKET + active - active.mean() + edge


def test_compare_returns_expected_verdict():
    assert compare(generate_agent(0.001), MARKET).verdict == "better"
    assert compare(generate_agent(-0.001), MARKET).verdict == "worse"
    assert compare(generate_agent(0), MARKET).verdict == "inconclusive"
    assert compare(generate_agent(0), MARKET, margin=0.6).verdict == "equivalent"
    assert compare(generate_agent(0.001), MARKET, margin=0.6).verdict == "better"


def test_equivalence_requires_90_percent_interval_inside_margin():
    reach = max(np.abs(compare(generate_agent(0.00005), MARKET, alpha=0.1).interval))
    assert (
        compare(generate_agent(0.00005), MARKET, margin=1.001 * reach, risk_free=0).verdict
        == "equivalent"
    )
    assert compare(generate_agent(0.00005), MARKET, margin=0.999 * reach).verdict == "inconclusive"


def test_compare_is_antisymmetric():
    a, b = generate_agent(0.0002), generate_agent(0, 4, seed=2)
    forward, back = compare(a, b), compare(b, a)
    assert back.interval == pytest.approx((-forward.interval[1], -forward.interval[0]))
    assert back.p_value == pytest.approx(forward.p_value)


def test_sharpe_comparison_ignores_leverage_and_seed_order():
    a = generate_agent(0.0002)
    assert compare(2 * a[::-1], MARKET).interval == pytest.approx(compare(a, MARKET).interval)


def test_estimate_equals_metric_difference():
    a, rates = generate_agent(0.0002), {"periods_per_year": 252, "risk_free": 0.03}
    gap = stats.sharpe(a, **rates).mean() - stats.sharpe(MARKET, **rates)
    assert compare(a, MARKET, risk_free=0.03).estimate == pytest.approx(gap)
    assert compare(a, MARKET, statistic="mean").estimate == pytest.approx(252 * 0.0002)


def test_variance_shares_identify_noise_source():
    rng = np.random.default_rng(3)
    shapes = {"path": 500, "seed": (30, 1), "interaction": (30, 500)}
    for source, shape in shapes.items():
        a = MARKET + rng.normal(0, 0.002, shape) + rng.normal(0, 0.0001, (30, 500))
        shares = compare(a, MARKET, statistic="mean").shares
        assert getattr(shares, source) > 0.6
        assert sum(astuple(shares)) == pytest.approx(1)


def test_verdict_is_provisional_below_ten_seeds():
    assert compare(generate_agent(0, 9), MARKET).provisional
    assert compare(generate_agent(0), generate_agent(0, 9, seed=2)).provisional
    assert not compare(generate_agent(0), MARKET).provisional
    assert not compare(generate_agent(0, 1), MARKET).provisional


def test_single_stochastic_run_has_no_verdict():
    result = compare(generate_agent(0.001, 1), MARKET, stochastic=(True, False))
    assert (result.verdict, result.interval, result.p_value) == (None, None, None)
    assert "One run" in result.withheld
    assert result.time_interval[0] > 0
    assert compare(generate_agent(0.001, 1), MARKET).verdict == "better"


def test_short_series_has_estimate_but_no_verdict():
    result = compare(generate_agent(0.01)[:, :19], MARKET[:19])
    assert result.estimate > 0
    assert (result.verdict, result.interval) == (None, None)
    assert "20 periods" in result.withheld
    assert compare(generate_agent(0.01)[:, :20], MARKET[:20]).verdict == "better"


@pytest.mark.parametrize("risk_free", [0, 0.05])
def test_idle_seeds_score_zero_and_are_flagged(risk_free):
    a = generate_agent(0.001)
    a[[2, 5]] = 0
    result = compare(a, MARKET, risk_free=risk_free)
    scores = stats.sharpe([*a, MARKET], periods_per_year=252, risk_free=risk_free)
    assert result.estimate == pytest.approx(np.nansum(scores[:-1]) / 10 - scores[-1])
    assert result.runs[0].idle == (2, 5)
    assert "2 of the agent's 10 runs never varied" in result.notes[0]
    assert not result.provisional


@pytest.mark.parametrize(
    ("a", "b"), [(MARKET, MARKET), (2 * MARKET, MARKET), (np.zeros((3, 30)), np.full(30, 0.1))]
)
def test_identical_sides_are_inconclusive(a, b):
    result = compare(a, b, margin=0.1)
    assert (result.estimate, result.p_value, result.interval) == (0, 1, None)
    assert result.verdict == "inconclusive"


def test_constant_difference_has_no_verdict():
    result = compare(MARKET + 0.001, MARKET, statistic="mean")
    assert (result.verdict, result.interval) == (None, None)
    assert "never varies" in result.withheld


def test_duplicate_runs_do_not_narrow_interval():
    a = generate_agent(0.0002, 3)
    copied = compare(np.tile(a, (4, 1)), MARKET)
    assert copied.interval == pytest.approx(compare(a, MARKET).interval)
    assert copied.provisional
    assert copied.runs[0].copies == tuple(range(3, 12))


def test_ruined_side_can_lose_but_not_win():
    a = generate_agent(0.02)
    a[0, -1] = -1
    assert compare(a, MARKET).p_value < 0.05
    for result in compare(a, MARKET), compare(MARKET, a):
        assert result.verdict is None
        assert "lost everything" in result.withheld
    assert compare(a - 0.04, MARKET).verdict == "worse"


def test_narrow_win_has_regime_note():
    half = np.ptp(compare(generate_agent(0, seed=2), MARKET, statistic="mean").interval) / 2 / 252
    narrow, clear = (
        compare(generate_agent(k * half, seed=2), MARKET, statistic="mean") for k in (1.02, 2)
    )
    assert narrow.verdict == clear.verdict == "better"
    assert "regime" in narrow.notes[0]
    assert not clear.notes


def test_adjust_changes_verdicts_and_skips_untested():
    half = np.ptp(compare(generate_agent(0), MARKET, statistic="mean").interval) / 2 / 252
    family = [compare(generate_agent(k * half), MARKET, statistic="mean") for k in (1.02, 0.1, 4)]
    short = compare(MARKET[:9], -MARKET[:9])
    untested, *adjusted = stats.adjust([short, *family])
    assert untested is short
    assert [c.verdict for c in family] == ["better", "inconclusive", "better"]
    assert [c.verdict for c in adjusted] == ["inconclusive", "inconclusive", "better"]
    assert [c.p_adjusted for c in adjusted] == list(stats.holm([c.p_value for c in family]))
    assert adjusted[0].plan.detectable_effect > family[0].plan.detectable_effect
    assert stats.adjust([]) == []


def test_adjust_corrects_equivalence():
    margin = 1.01 * max(np.abs(compare(generate_agent(0), MARKET, alpha=0.1).interval))
    family = [compare(generate_agent(0), MARKET, margin=margin)] * 3
    assert family[0].verdict == "equivalent"
    assert stats.adjust(family)[0].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        (np.where(np.arange(500) == 7, np.nan, MARKET), {}, r"nan .*\[0, 7\]"),
        (MARKET[1:], {}, "499 periods and b 500"),
        (np.zeros((2, 2, 500)), {}, "seeds, periods"),
        (MARKET, {"statistic": "sortino"}, "statistic"),
        (MARKET, {"guard": "none"}, "guard"),
        (MARKET, {"alpha": 5}, "alpha"),
        (MARKET, {"margin": 0}, "margin"),
        (MARKET, {"risk_free": -1}, "risk_free"),
        (MARKET, {"periods_per_year": 0}, "periods_per_year"),
    ],
)
def test_compare_rejects_invalid_input(a, options, message):
    with pytest.raises(ValueError, match=message):
        compare(a, MARKET, **options)


@st.composite
def draw_degenerate_sides(draw):
    periods = draw(st.sampled_from([3, 19, 20, 45]))
    spike = np.eye(periods)[draw(st.integers(0, periods - 1))]
    market = MARKET[:periods]
    rows = [0 * market, 0 * market + 0.1, market, 1e-9 * market, market + 0.01, -spike, spike / 50]
    side = st.lists(st.sampled_from(range(len(rows))), min_size=1, max_size=4)
    return [np.array(rows)[draw(side)] for _ in "ab"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(draw_degenerate_sides(), st.sampled_from(["sharpe", "mean"]), st.sampled_from([None, 0.5]))
def test_compare_handles_degenerate_runs(sides, statistic, margin):
    (result,) = stats.adjust([compare(*sides, statistic=statistic, margin=margin)])
    json.dumps(asdict(result), allow_nan=False, default=float)
    assert (result.verdict is None) == (result.withheld is not None)
    for interval in result.interval, result.seed_interval, result.time_interval:
        assert interval is None or interval[0] < interval[1]
    assert result.interval or result.verdict in (None, "inconclusive")


def test_duplicated_stochastic_run_has_no_verdict():
    result = compare(np.tile(generate_agent(0.001, 1), (10, 1)), MARKET, stochastic=(True, False))
    assert (result.verdict, result.interval) == (None, None)
    assert "copies of one" in result.withheld
    same = compare(np.tile(MARKET, (10, 1)), MARKET, stochastic=(True, False))
    assert same.verdict == "inconclusive"


def test_risk_free_seeds_are_idle_and_not_duplicates():
    a, bills = generate_agent(0), np.linspace(0, 2e-4, 500)
    a[:3], a[3] = bills, 0
    result = compare(a, MARKET, risk_free=bills)
    assert (result.runs[0].idle, result.runs[0].copies) == ((0, 1, 2, 3), ())
    assert not result.provisional
