"""Audit a paper from its printed numbers."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from seedproof.errors import InputError
from seedproof.papers.claims.paper import load_paper
from seedproof.papers.claims.report import build_review_document, format_summary_lines
from seedproof.papers.claims.review import review_paper
from seedproof.reports.output import write_document
from seedproof.storage.atomic import write_json
from seedproof.storage.overwrites import create_file
from seedproof.storage.transactions import open_output_transaction

__all__ = ["claims", "format_summary_lines", "write_template"]


def claims(
    path_or_mapping: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    prices: str | Path | None = None,
) -> dict[str, Any]:
    """Check a paper's printed numbers and claims against each other.

    Each printed number is read as a rounding interval. If the file states no `risk_free`, a
    mismatch is reported only if it holds at every rate from 0 to 6% a year.

    Parameters
    ----------
    path_or_mapping : str, Path or mapping
        A claims file (see docs/how-to/papers.md), or its content. In a mapping, give numbers as
        strings: the float 1.10 loses the trailing zero that sets its precision.
    out : str or Path, optional
        The output directory for claims.json and the report. By default nothing is written.
    prices : str or Path, optional
        A table of adjusted closes against which rows with `tickers` are checked.

    Returns
    -------
    dict
        The content of claims.json: `findings`, most severe first, `claims`, `figures`,
        `questions`, and `raised`, the number of conflicting or doubtful findings.

    Raises
    ------
    InputError
        If an input is invalid, or if writing to `out` would overwrite the user's files.
    """
    paper = load_paper(path_or_mapping)
    base_directory = (
        Path() if isinstance(path_or_mapping, Mapping) else Path(path_or_mapping).parent
    )
    paths = (
        {"root": Path(), "prices": Path(prices)}
        if prices
        else {"root": base_directory / paper.data.root}
    )
    content = review_paper(paper, paper.data.model_copy(update=paths))
    if out is not None:
        with open_output_transaction(Path(out), "claims") as staging_directory:
            write_json(staging_directory / "claims.json", content)
            write_document(build_review_document(content), staging_directory)
    return content


def write_template(path: str | Path) -> None:
    """Write a commented example claims file. Raise InputError if `path` exists."""
    if not create_file(Path(path), (files(__name__) / "template.yaml").read_bytes()):
        raise InputError(f"{path} exists already. Give a new file name for the template.")
