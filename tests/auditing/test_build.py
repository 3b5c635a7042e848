import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seedproof import stats
from seedproof.auditing import AuditSettings, build_audit
from seedproof.errors import InputError
from tests.auditing.samples import (
    BASELINE,
    EDGE_CASES,
    audit_returns,
    build_anomalous_returns,
    build_full_evidence,
    build_returns_table,
    generate_returns,
)

SETTINGS = AuditSettings(
    reps=200,
    risk_free=0.03,
    configurations_tried=50,
    regimes={
        "spring": {"start": "2021-03-01", "end": "2021-03-31"},
        "long ago": {"start": "1990-01-01", "end": "1990-12-31"},
    },
)


@pytest.fixture(scope="module")
def evidence():
    return build_full_evidence()


@pytest.fixture(scope="module")
def audit(evidence):
    return build_audit(evidence, SETTINGS)


def get_return_matrix(returns, agent, split="test"):
    rows = returns[(returns["agent"] == agent) & (returns["split"] == split)]
    return rows["return"].to_numpy().reshape(-1, rows["date"].nunique())


def compute_sharpe(returns):
    excess = returns - (1.03 ** (1 / 252) - 1)
    return 252**0.5 * excess.mean(-1) / excess.std(-1, ddof=1)


def index_by_agent(comparisons):
    return {entry["agent"]: entry for entry in comparisons}


def test_known_effects_give_expected_verdicts(audit):
    for key in ("comparisons", "mean_return_comparisons"):
        verdicts = {entry["agent"]: entry["verdict"] for entry in audit[key]}
        assert verdicts == {"good": "better", "bad": "worse", "rule": "inconclusive"}
    assert audit["omitted"] == []


def test_agents_follow_manifest_order(audit):
    assert list(audit["agents"]) == ["rule", "good", "bad", BASELINE]


def test_metrics_use_test_split(audit, evidence):
    returns = get_return_matrix(evidence.returns, "good")[7]
    run = audit["agents"]["good"]["runs"][7]
    assert audit["window"] == {"start": "2021-01-19", "end": "2022-03-14", "periods": 300}
    assert run["seed"] == 7
    assert run["sharpe"] == pytest.approx(compute_sharpe(returns))
    assert run["total_return"] == pytest.approx(np.prod(1 + returns) - 1)
    assert run["turnover"] == pytest.approx(0.05 * 252)
    before = get_return_matrix(evidence.returns, "good", "validation")[7]
    assert run["validation_sharpe"] == pytest.approx(compute_sharpe(before))
    assert audit["agents"][BASELINE]["runs"][0]["seed"] is None
    assert audit["agents"][BASELINE]["mean"]["turnover"] == pytest.approx(0.01 * 252)


def test_sections_use_same_run_scores(audit, evidence):
    gaps = compute_sharpe(get_return_matrix(evidence.returns, "good")) - compute_sharpe(
        get_return_matrix(evidence.returns, BASELINE)
    )
    ranked = audit["ranking"]["agents"]["test"]
    estimates = audit["rliable"]["agents"]["good"]
    assert estimates["scores"] == pytest.approx(gaps)
    assert estimates["iqm"]["estimate"] == pytest.approx(np.sort(gaps)[2:8].mean())
    assert estimates["optimality_gap"]["estimate"] == 0
    assert estimates["improvement"]["estimate"] == 1
    assert index_by_agent(audit["comparisons"])["good"]["estimate"] == pytest.approx(gaps.mean())
    assert ranked["good"] - ranked[BASELINE] == pytest.approx(gaps.mean())


def test_selection_counts_configurations_tried(audit):
    found = audit["selection"]
    assert set(found["superiority"]["superior"]) & {"good", "bad"} == {"good"}
    assert found["confidence_set"]["included"] == ["good"]
    assert [found["deflated"][name]["trials"] for name in ("good", "rule")] == [500, 50]
    best = max(audit["agents"]["good"]["runs"], key=lambda run: run["sharpe"])
    assert found["deflated"]["good"]["seed"] == best["seed"]


def test_diebold_mariano_signs_match_effects(audit):
    tests = audit["diebold_mariano"]
    assert (tests["agents"]["good"]["ahead"], tests["agents"]["bad"]["behind"]) == (10, 10)
    assert tests["matrix"]["good"][3] == pytest.approx(
        tests["agents"]["good"]["ensemble"]["statistic"]
    )


def test_attribution_recovers_known_effect(audit):
    found = audit["explanations"]["good"]
    low, high = found["on_baseline"]["alpha"]["interval"]
    assert low < 0.002 * 252 < high
    assert found["on_factors"]["betas"]["market"]["estimate"] == pytest.approx(1, abs=0.05)
    assert found["break_even"]["cost"] == pytest.approx(0.002 / 0.04, rel=0.15)
    assert {name: part["periods"] for name, part in found["regimes"].items()} == {"spring": 23}
    assert list(found["years"]) == ["2021", "2022"]


def test_inversion_null_uses_last_checkpoints(audit, evidence):
    chosen = build_audit(replace(evidence, final_returns=None), SETTINGS)["ranking"]
    assert audit["ranking"]["agents"] == chosen["agents"]
    assert audit["ranking"]["null"]["final_checkpoints"]
    assert not chosen["null"]["final_checkpoints"]
    assert audit["ranking"]["null"]["winner_changes"] > chosen["null"]["winner_changes"] == 0


def test_training_is_summarised_and_flagged(audit):
    assert audit["learning"]["good"]["mean"] == pytest.approx([4.5, 5, 5.5])
    flags = {run["seed"]: run["flags"] for run in audit["agents"]["good"]["runs"] if run["flags"]}
    assert flags == {0: ["untrained"], 3: ["diverged"]}


