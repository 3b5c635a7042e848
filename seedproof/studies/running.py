"""A study's steps in order: validate, tune, train, select on validation data, then test."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seedproof.auditing import write_audit
from seedproof.errors import prefix_errors
from seedproof.papers.reproduction import validate_claims_file
from seedproof.pipeline.config.run_settings import SettingsSource
from seedproof.pipeline.execution.workers import use_executor
from seedproof.pipeline.provenance import hash_json
from seedproof.reports import write_report
from seedproof.reports.audit_file import load_audit
from seedproof.reports.formatting import format_count
from seedproof.storage.checksums import (
    CHECKSUMS_FILE,
    hash_file,
    list_expected_files,
    list_study_files,
    write_checksums,
)
from seedproof.storage.transactions import open_output_transaction
from seedproof.studies.control import check_controls, run_controls
from seedproof.studies.experiment_runner import ExperimentRunner, ScoresByRun
from seedproof.studies.plan import StudyPlan
from seedproof.studies.run_directories import (
    STAMP_FILE,
    clear_report,
    get_run_directory,
    read_stamp,
    write_run_results,
    write_stamp,
)
from seedproof.studies.summary import build_study_audit
from seedproof.studies.trial_history import read_trial_history
from seedproof.studies.tuning import check_tuning, tune_agents
from seedproof.studies.winners import record_validation_selection


def study(
    params: SettingsSource,
    out: str | Path = "results",
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Run a headline configuration with its variants, sweeps and tuning, and audit them together.

    Configurations are selected on validation data before any is tested, and every configuration
    ever tried in `out` counts towards the deflated Sharpe ratio. For one configuration, use `run`.

    Parameters
    ----------
    params : str, Path or mapping
        A parameter file with a `study` section (see docs/how-to/study.md), or its content.
    out : str or Path, default="results"
        The output directory. Each run's results go to `runs/NAME`. Finished work in it is reused,
        so an interrupted study resumes.
    workers : int, optional
        The number of worker processes. By default, one per CPU core or visible GPU.
    scheduler : str, optional
        The address of a Dask scheduler to train on. By default training is local.

    Returns
    -------
    dict
        The content of the study's audit.json.

    Raises
    ------
    InputError
        If the parameters, the data or the claims file are invalid.
    """
    with use_executor(scheduler):
        return run_study(StudyPlan(params), ExperimentRunner(Path(out), workers))


def run_study(plan: StudyPlan, runner: ExperimentRunner) -> dict[str, Any]:
    """Run `plan` and return the content of the study's audit.json."""
    check_plan(plan, runner)
    with open_output_transaction(
        runner.output_directory, "study", list_expected_files(one_market=False), resume=True
    ) as staging_directory:
        tuning = {name: tune_entry(name, plan, runner) for name in plan.settings.tuning}
        runs = {name: run.params for name, run in plan.runs.items()}
        print(f"study: {format_count(len(runs), 'run')}", file=sys.stderr)
        scores = train_runs(runs, plan, runner)
        tasks = {name: runner.load_task(params) for name, params in runs.items()}
        pretest_records: dict[str, Any] = {
            "validation": record_validation_selection(scores, tasks, runner.output_directory)
        }
        control = plan.settings.control
        pretest_records |= {
            "tuning": tuning,
            "control": control and run_controls(control, runs, runner),
        }
        write_run_results(runs, runner, staging_directory)
        return _write_study_results(plan, runner, pretest_records, staging_directory)


def check_plan(plan: StudyPlan, runner: ExperimentRunner) -> None:
    """Validate every run against its data and agents before any training."""
    if plan.headline_settings.audit.claims:
        validate_claims_file(plan.headline_settings.audit.claims)
    with prefix_errors(plan.raw_settings.file):
        for run in plan.runs.values():
            with prefix_errors(run.location):
                runner.load_task(run.params)
        runs = {name: run.params for name, run in plan.runs.items()}
        for name, tuning in plan.settings.tuning.items():
            with prefix_errors(f"study.tuning.{name}"):
                runs[name] = plan.factories[name]({})
                runner.load_task(runs[name])
                check_tuning(tuning, plan.factories[name])
        if plan.settings.control:
            check_controls(plan.settings.control, runs, runner)


def tune_entry(name: str, plan: StudyPlan, runner: ExperimentRunner) -> dict[str, Any]:
    """Run the search `name`, add its winners to `plan` as a run, and return its record."""
    with prefix_errors(f"study.tuning.{name}"):
        changes, record = tune_agents(
            name, plan.settings.tuning[name], plan.factories[name], runner
        )
    plan.add_run("tuning", name, name, changes)
    return record


def train_runs(names: Iterable[str], plan: StudyPlan, runner: ExperimentRunner) -> ScoresByRun:
    return runner.train_and_score({name: plan.runs[name].params for name in names}, trial=False)


def _write_study_results(
    plan: StudyPlan,
    runner: ExperimentRunner,
    pretest_records: dict[str, Any],
    output_directory: Path,
) -> dict[str, Any]:
    """Write the study's audit and report, unless their inputs are unchanged."""
    claims = plan.headline_settings.audit.claims
    inputs = [
        [
            hash_file(get_run_directory(output_directory, run) / name)
            for run in plan.runs
            for name in (STAMP_FILE, CHECKSUMS_FILE)
        ],
        [
            repr(plan.settings),
            pretest_records,
            read_trial_history(runner.output_directory),
            claims and hash_file(claims),
        ],
    ]
    stamp = {"study": hash_json(inputs)}
    if read_stamp(output_directory) == stamp:
        return load_audit(output_directory).to_dict()
    clear_report(output_directory)
    audit = build_study_audit(plan, runner, pretest_records, output_directory)
    write_audit(audit, output_directory)
    write_report(audit, output_directory)
    write_checksums(output_directory, list_study_files(output_directory, plan.runs))
    write_stamp(output_directory, stamp)
    return audit.to_dict()
