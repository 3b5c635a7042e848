"""Pickling an external agent for a cluster, with the files that its results depend on."""

import hashlib
import os
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from seedproof.errors import InputError
from seedproof.pipeline import provenance
from seedproof.pipeline.external_agents.inputs import describe_inputs
from seedproof.pipeline.external_agents.loading import get_traced_files, load_external_agent
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import (
    SITE_DIRECTORY_NAMES,
    find_agent_directory,
    find_sources,
)
from seedproof.storage.atomic import write_atomically


class ExternalAgentPickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, ExternalAgent):
            return super().reducer_override(obj)
        fields = obj.model_dump(exclude={"folder"})
        return _restore_agent, (
            fields,
            _read_agent_files(obj),
            find_sources(obj).compute_fingerprint(),
        )


def _read_agent_files(agent: ExternalAgent) -> dict[str, np.ndarray]:
    """Read the agent's files by relative path, as arrays, which are sent once for all jobs."""
    sources = find_sources(agent)
    files = {
        "/".join(file.parts[-name.count(".") - 1 - (file.stem == "__init__") :]): file
        for name, file in sources.modules.items()
        if not SITE_DIRECTORY_NAMES.intersection(file.parts)
    }
    with load_external_agent(agent) as loaded:
        pass  # The import is traced. Its inputs are listed once `sys.path` is restored.
    traced = describe_inputs(agent, get_traced_files(agent, loaded))
    for name in traced.files:
        if not Path(name).anchor and (file := find_agent_directory(agent) / name).is_file():
            files[name] = file
    for name, file in sources.depends.items():
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(
                f"{agent.use}: depends: {name} cannot be sent to a cluster. Put it inside the "
                "agent's directory, and give its relative path."
            )
        files[Path(name).as_posix()] = file
    return {name: np.fromfile(file, np.uint8) for name, file in files.items()}


def _restore_agent(
    fields: dict[str, Any], files: dict[str, np.ndarray], fingerprint: Any
) -> ExternalAgent:
    """On a worker, unpack the agent into a subdirectory and make that the working directory."""
    digests = {name: hashlib.sha256(content.data).hexdigest() for name, content in files.items()}
    directory = Path.cwd() / f"agent-{provenance.hash_json([fingerprint, digests])}"
    directory.mkdir(exist_ok=True)
    for name, content in files.items():
        if not (file := directory / name).exists():
            write_atomically(file, content.tobytes())
    os.chdir(directory)
    agent = ExternalAgent(**fields, folder=directory)
    actual = find_sources(agent).compute_fingerprint()
    for section in fingerprint:
        if mismatched := [
            name
            for name, value in fingerprint[section].items()
            if actual[section].get(name) != value
        ]:
            raise InputError(
                f"{agent.use} needs {', '.join(mismatched)}, which a worker lacks or has in "
                "another version. Install the same packages on every worker."
            )
    return agent