def test_row_order_does_not_change_audit():
    returns = build_returns_table(generate_returns(60, a=(3, 0)), validation=20)
    assert audit_returns(returns.sample(frac=1, random_state=0)) == audit_returns(returns)


def test_verdict_follows_adjusted_p_value():
    matrices = generate_returns(**{f"rule {i}": (1, 0) for i in range(6)})
    first = stats.compare(matrices["rule 0"], matrices[BASELINE], periods_per_year=252)
    # Move the first agent to just beyond its own interval.
    shift = (1.1 * (first.interval[1] - first.estimate) - first.estimate) * 0.01 / 252**0.5
    matrices["rule 0"] += shift
    comparisons = audit_returns(build_returns_table(matrices, deterministic=matrices))[
        "comparisons"
    ]
    entry = comparisons[0]
    assert entry["p_value"] < 0.05 < entry["p_adjusted"]
    assert entry["verdict"] == "inconclusive"
    expected = stats.holm([entry["p_value"] for entry in comparisons])
    assert [entry["p_adjusted"] for entry in comparisons] == pytest.approx(expected)


def test_seed_count_determines_provisional_verdict():
    audit = audit_returns(
        build_returns_table(generate_returns(one=(1, 0.002), three=(3, 0.002), ten=(10, 0.002)))
    )
    found = {c["agent"]: (c["verdict"], c["provisional"]) for c in audit["comparisons"]}
    assert found == {"one": (None, False), "three": ("better", True), "ten": ("better", False)}
    iqm = audit["rliable"]["agents"]["three"]["iqm"]
    assert iqm["method"] == "trimmed t"
    assert np.ptp(iqm["bootstrap_interval"]) < np.ptp(iqm["interval"])


def test_margin_allows_equivalence():
    returns = build_returns_table(generate_returns(rule=(1, 0)))
    assert audit_returns(returns, margin=1.5)["comparisons"][0]["verdict"] == "equivalent"


def test_short_split_has_metrics_and_lists_omissions():
    audit = audit_returns(EDGE_CASES["short"]().drop(columns="split"))
    assert [entry["verdict"] for entry in audit["comparisons"]] == [None, None]
    assert audit["agents"]["a"]["runs"][0]["sharpe"] is not None
    assert "SPA and StepM" in [entry["statistic"] for entry in audit["omitted"]]
    assert audit["ranking"]["agents"] is None


def test_anomalous_runs_are_flagged():
    agents = audit_returns(build_anomalous_returns())["agents"]
    flags = {name: [run["flags"] for run in agent["runs"]] for name, agent in agents.items()}
    assert flags["idle"] == [[], ["idle"], [], []]
    assert flags["ruined"] == [[], [], ["ruined"], []]
    assert flags["copies"] == [[], ["duplicate"], ["duplicate"], ["duplicate"]]
    assert agents["idle"]["runs"][1]["sharpe"] is None
    assert agents["ruined"]["runs"][2]["total_return"] == -1


def test_intraday_bars_keep_timestamps():
    window = audit_returns(EDGE_CASES["intraday"]())["window"]
    assert window["start"] == "2020-09-01T01:40:00-04:00"


def test_downsampling_keeps_max_drawdown_and_last_value():
    audit = audit_returns(build_returns_table(generate_returns(3000)))
    run, paths = audit["agents"][BASELINE]["runs"][0], audit["paths"]
    assert len(paths["dates"]) == 300
    assert min(paths["drawdown"][BASELINE]["median"]) == round(run["max_drawdown"], 6)
    assert paths["growth"][BASELINE]["median"][-1] == round(1 + run["total_return"], 6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_cases_give_strict_json(case):
    audit = audit_returns(EDGE_CASES[case]())
    assert json.loads(json.dumps(audit, allow_nan=False)) == audit


def replace_value(column, value):
    return lambda rows: rows.assign(**{column: rows[column].mask(rows.index == 45, value)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (replace_value("return", np.nan), r"row 46 \('a' seed 0, 2020-11-03.*no finite return"),
        (replace_value("split", "train"), "row 46 .* other than validation or test"),
        (replace_value("seed", pd.NA), "row 46 .* has no seed"),
        (lambda rows: rows.drop(index=45), "'a' seed 0 has no return on 2020-11-03"),
        (lambda rows: pd.concat([rows, rows[45:46]]), "row 181 .* repeats"),
        (lambda rows: rows.drop(columns="seed"), "no column named seed"),
        (lambda rows: rows.assign(date="soon"), "soon"),
        (lambda rows: rows.assign(split="validation"), "no row is in the test split"),
        (lambda rows: rows[:120], "'equal_weight' has no test returns; the agents are 'a'"),
        (lambda rows: rows[20:], "'a' has different seeds on validation"),
    ],
)
def test_invalid_returns_error_names_row(spoil, message):
    with pytest.raises(InputError, match=message):
        audit_returns(spoil(build_returns_table(generate_returns(60, a=(2, 0)), validation=20)))


def test_other_evidence_must_match_returns(evidence):
    short = build_audit(replace(evidence, factors=evidence.factors[:-1]), SETTINGS)
    assert short["explanations"]["good"]["on_factors"] is None
    assert [e["reason"] for e in short["omitted"]] == ["factor 'market' has no value on 2022-03-14"]
    with pytest.raises(InputError, match="final returns: their dates or seeds"):
        build_audit(replace(evidence, final_returns=evidence.final_returns[400:]), SETTINGS)
