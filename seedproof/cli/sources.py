"""The `seedproof data` commands that fetch a market: WRDS exports and Yahoo Finance."""

import shlex
import sys
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from seedproof.cli.options import EncodingOption

source_app = typer.Typer()

DEFAULT_START_DATE = datetime(1997, 1, 1)
"""A year before the top-K study starts, for the features that look back."""
_DATE_FORMATS = ["%Y-%m-%d"]

OutputDirectoryOption = Annotated[
    Path, typer.Option(metavar="DIR", help="A dedicated directory for the market.")
]
StartDateOption = Annotated[
    datetime,
    typer.Option(
        formats=_DATE_FORMATS,
        metavar="DATE",
        help="The first day.",
        show_default=str(DEFAULT_START_DATE.date()),
    ),
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(
        help="The order of an ambiguous date, such as 01/02/2024.", show_default="inferred"
    ),
]


@source_app.command(epilog="Example: seedproof data wrds-queries --start 2000-01-01")
def wrds_queries(
    start: StartDateOption = DEFAULT_START_DATE,
    legacy: Annotated[
        bool, typer.Option("--legacy", help="Query CRSP's legacy tables, which end in 2024.")
    ] = False,
    monthly: Annotated[
        bool, typer.Option("--monthly", help="Query monthly instead of daily bars.")
    ] = False,
) -> None:
    """Print the SQL that exports the S&P 500's members, accounts and forecasts from WRDS."""
    from seedproof.sources import queries

    print(queries.build_wrds_queries(start.date(), legacy=legacy, monthly=monthly), end="")


@source_app.command(epilog="Example: seedproof data wrds-import exports --out data/sp500")
def wrds_import(
    exports: Annotated[Path, typer.Argument(help="The directory of exported tables.")],
    out: OutputDirectoryOption,
    delisting: Annotated[
        Literal["osap", "tidy", "reported"],
        typer.Option(help="The rule that imputes missing delisting returns."),
    ] = "osap",
    date_order: DateOrderOption = None,
    encoding: EncodingOption = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark.", show_default="inferred")
    ] = None,
) -> None:
    """Convert WRDS exports to a market directory, and report their coverage."""
    from seedproof.sources.wrds import import_wrds

    _print_import_summary(*import_wrds(exports, out, delisting, date_order, encoding, decimal))


@source_app.command(epilog="Example: seedproof data download AAPL MSFT KO --out data/yahoo")
def download(
    tickers: Annotated[
        list[str], typer.Argument(help="Tickers, a file of them, or a membership file.")
    ],
    out: OutputDirectoryOption,
    start: StartDateOption = DEFAULT_START_DATE,
    end: Annotated[
        datetime | None,
        typer.Option(
            formats=_DATE_FORMATS, metavar="DATE", help="The last day.", show_default="the latest"
        ),
    ] = None,
    date_order: DateOrderOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Download daily prices from Yahoo Finance, and list the tickers that it lacks."""
    from seedproof.sources import names, yahoo

    requested_tickers = names.read_tickers(tickers, date_order, encoding)
    end_date = end.date() if end else date.today()
    _print_import_summary(
        *yahoo.download_prices(
            requested_tickers,
            out,
            start.date(),
            end_date,
            lambda line: print(line, file=sys.stderr),
        )
    )


@source_app.command(epilog="Example: seedproof data verify data/yahoo")
def verify(
    directory: Annotated[
        Path, typer.Argument(help="A market directory from an import or a download.")
    ],
) -> None:
    """Check a market directory's files against their recorded hashes."""
    from seedproof.sources.folder import find_changed_files

    if changed := find_changed_files(directory):
        print(f"Changed or missing: {', '.join(changed)}")
        raise typer.Exit(1)
    print("Every file matches its recorded hash.")


def _print_import_summary(params_path: Path, report: str) -> None:
    from seedproof.sources.folder import PARAMS_FILE

    edit_notice = (
        "" if params_path.name == PARAMS_FILE else f"Your edited {PARAMS_FILE} was kept.\n"
    )
    print(f"{report}\n\n{edit_notice}Next: seedproof run --params {shlex.quote(str(params_path))}")
