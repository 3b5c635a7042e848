"""`seedproof claims`: audit a paper from its printed numbers."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command(epilog="Example: seedproof claims paper.yaml --out review")
def claims(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The paper's numbers, in YAML.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output directory.")] = Path(
        "review"
    ),
    prices: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Adjusted closes of the benchmarks.")
    ] = None,
    template: Annotated[
        bool, typer.Option("--template", help="Write FILE as a commented example to fill in.")
    ] = False,
) -> None:
    """Check a paper's printed numbers and claims against each other."""
    from seedproof.papers import claims

    if template:
        claims.write_template(file)
        print(f"Wrote {file}. Fill it in, then run this command without --template.")
        return
    review = claims.claims(file, out, prices)
    print(*claims.format_summary_lines(review), sep="\n")
    print(f"\nReport, with questions for the authors: {out / 'report.html'}")
