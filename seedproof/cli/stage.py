"""The stages of dvc.yaml. They read params.yaml in the current directory."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seedproof import InputError
from seedproof.cli.options import (
    RESULTS_DIRECTORY,
    SchedulerOption,
    WorkersOption,
    load_cli_settings,
)
from seedproof.reports.audit_file import load_audit
from seedproof.storage.staging import ignore_in_git, publish_run
from seedproof.storage.transactions import (
    lock_directory,
    open_output_transaction,
    register_checksummed_files,
)

if TYPE_CHECKING:
    from seedproof.pipeline.config.run_settings import RunSettings

PARAMS_PATH = Path("params.yaml")
SNAPSHOT_PATH = Path("build/market.safetensors")
CODE_HASH_DIRECTORY = Path("build/code")
ENTRY_HASH_DIRECTORY = Path("build/entries")
WorkDirectoryOption = Annotated[
    Path, typer.Option("--work-dir", metavar="DIR", help="The directory of the stages' outputs.")
]

app = typer.Typer(
    name="stage",
    no_args_is_help=True,
    help="Run one stage of dvc.yaml on ./params.yaml.",
    epilog="Example: seedproof stage train ppo",
)


@app.callback()
def _prepare_stage(context: typer.Context) -> None:
    from seedproof.pipeline.execution.parent_watchdog import exit_with_dvc

    exit_with_dvc()
    if not PARAMS_PATH.exists() or context.invoked_subcommand == "plan":
        return
    for directory in (RESULTS_DIRECTORY, SNAPSHOT_PATH.parent):
        ignore_in_git(directory)
    # seal and aggregate acquire the lock when they publish.
    if context.invoked_subcommand not in ("code", "data", "entries", "seal", "aggregate"):
        context.with_resource(lock_directory(RESULTS_DIRECTORY))


@app.command("code", epilog="Example: seedproof stage code")
def run_code_stage(scheduler: SchedulerOption = None) -> None:
    """Record the hashes and versions of seedproof and of your own agents."""
    from seedproof.pipeline.block_store import BLOCK_STORE_DIRECTORY
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.project_template.fingerprints import write_fingerprints

    with use_executor(scheduler):
        params = _load_stage_settings()
        write_fingerprints(
            params.make_training_plan(),
            params.audit.claims,
            CODE_HASH_DIRECTORY,
            RESULTS_DIRECTORY / BLOCK_STORE_DIRECTORY,
        )


@app.command("data", epilog="Example: seedproof stage data")
def run_data_stage() -> None:
    """Read the data, and store the market in build/market.safetensors."""
    from seedproof.pipeline.main_job import write_market_snapshot

    write_market_snapshot(_load_stage_settings(), SNAPSHOT_PATH)


@app.command("check", epilog="Example: seedproof stage check --work-dir build/results")
def run_check_stage(work_directory: WorkDirectoryOption = RESULTS_DIRECTORY) -> None:
    """Check the data quality, and write data_check.json."""
    from seedproof.harness.snapshot import read_market
    from seedproof.pipeline.main_job import write_data_check

    write_data_check(read_market(SNAPSHOT_PATH), work_directory)


@app.command("train", epilog="Example: seedproof stage train ppo --workers 4")
def run_train_stage(
    agent: Annotated[str, typer.Argument(help="A name under `agents` in params.yaml.")],
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    work_directory: WorkDirectoryOption = RESULTS_DIRECTORY,
) -> None:
    """Train all seeds of one agent."""
    from seedproof.harness.snapshot import read_market
    from seedproof.pipeline.block_store import BLOCK_STORE_DIRECTORY
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.pipeline.external_agents.settings import ExternalAgent
    from seedproof.pipeline.runner import make_task
    from seedproof.pipeline.training import train_agents

    with use_executor(scheduler):
        params = _load_stage_settings()
        if agent not in params.agents:
            raise InputError(
                f"{PARAMS_PATH}: '{agent}' is not among the agents: {', '.join(params.agents)}"
            )
        if isinstance(params.agents[agent], ExternalAgent) and not CODE_HASH_DIRECTORY.is_dir():
            raise InputError(
                f"{PARAMS_PATH}: this dvc.yaml does not track the code of '{agent}'. "
                "`seedproof init DIR` writes one that does."
            )
        task = make_task(params, read_market(SNAPSHOT_PATH))
        train_agents(
            params.make_training_plan().select_agents([agent]),
            task,
            work_directory,
            workers,
            RESULTS_DIRECTORY / BLOCK_STORE_DIRECTORY,
        )


@app.command("evaluate", epilog="Example: seedproof stage evaluate --work-dir build/results")
def run_evaluate_stage(
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    work_directory: WorkDirectoryOption = RESULTS_DIRECTORY,
) -> None:
    """Backtest every agent, and write the returns, weights and manifest."""
    from seedproof.harness.snapshot import read_market
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.pipeline.runner import evaluate_run, make_task

    with use_executor(scheduler):
        params = _load_stage_settings()
        evaluate_run(params, make_task(params, read_market(SNAPSHOT_PATH)), work_directory, workers)


@app.command("stats", epilog="Example: seedproof stage stats --work-dir build/results")
def run_stats_stage(work_directory: WorkDirectoryOption = RESULTS_DIRECTORY) -> None:
    """Compute audit.json from the returns."""
    from seedproof.pipeline.main_job import write_run_audit

    params = _load_stage_settings()
    if params.audit.claims and not CODE_HASH_DIRECTORY.is_dir():
        raise InputError(
            f"{PARAMS_PATH}: this dvc.yaml does not track the file in audit.claims. "
            "`seedproof init DIR` writes one that does."
        )
    write_run_audit(params, work_directory, RESULTS_DIRECTORY)


@app.command("report", epilog="Example: seedproof stage report --work-dir build/results")
def run_report_stage(work_directory: WorkDirectoryOption = RESULTS_DIRECTORY) -> None:
    """Render audit.json as HTML and LaTeX."""
    from seedproof.reports import write_report

    write_report(load_audit(work_directory), work_directory)


@app.command("seal", epilog="Example: seedproof stage seal --work-dir build/results")
def run_seal_stage(work_directory: WorkDirectoryOption = RESULTS_DIRECTORY) -> None:
    """Write the checksum of every result file, and publish the files to results/."""
    from seedproof.pipeline.main_job import write_result_checksums

    with lock_directory(RESULTS_DIRECTORY):
        write_result_checksums(work_directory)
    if work_directory != RESULTS_DIRECTORY:
        publish_run(work_directory, RESULTS_DIRECTORY)


@app.command("market", epilog="Example: seedproof stage market us")
def run_market_stage(
    name: Annotated[str, typer.Argument(help="A name under `markets` in params.yaml.")],
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Train, evaluate and audit one of several markets."""
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.pipeline.main_job import check_files_in_data_root, get_market_directory, run

    with use_executor(scheduler):
        markets = load_cli_settings(PARAMS_PATH)
        if name not in markets:
            raise InputError(
                f"{PARAMS_PATH}: '{name}' is not among the markets: {', '.join(markets)}"
            )
        check_files_in_data_root(markets[name].data)
        run(markets[name], get_market_directory(RESULTS_DIRECTORY, name), workers)


