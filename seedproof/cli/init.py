"""`seedproof init`: create a DVC project."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command(epilog="Example: seedproof init my-project")
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or existing directory.")],
) -> None:
    """Write a DVC project with an example agent and a CI workflow. Nothing is overwritten."""
    from importlib.util import find_spec

    from seedproof import project_template

    project = project_template.init(directory)
    lines = [f"wrote  {name}" for name in project.written]
    lines += [f"kept   {name} (it exists and differs from the template)" for name in project.kept]
    lines += [f"note   {note}" for note in project.notes]
    lines += ["", "Next:", f"  cd {shlex.quote(str(directory))}"]
    lines += ["  dvc repro" if find_spec("dvc") else "  pip install dvc && dvc repro"]
    print(*lines, sep="\n")
