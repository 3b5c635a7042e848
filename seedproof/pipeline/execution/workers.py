"""Dispatching jobs to local processes or a cluster, with progress bars."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pickle import Pickler
from typing import TYPE_CHECKING, Any

import cloudpickle
import loky
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from seedproof.errors import InputError
from seedproof.pipeline.execution.devices import list_visible_gpus
from seedproof.pipeline.execution.jobs import Job, JobProgressCallback, is_inside_job, run_job
from seedproof.pipeline.execution.process_pool import WorkerPool

if TYPE_CHECKING:
    from seedproof.pipeline.execution.cluster import DaskExecutor

_current_executor: "ContextVar[WorkerPool | DaskExecutor | None]" = ContextVar(
    "executor", default=None
)


@contextmanager
def use_executor(scheduler: str | None = None) -> Iterator[None]:
    """Send the jobs of this context to a Dask scheduler, or else to one reused process pool."""
    if not scheduler and _current_executor.get():
        yield
        return
    with _connect_to_scheduler(scheduler) if scheduler else closing(WorkerPool()) as executor:
        token = _current_executor.set(executor)
        try:
            yield
        finally:
            _current_executor.reset(token)


def _connect_to_scheduler(scheduler: str) -> AbstractContextManager["DaskExecutor"]:
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: install seedproof with its `dask` extra")
    from seedproof.pipeline.execution.cluster import connect_to_cluster

    return connect_to_cluster(scheduler)


def run_jobs(
    jobs: list[Job],
    workers: int | None,
    device: str,
    local: bool = False,
    remote_pickler: type[Pickler] = cloudpickle.Pickler,
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index and result in completion order.

    `workers` defaults to one per core, or one per GPU. `local` jobs use this machine's files: with
    a cluster they run in this process, and submit their nested jobs to it. `remote_pickler`
    serializes the jobs for a cluster.
    """
    if not jobs:
        return
    totals, completed = Counter(job.label for job in jobs), Counter[str]()
    console = Console(stderr=True, markup=False, highlight=False, quiet=is_inside_job.get())
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    hidden = console.quiet or not console.is_terminal
    with Progress(*columns, console=console, disable=hidden) as progress:
        bars = {
            label: progress.add_task(label, total=n, start=False) for label, n in totals.items()
        }

        def report_progress(label: str, fraction: float) -> None:
            progress.start_task(bars[label])
            progress.advance(bars[label], fraction)

        for index, result in _dispatch_jobs(
            jobs, workers, device, local, remote_pickler, report_progress
        ):
            label = jobs[index].label
            completed[label] += 1
            yield index, result
            # A job on a cluster reports only its completion.
            report_progress(label, max(0, completed[label] - progress.tasks[bars[label]].completed))
            if completed[label] == totals[label] and not console.is_terminal:
                console.print(f"{label}: done")


def _dispatch_jobs(
    jobs: list[Job],
    workers: int | None,
    device: str,
    local: bool,
    remote_pickler: type[Pickler],
    report_progress: JobProgressCallback,
) -> Iterator[tuple[int, Any]]:
    worker_count = min(
        len(jobs), workers or (len(list_visible_gpus()) if device == "cuda" else loky.cpu_count())
    )
    with ExitStack() as stack:
        executor = _current_executor.get() or stack.enter_context(closing(WorkerPool()))
        if not isinstance(executor, WorkerPool) and not local:
            yield from executor.run_jobs(jobs, device, remote_pickler)
        elif isinstance(executor, WorkerPool) and worker_count > 1 and not is_inside_job.get():
            yield from executor.run_jobs(jobs, device, worker_count, report_progress)
        else:
            yield from enumerate(run_job(job, report_progress) for job in jobs)
