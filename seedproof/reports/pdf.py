"""Compilation of report.pdf with pdflatex."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from seedproof.reports.formatting import replace_control_characters

PDFLATEX_OPTIONS = (
    "-interaction=batchmode",
    "-halt-on-error",
    "-no-shell-escape",
    "-jobname=report",
)
PDFLATEX_INPUT = r"\pdfinfoomitdate=1 \pdftrailerid{}\pdfsuppressptexinfo=-1 \input report"
"""Omits the date, the paths and the trailer ID, so that the PDF is reproducible."""
TIMEOUT_SECONDS = 120


def compile_pdf(files: Mapping[str, bytes], templates: Path | None = None) -> bytes | None:
    """Return the PDF, or None if pdflatex is missing or fails. A failure prints a note."""
    if not (pdflatex := shutil.which("pdflatex")):
        return None
    # A user's template can load images and style files from its own directory.
    paths = [".", *([str(templates.absolute())] if templates else []), ""]
    environment = os.environ | {"TEXINPUTS": os.pathsep.join(paths)}
    try:
        with tempfile.TemporaryDirectory(prefix="seedproof-latex-") as build_directory:
            return _run_pdflatex(pdflatex, files, Path(build_directory), environment)
    except (OSError, subprocess.SubprocessError) as error:
        print(
            f"note: report.pdf was not written: {replace_control_characters(str(error))}",
            file=sys.stderr,
        )
        return None


def _run_pdflatex(
    pdflatex: str, files: Mapping[str, bytes], build_directory: Path, environment: dict[str, str]
) -> bytes:
    for name, content in files.items():
        (build_directory / name).parent.mkdir(exist_ok=True)
        (build_directory / name).write_bytes(content)
    for _ in range(3):
        process = subprocess.run(
            [pdflatex, *PDFLATEX_OPTIONS, PDFLATEX_INPUT],
            cwd=build_directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        log_path = build_directory / "report.log"
        log = log_path.read_text("utf-8", "replace") if log_path.exists() else ""
        if process.returncode:
            cause = re.search("^! (.*)", log, re.MULTILINE)
            raise subprocess.SubprocessError(f"pdflatex failed. {cause[1] if cause else ''}")
        if "Rerun to get" not in log:
            break
    return (build_directory / "report.pdf").read_bytes()
