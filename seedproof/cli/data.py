"""`seedproof data`: inspect market data before training on it."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from seedproof.cli.options import (
    EncodingOption,
    OverridesOption,
    ParamsFileOption,
    load_cli_settings,
)
from seedproof.cli.sources import source_app
from seedproof.errors import InputError
from seedproof.parsing.option_names import use_dedicated_options

app = typer.Typer(name="data", help="Check, import and download market data.", no_args_is_help=True)
app.add_typer(source_app)


@app.command(epilog="Example: seedproof data check prices.csv")
def check(
    prices: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A table of prices.", show_default="data.prices of --params"
        ),
    ] = None,
    file: ParamsFileOption = None,
    overrides: OverridesOption = None,
    encoding: EncodingOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each market.")
    ] = False,
) -> None:
    """Report the data's coverage, gaps and suspicious values."""
    from seedproof.harness.prices.loading import DataSettings, load_market
    from seedproof.harness.prices.quality import check_market

    def print_quality(settings: DataSettings) -> None:
        with use_dedicated_options("encoding"):
            quality = check_market(load_market(settings))
        print(
            json.dumps(quality, allow_nan=False)
            if as_json
            else _format_quality_report(quality) + "\n"
        )

    # Loading a parameter file imports torch, so it is skipped when only FILE is given.
    markets = [DataSettings(prices=prices, encoding=encoding)]
    if file or overrides:
        options = {"data.prices": prices and prices.absolute(), "data.encoding": encoding}
        loaded = load_cli_settings(file, overrides, option_overrides=options)
        markets = [settings.data for settings in loaded.values()]
    for settings in markets:
        try:
            print_quality(settings)
        except InputError:
            # Print the findings that explain a rejected price move. Any other error recurs here.
            print_quality(settings.model_copy(update={"accept_moves": "all"}))
            raise


def _format_quality_report(quality: dict[str, Any]) -> str:
    from seedproof.reports.formatting import (
        format_count,
        format_percent,
        replace_control_characters,
    )

    findings = quality["findings"]
    sections = {
        quality["name"]: [
            f"{format_count(quality['assets'], 'asset')}, {quality['first']} to {quality['last']}",
            f"{quality['bars']:,} {quality['frequency']} bars, "
            f"{quality['periods_per_year']:,g} a year",
            ", ".join(quality["fields"]),
        ],
        "Year  Members  With a price": [
            f"{year['year']}{year['members']:>7,.0f}{format_percent(year['priced']):>14}"
            for year in quality["coverage"]
        ],
        "Findings": [finding["text"] for finding in findings if finding["count"]],
        "Checks with no finding": [
            finding["title"] for finding in findings if not finding["count"]
        ],
        "Notes": quality["notes"],
    }
    return "\n\n".join(
        "\n  ".join(map(replace_control_characters, [title, *lines]))
        for title, lines in sections.items()
        if lines
    )
