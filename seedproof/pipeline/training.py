"""Training the agents of a plan on a task, with checkpoints in a result directory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from seedproof.agents.base import Agent, Learner
from seedproof.agents.trainer import train_block
from seedproof.errors import prefix_errors
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.splits import SplitSettings, make_splits, make_walk_forward_splits
from seedproof.harness.task import Task
from seedproof.pipeline.block_store import (
    BLOCK_STORE_DIRECTORY,
    SeedBlock,
    train_uncached_blocks,
    write_checkpoints,
)
from seedproof.pipeline.cache_keys import compute_block_keys
from seedproof.pipeline.external_agents.checkpoints import (
    compute_seed_keys,
    run_external_seed,
    select_run_seeds,
)
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_sources
from seedproof.storage.atomic import write_atomically


@dataclass(frozen=True)
class TrainingPlan:
    """The agents to train and evaluate, with their seeds and device."""

    agents: Mapping[str, Agent]
    seeds: range
    block_size: int
    device: str
    """`cpu` or `cuda`, never `auto`."""

    @property
    def seed_blocks(self) -> list[list[int]]:
        """The last block is padded, so that no seed's result depends on the seed count."""
        starts = self.seeds[:: self.block_size]
        return [list(range(start, start + self.block_size)) for start in starts]

    def select_agents(self, names: Iterable[str]) -> Self:
        return replace(self, agents={name: self.agents[name] for name in names})

    def select_runnable_agents(self, market: Market) -> Self:
        """Drop the agents that need data which `market` lacks."""
        return self.select_agents(
            name for name, agent in self.agents.items() if not agent.find_missing_data(market)
        )


def build_task(market: Market, split: SplitSettings, trading: TradingSettings) -> Task:
    splits = make_splits(split, market.dates)
    windows = make_walk_forward_splits(split, splits, market.dates)
    return Task(market, splits, trading, tuple(windows))


def train_agents(
    plan: TrainingPlan,
    task: Task,
    directory: Path,
    workers: int | None = None,
    store: Path | None = None,
) -> None:
    """Train the blocks that `store` lacks, then copy all blocks to `directory`/checkpoints."""
    store = store or directory / BLOCK_STORE_DIRECTORY
    blocks: list[SeedBlock] = []
    for name, agent in plan.agents.items():
        settings = agent.model_dump_json(indent=1, exclude={"folder"}) + "\n"
        write_atomically(directory / "checkpoints" / name / "settings.json", settings)
        blocks += iter_agent_blocks(name, plan, task)
    train_uncached_blocks(store, blocks, workers, plan.device)
    write_checkpoints(store, blocks, directory)


def iter_agent_blocks(name: str, plan: TrainingPlan, task: Task) -> Iterator[SeedBlock]:
    """Yield every block that the agent `name` has to train. A built-in rule has none."""
    agent, device = plan.agents[name], plan.device
    with prefix_errors(f"agents.{name}"):
        if isinstance(agent, Learner):
            for window_index, window in enumerate(task.make_window_tasks()):
                keys = compute_block_keys(agent, window, plan.seed_blocks, device)
                training_task = window.without_test()
                for seeds, key in zip(plan.seed_blocks, keys, strict=True):
                    function = partial(train_block, agent, training_task, seeds, device)
                    yield SeedBlock(name, seeds, window_index, key, function)
        elif isinstance(agent, ExternalAgent):
            fingerprint = find_sources(agent).compute_fingerprint()
            run_seeds = select_run_seeds(agent, plan.seeds)
            keys = compute_seed_keys(agent, task, run_seeds, device)
            for seed, key in zip(run_seeds, keys, strict=True):
                function = partial(run_external_seed, agent, task, seed, fingerprint)
                yield SeedBlock(name, [seed], 0, key, function, agent)
