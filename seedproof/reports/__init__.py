"""Rendering of an audit as HTML, LaTeX, Markdown and terminal text. No statistic is computed."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from seedproof.reports.schema import AnyAudit
from seedproof.reports.terminal import format_summary_lines, verdict_lines

__all__ = ["format_summary_lines", "verdict_lines", "write_report"]


def write_report(
    audit: Mapping[str, Any] | AnyAudit,
    output_directory: Path,
    *,
    templates: Path | None = None,
    pdf: bool = True,
    results: Path | None = None,
) -> None:
    """Write the report of an audit in every format.

    The files are report.html, report.md, report.tex, report.pdf, methods.tex, tables/ and
    figures/. See docs/reference/result-files.md.

    Parameters
    ----------
    audit : dict, RunAudit, AggregateAudit or StudyAudit
        The content of audit.json.
    output_directory : Path
        Created if it does not exist.
    templates : Path, optional
        A directory of Jinja templates that replace the built-in ones of the same name.
        Templates receive `audit` as a plain dictionary.
    pdf : bool, default=True
        Whether to compile report.pdf, if pdflatex is installed.
    results : Path, optional
        The result directory that the report links to, if it is not `output_directory`.

    Raises
    ------
    InputError
        If `audit` is invalid or a template in `templates` fails. No file is written then.
    """
    from seedproof.reports.document import build_document  # loads matplotlib
    from seedproof.reports.output import write_document
    from seedproof.storage.transactions import get_published_path

    document = build_document(audit)
    if results:
        relative_path = Path(os.path.relpath(results, get_published_path(output_directory)))
        document = replace(document, home=f"{relative_path.as_posix()}/")
    write_document(document, output_directory, templates=templates, pdf=pdf, audit=audit)
