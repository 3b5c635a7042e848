"""An interrupted command keeps the previous results, and a rerun gives identical ones."""

import errno
import math
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import seedproof
from seedproof.errors import InputError
from seedproof.storage.transactions import STATE_DIRECTORY, lock_directory

PARAMS = """
data: {prices: prices.csv}
seeds: 4
block: 1
audit: {reps: 200}
agents: {ppo: {steps: 4000, checkpoints: 2}}
study: {seeds: 2, variants: {costly: {set: {trading.cost: 0.01}}}}
"""
PAPER = "{title: A paper, tables: {T: {methods: {A: {sharpe: 1.1}}}}}"
COMMANDS = {
    "run": "run --params params.yaml --workers 1",
    "study": "study params.yaml --workers 1",
    "audit": "audit prices.csv --baseline G005",
    "claims": "claims paper.yaml",
}
REPORTING = ["seedproof.reports.document", "seedproof.reports.output"]
pytestmark = pytest.mark.skipif(os.name == "nt", reason="these tests send POSIX signals")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, prices, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Without pdflatex, which takes longer than all the rest.
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))  # noqa: PTH120
    prices.iloc[:, 5:].to_csv("prices.csv")
    (tmp_path / "params.yaml").write_text(PARAMS)
    (tmp_path / "paper.yaml").write_text(PAPER)
    return tmp_path


def read_results(directory):
    """Read the results without the block store and a study's records, which grow during a run."""
    excluded = {STATE_DIRECTORY.name, ".blocks", "configurations.json", "validation.json"}
    files = (file.relative_to(directory) for file in directory.rglob("*") if file.is_file())
    return {f.as_posix(): (directory / f).read_bytes() for f in files if f.parts[0] not in excluded}


def read_all_files(directory):
    return {f.relative_to(directory): f.read_bytes() for f in directory.rglob("*") if f.is_file()}


