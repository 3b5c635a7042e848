"""`seedproof report`: render a stored audit again."""

from pathlib import Path
from typing import Annotated

import typer

from seedproof.storage.checksums import REPORT_FILES

app = typer.Typer()


@app.command(epilog="Example: seedproof report results --templates templates --out report")
def report(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A directory with an audit.json.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output directory.")] = Path(
        "report"
    ),
    templates: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Templates that replace or extend the built-in ones."),
    ] = None,
) -> None:
    """Render a stored audit again, optionally with your own templates."""
    from seedproof.reports import write_report
    from seedproof.reports.audit_file import load_audit
    from seedproof.storage.transactions import open_output_transaction

    audit = load_audit(directory)
    with open_output_transaction(out, "report", REPORT_FILES) as staging_directory:
        write_report(audit, staging_directory, templates=templates, results=directory)
    print(f"Report: {out / 'report.html'}")
