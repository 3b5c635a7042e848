"""Importing an external agent, and reporting exceptions in its code."""

import contextlib
import importlib
import os
import random
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from importlib.util import cache_from_source
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from seedproof.errors import InputError
from seedproof.harness.task import Schedule
from seedproof.parsing.yaml_input import validate_settings
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_sources, get_search_path
from seedproof.pipeline.external_agents.tracing import (
    Digests,
    FileAccessTrace,
    hash_path,
    is_library_path,
)
from seedproof.pipeline.provenance import PACKAGE_DIRECTORY

INTERNAL_FRAME_PREFIXES = (
    str(PACKAGE_DIRECTORY / "pipeline"),
    str(PACKAGE_DIRECTORY / "harness"),
    "<frozen",
    contextlib.__file__,
    importlib.__file__,
)
"""Frames that lead up to the user's code, and are left out of a traceback."""


@dataclass
class _AgentImport:
    """The import of an agent that `sys.modules` holds now."""

    state: object
    """The agent's settings and sources."""
    trace: FileAccessTrace
    added_paths: list[str] = field(default_factory=list)
    """The entries that its code added to `sys.path`."""


_current_import: _AgentImport | None = None


class LoadedAgent(NamedTuple):
    agent_class: Any
    """The user's class."""
    seeded: bool
    rebalance: Schedule
    trace: FileAccessTrace
    """The files that its code has accessed since the import."""


@contextmanager
def load_external_agent(agent: ExternalAgent) -> Iterator[LoadedAgent]:
    """Import the agent's current source, with its search path set and stdout sent to stderr."""
    current = _prepare_import(agent)
    search_path, name = get_search_path(agent), agent.use.partition(":")[2]
    original_path = list(sys.path)
    sys.path[:0] = [*search_path, *current.added_paths]
    try:
        with redirect_stdout(sys.stderr), current.trace.record_accesses():
            with wrap_user_errors(f"importing {agent.module}"):
                agent_class = getattr(importlib.import_module(agent.module), name, None)
            if not callable(getattr(agent_class, "weights", None)):
                raise InputError(f"{agent.module} has no class {name} with a method weights(past)")
            class_settings = {
                "use": agent.use,
                "rebalance": getattr(agent_class, "rebalance", None),
            }
            schedule = (
                agent.rebalance
                or validate_settings(ExternalAgent, class_settings, name).rebalance
                or "bar"
            )
            seeded = bool(getattr(agent_class, "seeded", hasattr(agent_class, "fit")))
            yield LoadedAgent(agent_class, seeded, schedule, current.trace)
    finally:
        # An entry that stayed would change what `find_sources` finds, and so the block keys.
        added = [path for path in sys.path if path not in (*original_path, *search_path)]
        current.added_paths = [p for p in dict.fromkeys(added) if not is_library_path(f"{p}/")]
        sys.path[:] = [*original_path, *(p for p in added if p not in current.added_paths)]


def get_traced_files(agent: ExternalAgent, loaded: LoadedAgent) -> Digests:
    """Get the inputs of `loaded` by absolute path, without the modules that block keys cover."""
    modules = set(map(str, find_sources(agent).modules.values()))
    return {path: value for path, value in loaded.trace.get_inputs().items() if path not in modules}


def _prepare_import(agent: ExternalAgent) -> _AgentImport:
    """Keep the current import only if it is this agent's and none of its files has changed.

    Otherwise the agent's modules are imported again, so that the trace sees what they read.
    """
    global _current_import
    sources, previous = find_sources(agent), _current_import
    state = (agent.use, agent.options, Path.cwd(), sources.modules, sources.compute_fingerprint())
    inputs = previous.trace.get_inputs() if previous else {}
    if (
        previous
        and previous.state == state
        and all(hash_path(Path(path)) == expected for path, expected in inputs.items())
    ):
        return previous
    traced_modules = {
        name: Path(file)
        for name, module in list(sys.modules.items())
        # Not isinstance: a cffi library claims this class, and has no module dictionary.
        if issubclass(type(module), ModuleType) and name != "__main__"
        # Not getattr, which makes a lazy module import itself.
        if (file := object.__getattribute__(module, "__dict__").get("__file__"))
        and os.path.abspath(file) in inputs  # noqa: PTH100
    }
    for name, file in (*traced_modules.items(), *sources.modules.items()):
        if file.suffix == ".py":
            _unload_module(name, file)
    package = sources.modules.get(agent.module.partition(".")[0])
    is_package = package is not None and package.stem == "__init__"
    _current_import = _AgentImport(
        state, FileAccessTrace(package.parent if package and is_package else None)
    )
    return _current_import


def _unload_module(name: str, file: Path) -> None:
    # A parent package references its submodules, so it is unloaded too.
    for prefix in accumulate(name.split("."), "{}.{}".format):
        sys.modules.pop(prefix, None)
    # Stale bytecode counts as current if the size and the mtime in seconds are unchanged.
    with suppress(OSError):
        if (cached := Path(cache_from_source(file))).stat().st_mtime <= file.stat().st_mtime:
            cached.unlink()


@contextmanager
def wrap_user_errors(action: str) -> Iterator[None]:
    """Turn an exception in the user's code into an InputError that holds their traceback."""
    try:
        yield
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        while report.stack and report.stack[0].filename.startswith(INTERNAL_FRAME_PREFIXES):
            del report.stack[0]
        raise InputError(f"{action} failed:\n{''.join(report.format()).rstrip()}") from None


@contextmanager
def seed_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, and restore their state on exit."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
