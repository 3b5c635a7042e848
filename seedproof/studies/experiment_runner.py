"""Training and validation scoring for a study, with one block store and a market cache."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from seedproof.harness.market import Market
from seedproof.harness.prices.loading import load_market
from seedproof.harness.task import Task
from seedproof.pipeline.block_store import (
    BLOCK_STORE_DIRECTORY,
    SeedBlock,
    read_input_files,
    train_uncached_blocks,
)
from seedproof.pipeline.config.run_settings import RunSettings
from seedproof.pipeline.provenance import hash_json
from seedproof.pipeline.runner import make_task
from seedproof.studies.scores import ValidationScore, list_scoring_blocks, read_score
from seedproof.studies.trial_history import (
    compute_configuration_key,
    describe_configuration,
    list_evaluated_agents,
    migrate_configuration_key,
    read_trial_history,
    write_trial_history,
)

ScoresByRun = dict[str, dict[str, ValidationScore]]
"""By run, then by agent."""


class ExperimentRunner:
    def __init__(self, output_directory: Path, worker_count: int | None = None) -> None:
        self.output_directory = output_directory
        self.store_directory = output_directory / BLOCK_STORE_DIRECTORY
        self.worker_count = worker_count
        self._markets: dict[str, Market] = {}

    def load_task(self, params: RunSettings) -> Task:
        """Build the task of `params` and validate it against every agent."""
        cache_key = params.data.model_dump_json()
        if cache_key not in self._markets:
            self._markets[cache_key] = load_market(params.data)
        return make_task(params, self._markets[cache_key])

    def train_and_score(self, runs: Mapping[str, RunSettings], trial: bool = True) -> ScoresByRun:
        """Train the uncached blocks in one job list, and record each configuration's score.

        A `trial` is only scored, so its market ends with the first window's validation split.
        """
        history, keys, entries = read_trial_history(self.output_directory), {}, {}
        tasks = {label: self.load_task(params) for label, params in runs.items()}
        blocks: dict[tuple[str, str], list[SeedBlock]] = {}
        by_device = defaultdict[str, list[SeedBlock]](list)
        for label, params in runs.items():
            task, plan = tasks[label], params.make_training_plan()
            for name in list_evaluated_agents(plan, task, params.audit.baseline):
                agent = plan.agents[name]
                migrate_configuration_key(history, name, agent, task, self.output_directory)
                keys[label, name] = key = compute_configuration_key(agent, task)
                entries[label, name] = describe_configuration(
                    name, agent, params.split, params.trading, label, trial
                )
                history.setdefault(key, dict(entries[label, name]))
                blocks[label, name] = list_scoring_blocks(name, plan, task, trial)
                by_device[plan.device] += blocks[label, name]
        # Written before training, so that an interrupted configuration still counts as tried.
        write_trial_history(self.output_directory, history)
        for device, device_blocks in by_device.items():
            train_uncached_blocks(self.store_directory, device_blocks, self.worker_count, device)
        scores: ScoresByRun = {label: {} for label in runs}
        for (label, name), key in keys.items():
            # Input files are known only after training. Changed content is a new configuration.
            if files := read_input_files(self.store_directory, blocks[label, name]):
                recorded_files = history[key].setdefault("inputs", files)
                if any(
                    recorded_files[path] != files[path]
                    for path in recorded_files.keys() & files.keys()
                ):
                    key = hash_json([key, files])[:16]
                    history.setdefault(key, entries[label, name])
            score = read_score(
                key, blocks[label, name], runs[label].seeds, tasks[label], self.store_directory
            )
            scores[label][name] = score
            if history[key]["validation_sharpe"] is None:
                history[key]["validation_sharpe"] = score.mean
        write_trial_history(self.output_directory, history)
        return scores