@app.command("aggregate", epilog="Example: seedproof stage aggregate")
def run_aggregate_stage() -> None:
    """Aggregate the audits of several markets."""
    from seedproof.pipeline.main_job import aggregate_markets

    markets = load_cli_settings(PARAMS_PATH)
    register_checksummed_files(RESULTS_DIRECTORY, "stage aggregate")
    with open_output_transaction(RESULTS_DIRECTORY, "stage aggregate") as draft:
        aggregate_markets(markets, next(iter(markets.values())).audit, RESULTS_DIRECTORY, draft)


@app.command("plan", epilog="Example: seedproof stage plan > dvc.yaml")
def run_plan_stage() -> None:
    """Print a dvc.yaml for the study in params.yaml."""
    from seedproof.project_template.project import render_study_pipeline
    from seedproof.studies.plan import StudyPlan

    entries = StudyPlan(PARAMS_PATH).settings.get_entries()
    print(render_study_pipeline([kind for kind in entries if entries[kind]]), end="")


@app.command("entries", epilog="Example: seedproof stage entries")
def run_entries_stage(scheduler: SchedulerOption = None) -> None:
    """Validate a study, and record the hashes of its code and of each entry's inputs."""
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.project_template.fingerprints import write_fingerprints
    from seedproof.studies.experiment_runner import ExperimentRunner
    from seedproof.studies.plan import StudyPlan
    from seedproof.studies.stages import write_entry_hashes

    with use_executor(scheduler):
        plan, runner = StudyPlan(PARAMS_PATH), ExperimentRunner(RESULTS_DIRECTORY)
        write_entry_hashes(plan, runner, ENTRY_HASH_DIRECTORY)
        headline = plan.headline_settings
        write_fingerprints(
            headline.make_training_plan(),
            headline.audit.claims,
            CODE_HASH_DIRECTORY,
            runner.store_directory,
        )


@app.command("entry", epilog="Example: seedproof stage entry headline")
def run_entry_stage(
    name: Annotated[str, typer.Argument(help="`headline`, or the name of an entry of `study`.")],
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Train a study's headline, or one of its variants, sweeps, grids or searches."""
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.studies.experiment_runner import ExperimentRunner
    from seedproof.studies.plan import StudyPlan
    from seedproof.studies.stages import train_entry

    with use_executor(scheduler):
        train_entry(name, StudyPlan(PARAMS_PATH), ExperimentRunner(RESULTS_DIRECTORY, workers))


def _load_stage_settings() -> "RunSettings":
    from seedproof.pipeline.config.run_settings import load_settings

    return load_settings(PARAMS_PATH)
