"""dvc.yaml, in a copy of the project with tiny budgets."""

import ast
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from seedproof import InputError
from seedproof.cli import app
from seedproof.parsing.yaml_input import read_yaml
from seedproof.project_template.project import render_dvc_pipeline, render_study_pipeline
from seedproof.replays import replay
from seedproof.storage.atomic import write_atomically
from seedproof.storage.checksums import read_checksums, write_checksums
from seedproof.storage.staging import publish_run

PARAMS = """
data: {root: data, prices: prices.csv}
split: {}
trading: {cost: 0.001}
seeds: 2
first_seed: 0
block: 2
device: cpu
agents: {ppo: {steps: 500}, topk_ppo: {steps: 500}}
audit: {reps: 200}
"""
AFTER_TRAINING = ["evaluate", "stats", "report", "seal"]


@pytest.fixture
def dvc(repository, tmp_path, prices):
    ignore = shutil.ignore_patterns("cache", "tmp", "config.local", "__pycache__")
    for directory in ("seedproof", ".dvc"):
        shutil.copytree(repository / directory, tmp_path / directory, ignore=ignore)
    for file in ("dvc.yaml", ".dvcignore", ".gitignore", "constraints.txt"):
        shutil.copy(repository / file, tmp_path)
    (tmp_path / "params.yaml").write_text(PARAMS)
    (tmp_path / "data").mkdir()
    prices.to_csv(tmp_path / "data" / "prices.csv")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path),
        "SEEDPROOF_WORKERS": "1",
        "DVC_SITE_CACHE_DIR": str(tmp_path / ".dvc" / "tmp" / "site"),
    }

    def run_dvc(*arguments, status=0):
        command = [sys.executable, "-m", "dvc", *arguments]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == status, process.stderr
        return process.stdout + process.stderr

    return run_dvc


def list_executed_stages(output):
    return re.findall(r"^Running stage '(.+)'", output, re.MULTILINE)


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_dvc_yaml_matches_the_template(repository):
    assert (repository / "dvc.yaml").read_text() == render_dvc_pipeline(checkout=True)


def test_study_pipelines_match_the_template(repository):
    for name in ("ppo-her", "top-k-ppo"):
        path = repository / "studies" / name / "dvc.yaml"
        kinds = [kind for kind, stage in read_yaml(path)["stages"].items() if "foreach" in stage]
        assert path.read_text() == render_study_pipeline(kinds)


def trace_executed_files(command, repository):
    """The files whose functions a command calls, and those that they take names from."""
    called = set()
    sys.setprofile(lambda frame, *_: called.add((frame.f_code.co_filename, frame.f_code.co_name)))
    try:
        app(command.split()[1:], standalone_mode=False)
    finally:
        sys.setprofile(None)
    files = {
        Path(file) for file, _ in called if Path(file).is_relative_to(repository / "seedproof")
    }
    sources = [file for file in files if file.suffix == ".py"]
    # These two hold every stage, so each stage uses only some of their imports.
    for file in [
        file for file in sources if file.name != "main_job.py" and file.parent.name != "cli"
    ]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("seedproof."):
                files.add(Path(importlib.util.find_spec(node.module).origin))
    return {file.relative_to(repository) for file in files}


