"""The files that a user's agent accesses, observed while its code runs.

An audit hook sees what Python opens. Native readers, such as pyarrow's, and existence checks raise
no audit event, so `sys.monitoring` also reports the paths that are passed to calls.
"""

import hashlib
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path, PurePath
from types import CodeType, FrameType
from typing import Any

from seedproof.pipeline.external_agents.sources import SITE_DIRECTORY_NAMES
from seedproof.pipeline.provenance import PACKAGE_DIRECTORY
from seedproof.storage.checksums import hash_file

Digests = dict[str, str | None]
"""By path: the SHA-256 of a file or a directory listing, or None if the path does not exist."""

STDLIB_PREFIX = sysconfig.get_path("stdlib") + os.sep
EXTERNAL_PACKAGE_PREFIX = f"{Path(__file__).parent}{os.sep}"
SYSTEM_PREFIXES = (
    STDLIB_PREFIX,
    f"{PACKAGE_DIRECTORY}{os.sep}",
    *(f"/{name}/" for name in ("dev", "proc", "sys", "usr/lib", "usr/share")),
)
EXISTENCE_CHECKS = {"exists", "isfile", "is_file", "isdir", "is_dir"}
READER_NAME_PATTERN = re.compile(r"read_|scan_|load|from_pretrained|dataset|ParquetDataset")
"""Names of functions that read their path argument, and all files in it if it is a directory."""
MAX_PATH_LENGTH = 4096

_active_traces: list["FileAccessTrace"] = []


def hash_path(path: Path) -> str | None:
    """The SHA-256 of a file or of a directory's entry names. None for anything else."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return hash_file(path)
        names = sorted(name for name in os.listdir(path) if not name.startswith((".", "__py")))  # noqa: PTH208
        return hashlib.sha256(os.fsencode("/".join(names))).hexdigest()
    return None


def is_library_path(path: str) -> bool:
    """Whether `path` belongs to Python, the system, seedproof or an installed package."""
    parts = path.split(os.sep)  # noqa: PTH206
    return path.startswith(("<", *SYSTEM_PREFIXES)) or not SITE_DIRECTORY_NAMES.isdisjoint(parts)


class FileAccessTrace:
    """The inputs of one import of an agent, including later calls, which may use cached reads."""

    def __init__(self, package_directory: Path | None) -> None:
        self._own_prefix = (f"{package_directory}{os.sep}",) if package_directory else ()
        self._read_digests: Digests = {}
        self._argument_paths: dict[str, tuple[int | None, str | None]] = {}
        """Paths passed to calls, with their modification time and digest at the first call."""
        self._absent_paths: set[str] = set()
        self._outputs: set[str] = set()
        self._seen_arguments: set[tuple[str, str]] = set()
        self._in_callback = False

    def get_inputs(self) -> Digests:
        """By absolute path, the digest that each input had when it was first accessed."""
        return {
            path: digest for path, (_, digest) in self._argument_paths.items()
        } | self._read_digests

    @contextmanager
    def record_accesses(self) -> Iterator[None]:
        """Record the accesses inside the context."""
        tool_id = _install_callbacks()
        _active_traces.append(self)
        sys.monitoring.restart_events()
        sys.monitoring.set_events(tool_id, sys.monitoring.events.CALL)
        try:
            yield
        finally:
            _active_traces.pop()
            if not _active_traces:
                sys.monitoring.set_events(tool_id, sys.monitoring.events.NO_EVENTS)
            for path in list(self._argument_paths):
                self._detect_native_write(path)

    def on_access(self, argument: Any, is_write: bool, frame: FrameType) -> None:
        """Handle a file that Python opens or a directory that it lists."""
        with self._resolve_accessed_path(argument, frame) as path:
            if path and is_write:
                self._mark_output(path)
            elif path and path not in self._read_digests:
                self._detect_native_write(path)
                if path not in self._outputs:
                    self._read_digests[path] = hash_path(Path(path))

    def on_call(self, function_name: str, argument: str, frame: FrameType) -> None:
        """Handle a call whose first argument may be a path."""
        call = (function_name, argument)
        if call in self._seen_arguments:
            return
        with self._resolve_accessed_path(argument, frame) as path:
            if not path:
                return
            self._seen_arguments.add(call)
            files = []
            if Path(path).is_dir():
                if READER_NAME_PATTERN.match(function_name) and argument:
                    files = [Path(path), *Path(path).rglob("*")]
            elif function_name in EXISTENCE_CHECKS or Path(path).is_file():
                files = [Path(path)]
            else:
                self._absent_paths.add(path)
            for file in files:
                self._detect_native_write(name := str(file))
                if name in self._outputs or name in self._read_digests:
                    continue
                if READER_NAME_PATTERN.match(function_name):
                    self._read_digests[name] = hash_path(file)
                elif name not in self._argument_paths:
                    self._argument_paths[name] = (_get_mtime(file), hash_path(file))

    @contextmanager
    def _resolve_accessed_path(self, argument: Any, frame: FrameType) -> Iterator[str | None]:
        """Yield the absolute path of `argument`, or None if it is not the agent's access."""
        if self._in_callback or not self._is_agent_call(frame):
            yield None
            return
        self._in_callback = True  # Hashing opens files too.
        try:
            path = os.path.abspath(os.fsdecode(argument))  # noqa: PTH100 (a symlink may be retargeted)
            if "__pycache__" in path:
                path = source_from_cache(path[: path.rfind(".pyc") + 4])
        except (OSError, ValueError, TypeError):
            path = None
        try:
            with suppress(OSError, ValueError):
                yield None if path is None or self._is_library(path) else path
        finally:
            self._in_callback = False

    def _is_library(self, path: str) -> bool:
        return not path.startswith(self._own_prefix) and is_library_path(path)

    def _is_agent_call(self, frame: FrameType | None) -> bool:
        """False for the accesses of the harness, of a library's import and of tracebacks."""
        while frame and self._is_library(filename := frame.f_code.co_filename):
            is_import = frame.f_code.co_name == "<module>"
            if is_import or filename.startswith((EXTERNAL_PACKAGE_PREFIX, linecache.__file__)):
                return False
            frame = frame.f_back
        return True

    def _detect_native_write(self, path: str) -> None:
        mtime = _get_mtime(Path(path))
        was_created = path in self._absent_paths and mtime is not None
        if was_created or (path in self._argument_paths and self._argument_paths[path][0] != mtime):
            self._mark_output(path)

    def _mark_output(self, path: str) -> None:
        self._outputs.add(path)
        self._argument_paths.pop(path, None)


