"""Running jobs on a Dask cluster, without a shared disk."""

import pickle
import platform
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import chdir, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, KilledWorker, as_completed, get_worker
from distributed.comm import CommClosedError

from seedproof.errors import InputError, prefix_errors
from seedproof.pipeline.execution import devices
from seedproof.pipeline.execution.jobs import Job, describe_runtime, require_same_runtime, run_job
from seedproof.pipeline.execution.serialization import SerializedJob, serialize_jobs


class DaskExecutor:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._chunk_futures: dict[str, Future] = {}

    def query_machine_info(self) -> devices.MachineInfo:
        """Describe the first worker to respond. Each job verifies that its worker matches it."""
        if not self._client.nthreads():
            print(f"{self._address}: waiting for a worker", file=sys.stderr)
        with self._translate_errors():
            return pickle.loads(
                self._submit_task("machine", devices.describe_local_machine).result()
            )

    def run_jobs(
        self, jobs: list[Job], device: str, pickler: type[pickle.Pickler]
    ) -> Iterator[tuple[int, Any]]:
        serialized_jobs, chunks = serialize_jobs(jobs, pickler)
        expected_runtime = describe_runtime(device)
        pending: dict[Future, int] = {}
        with self._translate_errors():
            # As tasks: scattered data would be lost with the worker that holds it.
            self._chunk_futures = {
                name: self._chunk_futures.get(name)
                or self._client.submit(bytes, bytes(chunk), pure=False)
                for name, chunk in chunks.items()
            }
            try:
                for index, serialized_job in enumerate(serialized_jobs):
                    function = partial(
                        _run_serialized_job, serialized_job, expected_runtime, device
                    )
                    dependencies = (
                        self._chunk_futures[name] for name in serialized_job.list_chunk_hashes()
                    )
                    pending[self._submit_task(jobs[index].label, function, *dependencies)] = index
                for batch in as_completed(list(pending), self._client.loop).batches():
                    # Successful jobs first, so that a failure in the same batch loses no result.
                    for future in sorted(batch, key=lambda future: future.status != "finished"):
                        yield pending.pop(future), pickle.loads(future.result())
                        future.release()
            finally:
                for future in pending:
                    future.release()

    def _submit_task(self, label: str, function: Callable[..., Any], *chunks: Future) -> Future:
        # A nested function is pickled by value. So the scheduler never imports seedproof, and on a
        # worker that lacks it the task fails instead of the worker.
        def call_pickled(pickled: bytes, *chunks: bytes) -> bytes:
            return cloudpickle.dumps(pickle.loads(pickled)(*chunks))

        # Dask estimates a task's duration from the prefix of its key.
        key = f"{label.replace(' ', '_')}-{uuid4().hex}"
        return self._client.submit(call_pickled, pickle.dumps(function), *chunks, key=key)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        advice = "Finished seed blocks are kept: run the command again"
        with prefix_errors(self._address):
            try:
                yield
            except ImportError as error:
                raise InputError(
                    f"a worker lacks seedproof or a library ({error}). Start the workers from an "
                    "environment like this one."
                ) from error
            except KilledWorker as error:
                raise InputError(
                    f"every worker that ran one of the jobs died, usually for lack of memory. "
                    f"{advice}, with a higher --memory-limit for `dask worker` or a smaller block."
                ) from error
            except (CancelledError, CommClosedError) as error:
                raise InputError(f"the scheduler was lost ({error}). {advice}.") from error


@contextmanager
def connect_to_cluster(address: str) -> Iterator[DaskExecutor]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at '{address}' ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        cluster = DaskExecutor(client, address)
        with devices.use_remote_machine(cluster.query_machine_info()):
            yield cluster


def _run_serialized_job(
    serialized_job: SerializedJob, expected_runtime: dict[str, str], device: str, *chunks: bytes
) -> Any:
    if (threads := get_worker().state.nthreads) > 1:
        raise InputError(
            f"a worker on {platform.node()} has {threads} threads, whose jobs would share torch's "
            "settings and random state. Start workers with --nthreads 1, and more --nworkers."
        )
    require_same_runtime(expected_runtime, device)
    with chdir(get_worker().local_directory):
        job = serialized_job.deserialize(
            dict(zip(serialized_job.list_chunk_hashes(), chunks, strict=True))
        )
        return run_job(job, lambda label, fraction: None)
