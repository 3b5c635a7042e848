"""The cache of trained seed blocks, each in a file named by its key."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from seedproof.agents.trainer import TrainingResult
from seedproof.errors import InputError
from seedproof.pipeline.blocks import get_checkpoint_path, read_block, serialize_block
from seedproof.pipeline.execution.jobs import Job
from seedproof.pipeline.execution.workers import run_jobs
from seedproof.pipeline.external_agents.bundling import ExternalAgentPickler
from seedproof.pipeline.external_agents.inputs import (
    attach_inputs,
    describe_inputs,
    detach_inputs,
    find_changed_files,
    refresh_input_index,
)
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.tracing import Digests
from seedproof.storage.atomic import write_atomically, write_json

BLOCK_STORE_DIRECTORY = ".blocks"
"""The cache's location in a result directory. Blocks are never evicted."""


class SeedBlock(NamedTuple):
    """Seeds of one agent that are trained together for one window."""

    agent: str
    seeds: list[int]
    window: int
    key: str
    train_function: partial[TrainingResult]
    external_agent: ExternalAgent | None = None
    """Set for an external agent, whose block also depends on the files that it reads."""


def train_uncached_blocks(
    store: Path, blocks: Iterable[SeedBlock], workers: int | None, device: str
) -> None:
    """Train each distinct block that is not in `store`."""
    distinct = {block.key: block for block in blocks}.values()
    uncached = [block for block in distinct if not _is_reusable(store, block)]
    jobs = [Job(f"train {block.agent}", block.train_function) for block in uncached]
    for index, trained in run_jobs(jobs, workers, device, remote_pickler=ExternalAgentPickler):
        block = uncached[index]
        if block.external_agent:
            trained = _localize_inputs(block.external_agent, trained)
        write_atomically(get_block_path(store, block.key), serialize_block(trained, block.key))
    for agent in {b.agent: b.external_agent for b in distinct if b.external_agent}.values():
        agent_blocks = (
            b for b in distinct if b.external_agent and b.external_agent.use == agent.use
        )
        refresh_input_index(agent, store, read_input_files(store, agent_blocks))


def get_block_path(store: Path, key: str) -> Path:
    return store / f"{key}.safetensors"


def read_input_files(store: Path, blocks: Iterable[SeedBlock]) -> Digests:
    """Collect the files that external agents read for these `blocks`, sorted by path."""
    files: Digests = {}
    for block in blocks:
        if block.external_agent:
            files |= detach_inputs(read_block(get_block_path(store, block.key), block.key))[1].files
    return dict(sorted(files.items()))


def write_checkpoints(store: Path, blocks: list[SeedBlock], output_directory: Path) -> None:
    """Copy finished `blocks` to checkpoints/, with an inputs.json if the agent read files."""
    for block in blocks:
        # Which block records a file depends on the worker count, and checkpoints must not.
        trained, _ = detach_inputs(read_block(get_block_path(store, block.key), block.key))
        path = get_checkpoint_path(output_directory, block.agent, block.seeds, block.window)
        write_atomically(path, serialize_block(trained, block.key))
    for name in {block.agent for block in blocks}:
        if files := read_input_files(store, (block for block in blocks if block.agent == name)):
            content = {"format": 1, "sha256": files}
            write_json(output_directory / "checkpoints" / name / "inputs.json", content)


def _is_reusable(store: Path, block: SeedBlock) -> bool:
    try:
        _, inputs = detach_inputs(read_block(get_block_path(store, block.key), block.key))
    except InputError:
        return False
    if not (inputs.files and (agent := block.external_agent)):
        return True
    same_directories = inputs.directories == describe_inputs(agent, {}).directories
    return same_directories and not find_changed_files(agent, inputs.files)


def _localize_inputs(agent: ExternalAgent, trained: TrainingResult) -> TrainingResult:
    """Accept a cluster worker's block only if the files that it read match the local ones."""
    trained, inputs = detach_inputs(trained)
    directories = describe_inputs(agent, {}).directories
    if inputs.directories != directories and (changed := find_changed_files(agent, inputs.files)):
        raise InputError(
            f"{agent.use} reads {', '.join(changed)}, which a worker lacks or has with different "
            "content. List each file in the agent's `depends` to send it to the workers."
        )
    return attach_inputs(trained, inputs._replace(directories=directories))
