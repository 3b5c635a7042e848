"""The top-K study on synthetic WRDS exports, with only its data section changed."""

import shutil

import pytest
from ruamel.yaml import YAML

from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.plan import StudyPlan
from seedproof.studies.running import run_study

MONTHLY_EXPORTS = [
    *("crsp.msf_v2", "crsp.stkdelists", "crsp.stksecurityinfohist", "crsp.dsp500list_v2"),
    *("crsp.dsp500_v2", "crsp.ccmxpf_lnkhist", "comp.fundq", "comp.co_hgic"),
    *("wrdsapps.ibcrsphist", "ibes.statsumu_epsus", "ibes.actu_epsus"),
]


@pytest.fixture
def params(repository, import_tables, long_database, tmp_path):
    import_tables(**{name: long_database[name] for name in MONTHLY_EXPORTS})
    yaml, study = YAML(), repository / "studies/top-k-ppo"
    content = yaml.load(study / "params.yaml")
    content["data"] = {"root": "out", **yaml.load(tmp_path / "out/params.yaml")["data"]}
    yaml.dump(content, tmp_path / "params.yaml")
    shutil.copy(study / "claims.yaml", tmp_path)
    return tmp_path / "params.yaml"


@pytest.mark.slow
def test_study_runs_and_measures_every_claim(params, tmp_path, monkeypatch):
    # Drawing thirty reports would take longer than all the rest. The study's own is still drawn.
    monkeypatch.setattr("seedproof.studies.run_directories.write_report", lambda *_, **__: None)
    budget = {"agents.topk_ppo.steps": 1, "agents.topk_ppo.samples": 2, "audit.reps": 100}
    budget |= {"seeds": 3, "study.seeds": 3, "block": 3, "study.control.runs": ["headline"]}
    audit = run_study(StudyPlan(params, budget), ExperimentRunner(tmp_path / "results", 1))
    claims = (audit["reproduced"]["claims"] | audit["reproduced"]["questions"]).values()
    assert all(claim["tested"] for claim in claims)
    assert [part["missing"] for claim in claims for part in claim["parts"] if part["missing"]] == []
    assert "Claimed against reproduced" in (tmp_path / "results/report.html").read_text()
    assert "earnings surprise" in str(audit["headlines"]["headline"]["agents"]["topk_ppo"]["notes"])
