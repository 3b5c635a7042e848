"""A real scheduler and real workers, all on 127.0.0.1."""

import json
import os
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from distributed import Client

import seedproof
from seedproof.errors import InputError
from seedproof.pipeline import block_store, provenance
from seedproof.pipeline.execution import devices
from seedproof.pipeline.execution.jobs import Job
from seedproof.pipeline.execution.workers import run_jobs, use_executor

pytestmark = pytest.mark.slow

PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
AGENT = """
import numpy as np
from tilt.size import SIZE

class Tilted:
    rebalance = "week"

    def fit(self, task, seed):
        self.tilt = np.loadtxt("tilt.txt") + SIZE * np.random.rand(7)

    def weights(self, past):
        return self.tilt * past.member / (self.tilt @ past.member)
"""


class LocalDaskCluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []
        self.scheduler = self.start_process(
            "scheduler", "--port", "0", "--scheduler-file", "at.json"
        )
        with Client(scheduler_file=str(directory / "at.json"), set_as_default=False) as client:
            self.address = client.scheduler.address

    def start_process(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *PRIVATE]
        self.processes.append(
            subprocess.Popen(command, cwd=self.directory, env=os.environ | environment)
        )
        return self.processes[-1]

    def start_worker(self, threads=1, **environment):
        options = [
            "--no-nanny",
            "--nthreads",
            str(threads),
            "--local-directory",
            str(self.directory),
        ]
        with Client(self.address, set_as_default=False) as client:
            count = len(client.nthreads())
            process = self.start_process("worker", self.address, *options, **environment)
            client.wait_for_workers(count + 1, timeout=120)
        return process


@pytest.fixture
def dask(tmp_path_factory):
    cluster = LocalDaskCluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def params(tmp_path, prices, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices.to_csv("prices.csv")
    (tmp_path / "tilt").mkdir()
    (tmp_path / "tilt" / "__init__.py").write_text(AGENT)
    (tmp_path / "tilt" / "size.py").write_text("SIZE = 3")
    np.savetxt("tilt.txt", np.arange(1, 8))
    agents = {
        "ppo": {"steps": 600},
        "topk_ppo": {"steps": 600, "k": 3},
        "tilted": {"use": "tilt:Tilted", "depends": ["tilt.txt"]},
    }
    return {"data": {"prices": "prices.csv"}, "seeds": 6, "block": 2, "agents": agents}


def read_files(root):
    files = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    # An input index has a random revision, so only its digests can match.
    files |= {path: json.loads(files[path])["files"] for path in root.glob(".blocks/inputs/*")}
    return {path.relative_to(root): content for path, content in files.items()}


def run_functions(functions):
    return [
        result
        for _, result in run_jobs([Job("work", function) for function in functions], None, "cpu")
    ]


def test_cluster_matches_a_local_run_even_if_a_worker_dies(dask, params, tmp_path, monkeypatch):
    seedproof.run(params, "local", workers=1)
    killed_worker, _ = dask.start_worker(), dask.start_worker()
    seedproof.run(params, "cluster", scheduler=dask.address)
    assert read_files(tmp_path / "cluster") == read_files(tmp_path / "local")
    assert list(dask.directory.rglob("tilt.txt")), (
        "the agent must have run from the files it was sent"
    )

    def run_jobs_and_kill(*arguments, **options):
        for result in run_jobs(*arguments, **options):
            killed_worker.kill()
            yield result

    monkeypatch.setattr(block_store, "run_jobs", run_jobs_and_kill)
    seedproof.run(params, "broken", scheduler=dask.address)
    assert killed_worker.wait(60) != 0
    assert read_files(tmp_path / "broken") == read_files(tmp_path / "local")


def test_cluster_sends_data_once_and_survives_worker_loss(dask):
    data, workers = np.arange(2.0**21), [dask.start_worker(), dask.start_worker()]

    def function(values, progress_callback):
        time.sleep(0.3)
        return os.getpid(), values.sum()

    def count_received_bytes(dask_worker):
        return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)

    with use_executor(dask.address), Client(dask.address, set_as_default=False) as client:
        outputs = run_functions([partial(function, data)] * 40)
        assert set(outputs) == {(worker.pid, data.sum()) for worker in workers}
        fetched = client.run(count_received_bytes)
        assert max(fetched.values()) < 1.01 * data.nbytes
        uploads = client.run_on_scheduler(
            lambda dask_scheduler: dask_scheduler.task_prefixes["bytes"].state_counts["memory"]
        )
        assert uploads == 4
        for worker in workers:
            worker.kill()
            worker.wait()
        replacement = dask.start_process("worker", dask.address, "--no-nanny", "--nthreads", "1")
        assert run_functions([partial(function, data)]) == [(replacement.pid, data.sum())]


def test_cluster_records_worker_hardware_and_rejects_mismatches(
    dask, params, tmp_path, monkeypatch
):
    if devices.describe_hardware("cpu")["instructions"] == "DEFAULT":
        pytest.skip("torch knows only one instruction set for this processor")
    params |= {"agents": {"ppo": {"steps": 600}}, "seeds": 2}
    seedproof.run(params, "out", workers=1)
    dask.start_worker(ATEN_CPU_CAPABILITY="default")
    variants = {"variants": {"again": {"set": {"audit.reps": 200}}}}
    seedproof.study(params | {"study": variants}, "out", scheduler=dask.address)
    manifest = json.loads((tmp_path / "out" / "runs" / "again" / "manifest.json").read_text())
    assert manifest["hardware"]["instructions"] == "DEFAULT"
    assert len(list((tmp_path / "out" / ".blocks").glob("*.safetensors"))) == 2

    with use_executor(dask.address):
        with monkeypatch.context() as patch:
            patch.setattr(provenance, "hash_result_code", lambda: "edited")
            patch.setattr(provenance, "version", lambda name: "0.1")
            with pytest.raises(
                InputError, match=r"code is \w+, not edited; .*torch is .*, not 0.1"
            ):
                run_functions([lambda progress_callback: None])
        dask.start_worker()
        with pytest.raises(InputError, match=r"instructions is \w+, not DEFAULT"):
            run_functions([lambda progress_callback: time.sleep(1)] * 100)


def test_cluster_failures_raise_input_errors(dask, tmp_path, monkeypatch):
    (tmp_path / "seedproof.py").write_text("raise ImportError('not installed')")
    worker_without_seedproof = dask.start_worker(
        PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])
    )
    with pytest.raises(InputError, match="a worker lacks seedproof"), use_executor(dask.address):
        pass
    worker_without_seedproof.terminate()
    worker_without_seedproof.wait()

    dask.start_worker(threads=2)
    with use_executor(dask.address):
        with pytest.raises(InputError, match=r"2 threads.*--nthreads 1"):
            run_functions([lambda progress_callback: None])
        dask.scheduler.kill()
        with pytest.raises(InputError, match="the scheduler was lost"):
            run_functions([lambda progress_callback: None])
    with pytest.raises(InputError, match="no Dask scheduler answers"), use_executor("no://where"):
        pass
