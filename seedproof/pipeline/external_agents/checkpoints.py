"""Checkpoints of external agents. They hold target weights, as a model would need pickling."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seedproof.agents.trainer import TrainingResult
from seedproof.errors import InputError, prefix_errors
from seedproof.harness.task import Task
from seedproof.pipeline import provenance
from seedproof.pipeline.blocks import get_checkpoint_path, read_block
from seedproof.pipeline.cache_keys import (
    describe_agent_and_task,
    describe_training_setup,
    get_market_digest,
)
from seedproof.pipeline.execution.jobs import ProgressCallback
from seedproof.pipeline.external_agents.inputs import attach_inputs, describe_inputs
from seedproof.pipeline.external_agents.loading import get_traced_files, load_external_agent
from seedproof.pipeline.external_agents.rollout import TargetWeights, run_loaded_agent
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_sources


def select_run_seeds(agent: ExternalAgent, seeds: range) -> range:
    with load_external_agent(agent) as loaded:
        return seeds if loaded.seeded else seeds[:1]


def compute_seed_keys(agent: ExternalAgent, task: Task, seeds: range, device: str) -> list[str]:
    """Hash, for each seed, every input that can change its target weights, including test rows."""
    sources = find_sources(agent).compute_fingerprint()
    inputs = describe_agent_and_task(agent, task, sources) | describe_training_setup(device)
    # The checkpoint holds the test weights, which depend on the test rows and on the price noise.
    inputs |= {"market": get_market_digest(task.market), "price_noise": task.trading.price_noise}
    return [provenance.hash_json([inputs, seed]) for seed in seeds]


def run_external_seed(
    agent: ExternalAgent,
    task: Task,
    seed: int,
    fingerprint: object,
    progress_callback: ProgressCallback,
) -> TrainingResult:
    """Run one seed as a block. `fingerprint` is that of the sources in its cache key."""
    with prefix_errors(f"{agent.use}, seed {seed}"), load_external_agent(agent) as loaded:
        targets = run_loaded_agent(loaded, agent, task, seed, progress_callback)
    files = get_traced_files(agent, loaded)
    if find_sources(agent).compute_fingerprint() != fingerprint:
        raise InputError(f"{agent.use}: its files changed during the run. Run it again.")
    runs = {"seed": np.array([seed]), "seeded": np.array([loaded.seeded])}
    arrays = {name: array[None] for name, array in targets._asdict().items()}
    return attach_inputs(TrainingResult(arrays, {}, {}, runs), describe_inputs(agent, files))


def read_target_weights(
    name: str, agent: ExternalAgent, task: Task, seeds: range, device: str, directory: Path
) -> Iterator[tuple[int | None, TargetWeights]]:
    """Yield each seed, or None for an unseeded agent, and its weights. Runs no user code."""
    for seed, key in zip(seeds, compute_seed_keys(agent, task, seeds, device), strict=True):
        block = read_block(get_checkpoint_path(directory, name, [seed], 0), key)
        targets = TargetWeights(block.best["rows"][0], block.best["weights"][0])
        if not block.runs["seeded"][0]:
            yield None, targets
            return
        yield seed, targets
