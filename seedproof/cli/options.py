"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from seedproof.pipeline.config.run_settings import RunSettings

RESULTS_DIRECTORY = Path("results")

ParamsFileOption = Annotated[
    Path | None,
    typer.Option("--params", metavar="FILE", help="A parameter file.", show_default="built-in"),
]
PricesOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table of adjusted closes.", show_default="20 US stocks"),
]
AgentsOption = Annotated[
    str,
    typer.Option(metavar="A,B", help="Run only these agents and equal_weight.", show_default="all"),
]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a parameter, such as trading.cost=0.002."
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of text files.", show_default="UTF-8"),
]
DeviceOption = Annotated[
    str | None, typer.Option(help="The training device: auto, cpu or cuda.", show_default="auto")
]
WorkersOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        envvar="SEEDPROOF_WORKERS",
        help="The number of worker processes.",
        show_default="one per core",
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        envvar="SEEDPROOF_SCHEDULER",
        help="Train on the Dask cluster at this address.",
        show_default="this machine",
    ),
]


def load_cli_settings(
    file: Path | None,
    overrides: list[str] | None = None,
    agents: str = "",
    option_overrides: dict[str, Any] | None = None,
) -> dict[str, "RunSettings"]:
    """Load each market's settings. Dedicated options take precedence over `--set`."""
    from seedproof.pipeline.config.run_settings import load_market_settings, parse_overrides

    agent_names = agents.replace(",", " ").split()
    stated = {key: value for key, value in (option_overrides or {}).items() if value is not None}
    return load_market_settings(file, parse_overrides(overrides) | stated, agent_names)
