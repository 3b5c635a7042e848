"""The hash inputs that identify a configuration, and the cache keys of seed blocks."""

import weakref
from typing import Any

from seedproof.agents.base import Agent
from seedproof.harness.market import Market
from seedproof.harness.snapshot import market_digest
from seedproof.harness.task import Task
from seedproof.pipeline import provenance
from seedproof.pipeline.execution.devices import describe_hardware

_digest_cache: dict[int, dict[int, str]] = {}
"""By the `id` of a live market, then by row count."""


def get_market_digest(market: Market, row_count: int | None = None) -> str:
    """Get the digest of the first `row_count` bars, or of all. Cached, as studies reuse it."""
    row_count = row_count or len(market.dates)
    if id(market) not in _digest_cache:
        weakref.finalize(market, _digest_cache.pop, id(market))
    digests = _digest_cache.setdefault(id(market), {})
    if row_count not in digests:
        digests[row_count] = market_digest(market.head(row_count))
    return digests[row_count]


def describe_agent_and_task(agent: Agent, task: Task, sources: object = None) -> dict[str, Any]:
    """Collect the hash inputs that block keys, seed keys and trial keys share.

    `sources` identifies the code of an external agent, and is None for a built-in one. Studies
    store a hash of these values in this order, so any change counts their old trials twice.
    """
    class_name = type(agent).__name__ if sources is None else "Outside"
    return {
        "agent": [class_name, agent.model_dump(mode="json", exclude={"folder"})],
        "sources": sources,
        "market": get_market_digest(task.market, task.splits.validation.stop),
        "splits": [repr(splits) for splits in task.window_splits or [task.splits]],
        # Price noise applies only in evaluation, so it does not define a new configuration.
        "trading": task.trading.model_dump(mode="json", exclude={"price_noise"}),
    }


def describe_environment(device: str) -> dict[str, dict[str, str]]:
    """Collect the library versions and the hardware properties that can change a result."""
    return {"versions": provenance.get_versions(), "hardware": describe_hardware(device)}


def describe_training_setup(device: str) -> dict[str, Any]:
    """Collect what can change a trained block besides its data and parameters."""
    return {"code": provenance.hash_training_code(), **describe_environment(device)}


def compute_block_keys(agent: Agent, task: Task, blocks: list[list[int]], device: str) -> list[str]:
    """Hash, for each block of seeds, every input that can change what it learns."""
    inputs = describe_agent_and_task(agent, task.without_noise()) | describe_training_setup(device)
    # Without the test split, so that appending bars retrains nothing.
    inputs["splits"] = [repr(task.splits.train), repr(task.splits.validation)]
    return [provenance.hash_json([inputs, seeds]) for seeds in blocks]
