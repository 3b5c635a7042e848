"""`seedproof replay`: reproduce a result directory."""

from pathlib import Path
from typing import Annotated

import typer

from seedproof.cli.options import WorkersOption

app = typer.Typer()


@app.command(epilog="Example: seedproof replay results --retrain")
def replay(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A result directory.")],
    retrain: Annotated[
        bool, typer.Option("--retrain", help="Also train every seed again.")
    ] = False,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="The price file or the data directory, if it has moved.",
            show_default="the recorded path",
        ),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:NAME", help="Let --retrain run this agent's code."),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            help="The change in mean Sharpe ratio that --retrain tolerates on another setup.",
            show_default="0.2",
        ),
    ] = None,
    workers: WorkersOption = None,
) -> None:
    """Recompute stored results. Exits 0 (reproduced), 1 (mismatch), 3 (cannot tell)."""
    from seedproof import replays
    from seedproof.gating.decision import DEFAULT_MARGIN

    margin = DEFAULT_MARGIN if margin is None else margin
    result = replays.replay(
        directory, retrain=retrain, data=data, allow=allow or (), margin=margin, workers=workers
    )
    print(result)
    raise typer.Exit(result.exit_status)
