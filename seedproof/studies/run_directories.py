"""Each run's result directory, built from the block store unless it is up to date."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.task import Task
from seedproof.pipeline import provenance
from seedproof.pipeline.cache_keys import describe_environment, get_market_digest
from seedproof.pipeline.config.run_settings import RunSettings
from seedproof.pipeline.config.serialization import format_settings
from seedproof.pipeline.execution.devices import choose_device
from seedproof.pipeline.execution.jobs import Job, ProgressCallback
from seedproof.pipeline.execution.workers import run_jobs
from seedproof.pipeline.external_agents.inputs import refresh_input_index
from seedproof.pipeline.external_agents.settings import select_external_agents
from seedproof.pipeline.external_agents.sources import find_sources
from seedproof.pipeline.main_job import format_data_check, write_result_checksums, write_run_audit
from seedproof.pipeline.runner import evaluate_run
from seedproof.pipeline.training import train_agents
from seedproof.reports import write_report
from seedproof.storage.atomic import write_atomically, write_json
from seedproof.storage.checksums import REPORT_DIRECTORIES, hash_file, read_checksums
from seedproof.storage.json_files import read_json
from seedproof.storage.transactions import get_published_path
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.trial_history import compute_configuration_key, read_trial_history

STAMP_FILE = ".made-from.json"
"""Hashes of the inputs of a finished directory."""


def get_run_directory(output_directory: Path, name: str) -> Path:
    return output_directory / "runs" / name


def write_run_results(
    runs: Mapping[str, RunSettings], runner: ExperimentRunner, staging_directory: Path
) -> None:
    """Evaluate, audit and report each run. A run with current tables is not evaluated again."""
    configuration_count, data_checks, jobs = (
        len(read_trial_history(runner.output_directory)),
        {},
        [],
    )
    for directory in staging_directory.glob("runs/*"):
        if directory.name not in runs and not (directory / STAMP_FILE).exists():
            shutil.rmtree(directory)  # Unfinished, and no longer in the study.
    for name, planned in runs.items():
        params = _adapt_audit_settings(planned, configuration_count)
        directory, task = get_run_directory(staging_directory, name), runner.load_task(params)
        stamp = _compute_stamp(params, task, directory, runner.store_directory)
        stored_stamp = read_stamp(directory)
        if stored_stamp == stamp:
            continue
        clear_report(directory)
        is_stale = stored_stamp.get("tables") != stamp["tables"]
        if is_stale:
            shutil.rmtree(directory, ignore_errors=True)
            if id(task.market) not in data_checks:
                data_checks[id(task.market)] = format_data_check(task.market)
            write_atomically(directory / "data_check.json", data_checks[id(task.market)])
        write_result = partial(
            _write_run_result,
            params,
            task if is_stale else None,
            directory,
            runner.store_directory,
            stamp,
        )
        jobs.append(Job("test and report", write_result))
    device = choose_device(next(iter(runs.values())).device)
    for _ in run_jobs(jobs, runner.worker_count, device, local=True):
        pass


def clear_report(staging_directory: Path) -> None:
    """Remove the report, whose successor may have fewer files. No user files are staged."""
    (staging_directory / STAMP_FILE).unlink(missing_ok=True)
    for name in REPORT_DIRECTORIES:
        shutil.rmtree(staging_directory / name, ignore_errors=True)


def read_stamp(directory: Path) -> dict[str, Any]:
    """Read the stamp, or return {} if `directory` is unfinished or any file has changed."""
    try:
        is_intact = all(
            hash_file(directory / name) == digest
            for name, digest in read_checksums(directory).items()
        )
        return read_json(directory / STAMP_FILE) if is_intact else {}
    except (InputError, OSError, ValueError):
        return {}


def write_stamp(directory: Path, stamp: dict[str, Any]) -> None:
    write_json(directory / STAMP_FILE, stamp)


def _adapt_audit_settings(params: RunSettings, configuration_count: int) -> RunSettings:
    """Deflate Sharpe ratios by every configuration tried, and leave claims to the study's audit."""
    count = max(configuration_count, params.audit.configurations_tried or len(params.agents) - 1, 1)
    return params.with_audit(configurations_tried=count, claims=None)


def _compute_stamp(
    params: RunSettings, task: Task, directory: Path, store_directory: Path
) -> dict[str, str]:
    market = task.market
    tables = [
        params.model_dump(mode="json", exclude={"audit"}),
        [compute_configuration_key(agent, task) for agent in params.agents.values()],
        [
            [
                find_sources(agent).compute_fingerprint(),
                refresh_input_index(agent, store_directory)["files"],
            ]
            for agent in select_external_agents(params.agents).values()
        ],
        [get_market_digest(market), market.name, market.notes, market.withheld],
        [provenance.hash_result_code(), describe_environment(choose_device(params.device))],
    ]
    audit = [format_settings(params, directory), provenance.hash_package()]
    return {"tables": provenance.hash_json(tables), "audit": provenance.hash_json(audit)}


def _write_run_result(
    params: RunSettings,
    task: Task | None,
    directory: Path,
    store_directory: Path,
    stamp: dict[str, str],
    progress_callback: ProgressCallback,
) -> None:
    """Write one run's results. If `task` is None, the existing tables are kept."""
    with prefix_errors(get_published_path(directory)):
        if task:
            plan = params.make_training_plan().select_runnable_agents(task.market)
            train_agents(plan, task, directory, 1, store_directory)
            evaluate_run(params, task, directory, 1)
        write_report(write_run_audit(params, directory), directory, pdf=False)
        write_result_checksums(directory)
    write_stamp(directory, stamp)
    progress_callback(1.0)
