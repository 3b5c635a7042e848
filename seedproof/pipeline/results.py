"""Evaluating all agents of a plan, and writing the tables of a result directory."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from seedproof.agents.base import Learner, Rule
from seedproof.agents.trainer import TrainingResult
from seedproof.harness.measurements import Measurements, concat_measurements
from seedproof.harness.task import Task
from seedproof.pipeline.blocks import get_checkpoint_path, read_block
from seedproof.pipeline.cache_keys import compute_block_keys
from seedproof.pipeline.evaluation import (
    EvaluationResult,
    evaluate_learner,
    evaluate_rule,
    evaluate_target_weights,
)
from seedproof.pipeline.execution.jobs import Job, ProgressCallback
from seedproof.pipeline.execution.workers import run_jobs
from seedproof.pipeline.external_agents.checkpoints import read_target_weights
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.sector_weights import compute_sector_weights
from seedproof.pipeline.training import TrainingPlan
from seedproof.storage.atomic import write_atomically
from seedproof.storage.measurement_files import get_measurement_path, write_measurements
from seedproof.storage.table_writer import KEY_COLUMNS, StreamingTableWriter

CURVE_COLUMNS = ["agent", "seed", "step", "reward", "validation_sharpe"]
TRADING_COLUMNS = ["turnover", "cost", "cash", "distance"]
MAX_BATCH_BYTES = 2**24
"""Checkpoints are read in batches of about this size. Each is evaluated before the next is read."""

TrainingRecords = list[list[TrainingResult]]
"""One learner's blocks without their network parameters, by block and then by window."""


class EvaluationJob(NamedTuple):
    """The evaluation of one block of one agent."""

    agent: str
    function: Callable[[ProgressCallback], EvaluationResult]
    byte_count: int = 0
    """The size of the checkpoints that `function` holds."""


def evaluate_agents(
    plan: TrainingPlan, task: Task, directory: Path, workers: int | None = None
) -> dict[str, list[Any]]:
    """Write returns, weights and learning curves. Return the manifest's records of each seed."""
    records, runs = defaultdict[str, TrainingRecords](list), defaultdict[str, list[Any]](list)
    jobs = _iter_evaluation_jobs(plan, task, directory, records, runs)
    with (
        StreamingTableWriter() as writer,
        closing(_run_in_order(jobs, workers, plan.device)) as results,
    ):
        for name, group in groupby(results, key=lambda item: item[0]):
            blocks = (result for _, result in group)
            _write_agent_tables(name, blocks, plan.seeds, task, directory, writer)
    context = _build_context_table(task).to_parquet(index=False)
    write_atomically(directory / "context.parquet", context)
    curves = _build_curve_table(records, plan.seeds).to_csv(index=False, lineterminator="\n")
    write_atomically(directory / "curves.csv", curves)
    return runs | {name: _summarize_runs(blocks, plan.seeds) for name, blocks in records.items()}


def _iter_evaluation_jobs(
    plan: TrainingPlan,
    task: Task,
    directory: Path,
    records: dict[str, TrainingRecords],
    runs: dict[str, list[Any]],
) -> Iterator[EvaluationJob]:
    """Read each block lazily, and append its training metadata to `records` or `runs`."""
    for name, agent in plan.agents.items():
        if isinstance(agent, Learner):
            for windows in _read_checkpoints(name, plan, task, directory):
                records[name].append([replace(block, best={}, final={}) for block in windows])
                size = sum(2 * array.nbytes for block in windows for array in block.best.values())
                function = partial(evaluate_learner, agent, task, windows, plan.device)
                yield EvaluationJob(name, function, size)
        elif isinstance(agent, ExternalAgent):
            stored = read_target_weights(name, agent, task, plan.seeds, plan.device, directory)
            for seed, targets in stored:
                if seed is not None:
                    runs[name].append({"seed": seed})
                function = partial(evaluate_target_weights, task, seed, targets)
                yield EvaluationJob(name, function, targets.weights.nbytes)
        elif isinstance(agent, Rule):
            for seeds in plan.seed_blocks if agent.seeded else plan.seed_blocks[:1]:
                yield EvaluationJob(name, partial(evaluate_rule, agent, task, seeds))