def test_each_stage_depends_on_the_code_it_runs(dvc, repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEEDPROOF_WORKERS", "1")
    replace_text(tmp_path / "params.yaml", ", topk_ppo: {steps: 500}", "")
    for module in (
        "pipeline.main_job",
        "reports.document",
        "reports.output",
    ):  # Importing a file is not running it.
        importlib.import_module(f"seedproof.{module}")
    for name, stage in read_yaml(repository / "dvc.yaml")["stages"].items():
        stage = stage.get("do", stage)
        files = trace_executed_files(stage["cmd"].replace("${key}", "ppo"), repository)
        assert Path("seedproof/cli/stage.py") in files
        unlisted = [file for file in files if not any(map(file.is_relative_to, stage["deps"]))]
        if name != "train":  # tests/pipeline/test_provenance.py covers its dependencies.
            assert (name, unlisted) == (name, [])
    assert replay("results", workers=1).verdict == "identical"


def test_train_stage_rejects_an_untracked_external_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").touch()
    Path("params.yaml").write_text("agents: {mine: {use: 'mine:Agent'}}")
    with pytest.raises(InputError, match="seedproof init"):
        app(["stage", "train", "mine"], standalone_mode=False)


@pytest.mark.slow
def test_repro_runs_everything_once_then_only_what_changed(dvc, tmp_path):
    first = ["data", "check", "train@ppo", "train@topk_ppo", *AFTER_TRAINING]
    assert list_executed_stages(dvc("repro")) == first
    assert list_executed_stages(dvc("repro")) == []
    assert replay(tmp_path / "results", workers=1).verdict == "identical"
    assert "sharpe.topk_ppo" in dvc("metrics", "show", "--md")
    plots = json.loads(dvc("plots", "show", "--json"))
    assert not plots.get("errors")
    assert [bool(each[0]["content"]["data"]["values"]) for each in plots["data"].values()] == [
        True
    ] * 3

    replace_text(tmp_path / "params.yaml", "{ppo: {steps: 500}", "{ppo: {steps: 500, clip: 0.01}")
    assert list_executed_stages(dvc("repro")) == ["train@ppo", *AFTER_TRAINING]


@pytest.mark.slow
def test_edited_code_and_prices_rerun_the_stages_that_use_them(dvc, tmp_path, prices):
    dvc("repro")
    returns = tmp_path / "results" / "returns.csv"
    before = returns.read_bytes()
    replace_text(
        tmp_path / "seedproof" / "harness" / "features" / "observations.py",
        "MAX_Z_SCORE = 4.0",
        "MAX_Z_SCORE = 1.0",
    )
    assert "train@ppo" in list_executed_stages(dvc("repro"))
    assert returns.read_bytes() != before

    with (tmp_path / "seedproof" / "reports" / "verdicts.py").open("a") as file:
        file.write("# edited\n")
    assert list_executed_stages(dvc("repro")) == ["report"]

    with (tmp_path / "seedproof" / "parsing" / "table_files.py").open("a") as file:
        file.write("# edited\n")
    stages = list_executed_stages(dvc("repro"))
    assert stages[0] == "data" and not any(stage.startswith("train") for stage in stages)

    before = returns.read_bytes()
    prices.iloc[-1] *= 1.1
    prices.to_csv(tmp_path / "data" / "prices.csv")
    dvc("repro")
    assert returns.read_bytes() != before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("topk_ppo: {steps", "topk_ppo: {stpes", "unknown parameter 'agents.topk_ppo.stpes'"),
        ("prices.csv", "../prices.csv", "lies outside data.root"),
    ],
)
def test_invalid_settings_fail_the_first_stage(dvc, tmp_path, old, new, cause):
    replace_text(tmp_path / "params.yaml", old, new)
    output = dvc("repro", status=255)
    assert cause in output
    assert list_executed_stages(output) == ["data"]


PUSHED = {"curves.csv", "metrics.json", "params.resolved.yaml", "sharpe.csv", "learning.csv"}


def test_no_pipeline_deletes_results_or_pushes_market_data(repository, tmp_path):
    (tmp_path / "dvc.yaml").write_text(render_dvc_pipeline())
    (tmp_path / "study.yaml").write_text(render_study_pipeline(["variants"]))
    for file in (
        *repository.glob("studies/*/dvc.yaml"),
        repository / "dvc.yaml",
        *tmp_path.iterdir(),
    ):
        for stage in read_yaml(file)["stages"].values():
            for output in stage.get("do", stage)["outs"]:
                [(path, flags)] = ({output: {}} if isinstance(output, str) else output).items()
                if path.startswith("results/") and not path.startswith("results/scores/"):
                    assert flags == {"persist": True, "cache": False}, (file, path)
                # The checkout trains only built-in agents, whose checkpoints are networks.
                is_network = file.parent == repository and "checkpoints" in path
                if flags.get("cache", True) and flags.get("push", True) and not is_network:
                    assert Path(path).name in PUSHED, (file, path)


