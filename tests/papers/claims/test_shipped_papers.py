"""The findings on the two shipped claims files."""

from pathlib import Path

import pytest
from pytest import approx

from seedproof.papers.claims import claims

ROOT = Path(__file__).parents[3]
TOP_K = ROOT / "studies/top-k-ppo/claims.yaml"
BENCHMARKS = ROOT.parent / "shared/data/benchmarks_daily.parquet"


@pytest.fixture(scope="module")
def top_k_review():
    return claims(TOP_K)


@pytest.fixture(scope="module")
def ppo_her_review():
    return claims(ROOT / "studies/ppo-her/claims.yaml")


@pytest.fixture(scope="module")
def priced_review():
    if not BENCHMARKS.exists():
        pytest.skip("the benchmarks' prices are not distributed with the project")
    return claims(TOP_K, prices=BENCHMARKS)


def get_finding(review, check, subject=""):
    (finding,) = (f for f in review["findings"] if f["check"] == check and subject in f["subject"])
    return finding


def test_top_k_mean_is_correct_and_sd_is_population_sd(top_k_review):
    mean, sd = get_finding(top_k_review, "mean"), get_finding(top_k_review, "sd")
    assert mean["status"] == "consistent"
    assert (mean["values"]["mean"], mean["values"]["iqm"]) == approx((1.192, 1.277), abs=5e-4)
    assert mean["values"]["interval"] == approx([0.86, 1.53], abs=5e-3)
    assert sd["status"] == "note" and "uses the population SD" in sd["text"]
    assert sd["values"]["sample_sd"] == approx(0.271, abs=5e-4)


def test_top_k_win_is_inconclusive(top_k_review):
    claim = top_k_review["claims"]["beats-equal-weight"]
    seeds, paths = (claim["comparisons"][0][key] for key in ("over_seeds", "over_paths"))
    rows = {row["correlation"]: row for row in paths["by_correlation"]}
    assert claim["status"] == "inconclusive"
    assert (seeds["p_value"], seeds["wilcoxon"], seeds["above"]) == approx(
        (0.035, 0.125, 4), abs=5e-4
    )
    errors = [rows[correlation]["path_se"] for correlation in (0.8, 0.9, 0.95, 0.98)]
    assert errors == approx([0.32, 0.23, 0.17, 0.12], abs=5e-3)
    assert rows[0.9]["half_width"] == approx([0.59, 0.68], abs=5e-3)
    assert round(rows[0.9]["years_needed"]) == 14
    assert 0.95 < paths["correlation_needed"] < 0.98
    assert claim["comparisons"][0]["agents"] == ["topk_ppo", "equal_weight"]


def test_top_k_match_is_inconclusive(top_k_review):
    claim = top_k_review["claims"]["matches-cap-weight"]
    seeds = claim["comparisons"][0]["over_seeds"]
    assert claim["status"] == "inconclusive"
    assert [seeds["p_value"], *seeds["interval"]] == approx([0.54, -0.25, 0.42], abs=5e-3)


def test_top_k_drawdown_sd_is_bounded_by_one_seed(top_k_review):
    assert get_finding(top_k_review, "bound")["values"]["least_sd"] == approx(0.073, abs=5e-4)
    tests = [each["over_seeds"] for each in top_k_review["claims"]["drawdown-edge"]["comparisons"]]
    assert [test["p_value"] for test in tests] == approx([0.40, 0.30], abs=5e-3)
    assert all(test["at_least"] for test in tests)


def test_top_k_implied_volatilities_are_consistent(top_k_review):
    for method, volatility in {"Equal": 0.200, "Cap": 0.163, "PPO": 0.156}.items():
        finding = get_finding(top_k_review, "volatility", method)
        assert finding["status"] == "consistent"
        assert finding["values"]["implied_volatility"] == approx(volatility, abs=5e-4)


def test_top_k_range_compared_with_sd_is_doubtful(top_k_review):
    finding = get_finding(top_k_review, "spread")
    assert (finding["status"], finding["values"]["range"]) == ("doubtful", approx([0.67, 1.18]))


def test_top_k_benchmarks_do_not_match_window(priced_review):
    cap, equal = (
        get_finding(priced_review, "benchmark", "Cap"),
        get_finding(priced_review, "benchmark", "Equal"),
    )
    assert cap["status"] == equal["status"] == "doubtful"
    assert "+96.4%" in cap["text"] and "+65.2%" in equal["text"]
    assert "worst quarter alone, \N{MINUS SIGN}26.7%" in equal["text"]


def test_top_k_shifted_window_matches_printed_return(priced_review):
    finding = get_finding(priced_review, "nearby_window")["values"]
    assert (finding["series"], finding["window"]) == ("SP500_PRICE", ["2020-04-01", "2024-12-31"])
    figures = [finding["measured"][-1][key] for key in ("total_return", "max_drawdown")]
    assert figures == approx([1.276, -0.248], abs=5e-4)
    assert finding["measured"][-1]["sharpe"] == approx(1.17, abs=5e-3)


def test_ppo_her_minimum_gain_conflicts_with_table(ppo_her_review):
    finding = get_finding(ppo_her_review, "gain_at_least")
    changes = finding["values"]["changes"]
    assert (finding["status"], finding["values"]["failed"], len(changes)) == ("conflict", 6, 15)
    over_ppo = [row["value"] for row in changes if row["against"] == "PPO"]
    assert over_ppo == approx([0.089, 0.085, 0.139], abs=5e-4)
    assert "18.6% is the gain against DDPG (Table 1, bull)" in finding["text"]


def test_ppo_her_bull_and_march_2020_windows_are_training_data(ppo_her_review):
    split = get_finding(ppo_her_review, "split")["values"]
    assert (split["train"][1][:7], split["test"][0][:7]) == ("2021-04", "2022-08")
    for subject in ("bull", "march-2020"):
        finding = get_finding(ppo_her_review, "window", subject)
        assert (finding["status"], finding["values"]["train"]) == ("doubtful", 1)
    assert (
        "1.72, equals the figure in Table 1, bull" in get_finding(ppo_her_review, "repeat")["text"]
    )


def test_ppo_her_ablations_and_speedup_are_consistent(ppo_her_review):
    for key in ("without-her", "without-timesformer", "without-changepoint", "sample-efficiency"):
        assert ppo_her_review["claims"][key]["status"] == "consistent"


def test_ppo_her_differences_are_below_standard_errors(ppo_her_review):
    tests = ppo_her_review["claims"]["beats-ppo-and-tqc"]["comparisons"]
    assert [test["gap"] for test in tests] == approx([0.14, 0.07, 0.16])
    errors = [test["over_paths"]["by_correlation"][2]["path_se"] for test in tests]
    assert errors == approx([0.26, 0.32, 0.32], abs=5e-3)
    assert get_finding(ppo_her_review, "evidence", "Seeds")["status"] == "unchecked"


def test_ppo_her_entropy_and_repeated_values_are_reported(ppo_her_review):
    assert get_finding(ppo_her_review, "entropy")["status"] == "conflict"
    assert get_finding(ppo_her_review, "entropy")["values"]["maximum"] == approx(-25.2, abs=0.05)
    assert (
        get_finding(ppo_her_review, "same")["status"]
        == get_finding(ppo_her_review, "equal")["status"]
        == "doubtful"
    )
    assert "1.12 for w/o HER (Table 2), 1.58 for PPO" in get_finding(ppo_her_review, "same")["text"]
    assert "TQC is in no table" in get_finding(ppo_her_review, "evidence", "tqc")["text"]
