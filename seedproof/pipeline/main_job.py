"""The main job, as one call or as the steps that the stages of dvc.yaml call."""

import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from seedproof.auditing import AuditSettings, build_aggregate, read_evidence, write_audit
from seedproof.auditing.build import build_run_audit
from seedproof.errors import InputError, prefix_errors
from seedproof.harness.market import Market
from seedproof.harness.prices import DataSettings, load_market
from seedproof.harness.prices.demo import list_demo_files
from seedproof.harness.prices.quality import check_market
from seedproof.harness.snapshot import serialize_market
from seedproof.harness.task import Task
from seedproof.papers.reproduction import build_reproduction_record, validate_claims_file
from seedproof.pipeline.block_store import BLOCK_STORE_DIRECTORY
from seedproof.pipeline.config.run_settings import (
    SINGLE_MARKET,
    RunSettings,
    SettingsSource,
    load_market_settings,
    load_settings,
)
from seedproof.pipeline.config.serialization import RESOLVED_PARAMS_FILE, format_settings
from seedproof.pipeline.execution.workers import use_executor
from seedproof.pipeline.runner import evaluate_run, make_task
from seedproof.pipeline.training import train_agents
from seedproof.reports import write_report
from seedproof.reports.audit_file import load_audit
from seedproof.storage.atomic import write_atomically
from seedproof.storage.checksums import (
    CLAIMS_FILE,
    list_expected_files,
    list_result_files,
    write_aggregate_checksums,
    write_checksums,
)
from seedproof.storage.transactions import open_output_transaction

HEADLINE_RUN = "headline"
"""The name by which studies and claims files refer to a run of one market."""


