import os
import pickle
import time
from functools import partial

import numpy as np
import psutil
import pytest
import torch

from seedproof.errors import InputError
from seedproof.pipeline import provenance
from seedproof.pipeline.execution import devices, process_pool, serialization
from seedproof.pipeline.execution.jobs import Job
from seedproof.pipeline.execution.workers import run_jobs, use_executor


def run_functions(functions, workers, **options):
    jobs = [Job("work", function) for function in functions]
    return [result for _, result in sorted(run_jobs(jobs, workers, "cpu", **options))]


def test_tasks_on_one_market_share_chunks(task, monkeypatch):
    monkeypatch.setattr(serialization, "MIN_SHARED_BYTES", 1000)
    monkeypatch.setattr(serialization, "CHUNK_BYTES", 2000)
    tasks = [task, pickle.loads(pickle.dumps(task)), task.without_test()]
    serialized, chunks = serialization.serialize_jobs(tasks)
    whole, copy, head = (set(job.list_chunk_hashes()) for job in serialized)
    assert copy == whole
    assert len(head - whole) <= len(serialized[2].array_chunk_hashes) < len(head & whole)
    assert len(serialized[0].pickled) < task.market.returns.nbytes

    first, second = (serialized[2].deserialize(chunks).market for _ in range(2))
    first.returns[:] = 0
    np.testing.assert_array_equal(second.returns, tasks[2].market.returns)
    np.testing.assert_array_equal(second.volume, tasks[2].market.volume)


def test_serialization_preserves_array_strides():
    table = np.asfortranarray(np.random.default_rng(0).random((300, 200)))
    (job,), chunks = serialization.serialize_jobs([table])
    assert job.deserialize(chunks).strides == table.strides
    np.testing.assert_array_equal(job.deserialize(chunks), table)


def test_nested_jobs_run_in_process_without_output(capsys):
    inner = [lambda progress_callback: os.getpid()] * 2
    assert run_functions([lambda progress_callback: run_functions(inner, 2)], 1) == [
        [os.getpid()] * 2
    ]
    assert capsys.readouterr().err == "work: done\n"


def raise_gpu_memory_error(progress_callback):
    raise torch.OutOfMemoryError("CUDA out of memory.")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raise_gpu_memory_error, "work: the GPU ran out of memory.*block"),
        (lambda progress_callback: torch.empty(2**59), "work: the machine ran out of memory"),
        (lambda progress_callback: np.empty(2**59), "work: the machine ran out of memory"),
    ],
)
def test_memory_errors_name_the_parameters_to_reduce(function, message):
    with pytest.raises(InputError, match=message):
        run_functions([function], 1)


def test_other_runtime_errors_propagate():
    with pytest.raises(RuntimeError, match="size"):
        run_functions([lambda progress_callback: torch.ones(2) + torch.ones(3)], 1)


def test_remote_machine_determines_device_and_block_size():
    cpu = devices.describe_hardware("cpu")
    with devices.use_remote_machine({"cpu": cpu, "cuda": cpu | {"device": "H100"}}):
        assert devices.choose_device("auto") == "cuda"
        assert devices.describe_hardware("cuda")["device"] == "H100"
        assert devices.get_default_block_size("auto") > devices.get_default_block_size("cpu")
    with (
        devices.use_remote_machine({"cpu": cpu}),
        pytest.raises(InputError, match="workers find no CUDA"),
    ):
        devices.choose_device("cuda")


@pytest.mark.slow
def test_pool_reuses_workers_assigns_gpus_and_rejects_other_code(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    data, sent = np.arange(2.0**20), []
    submit = process_pool.loky.ProcessPoolExecutor.submit

    def submit_and_count(self, *call):
        sent.append(len(pickle.dumps(call)))
        return submit(self, *call)

    def function(values, progress_callback):
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], values.sum()

    monkeypatch.setattr(process_pool.loky.ProcessPoolExecutor, "submit", submit_and_count)
    with use_executor():
        first, second = (set(run_functions([partial(function, data)] * 6, 2)) for _ in range(2))
        assert first == second
        assert sorted(output[1:] for output in first) == [("3", data.sum()), ("5", data.sum())]
        assert sum(sent) == pytest.approx(2 * data.nbytes, rel=0.01)

        monkeypatch.setattr(provenance, "hash_result_code", lambda: "edited")
        with pytest.raises(InputError, match=r"seedproof's code is \w{12}, not edited"):
            run_functions([partial(function, data)] * 2, 2)
    assert not any(psutil.pid_exists(pid) for pid, *_ in first)


@pytest.mark.slow
def test_worker_with_growing_memory_is_not_replaced(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_MEMORY_LEAK_SIZE", "1")
    data = np.ones(1_000_000)

    def leak_memory(progress_callback):
        vars(np).setdefault("leaked", []).append(data.copy())
        time.sleep(1.1)  # loky checks memory once a second
        return os.getpid()

    assert len(set(run_functions([leak_memory] * 6, 2))) == 2
