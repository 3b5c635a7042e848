"""The command line: parses arguments and prints results. Slow imports are deferred to commands."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from seedproof import InputError, __version__
from seedproof.parsing.option_names import use_yaml_keys

YAML_ONLY_COMMANDS = ("claims", "replay", "stage")
"""The commands that read market data and have no `--set` option."""

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _module_info in pkgutil.iter_modules(__path__):
    if _subcommand_app := getattr(import_module(f"{__name__}.{_module_info.name}"), "app", None):
        app.add_typer(_subcommand_app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal's encoding may lack a character.
    try:
        app(prog_name="seedproof")
    except (InputError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2)


def _show_version(requested: bool) -> None:
    if requested:
        print(f"seedproof {__version__}")
        raise typer.Exit


@app.callback()
def _apply_global_options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Is a portfolio agent's edge real, or a lucky seed on one market history?"""
    if context.invoked_subcommand in YAML_ONLY_COMMANDS:
        context.with_resource(use_yaml_keys())
