"""Writing of the report files to a directory."""

import sys
from pathlib import Path
from typing import Any

from seedproof.reports.blocks import Document
from seedproof.reports.pdf import compile_pdf
from seedproof.reports.rendering import render_document
from seedproof.storage.atomic import write_atomically
from seedproof.storage.checksums import PDF_CREATOR_PATTERN, PDF_FILE, REPORT_DIRECTORIES


def write_document(
    document: Document,
    output_directory: Path,
    *,
    templates: Path | None = None,
    pdf: bool = True,
    audit: Any = None,
) -> None:
    """Render every file before writing any, so that a failing template changes nothing."""
    files = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in render_document(document, templates, audit).items()
    }
    pdf_content = compile_pdf(files, templates) if pdf else None
    for name, content in files.items():
        write_atomically(output_directory / name, content)
    for name in REPORT_DIRECTORIES:  # DVC requires these outputs even when they are empty
        (output_directory / name).mkdir(exist_ok=True)
    _replace_pdf(output_directory / PDF_FILE, pdf_content)


def _replace_pdf(path: Path, content: bytes | None) -> None:
    """Replace or delete a stale report.pdf, unless another program created it."""
    if path.exists() and not (path.is_file() and PDF_CREATOR_PATTERN.search(path.read_bytes())):
        if content:
            print(f"note: {path} was not created by seedproof; not replaced", file=sys.stderr)
    elif content:
        write_atomically(path, content)
    else:
        path.unlink(missing_ok=True)
