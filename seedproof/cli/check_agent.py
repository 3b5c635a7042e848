"""`seedproof check-agent`: validate a user's agent."""

from typing import Annotated

import typer

from seedproof.cli.options import OverridesOption, ParamsFileOption, PricesOption, load_cli_settings

app = typer.Typer()


@app.command(
    "check-agent", epilog="Example: seedproof check-agent my_agent:Momentum --prices prices.csv"
)
def check_agent(
    agent: Annotated[str, typer.Argument(metavar="MODULE:NAME", help="Your agent's class.")],
    file: ParamsFileOption = None,
    prices: PricesOption = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="KEY=VALUE", help="A keyword argument of the class."),
    ] = None,
    overrides: OverridesOption = None,
) -> None:
    """Check an agent's weights, determinism, look-ahead and learning. Exits 1 on a failure."""
    from seedproof import checking
    from seedproof.pipeline.config.run_settings import parse_overrides

    markets = load_cli_settings(
        file, overrides, agent, {"data.prices": prices and prices.absolute()}
    )
    settings = next(iter(markets.values()))
    result = checking.check_agent(agent, settings, parse_overrides(options, "--option"))
    print(result)
    raise typer.Exit(0 if result.passed else 1)