def _get_mtime(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return None


@cache
def _install_callbacks() -> int:
    """Once per process, because an audit hook cannot be removed. Returns the monitoring tool ID."""
    # IDs 0 to 2 and 5 are for debuggers, coverage, profilers and optimizers.
    tool_id = 3 if sys.monitoring.get_tool(3) is None else 4
    sys.monitoring.use_tool_id(tool_id, "seedproof")
    sys.monitoring.register_callback(tool_id, sys.monitoring.events.CALL, _on_call)
    sys.addaudithook(_on_audit_event)
    return tool_id


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not (_active_traces and event in ("open", "os.listdir", "os.scandir", "sqlite3.connect")):
        return
    frame = sys._getframe().f_back
    if frame is None or frame.f_code.co_name == "_fill_cache":  # importlib lists sys.path entries
        return
    is_write = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))
    if not (is_write and "__pycache__" in str(arguments[0])):
        _active_traces[-1].on_access(arguments[0] or ".", is_write, frame)


def _on_call(code: CodeType, offset: int, function: object, argument: object) -> object:
    # Disabling a call site after its first call without a path leaves training loops at full speed.
    if not (_active_traces and issubclass(type(argument), (str, PurePath))):
        return sys.monitoring.DISABLE
    filename = code.co_filename
    is_stdlib = filename.startswith(("<", STDLIB_PREFIX)) and "-packages" not in filename
    if is_stdlib or filename.startswith(f"{PACKAGE_DIRECTORY}{os.sep}"):
        return sys.monitoring.DISABLE
    if len(text := str(argument)) < MAX_PATH_LENGTH:
        name = getattr(function, "__name__", "")
        _active_traces[-1].on_call(name if isinstance(name, str) else "", text, sys._getframe(1))
    return None