def _read_checkpoints(
    name: str, plan: TrainingPlan, task: Task, directory: Path
) -> Iterator[list[TrainingResult]]:
    """Yield, for each block of seeds, its checkpoints of all windows."""
    keys_by_window = [
        compute_block_keys(plan.agents[name], window, plan.seed_blocks, plan.device)
        for window in task.make_window_tasks()
    ]
    for seeds, *keys in zip(plan.seed_blocks, *keys_by_window, strict=True):
        yield [
            read_block(get_checkpoint_path(directory, name, seeds, window), key)
            for window, key in enumerate(keys)
        ]


def _run_in_order(
    jobs: Iterator[EvaluationJob], workers: int | None, device: str
) -> Generator[tuple[str, EvaluationResult], None, None]:
    """Yield each job's agent and result in submission order, whatever the completion order."""
    for batch_number in count(1):
        label = "evaluate" if batch_number == 1 else f"evaluate, part {batch_number}"
        if not (batch := _take_batch(jobs)):
            return
        buffered, next_index = {}, 0
        for index, result in run_jobs([Job(label, job.function) for job in batch], workers, device):
            buffered[index] = result
            while next_index in buffered:
                yield batch[next_index].agent, buffered.pop(next_index)
                next_index += 1


def _take_batch(jobs: Iterator[EvaluationJob]) -> list[EvaluationJob]:
    batch, byte_count = [], 0
    while byte_count < MAX_BATCH_BYTES and (job := next(jobs, None)):
        batch.append(job)
        byte_count += job.byte_count
    return batch


def _write_agent_tables(
    name: str,
    blocks: Iterable[EvaluationResult],
    seeds: range,
    task: Task,
    directory: Path,
    writer: StreamingTableWriter,
) -> None:
    seedless: Measurements = {}
    for block in blocks:
        activity = _drop_padding_seeds(block.activity.reset_index(), seeds).assign(agent=name)
        writer.append_returns(directory / "returns.csv", activity, "return")
        writer.append_returns(directory / "returns_final.csv", activity, "final_return")
        trading = activity[[*KEY_COLUMNS, *TRADING_COLUMNS]]
        writer.append_parquet(directory / "activity.parquet", trading)
        measurements = block.measurements
        if block.weights is not None:
            weights = _drop_padding_seeds(block.weights.reset_index(), seeds)
            writer.append_parquet(directory / "weights" / f"{name}.parquet", weights)
            measurements = measurements | compute_sector_weights(weights, task)
        for key, table in measurements.items():
            if "seed" in table:
                path = get_measurement_path(directory, name, key)
                writer.append_parquet(path, _drop_padding_seeds(table, seeds))
        tables = {key: table for key, table in measurements.items() if "seed" not in table}
        seedless = concat_measurements([seedless, tables])
    write_measurements(directory, name, seedless)


def _build_context_table(task: Task) -> pd.DataFrame:
    """Tabulate the market's risk-free and factor returns, if any, for the audit."""
    market = task.market
    table = pd.DataFrame(market.factors, market.dates, list(market.factor_names))
    if market.risk_free is not None:
        table["risk_free"] = market.risk_free
    rows = [*task.splits.validation, *task.splits.test]
    return table.iloc[rows].rename_axis("date").reset_index()


def _drop_padding_seeds(table: pd.DataFrame, seeds: range) -> pd.DataFrame:
    return table[table["seed"].fillna(0) < seeds.stop]


def _build_curve_table(records: dict[str, TrainingRecords], seeds: range) -> pd.DataFrame:
    """Tabulate the first window's learning curves, to match the validation returns."""
    tables = [
        pd.DataFrame({column: values.ravel() for column, values in block.curves.items()}).assign(
            agent=name, seed=block.runs["seed"].repeat(block.curves["step"].shape[1])
        )
        for name, blocks in records.items()
        for block, *_ in blocks
    ]
    table = pd.concat(tables) if tables else pd.DataFrame(columns=CURVE_COLUMNS)
    columns = [*CURVE_COLUMNS, *table.columns.difference(CURVE_COLUMNS)]
    return _drop_padding_seeds(table[columns], seeds)


def _summarize_runs(records: TrainingRecords, seeds: range) -> list[Any]:
    """List each seed's selected step in the first window, and whether it diverged in any."""
    table = pd.concat(pd.DataFrame(block.runs) for windows in records for block in windows)
    runs = table.groupby("seed", as_index=False).agg({"chosen_step": "first", "diverged": "any"})
    return _drop_padding_seeds(runs, seeds).to_dict("records")
