"""`seedproof study`: a headline configuration and its variants."""

from pathlib import Path
from typing import Annotated

import typer

from seedproof.cli.options import (
    RESULTS_DIRECTORY,
    DeviceOption,
    OverridesOption,
    SchedulerOption,
    WorkersOption,
)
from seedproof.cli.run import print_verdicts

app = typer.Typer()


@app.command(epilog="Example: seedproof study params.yaml --out study")
def study(
    file: Annotated[Path, typer.Argument(help="A parameter file with a study section.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The study's directory.")
    ] = RESULTS_DIRECTORY,
    seeds: Annotated[
        int | None,
        typer.Option(help="Seeds for the headline and each variant.", show_default="as in FILE"),
    ] = None,
    overrides: OverridesOption = None,
    workers: WorkersOption = None,
    device: DeviceOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Run variants, sweeps and grids beside the headline, and compare them all."""
    from seedproof.pipeline.config.run_settings import parse_overrides
    from seedproof.pipeline.execution.parent_watchdog import exit_with_dvc
    from seedproof.pipeline.execution.workers import use_executor
    from seedproof.studies.experiment_runner import ExperimentRunner
    from seedproof.studies.plan import StudyPlan
    from seedproof.studies.running import run_study

    options = {"seeds": seeds, "study.seeds": seeds, "device": device}
    option_overrides = {key: value for key, value in options.items() if value is not None}
    exit_with_dvc()
    with use_executor(scheduler):
        plan = StudyPlan(file, parse_overrides(overrides) | option_overrides)
        print_verdicts(run_study(plan, ExperimentRunner(out, workers)), out)
