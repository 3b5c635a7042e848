"""Atomic file writes: after a crash, a file has either its old or its new content."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` atomically. Text is encoded as UTF-8."""
    with open_atomic_writer(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, content: Any, *, allow_nan: bool = True) -> None:
    write_atomically(path, json.dumps(content, indent=1, allow_nan=allow_nan) + "\n")


@contextmanager
def open_atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file, which replaces `path` if the `with` block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with set_error_filename(path):
            with temporary.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def set_error_filename(path: Path) -> Iterator[None]:
    """Set `path` on an OSError that has no filename, such as ENOSPC, or has the temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and str(error.filename or ".partial").endswith(".partial"):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def remove_partial_files(directory: Path, subdirectory_pattern: str = "*") -> None:
    """Delete temporary files of killed writers, in `directory` and in matching subdirectories."""
    pattern = f".*.{'[0-9a-f]' * 32}.partial"
    for file in {*directory.glob(pattern), *directory.glob(f"{subdirectory_pattern}/{pattern}")}:
        file.unlink()
