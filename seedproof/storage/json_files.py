"""The one JSON reader, bounded in size and depth, and the format check of stored files."""

import json
from pathlib import Path
from typing import Any

from seedproof.errors import InputError, prefix_errors

MAX_JSON_BYTES = 500_000_000
MAX_JSON_DEPTH = 64
"""Nested arrays and objects. Recursive code can traverse this depth within the recursion limit."""


def read_json(path: Path, max_bytes: int = MAX_JSON_BYTES) -> Any:
    """Read a JSON file within the size and depth limits. An InputError names `path`."""
    with prefix_errors(path):
        try:
            _check_size(path.stat().st_size, max_bytes)
            with path.open("rb") as file:
                # A pipe reports a size of 0, so the read is bounded too.
                document = file.read(max_bytes + 1)
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
        return parse_json(document, max_bytes)


def parse_json(document: bytes | str, max_bytes: int = MAX_JSON_BYTES) -> Any:
    """Parse JSON within the limits of `read_json`. The caller adds the file to an InputError."""
    _check_size(len(document), max_bytes)
    depth_message = f"the JSON is nested more than {MAX_JSON_DEPTH} levels deep"
    try:
        content = json.loads(document)
    except RecursionError:
        raise InputError(depth_message) from None
    except ValueError as error:
        raise InputError(f"the file is damaged, and not valid JSON: {error}") from error
    # The C parser accepts depths that pydantic, deepcopy and repr cannot traverse.
    containers = [[content]]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [
            child
            for parent in containers
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) in (dict, list)
        ]
    if containers:
        raise InputError(depth_message)
    return content


def _check_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise InputError(f"the JSON has more than {max_bytes:,} bytes, which is the limit")


def read_versioned_json(path: Path, expected_format: int) -> dict[str, Any]:
    """Read a JSON object whose `format` entry must equal `expected_format`."""
    content = read_json(path)
    stored_format = content.get("format") if isinstance(content, dict) else None
    if type(stored_format) is not int:
        raise InputError(f"{path}: it names no format, so it is damaged or not from seedproof")
    if stored_format != expected_format:
        advice = "Upgrade seedproof" if stored_format > expected_format else "Regenerate the file"
        raise InputError(
            f"{path}: it is in format {stored_format}, and this seedproof reads "
            f"{expected_format}. {advice}."
        )
    return content
