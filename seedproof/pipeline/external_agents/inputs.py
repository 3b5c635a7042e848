"""The files that an external agent read, which determine whether its cached results are stale."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from seedproof.agents.trainer import TrainingResult
from seedproof.errors import InputError
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_agent_directory
from seedproof.pipeline.external_agents.tracing import Digests, hash_path
from seedproof.pipeline.provenance import hash_json
from seedproof.storage.atomic import write_json
from seedproof.storage.json_files import parse_json, read_json

INPUTS_ARRAY = "inputs"
"""The entry of `TrainingResult.runs` that holds an `InputFileRecord` as JSON bytes."""


class InputFileRecord(NamedTuple):
    directories: list[str]
    """The agent's directory and the working directory, against which its code resolved paths."""
    files: Digests
    """By path relative to the agent's directory, or by absolute path outside it."""


def describe_inputs(agent: ExternalAgent, files: Digests) -> InputFileRecord:
    """The record of `files` for the current location of `agent`."""
    directory = find_agent_directory(agent).resolve()
    names = {
        path: Path(path).relative_to(directory)
        if Path(path).is_relative_to(directory)
        else Path(path)
        for path in sorted(files)
    }
    relative_files = {name.as_posix(): files[path] for path, name in names.items()}
    return InputFileRecord([str(directory), str(Path.cwd())], relative_files)


def find_changed_files(agent: ExternalAgent, files: Digests) -> list[str]:
    """The paths in `files` whose current digest differs."""
    directory = find_agent_directory(agent)
    return [name for name, expected in files.items() if hash_path(directory / name) != expected]


def attach_inputs(trained: TrainingResult, inputs: InputFileRecord) -> TrainingResult:
    """A copy of `trained` that holds `inputs`, so that one checksum covers both."""
    encoded = np.frombuffer(json.dumps(inputs).encode(), np.uint8)[None]
    return replace(trained, runs=trained.runs | {INPUTS_ARRAY: encoded})


def detach_inputs(trained: TrainingResult) -> tuple[TrainingResult, InputFileRecord]:
    """The inverse of `attach_inputs`. A block without a record has no input files."""
    runs = dict(trained.runs)
    encoded = runs.pop(INPUTS_ARRAY, None)
    inputs = (
        InputFileRecord([], {})
        if encoded is None
        else InputFileRecord(*parse_json(encoded.tobytes()))
    )
    return replace(trained, runs=runs), inputs


def refresh_input_index(
    agent: ExternalAgent, store: Path, files: Digests | None = None
) -> dict[str, Any]:
    """Add `files` to the store's index of the agent's known inputs, and return the index.

    DVC stages and study stamps depend on the index, because they are checked before the agent runs.
    Its `files` have current digests. Its `revision` changes when a known file changes or the index
    is lost, but not when a file is added, so a first run does not invalidate itself.
    """
    path, directory = store / "inputs" / f"{hash_json(agent.use)}.json", find_agent_directory(agent)
    try:
        stored = read_json(path)
        known, revision = dict(stored["files"]), stored["revision"]
        if stored["sha256"] != hash_json([known, revision]):
            raise InputError("checksum mismatch")
    except (ValueError, LookupError, TypeError):
        stored, known, revision = None, {}, uuid4().hex
    known = (files or {}) | known
    current = {name: hash_path(directory / name) for name in sorted(known)}
    if current != known:
        revision = uuid4().hex
    index = {"files": current, "revision": revision, "sha256": hash_json([current, revision])}
    if index != stored:
        write_json(path, index)
    return index
