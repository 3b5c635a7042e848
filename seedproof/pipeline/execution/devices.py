"""Device selection, hardware descriptions and deterministic execution."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from threadpoolctl import threadpool_limits

from seedproof.errors import InputError

DEFAULT_BLOCK_SIZES = {"cpu": 5, "cuda": 32}
"""Default seeds per block. A GPU takes about as long to launch a small kernel as a large one."""

MachineInfo = dict[str, dict[str, str]]
"""For each device of a machine, the hardware properties that can change a result."""

_remote_machine: ContextVar[MachineInfo | None] = ContextVar("remote_machine", default=None)


@contextmanager
def use_remote_machine(machine: MachineInfo) -> Iterator[None]:
    """Report the devices and hardware of `machine`, where the jobs run, inside this context."""
    token = _remote_machine.set(machine)
    try:
        yield
    finally:
        _remote_machine.reset(token)


def describe_local_machine() -> MachineInfo:
    return {
        device: _describe_local_hardware(device)
        for device in DEFAULT_BLOCK_SIZES
        if _has_device(device)
    }


def choose_device(name: str) -> str:
    if name == "cuda" and not _has_device("cuda"):
        subject = (
            "the Dask workers find" if _remote_machine.get() else f"torch {torch.__version__} finds"
        )
        raise InputError(f"device is cuda, but {subject} no CUDA device. Set device to cpu.")
    return "cuda" if name != "cpu" and _has_device("cuda") else "cpu"


def get_default_block_size(name: str) -> int:
    return DEFAULT_BLOCK_SIZES[choose_device(name) if name == "auto" else name]


def describe_hardware(device: str) -> dict[str, str]:
    machine = _remote_machine.get()
    return dict(machine[device]) if machine else _describe_local_hardware(device)


def _has_device(device: str) -> bool:
    machine = _remote_machine.get()
    return device in machine if machine else device == "cpu" or torch.cuda.is_available()


def _describe_local_hardware(device: str) -> dict[str, str]:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
    }


def list_visible_gpus() -> list[str]:
    """List the GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


@contextmanager
def enable_determinism() -> Iterator[None]:
    """Use one thread and deterministic kernels, as the thread count changes the summation order."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"), _enable_cuda_determinism():
            yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def _enable_cuda_determinism() -> Iterator[None]:
    if not torch.cuda.is_available():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    previous_mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(previous_mode)


@contextmanager
def translate_memory_errors(job_label: str) -> Iterator[None]:
    """Turn a failed allocation into an InputError that names the parameters to reduce."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        # torch has no exception class for a failed CPU allocation.
        if not (on_gpu or isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)):
            raise
        raise InputError(
            f"{job_label}: the {'GPU' if on_gpu else 'machine'} ran out of memory. Train fewer "
            "seeds at once, with a smaller `block` parameter, such as 2, or fewer workers."
        ) from None
