"""`seedproof gate`: the regression check for CI."""

from pathlib import Path
from typing import Annotated

import typer

from seedproof import InputError

app = typer.Typer()


@app.command(epilog="Example: seedproof gate baseline.json results --junit gate.xml")
def gate(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="A result directory or baseline file.")
    ],
    new: Annotated[
        Path | None, typer.Argument(metavar="NEW", help="The result directory to compare with OLD.")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="The drop in mean validation Sharpe ratio that fails.", show_default="0.2"
        ),
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the result as Markdown.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write OLD as a baseline file, without comparing."),
    ] = None,
) -> None:
    """Test for a regression. Exits 0 (pass), 1 (regression), 2 (incomparable), 3 (cannot tell)."""
    from seedproof import gating
    from seedproof.gating.output import check_output, write_output

    if save and not (new or markdown or junit) and margin is None:
        gating.save_baseline(old, save)
        print(f"Baseline: {save}")
        return
    if save or not new:
        raise InputError("use either `seedproof gate OLD NEW` or `seedproof gate DIR --save FILE`")
    if markdown and markdown == junit and (markdown.is_file() or not markdown.exists()):
        raise InputError(f"{markdown}: --markdown and --junit need different files")
    outputs = [(markdown, "--markdown", gating.as_markdown), (junit, "--junit", gating.as_junit)]
    for file, option, _ in outputs:
        if file:
            check_output(file, option)
    result = gating.gate(old, new) if margin is None else gating.gate(old, new, margin)
    print(gating.as_text(result), end="", flush=True)
    for file, option, render in outputs:
        if file:
            write_output(file, render(result), option)
    raise typer.Exit(result.exit_status)