def start_process(line, program="seedproof"):
    return psutil.Popen(
        [sys.executable, "-m", program, *line.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def list_descendants(leader):
    """List by session ID, which also finds orphaned processes."""
    processes = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader.pid and process.status() != psutil.STATUS_ZOMBIE:
                processes.append(process)
    return processes


def wait_for_exit(process):
    error = process.communicate(timeout=300)[1]
    wait_until(lambda: not list_descendants(process))
    return process.returncode, error


def run_with_cpu_limit(seconds, line):
    """Kill a command after `seconds` of CPU time. Return its exit status and the time used."""
    # Forked from a process that has done the imports, so that the moments fall in the work.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["seedproof.cli", "seedproof.studies.running", *REPORTING])
    code = f"import os, seedproof.cli; os.setsid(); seedproof.cli.app({line.split()})"
    process, used = context.Process(target=exec, args=(code, {})), 0
    process.start()
    with suppress(psutil.NoSuchProcess):
        while process.is_alive() and used < seconds:
            used = sum(psutil.Process(process.pid).cpu_times()[:2])
            time.sleep(0.005)
    if used >= seconds:
        process.kill()
    process.join()
    wait_until(lambda: not list_descendants(process))
    return process.exitcode, used


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kills"), [("run", 8), ("study", 6), ("audit", 4), ("claims", 2)])
def test_random_kills_do_not_change_the_results(working_directory, name, kills):
    reference, out, rng, blocks = (
        working_directory / "reference",
        working_directory / "out",
        random.Random(0),
        {},
    )
    status, duration = run_with_cpu_limit(math.inf, f"{COMMANDS[name]} --out reference")
    assert status == 0

    def check_finished():
        assert read_all_files(out) == read_all_files(reference)
        assert blocks == {file: file.stat().st_ino for file in blocks}, "none is trained twice"

    while kills:
        status, _ = run_with_cpu_limit(rng.uniform(0, duration), f"{COMMANDS[name]} --out out")
        if status == 0:  # So little was left to do that it ended first.
            check_finished()
            shutil.rmtree(out)
            blocks = {}
            continue
        assert status == -signal.SIGKILL
        kills -= 1
        blocks = {f: f.stat().st_ino for f in out.glob(".blocks/*.safetensors")} | blocks
        out.mkdir(exist_ok=True)
        with lock_directory(copy := shutil.copytree(out, working_directory / f"copy-{kills}")):
            assert read_results(copy) in ({}, read_results(reference))
    assert run_with_cpu_limit(math.inf, f"{COMMANDS[name]} --out out")[0] == 0
    check_finished()


@pytest.mark.slow
def test_sigint_exits_quietly_and_a_concurrent_run_is_rejected(working_directory):
    seedproof.run("params.yaml", "out", workers=1)
    previous_results = read_results(working_directory / "out")
    run = start_process(
        "run --params params.yaml --set agents.ppo.steps=100000000 --workers 2 --out out"
    )
    wait_until(
        lambda: sum("popen_loky" in " ".join(p.cmdline()) for p in list_descendants(run)) == 2
    )
    with pytest.raises(InputError, match="another seedproof command"):
        seedproof.run("params.yaml", "out", workers=1)
    time.sleep(1)
    os.killpg(run.pid, signal.SIGINT)
    status, error = wait_for_exit(run)
    assert status == 130
    assert "Traceback" not in error
    assert read_results(working_directory / "out") == previous_results


@pytest.mark.slow
def test_stage_holds_the_lock_and_exits_with_dvc(working_directory):
    seedproof.init(working_directory)
    (working_directory / ".dvc" / "config.local").write_text("[core]\nno_scm = true\n")
    shutil.move("prices.csv", "data")
    long_run_params = "data: {root: data, prices: prices.csv}\nagents: {ppo: {steps: 100000000}}\n"
    stages = "stages: {train: {cmd: 'seedproof stage data && seedproof stage train ppo; true'}}"
    (working_directory / "params.yaml").write_text(long_run_params + "seeds: 1\n")
    (working_directory / "dvc.yaml").write_text(stages)
    dvc = start_process("repro", "dvc")
    wait_until((working_directory / "results" / "checkpoints").exists)
    with (
        pytest.raises(InputError, match="another seedproof command"),
        lock_directory(working_directory / "results"),
    ):
        pass
    dvc.kill()
    assert wait_for_exit(dvc)[0] == -signal.SIGKILL


def mock_full_disk(writes, patch):
    remaining, real_fsync = iter(range(writes)), os.fsync

    def fsync(descriptor):
        if next(remaining, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    patch.setattr(os, "fsync", fsync)


@pytest.mark.slow
@pytest.mark.parametrize("job", [seedproof.run, seedproof.study])
def test_full_disk_keeps_the_previous_results(working_directory, job, monkeypatch):
    for directory in ("out", "reference"):
        job("params.yaml", directory, workers=1)
    previous_results = read_results(working_directory / "out")
    (working_directory / "params.yaml").write_text(PARAMS.replace("4000", "500"))
    for writes in (0, 3, 25):
        with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*out/"):
            mock_full_disk(writes, patch)
            job("params.yaml", "out", workers=1)
        assert read_results(working_directory / "out") == previous_results
    for directory in ("out", "reference"):
        job("params.yaml", directory, workers=1)
    assert read_all_files(working_directory / "out") == read_all_files(
        working_directory / "reference"
    )
    assert read_results(working_directory / "out") != previous_results


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (seedproof.run, "returns.csv"),
        (seedproof.study, "report.tex"),
        (seedproof.study, "configurations.json"),
    ],
)
def test_conflicting_user_file_is_rejected_before_training(working_directory, job, name):
    (working_directory / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        job("params.yaml", ".", workers=1)
    assert (working_directory / name).read_text() == "{}"
    assert not (working_directory / ".blocks").exists()