def run(
    params: SettingsSource = None,
    out: str | Path = "results",
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Train, evaluate and audit every agent, and write a result directory.

    Seed blocks that are already cached in `out` are not trained again. The results in `out` are
    replaced only when the whole run has succeeded.

    Parameters
    ----------
    params : str, Path, mapping or None, default=None
        A parameter file, or a mapping with the same sections. None uses the defaults and the
        demonstration data.
    out : str or Path, default="results"
        The output directory.
    workers : int, optional
        The number of worker processes. The default is one per core, or one per GPU. The results
        do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler to train on, such as ``"tcp://127.0.0.1:8786"``.

    Returns
    -------
    dict
        The content of audit.json. With several markets, it is their aggregate audit.

    Raises
    ------
    InputError
        If the parameters or the data are invalid, or `out` has a file that would be overwritten.

    Examples
    --------
    >>> audit = seedproof.run({"agents": ["ppo"], "seeds": 5}, out="results")  # doctest: +SKIP
    """
    with use_executor(scheduler):
        return run_markets(load_market_settings(params), Path(out), workers)


def load_task(params: SettingsSource = None) -> Task:
    """Load the market, splits and trading rules that `run` would use.

    Parameters
    ----------
    params : str, Path, mapping or None, default=None
        A parameter file of one market, or a mapping with the same sections. None uses the
        defaults and the demonstration data.

    Returns
    -------
    Task
        `task.market.returns` and `task.member` have shape (n_dates, n_assets), and `task.splits`
        holds the row ranges `train`, `validation` and `test`.

    Raises
    ------
    InputError
        If the parameters or the data are invalid, or `params` lists several markets.
    """
    settings = load_settings(params)
    return make_task(settings, load_market(settings.data))


def run_markets(
    markets: dict[str, RunSettings], output_directory: Path, workers: int | None
) -> dict[str, Any]:
    """Write each market's results, and an aggregate unless the only one is `SINGLE_MARKET`."""
    tasks = {}
    for name, params in markets.items():
        if params.audit.claims:
            validate_claims_file(params.audit.claims)
        with prefix_errors(name and f"markets.{name}"):
            tasks[name] = make_task(params, load_market(params.data))
    expected_files = list_expected_files(SINGLE_MARKET in markets)
    with open_output_transaction(output_directory, "run", expected_files) as staging:
        for name, params in markets.items():
            task, directory = tasks.pop(name), get_market_directory(staging, name)
            print(f"{name or task.market.name}: {task.format_summary()}", file=sys.stderr)
            write_data_check(task.market, directory)
            plan = params.make_training_plan().select_runnable_agents(task.market)
            train_agents(plan, task, directory, workers, output_directory / BLOCK_STORE_DIRECTORY)
            evaluate_run(params, task, directory, workers)
            audit = write_run_audit(params, directory)
            write_report(audit, directory)
            write_result_checksums(directory)
        if SINGLE_MARKET in markets:
            return audit
        return aggregate_markets(markets, next(iter(markets.values())).audit, staging, staging)


def get_market_directory(output_directory: Path, name: str) -> Path:
    return output_directory if name == SINGLE_MARKET else output_directory / "markets" / name


def aggregate_markets(
    markets: Collection[str], settings: AuditSettings, source: Path, staging: Path
) -> dict[str, Any]:
    """Aggregate the finished runs in `source`/markets, and write the result to `staging`."""
    audits: dict[str, Any] = {
        name: load_audit(get_market_directory(source, name)) for name in markets
    }
    aggregate = build_aggregate(audits, settings)
    write_audit(aggregate, staging)
    write_report(aggregate, staging)
    write_aggregate_checksums(staging, markets, source)
    return aggregate


def write_data_check(market: Market, directory: Path) -> None:
    write_atomically(directory / "data_check.json", format_data_check(market))


def format_data_check(market: Market) -> str:
    return json.dumps(check_market(market), indent=1, allow_nan=False) + "\n"


def write_result_checksums(directory: Path) -> None:
    """Write SHA256SUMS for one market's finished result directory."""
    write_checksums(directory, list_result_files(directory, load_audit(directory).agents))


def write_run_audit(
    params: RunSettings, directory: Path, destination: Path | None = None
) -> dict[str, Any]:
    """Write the audit, and the parameters and claims that a replay needs.

    Paths in the parameters are relative to `destination`, if the files will be published there.
    """
    destination = destination or directory
    audit = audit_directory(directory, params.audit)
    if params.audit.claims:
        write_atomically(directory / CLAIMS_FILE, params.audit.claims.read_bytes())
        params = params.with_audit(claims=destination / CLAIMS_FILE)
    else:
        (directory / CLAIMS_FILE).unlink(missing_ok=True)
    write_atomically(directory / RESOLVED_PARAMS_FILE, format_settings(params, destination))
    write_audit(audit, directory)
    return audit


def audit_directory(directory: Path, settings: AuditSettings) -> dict[str, Any]:
    """Compute the content of audit.json from the tables in `directory`."""
    evidence = read_evidence(directory)
    audit = build_run_audit(evidence, settings)
    if settings.claims:
        record = build_reproduction_record(
            settings.claims, {HEADLINE_RUN: evidence}, {HEADLINE_RUN: audit}, settings
        )
        audit = audit.model_copy(update={"reproduced": record})
    return audit.to_dict()


def write_market_snapshot(params: RunSettings, path: Path) -> None:
    """Read and validate the data once, and store the market for the later stages."""
    check_files_in_data_root(params.data)
    task = make_task(params, load_market(params.data))
    print(f"{task.market.name}: {task.format_summary()}", file=sys.stderr)
    write_atomically(path, serialize_market(task.market))


def check_files_in_data_root(data: DataSettings) -> None:
    """Require every data file to be in `data.root`, the only directory that DVC tracks."""
    demo_files = list_demo_files()
    for file in data.list_files():
        if file not in demo_files and not file.parent.resolve().is_relative_to(data.root.resolve()):
            raise InputError(
                f"{file} lies outside data.root ({data.root}), so DVC would not detect a change "
                "to it. Move it there, or set data.root to its directory."
            )
