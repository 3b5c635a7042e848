"""Expand the user's arguments to files, data frames and arrays."""

import glob
import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd

from seedproof.errors import InputError
from seedproof.parsing.table_files import is_table_file

RETURNS_FILE = "returns.csv"
_SB3_LOG_PATTERNS = ("progress.csv", "*monitor.csv", "evaluations.npz")


def expand_results(results: Any, name: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """Yield each file, frame or array with the agent name that the user gave it, if any."""
    if isinstance(results, Mapping) and name is None:
        for key, value in results.items():
            yield from expand_results(value, str(key))
    elif isinstance(results, str | os.PathLike):
        text = os.fspath(results)
        if name is None and "=" in text and not Path(text).exists():
            name, text = text.split("=", 1)
        # A shell leaves the pattern in NAME=PATTERN alone, and on Windows every pattern.
        matches = [] if Path(text).exists() else sorted(glob.glob(text))  # noqa: PTH207
        for path in map(Path, matches or [text]):
            yield from ((name, file) for file in _find_files(path))
    elif isinstance(results, pd.DataFrame | pd.Series):
        yield name, results
    elif isinstance(results, Iterator) or (
        isinstance(results, list | tuple)
        and all(isinstance(each, str | os.PathLike | pd.DataFrame | pd.Series) for each in results)
    ):
        for each in results:
            yield from expand_results(each, name)
    elif name is None:
        raise InputError("give files, data frames, or a mapping from each agent to its results.")
    else:
        yield name, results


def is_result_directory(path: Path) -> bool:
    return (path / RETURNS_FILE).exists() and (path / "audit.json").exists()


def _find_files(path: Path) -> list[Path]:
    """List a directory's top-level tables, or else its SB3 logs, or else all nested tables."""
    if not path.is_dir():
        return [path]
    if is_result_directory(path):
        return [path / RETURNS_FILE]
    files = sorted(_walk_files(path))
    logs = [file for file in files if any(fnmatch(file.name, each) for each in _SB3_LOG_PATTERNS)]
    tables = [file for file in files if is_table_file(file)]
    own_tables = [file for file in tables if file.parent == path]
    # An exported table takes precedence over the logs of the training that produced it.
    if not set(own_tables) <= set(logs):
        return own_tables
    if not (found := [file for file in logs if file.stat().st_size] or tables):
        raise InputError(f"{path}: the directory has no table and no Stable-Baselines3 log.")
    return found


def _walk_files(directory: Path) -> Iterator[Path]:
    """Yield the files below `directory`, except hidden, lock and seedproof result files."""
    for parent, directories, names in directory.walk():
        directories[:] = [
            name
            for name in directories
            if not name.startswith(".") and not (parent / name / "audit.json").exists()
        ]
        yield from (parent / name for name in names if not name.startswith((".", "~")))
