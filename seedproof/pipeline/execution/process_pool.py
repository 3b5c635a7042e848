"""A pool of local worker processes that are reused, cache their data and exit with the parent."""

import os
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any

import loky
from loky.backend import get_context

from seedproof.errors import InputError
from seedproof.pipeline.execution import devices
from seedproof.pipeline.execution.jobs import (
    Job,
    JobProgressCallback,
    describe_runtime,
    require_same_runtime,
    run_job,
)
from seedproof.pipeline.execution.parent_watchdog import exit_with_parent
from seedproof.pipeline.execution.serialization import SerializedJob, serialize_jobs

MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
"""Otherwise glibc returns each large tensor to the system, and faults its pages in again."""
LOKY_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
"""loky replaces a worker that has grown by 300 MB, and the data that it was sent would be lost."""


class WorkerPool:
    """Starts each worker lazily."""

    def __init__(self) -> None:
        self._workers: list[_Worker] = []

    def run_jobs(
        self,
        jobs: list[Job],
        device: str,
        worker_count: int,
        progress_callback: JobProgressCallback,
    ) -> Iterator[tuple[int, Any]]:
        serialized_jobs, chunks = serialize_jobs(jobs)
        expected_runtime = describe_runtime(device)
        self._workers += [
            _Worker(worker_index) for worker_index in range(len(self._workers), worker_count)
        ]
        queued = deque(enumerate(serialized_jobs))
        running: dict[Future[Any], tuple[int, _Worker]] = {}

        def submit_next_job(worker: _Worker) -> None:
            index, serialized_job = queued.popleft()
            running[worker.submit_job(serialized_job, chunks, expected_runtime, device)] = (
                index,
                worker,
            )

        try:
            for worker in self._workers[:worker_count]:
                submit_next_job(worker)
            while running:
                finished, _ = wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
                for _, worker in running.values():
                    while not worker.progress_queue.empty():
                        progress_callback(*worker.progress_queue.get())
                # Successful jobs first, so that a simultaneous failure loses no result.
                for future in sorted(finished, key=lambda future: future.exception() is not None):
                    result, (index, worker) = future.result(), running.pop(future)
                    yield index, result
                    if queued:
                        submit_next_job(worker)
        except loky.BrokenProcessPool as error:
            raise InputError(
                "a worker process was killed, usually for lack of memory. Finished seed blocks "
                "are kept: run the command again, with fewer workers if it recurs."
            ) from error
        finally:
            if running or queued:
                self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().executor.shutdown(kill_workers=True)


class _Worker:
    """A single-process executor, so that the pool knows its GPU and its cached chunks."""

    def __init__(self, worker_index: int) -> None:
        gpus = devices.list_visible_gpus()
        gpu_environment = {"CUDA_VISIBLE_DEVICES": gpus[worker_index % len(gpus)]} if gpus else {}
        self.progress_queue = get_context().SimpleQueue()
        self.executor = loky.ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(self.progress_queue, os.getpid()),
            env=MALLOC_ENVIRONMENT | LOKY_ENVIRONMENT | gpu_environment,
        )
        self._sent_chunk_hashes: set[str] = set()

    def submit_job(
        self,
        serialized_job: SerializedJob,
        chunks: dict[str, memoryview],
        expected_runtime: dict[str, str],
        device: str,
    ) -> Future[Any]:
        """Submit a job with the chunks that the worker lacks. It evicts any not in `chunks`."""
        new_chunks = {
            name: bytes(chunks[name])
            for name in serialized_job.list_chunk_hashes()
            if name not in self._sent_chunk_hashes
        }
        evicted_hashes = self._sent_chunk_hashes - chunks.keys()
        self._sent_chunk_hashes = (self._sent_chunk_hashes - evicted_hashes) | new_chunks.keys()
        with _block_sigint():
            return self.executor.submit(
                _run_serialized_job,
                serialized_job,
                new_chunks,
                evicted_hashes,
                expected_runtime,
                device,
            )


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT in processes started in this context, so that only the parent handles Ctrl-C."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


_progress_queue: Any = None
"""In a worker, the queue that carries progress to the parent."""
_chunk_cache: dict[str, bytes] = {}
"""In a worker, the chunks that it has received, by hash."""


def _initialize_worker(queue: Any, parent: int) -> None:
    global _progress_queue
    _progress_queue = queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent)


def _run_serialized_job(
    serialized_job: SerializedJob,
    new_chunks: dict[str, bytes],
    evicted_hashes: set[str],
    expected_runtime: dict[str, str],
    device: str,
) -> Any:
    require_same_runtime(expected_runtime, device)
    _chunk_cache.update(new_chunks)
    for name in evicted_hashes:
        del _chunk_cache[name]
    return run_job(
        serialized_job.deserialize(_chunk_cache), lambda *update: _progress_queue.put(update)
    )
