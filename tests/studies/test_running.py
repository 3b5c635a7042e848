"""Complete studies on synthetic prices, with minimal training budgets."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedproof
from seedproof import InputError, stats
from seedproof.cli import app
from seedproof.pipeline import main_job, training
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.reports import verdict_lines
from seedproof.reports.audit_file import read_audit
from seedproof.studies import experiment_runner, run_directories, running
from seedproof.studies.experiment_runner import ExperimentRunner

STUDY = {
    "seeds": 2,
    "variants": {"free": {"set": {"trading.cost": 0}}},
    "sweeps": {"k": {"vary": {"agents.topk_ppo.k": [2, 3, 4]}}},
}


@pytest.fixture
def params(tmp_path, prices):
    prices.to_csv(tmp_path / "prices.csv")
    agent = {"steps": 40, "k": 3, "rebalance": "week", "checkpoints": 2, "episodes": 2}
    return {
        "data": {"root": str(tmp_path), "prices": "prices.csv"},
        "seeds": 4,
        "block": 2,
        "agents": {"topk_ppo": agent, "ewma_crp": {}},
        "audit": {"reps": 100},
        "study": STUDY,
    }


@pytest.fixture
def run_traced_study(tmp_path, monkeypatch):
    """Return a function that runs a study without reports and lists the calls that it made."""
    calls = []

    def record_calls(module, name, function=None):
        function = function or getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or function(*a, **k))

    record_calls(experiment_runner, "load_market")
    record_calls(training, "train_block")
    record_calls(running, "record_validation_selection")
    record_calls(run_directories, "evaluate_run")
    for module in (run_directories, running):
        record_calls(module, "write_report", lambda *arguments, **options: None)

    def run_study(params):
        calls.clear()
        return seedproof.study(params, tmp_path / "out", workers=1), list(calls)

    return run_study


def read_returns(directory, agent, split="test"):
    table = pd.read_csv(directory / "returns.csv").query("agent == @agent and split == @split")
    return table.fillna({"seed": 0}).pivot(index="seed", columns="date", values="return").to_numpy()


def test_study_selects_before_testing_and_reuses_results(run_traced_study, params, tmp_path):
    audit, calls = run_traced_study(params)
    # Two blocks for the headline, and one each without costs and for K of 2 and 4.
    assert calls[:7] == ["load_market", *["train_block"] * 5, "record_validation_selection"]
    assert set(calls[7:]) == {"evaluate_run", "write_report"}
    runs = {name: tmp_path / "out" / "runs" / name for name in audit["runs"]}
    rows = {row["address"]: row for row in audit["variants"]}
    assert rows["k-3/topk_ppo"]["same_as"] == "headline/topk_ppo"
    assert rows["k-2/ewma_crp"]["same_as"] == "headline/ewma_crp"
    assert audit["configurations"] == {"tried": 6, "trials": 0}
    for name, seeds in (("headline", 4), ("k-2", 2)):
        assert read_audit(runs[name])["selection"]["deflated"]["topk_ppo"]["trials"] == 6 * seeds

    # The winner, and the Holm family, recomputed from the tables. Lower costs do not compete.
    candidates = {name: runs[name] for name in ("headline", "k-2", "k-4")}
    scores = {
        name: stats.sharpe(
            read_returns(directory, "topk_ppo", "validation"), periods_per_year=252
        ).mean()
        for name, directory in candidates.items()
    }
    (contest,) = audit["validation"]["contests"]
    assert {c["run"]: c["validation_sharpe"] for c in contest["candidates"]} == pytest.approx(
        scores
    )
    assert contest["winner"] == max(scores, key=scores.get)
    family = [("free", "topk_ppo"), ("free", "ewma_crp"), ("k-2", "topk_ppo"), ("k-4", "topk_ppo")]
    expected = stats.adjust(
        [
            stats.compare(
                read_returns(runs[name], agent),
                read_returns(runs["headline"], agent),
                periods_per_year=252,
            )
            for name, agent in family
        ]
    )
    comparisons = {
        a: row["against_reference"] for a, row in rows.items() if row["against_reference"]
    }
    assert list(comparisons) == ["/".join(pair) for pair in family]
    for actual, reference in zip(comparisons.values(), expected, strict=True):
        assert (*actual["interval"], actual["p_adjusted"]) == pytest.approx(
            (*reference.interval, reference.p_adjusted)
        )
    (sweep,) = audit["sweeps"]
    assert {p["value"]: p["validation"]["mean"] for p in sweep["points"]} == pytest.approx(
        dict(zip((3, 2, 4), scores.values(), strict=True))
    )
    assert all(sweep[part] for part in ("ranking", "null", "variance"))

    assert run_traced_study(params) == (audit, ["load_market", "record_validation_selection"])
    (runs["k-2"] / "returns.csv").write_text("damaged")
    with pytest.raises(seedproof.InputError, match="would be overwritten, and it has changed"):
        run_traced_study(params)
    (tmp_path / "out/runs/k-2/returns.csv").unlink()
    assert run_traced_study(params) == (audit, ["load_market", "record_validation_selection"]), (
        "the staging directory was kept"
    )
    (tmp_path / "out/runs/k-2/returns.csv").unlink()
    assert run_traced_study(params) == (
        audit,
        ["load_market", "record_validation_selection", "evaluate_run", "write_report"],
    )


def test_trial_history_and_earlier_selections_persist(run_traced_study, params, tmp_path):
    def build_params(k):
        variant = {"v": {"set": {"agents.topk_ppo.k": k}}}
        return params | {"seeds": 2, "study": {"agents": ["topk_ppo"], "variants": variant}}

    first, _ = run_traced_study(build_params(2))
    trial = load_settings(
        build_params(2), {"agents.topk_ppo.k": 5, "first_seed": 1000}, ["topk_ppo"]
    )
    score = ExperimentRunner(tmp_path / "out", 1).train_and_score({"trial": trial})["trial"][
        "topk_ppo"
    ]
    assert score.seeds == [1000, 1001]
    second, calls = run_traced_study(build_params(4))
    assert (calls.count("train_block"), calls.count("evaluate_run")) == (1, 1)
    assert second["configurations"] == {"tried": 5, "trials": 1}
    assert second["headlines"]["headline"]["selection"]["configurations"] == 5
    (earlier,), (original,) = second["validation"]["earlier"], first["validation"]["contests"]
    assert earlier["candidates"] == original["candidates"]


def test_sweep_with_identical_results_is_audited(run_traced_study, params):
    """Tied candidates have undefined rank statistics, which the audit must accept."""
    params["agents"].pop("ewma_crp")
    params["agents"]["topk_ppo"]["learning_rate"] = 1e-12
    sweeps = {"rate": {"vary": {"agents.topk_ppo.learning_rate": [2e-12]}}}
    audit, _ = run_traced_study(params | {"seeds": 2, "study": {"sweeps": sweeps}})
    (sweep,) = audit["sweeps"]
    assert sweep["points"][0]["test"] == sweep["points"][1]["test"]
    assert sweep["ranking"]["tau"] is None


def test_validation_scores_ignore_test_data(params, prices, tmp_path):
    def compute_scores(directory_name):
        runs = {"a": load_settings(params, {"seeds": 2, "split.retrain": 30})}
        return ExperimentRunner(tmp_path / directory_name, 1).train_and_score(runs, trial=False)

    before = compute_scores("before")
    prices.iloc[345:] *= np.random.default_rng(0).uniform(0.9, 1.1, prices.iloc[345:].shape)
    prices.to_csv(tmp_path / "prices.csv")
    assert compute_scores("after") == before


def test_invalid_variant_fails_before_writing_output(run_traced_study, params, tmp_path):
    invalid_study = {
        "variants": {"a": {}, "z": {"set": {"trading.impact": 1, "trading.capital": 1e6}}}
    }
    with pytest.raises(InputError, match=r"study\.variants\.z: trading\.impact=1 needs volumes"):
        run_traced_study(params | {"study": invalid_study})
    assert not (tmp_path / "out").exists()


def test_first_seed_is_respected_and_external_agent_trial_is_scored(
    run_traced_study, params, tmp_path, repository
):
    external_agent = {"use": "momentum:Momentum", "folder": str(repository / "examples")}
    params |= {
        "seeds": 3,
        "first_seed": 7,
        "agents": {"own": external_agent, "random_topk": {"k": 2}},
    }
    score = ExperimentRunner(tmp_path / "out", 1).train_and_score({"trial": load_settings(params)})[
        "trial"
    ]["own"]
    agents = run_traced_study(params | {"study": {}})[0]["headlines"]["headline"]["agents"]
    assert [entry["seed"] for entry in agents["random_topk"]["runs"]] == [7, 8, 9]
    assert score.mean == pytest.approx(agents["own"]["mean"]["validation_sharpe"])


def test_claims_reference_variants_and_are_stored_with_run(
    run_traced_study, params, tmp_path, monkeypatch
):
    check = {"kind": "beats", "method": "free/ewma_crp", "against": "ewma_crp", "metric": "sharpe"}
    table = {"methods": {"A": {"sharpe": "1.5"}}, "rerun": False}
    paper = {"title": "T", "tables": {"T": table}, "claims": {"c": {"text": "A.", "rerun": check}}}
    (claims := tmp_path / "claims.yaml").write_text(json.dumps(paper))
    params |= {"agents": {"ewma_crp": {}}, "audit": {"reps": 100, "claims": str(claims)}}
    audit, _ = run_traced_study(params | {"study": {"variants": STUDY["variants"]}})
    assert audit["reproduced"]["claims"]["c"]["tested"]
    assert "The paper's claims: 1 " in "".join(verdict_lines(audit))

    monkeypatch.setattr(main_job, "write_report", lambda *arguments: None)
    run_audit = seedproof.run(params, tmp_path / "alone", workers=1)
    assert not run_audit["reproduced"]["claims"]["c"]["tested"]
    assert str(tmp_path) not in json.dumps(run_audit)
    claims.unlink()
    assert seedproof.replay(tmp_path / "alone", workers=1).verdict == "identical"


@pytest.mark.slow
def test_dvc_retrains_and_reports_only_changed_entry(params, tmp_path, monkeypatch, capsys):
    params["agents"].pop("ewma_crp")
    params["study"] = {"sweeps": {"k": {"vary": {"agents.topk_ppo.k": [2]}, "about": "<b>K</b>"}}}
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_text(json.dumps(params))
    app(["stage", "plan"], standalone_mode=False)
    Path("dvc.yaml").write_text(capsys.readouterr().out)
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text(
        "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
    )
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SEEDPROOF_WORKERS": "1",
        "DVC_SITE_CACHE_DIR": str(tmp_path / ".dvc" / "site"),
    }

    def run_dvc_repro():
        command = [sys.executable, "-m", "dvc", "repro"]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return [
            line.split("'")[1] for line in process.stdout.splitlines() if "Running stage" in line
        ]

    assert run_dvc_repro() == ["entries", "headline", "sweeps@k", "study"]
    Path("params.yaml").write_text(json.dumps(params).replace("[2]", "[4]"))
    assert run_dvc_repro() == ["entries", "sweeps@k", "study"]

    page = Path("results/report.html").read_text()
    assert "&lt;b&gt;K&lt;/b&gt;" in page
    assert "Validation against test in k" in page
    assert 'href="runs/k-4/report.html"' in page
    app(["verdicts", "results"], standalone_mode=False)
    assert "Of 2 configurations of topk_ppo, validation data picks" in capsys.readouterr().out
    assert seedproof.replay("results/runs/k-4", workers=1).verdict == "identical"
    with pytest.raises(InputError, match="this is a study"):
        seedproof.replay("results")
