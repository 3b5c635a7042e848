"""`seedproof run`, `params` and `verdicts`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seedproof.cli.options import (
    RESULTS_DIRECTORY,
    AgentsOption,
    DeviceOption,
    EncodingOption,
    OverridesOption,
    ParamsFileOption,
    PricesOption,
    SchedulerOption,
    WorkersOption,
    load_cli_settings,
)
from seedproof.parsing.option_names import use_dedicated_options

if TYPE_CHECKING:
    from seedproof.reports.schema import AnyAudit

app = typer.Typer()


@app.command(epilog="Example: seedproof run --prices prices.csv --agents ppo,sac --seeds 20")
def run(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The result directory.")
    ] = RESULTS_DIRECTORY,
    file: ParamsFileOption = None,
    prices: PricesOption = None,
    encoding: EncodingOption = None,
    agents: AgentsOption = "",
    seeds: Annotated[
        int | None, typer.Option(help="Runs of each stochastic agent.", show_default="10")
    ] = None,
    overrides: OverridesOption = None,
    workers: WorkersOption = None,
    device: DeviceOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Train every agent over many seeds, and report whether any has an edge."""
    from seedproof.pipeline import main_job
    from seedproof.pipeline.execution.workers import use_executor

    options = {"data.prices": prices and prices.absolute(), "seeds": seeds, "device": device}
    options["data.encoding"] = encoding
    with use_executor(scheduler), use_dedicated_options("encoding"):
        markets = load_cli_settings(file, overrides, agents, options)
        print_verdicts(main_job.run_markets(markets, out, workers), out)


@app.command(epilog="Example: seedproof params --agents ppo --set trading.cost=0.002")
def params(
    file: ParamsFileOption = None, agents: AgentsOption = "", overrides: OverridesOption = None
) -> None:
    """Print every parameter with its value and meaning, as a parameter file."""
    from seedproof.pipeline.config.run_settings import parse_overrides
    from seedproof.pipeline.config.serialization import format_settings
    from seedproof.studies.plan import StudyPlan
    from seedproof.studies.plan_text import format_plan

    markets = load_cli_settings(file, overrides, agents)
    study = format_plan(StudyPlan(file, parse_overrides(overrides)))
    for name, settings in markets.items():
        print(f"--- # {name}\n" * bool(name), format_settings(settings, Path()), sep="", end="")
    print("--- # for all markets\n" * any(markets), study, sep="", end="")


@app.command(epilog="Example: seedproof verdicts results")
def verdicts(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A result directory.")
    ] = RESULTS_DIRECTORY,
) -> None:
    """Print the verdicts of a finished run or study again."""
    from seedproof.reports.audit_file import load_audit

    print_verdicts(load_audit(directory), directory)


def print_verdicts(audit: "AnyAudit | dict[str, Any]", directory: Path) -> None:
    from seedproof.reports import verdict_lines

    print(*verdict_lines(audit), f"\nReport: {directory / 'report.html'}", sep="\n")
