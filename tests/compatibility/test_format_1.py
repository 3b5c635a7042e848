"""Everything that seedproof 0.1.0 stored still opens. make_format_1.py describes the archive.

These tests use only the command line and stored files, so no refactoring needs to edit them.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

RUN_DIRECTORIES = [
    "run",
    "markets/markets/first",
    "markets/markets/second",
    "study/runs/headline",
    "study/runs/tuned",
]
LEARNERS = {"topk_ppo", "ppo_her", "ppo", "ddpg", "sac", "garch_drl", "tilt"}


@pytest.fixture(scope="module")
def extracted_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture(autouse=True)
def _copy_archive(extracted_directory, tmp_path, monkeypatch):
    shutil.copytree(extracted_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def list_sharpes(directory):
    agents = read_json(f"{directory}/audit.json")["agents"]
    return {(name, run["seed"]): run["sharpe"] for name in agents for run in agents[name]["runs"]}


def run_successfully(cli, *arguments):
    status, output, errors = cli(*arguments)
    assert status == 0, output + errors
    return output


@pytest.mark.parametrize(
    ("directory", "names"),
    [("run", LEARNERS), ("markets", {"ppo"}), ("study", {"ppo", "tilt"}), ("audit", {"mix"})],
)
def test_verdicts_and_report_name_every_agent(cli, directory, names):
    output = run_successfully(cli, "verdicts", directory)
    run_successfully(cli, "report", directory, "--out", "new")
    pages = [Path("new", name).read_text("utf-8") for name in ("report.html", "report.md")]
    assert all(name in text.replace("\\_", "_") for name in names for text in (output, *pages))
    assert len(list(Path("new/figures").iterdir())) >= len(
        list(Path(directory, "figures").iterdir())
    )


def test_user_templates_render(cli):
    run_successfully(cli, "report", "run", "--templates", "templates", "--out", "committee")
    end_date = read_json("run/audit.json")["window"]["end"]
    for name in ("report.html", "report.tex", "report.md"):
        text = (
            Path("committee", name).read_text("utf-8").replace("\\mbox{-}", "-").replace("\\", "")
        )
        assert "Model risk committee" in text and f"Tested until {end_date}" in text


@pytest.mark.parametrize(
    ("directory", "baseline"),
    [("run", "equal_weight"), ("study/runs/tuned", "equal_weight"), ("audit", "market")],
)
def test_audit_gives_the_stored_sharpe_ratios(cli, directory, baseline):
    run_successfully(cli, "audit", directory, "--baseline", baseline, "--out", "new")
    assert list_sharpes("new") == pytest.approx(list_sharpes(directory), abs=1e-9)


@pytest.mark.parametrize("directory", RUN_DIRECTORIES)
def test_gate_passes_a_stored_run_against_itself(cli, directory):
    run_successfully(cli, "gate", directory, "--save", "new.json")
    assert "pass" in run_successfully(cli, "gate", "new.json", directory).lower()


def test_gate_reads_the_stored_baseline_and_may_replace_it(cli):
    output = run_successfully(cli, "gate", "baseline.json", "run")
    assert all(name in output for name in LEARNERS)
    run_successfully(cli, "gate", "run", "--save", "baseline.json")


@pytest.mark.parametrize("directory", ["run", "markets", "study/runs/headline", "study/runs/tuned"])
def test_replay_reproduces_the_stored_returns(cli, directory):
    output = run_successfully(cli, "replay", directory, "--workers", 1)
    assert "stored policies" in output


def test_replay_shows_the_corrected_verdict_beside_the_stored_one(cli):
    """Half market and half bills was "better" only because the risk-free rate was taken as 0."""
    assert read_json("audit/audit.json")["comparisons"][0]["verdict"] == "better"
    output = run_successfully(cli, "replay", "audit")
    assert "stored better (+0.24 to +0.30), now inconclusive" in output


@pytest.mark.parametrize("directory", ["run", "audit"])
def test_replay_finds_an_edited_return(cli, directory):
    table = pd.read_csv(f"{directory}/returns.csv", dtype="str")
    table.loc[table.index[-1], "return"] = "0.05"
    table.to_csv(f"{directory}/returns.csv", index=False)
    status, output, _ = cli("replay", directory, "--workers", 1)
    assert status == 1 and "first divergence in audit.json" in output


@pytest.mark.parametrize("directory", ["run", "markets"])
def test_run_into_the_stored_directory(cli, directory):
    user_file = Path(directory, "figures", "mine.txt")
    user_file.write_text("mine")
    options = ["--params", f"{directory}.yaml", "--out", directory, "--workers", 1]
    run_successfully(cli, "run", *options)
    assert user_file.read_text() == "mine"
    assert "bit-identical" in run_successfully(cli, "replay", directory, "--workers", 1)
    if directory == "run":
        status, output, errors = cli("gate", "baseline.json", "run", "--margin", 100)
        assert status == 0, output + errors


def test_study_into_the_stored_directory_counts_each_trial_once(cli):
    stored = read_json("study/configurations.json")["content"]
    run_successfully(cli, "study", "study.yaml", "--out", "study", "--workers", 1)
    assert len(read_json("study/configurations.json")["content"]) == len(stored)
    assert read_json("study/audit.json")["configurations"] == {"tried": 5, "trials": 3}


def test_audit_into_the_stored_directory(cli):
    stored = list_sharpes("audit")
    files = ["data/mix_seed*.csv", "data/market.csv"]
    run_successfully(cli, "audit", *files, "--baseline", "market", "--out", "audit")
    assert list_sharpes("audit") == pytest.approx(stored, abs=1e-9)