def write_checksummed_run(directory, text):
    names = ["audit.json", "metrics.json", "report.tex", "figures/growth.svg"]
    for name in names:
        write_atomically(directory / name, text)
    write_checksums(directory, names)


def test_publishing_replaces_results_that_stages_wrote_in_place(tmp_path):
    work_directory, results = tmp_path / "work", tmp_path / "results"
    write_checksummed_run(work_directory, "new")
    write_checksummed_run(results, "old")
    (results / "figures/sketch.svg").write_text("user")
    publish_run(work_directory, results)
    figures = {file.name: file.read_text() for file in (results / "figures").iterdir()}
    assert figures == {"growth.svg": "new", "sketch.svg": "user"}

    (results / "report.tex").write_text("edited")
    with pytest.raises(InputError, match=r"report\.tex would be overwritten"):
        publish_run(work_directory, results)


READING_AGENT = """
class Agent:
    rebalance, seeded = "year", False
    def fit(self, task, seed):
        self.asset = task.market.assets[int(open("index.txt").read())]
    def weights(self, past):
        return {self.asset: 1}
"""


@pytest.mark.slow
def test_repro_tracks_input_files_and_keeps_results_after_a_failure(dvc, tmp_path):
    (tmp_path / "dvc.yaml").write_text(render_dvc_pipeline())
    replace_text(
        tmp_path / "params.yaml",
        "ppo: {steps: 500}, topk_ppo: {steps: 500}",
        "own: {use: 'own:Agent'}",
    )
    (tmp_path / "own.py").write_text(READING_AGENT)
    (tmp_path / "index.txt").write_text("5")
    dvc("repro")
    assert list_executed_stages(dvc("repro")) == ["code"]
    results = tmp_path / "results"
    notes = [results / name / "notes.txt" for name in (".", "figures", "plots", "checkpoints/own")]
    for file in notes:
        file.write_text("user")
    before = {name: (results / name).read_bytes() for name in read_checksums(results)}

    (tmp_path / "index.txt").write_text("not a number")
    dvc("repro", status=255)
    assert before == {name: (results / name).read_bytes() for name in before}

    (tmp_path / "index.txt").write_text("6")
    dvc("repro")
    assert (results / "returns.csv").read_bytes() != before["returns.csv"]
    assert [file.read_text() for file in notes] == ["user"] * 4

    dvc("remote", "add", "-d", "local", str(tmp_path / "remote"))
    dvc("push")
    remote = {
        file.read_bytes() for file in (tmp_path / "remote/files").rglob("*") if file.is_file()
    }
    pushed = {Path(name).name for name in before if (results / name).read_bytes() in remote}
    assert pushed == PUSHED


@pytest.mark.slow
def test_aggregate_stage_keeps_the_markets_and_a_users_file(tmp_path, monkeypatch, prices):
    monkeypatch.chdir(tmp_path)
    write_atomically(Path("data/prices.csv"), prices.to_csv())
    write_atomically(notes := Path("results/figures/notes.txt"), "user")
    market = {"data": {"root": "data", "prices": "prices.csv"}}
    params = {"seeds": 2, "agents": ["random_topk"], "audit": {"reps": 200}}
    Path("params.yaml").write_text(json.dumps(params | {"markets": {"a": market, "b": market}}))
    for arguments in ("market a --workers 1", "market b --workers 1", "aggregate", "aggregate"):
        app(["stage", *arguments.split()], standalone_mode=False)
    assert notes.read_text() == "user"
    assert replay("results", workers=1).verdict == "identical"
