"""Run the code blocks of each page in order, in an empty directory and with small budgets."""

import contextlib
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import seedproof
from seedproof.agents import AGENTS
from seedproof.harness.synthetic import make_synthetic_market
from tests.docs.pages import PAGES, PARSE_ONLY_COMMANDS, extract_blocks, is_runnable
from tests.sources.conftest import make_database

LEARNERS = [name for name, agent in AGENTS.items() if agent.kind == "learner"]
LEARNER_PATTERN = re.compile(rf"\b({'|'.join(LEARNERS)})\b")
SMALL_BUDGET = ["--set", "agents.*.steps=600"]
slow = pytest.mark.slow


class PageRunner:
    """Run a page's blocks, with seedproof's commands in this process."""

    def __init__(self, command, capsys, monkeypatch):
        self.command, self.capsys, self.monkeypatch = command, capsys, monkeypatch
        self.outputs = {}
        self.namespace = {}
        self.background_processes = []
        self.replacements = {}

    def run_page(self, page, *, shell=True):
        for block in extract_blocks(page):
            if block.file_name:
                Path(block.file_name).parent.mkdir(exist_ok=True)
                Path(block.file_name).write_text(block.text, "utf-8")
            elif block.language == "python" and is_runnable(block):
                exec(block.text, self.namespace)
            elif shell:
                for line in block.split_commands():
                    if not line.startswith(tuple(PARSE_ONLY_COMMANDS)):
                        self.outputs[line] = self.run_command(line)

    def run_command(self, line):
        for old, new in self.replacements.items():
            line = line.replace(old, new)
        command_line, _, output_path = line.partition(" > ")
        self.capsys.readouterr()
        match words := shlex.split(command_line, comments=True):
            case ["seedproof", *arguments]:
                status = self.command(*arguments, *select_budget(arguments))
                output, errors = self.capsys.readouterr()
                assert status == (1 if line.endswith("# exits 1") else 0), (line, output, errors)
                if output_path:
                    Path(output_path).write_text(output, "utf-8")
                return output
            case ["cd", directory]:
                self.monkeypatch.chdir(directory)
            case ["mkdir", directory]:
                Path(directory).mkdir(exist_ok=True)
            case [*program, "&"]:
                self.background_processes.append(psutil.Popen(program))
            case _:
                if words[0] == "dvc":
                    reduce_dvc_budget()
                return subprocess.check_output(words, text=True)
        return ""

    def get_output(self, prefix):
        return next(output for line, output in self.outputs.items() if line.startswith(prefix))

    def stop_background_processes(self):
        for process in reversed(self.background_processes):
            for member in [process, *process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def select_budget(arguments):
    """Return `SMALL_BUDGET` for a command that trains a learner, otherwise no options."""
    files = [Path(name).read_text("utf-8") for name in arguments[1:] if is_yaml_file(name)]
    trains = arguments[0] in {"run", "study"}
    return SMALL_BUDGET if trains and LEARNER_PATTERN.search(" ".join(arguments + files)) else []


def is_yaml_file(name):
    return name.endswith(".yaml") and Path(name).exists()


def reduce_dvc_budget():
    path = Path("params.yaml")
    text = path.read_text().replace("ppo: {}", "ppo: {steps: 500}")
    path.write_text(re.sub(r"seeds: (10|5)\b", "seeds: 2", text))


def run_without_torch(line):
    """Run a seedproof command in a new process, and assert that it does not import torch."""
    program = [sys.executable, "-X", "importtime", "-m", *shlex.split(line)]
    result = subprocess.run(program, capture_output=True, text=True, check=True)
    assert not re.search(r"\| +torch$", result.stderr, re.MULTILINE)
    return result.stdout


@pytest.fixture
def runner(command, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("SEEDPROOF_WORKERS", "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    page_runner = PageRunner(command, capsys, monkeypatch)
    yield page_runner
    page_runner.stop_background_processes()


@pytest.fixture
def closes(tmp_path):
    """Write prices.csv, and return its table."""
    market = make_synthetic_market(0, assets=5, days=400)
    names = ["A", "B", "C", "D", "SPY"]
    table = pd.DataFrame(100 * np.cumprod(1 + market.returns, 0), market.dates, names)
    table.rename_axis("date").to_csv(tmp_path / "prices.csv")
    return table.rename_axis("date")


def test_every_page_with_runnable_blocks_has_a_test():
    sources = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    runnable = [page for page in PAGES if any(map(is_runnable, extract_blocks(page)))]
    assert [page for page in runnable if f'"{page}"' not in sources] == []


def test_readme_audits_result_files(runner, closes):
    for column, name in {"A": "ppo_seed0", "B": "ppo_seed1", "SPY": "spy"}.items():
        closes[column].rename("account_value").to_csv(f"{name}.csv")
    runner.run_page("README.md")
    assert Path("audit/report.html").exists()


@slow
def test_tutorial_compares_a_custom_agent_with_ppo(runner):
    runner.run_page("docs/tutorial.md")
    agents = set(pd.read_csv("results/returns.csv")["agent"])
    assert agents == {"LowRisk", "ppo", "buy_and_hold", "equal_weight"}


@slow
def test_run_guide_renders_the_custom_template(runner, closes):
    runner.run_page("docs/how-to/run.md")
    assert "Model risk committee" in Path("committee/report.html").read_text("utf-8")
    (latex,) = (b.text for b in extract_blocks("docs/how-to/run.md") if b.language == "latex")
    assert all(list(Path().glob(f"{stem}.*")) for stem in re.findall(r"{(results/.*)}", latex))


def test_audit_guide_prints_the_output_shown(runner, closes):
    random = np.random.default_rng(0)
    for seed in range(2):
        monthly = closes.iloc[::21]
        weights = random.dirichlet(np.ones(5), len(monthly))
        pd.DataFrame(weights, monthly.index, monthly.columns).to_csv(f"weights_seed{seed}.csv")
        for agent in ("a2c", "ppo"):
            directory = Path(f"logs/{agent}/seed{seed}")
            directory.mkdir(parents=True)
            results = random.normal(100, 10, (2, 5))
            np.savez(directory / "evaluations.npz", timesteps=[1000, 2000], results=results)
    runner.run_page("docs/how-to/audit.md")
    (shown,) = (b.text for b in extract_blocks("docs/how-to/audit.md") if b.language == "text")
    assert runner.get_output("seedproof audit account_value").split() == shown.split()
    assert "Trials are seeds times 12" in Path("audit/report.html").read_text("utf-8")


@slow
def test_audit_guide_does_not_import_torch(runner):
    inputs, commands, *_ = extract_blocks("docs/how-to/audit.md")
    exec(inputs.text, {})
    run_without_torch(commands.text)


@pytest.mark.parametrize("shell", [False, pytest.param(True, marks=slow)])
def test_agent_guide_checks_and_runs_its_agent(runner, shell):
    runner.run_page("docs/how-to/your-agent.md", shell=shell)
    assert Path("my_agent.py").exists()
    if shell:
        assert set(pd.read_csv("study/returns.csv")["agent"]) == {"gentle", "bold", "equal_weight"}


@slow
def test_study_guide_runs_variants_tuning_and_dvc(runner):
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text("[core]\nno_scm = true\ncheck_update = false\n")
    runner.run_page("docs/how-to/study.md")
    assert Path("search/runs/tuned/report.html").exists()
    assert "variants@monthly" in runner.get_output("dvc repro")


def test_papers_guide_works_without_torch(runner):
    for line in extract_blocks("docs/how-to/papers.md")[0].split_commands():
        output = run_without_torch(line)
    assert "Nothing to raise." in output
    written = json.loads(Path("review/claims.json").read_bytes())
    assert written == seedproof.claims(Path("paper.yaml"))
    runner.run_page("docs/how-to/papers.md", shell=False)
    assert "8.3%" in runner.namespace["review"]["findings"][0]["text"]


@slow
def test_ci_guide_gates_replays_and_reruns_only_changed_stages(runner):
    def list_rerun_stages():
        return set(re.findall(r"^Running stage '(.+)'", runner.run_command("dvc repro"), re.M))

    runner.run_page("docs/how-to/ci.md")
    assert runner.get_output("seedproof replay").endswith("Reproduced, bit-identical.\n")
    assert "my_agent" in runner.get_output("seedproof verdicts")

    lock = Path("dvc.lock").read_bytes()
    assert list_rerun_stages() == {"code"} and Path("dvc.lock").read_bytes() == lock
    with Path("my_agent.py").open("a") as file:
        file.write("# edited\n")
    assert list_rerun_stages() == {"code", "train@my_agent", "evaluate", "stats", "seal"}
    replay_command = "seedproof replay results --retrain --allow my_agent:Momentum"
    assert "bit-identical" in runner.run_command(replay_command)


@slow
def test_scale_guide_trains_on_a_local_dask_cluster(runner):
    with socket.create_server(("127.0.0.1", 0)) as server:
        runner.replacements["8786"] = str(server.getsockname()[1])
    runner.run_page("docs/how-to/scale.md")
    assert "ppo" in set(pd.read_csv("results/returns.csv")["agent"])


@slow
def test_vendor_guide_imports_and_runs_synthetic_exports(runner):
    Path("exports").mkdir()
    tables = make_database(stocks=6, first_year=2018, last_year=2020)
    for name in ("crsp.dsf_v2", "crsp.dsp500list_v2", "crsp.stkdelists"):
        tables[name].to_csv(f"exports/{name}.csv", index=False)
    runner.run_page("docs/how-to/data-sources.md")
    assert "crsp.dsf_v2" in Path("wrds.sql").read_text("utf-8")


def test_data_reference_loads_prices(runner, closes):
    runner.run_page("docs/reference/data.md")
    assert list(runner.namespace["market"].assets) == ["A", "B", "C", "D"]


@slow
def test_result_reference_audits_a_run_again(runner, closes):
    runner.run_command("seedproof run --prices prices.csv --agents buy_and_hold")
    runner.run_page("docs/reference/result-files.md")
    assert json.loads(Path("again/audit.json").read_bytes())["settings"]["margin"] == 0.1


def test_statistics_example_finds_no_edge(runner):
    runner.run_page("docs/method/statistics.md")
    assert runner.namespace["result"].verdict == "inconclusive"
