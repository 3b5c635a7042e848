import os
import re
import shlex
import subprocess
import sys
import time

import psutil
import pytest
import torch
import typer.main

from seedproof.cli import app
from seedproof.pipeline.config.run_settings import RunSettings

COMMAND = [sys.executable, "-m", "seedproof"]


def test_prices_alone_are_enough(cli, tmp_path, prices):
    prices.to_csv(tmp_path / "mine.csv")
    status, out, _ = cli("run", "--prices", "mine.csv", "--agents", "random_topk", "--workers", "1")
    assert status == 0
    assert "random_topk" in out
    assert out.endswith(f"Report: results{os.sep}report.html\n")
    assert cli("verdicts")[:2] == (0, out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--agents", "ppo,dqn"], "unknown agent 'dqn'"),
        (["--set", "agents.sac.tau=2"], "agents.sac.tau is 2"),
        (["--set", "seeds"], "KEY=VALUE"),
        (["--set", "agents.topk_ppo.k=60"], "agents.topk_ppo: k is 60, but the market has only 20"),
        (["--set", "audit.baseline=cap_weight"], "the data has no market capitalisations"),
        (["--device", "tpu"], "device is 'tpu'"),
        (["--prices", "absent.csv"], "absent.csv"),
        (["--params", "absent.yaml"], "absent.yaml: No such file"),
        (["--out", os.devnull], os.devnull),
        pytest.param(
            ["--device", "cuda"],
            "finds no CUDA device",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device"),
        ),
    ],
)
def test_bad_input_stops_at_once_with_one_message(cli, tmp_path, arguments, cause):
    status, out, error = cli("run", *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert not list(tmp_path.iterdir())


def test_help_imports_no_heavy_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy"}


def iter_commands(group, prefix="seedproof"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


COMMANDS = dict(iter_commands(typer.main.get_command(app)))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name):
    example = re.search(rf"Example: {name}(.*)", COMMANDS[name].epilog or "")
    assert example
    COMMANDS[name].make_context(name, shlex.split(example[1].partition(" > ")[0]))


@pytest.mark.parametrize("option", ["seeds", "device"])
def test_run_help_shows_the_actual_default(option):
    shown = next(each for each in COMMANDS["seedproof run"].params if each.name == option)
    assert shown.show_default == str(RunSettings.model_fields[option].default)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.parametrize("killed_process", ["parent", "worker"])
def test_a_killed_run_leaves_no_process_and_resumes_to_the_same_bits(tmp_path, killed_process):
    def command(out, hash_seed):
        options = (
            "run --agents ppo --seeds 8 --set block=1 --set agents.ppo.steps=60000 --workers 2"
        )
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return psutil.Popen(
            [*COMMAND, *options.split(), "--out", out],
            cwd=tmp_path,
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
        )

    run, store = command("broken", "1"), tmp_path / "broken" / ".blocks"
    wait_until(lambda: any(store.glob("*.safetensors")))
    children = run.children(recursive=True)
    (
        run
        if killed_process == "parent"
        else max(children, key=lambda each: each.memory_info().rss)
    ).kill()
    error = run.communicate(timeout=120)[1]
    wait_until(lambda: all(map(has_exited, children)))
    assert killed_process == "parent" or (
        run.returncode == 2 and "a worker process was killed" in error
    )
    cached_mtimes = {path: path.stat().st_mtime_ns for path in store.glob("*.safetensors")}
    assert len(cached_mtimes) < 8

    assert [command(*each).wait(300) for each in [("broken", "2"), ("whole", "3")]] == [0, 0]
    assert cached_mtimes == {path: path.stat().st_mtime_ns for path in cached_mtimes}
    for name in ("returns.csv", "weights/ppo.parquet", "audit.json"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
