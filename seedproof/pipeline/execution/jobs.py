"""Jobs, and the runtime check that makes a result independent of where it is computed."""

import platform
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from seedproof.errors import InputError
from seedproof.pipeline import provenance
from seedproof.pipeline.execution import devices

ProgressCallback = Callable[[float], None]
JobProgressCallback = Callable[[str, float], None]
"""Receives a job's label and each completed fraction of the job."""

is_inside_job = ContextVar("inside_job", default=False)


class Job(NamedTuple):
    label: str
    """Jobs with one label share a progress bar."""
    function: Callable[[ProgressCallback], Any]
    """Called with a callback that receives each completed fraction of the job."""


def run_job(job: Job, progress_callback: JobProgressCallback) -> Any:
    token = is_inside_job.set(True)
    try:
        with devices.enable_determinism(), devices.translate_memory_errors(job.label):
            return job.function(lambda fraction: progress_callback(job.label, fraction))
    finally:
        is_inside_job.reset(token)


def describe_runtime(device: str) -> dict[str, str]:
    """Describe the code, libraries and hardware that block keys and the manifest record."""
    hardware = devices.describe_hardware(
        devices.choose_device("auto" if device == "cuda" else device)
    )
    return (
        {"seedproof's code": provenance.hash_result_code()[:12]}
        | provenance.get_versions()
        | hardware
    )


_describe_local_runtime = cache(describe_runtime)
"""Cached, because a worker keeps running the code that it imported, whatever is installed later."""


def require_same_runtime(expected: dict[str, str], device: str) -> None:
    """In a worker, reject a job whose cache key describes another runtime."""
    actual = _describe_local_runtime(device)
    if mismatched := [name for name in expected if actual.get(name) != expected[name]]:
        details = "; ".join(
            f"{name} is {actual.get(name)}, not {expected[name]}" for name in mismatched
        )
        raise InputError(
            f"a worker on {platform.node()} does not match the runtime of this run: its "
            f"{details}. Every worker needs the same hardware as the others, and the code and "
            "libraries that the run started with."
        )
