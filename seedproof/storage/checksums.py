"""The files of a result directory, and their checksums in the format of `sha256sum`."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from seedproof.errors import InputError
from seedproof.storage.atomic import write_atomically

CHECKSUMS_FILE = "SHA256SUMS"
CLAIMS_FILE = "claims.used.yaml"
"""A result directory's copy of `audit.claims`, where that is set."""
TABLE_FILES = (
    "returns.csv",
    "returns_final.csv",
    "activity.parquet",
    "curves.csv",
    "context.parquet",
)
"""The outputs of evaluation, besides the weights and the manifest."""
VALIDATION_FILE = "validation.json"
"""Only a study's directory has this record."""
REPORT_DIRECTORIES = ("figures", "tables")
REPORT_FILES = ("report.html", "report.md", "report.tex", "methods.tex", *REPORT_DIRECTORIES)
PDF_FILE = "report.pdf"
"""Compiled only if pdflatex is installed, so it has no checksum and is not a stage output."""
PDF_CREATOR_PATTERN = re.compile(rb"/Creator ?\(seedproof\)")
"""report.tex sets this, so a PDF that the user compiled from it counts as seedproof's output."""
_AUDIT_OUTPUTS = ("audit.json", "metrics.json", *REPORT_FILES)
CHECKSUMMED_PATHS = (
    *TABLE_FILES,
    "manifest.json",
    "params.resolved.yaml",
    "data_check.json",
    "plots",
    *_AUDIT_OUTPUTS,
)
"""One market's outputs, besides each agent's checkpoints, weights and measurements."""
RESULT_DIRECTORIES = ("checkpoints", "weights", "measurements", "plots", *REPORT_DIRECTORIES)


def list_expected_files(one_market: bool) -> list[str]:
    """List the top-level outputs of a run of one market, or of an aggregate of several."""
    return [*(CHECKSUMMED_PATHS if one_market else _AUDIT_OUTPUTS), CHECKSUMS_FILE]


def reject_study_directory(directory: Path, verb: str) -> None:
    """Raise InputError if a command that takes one run is given a study."""
    if (directory / VALIDATION_FILE).exists():
        raise InputError(
            f"{directory}: this is a study. {verb} its runs, the directories in runs/."
        )


def list_result_files(directory: Path, agents: Iterable[str]) -> list[str]:
    """List one market's files by name, as the directory may also hold a user's or older files."""
    templates = ("checkpoints/{}", "weights/{}.parquet", "measurements/{}")
    agent_paths = [template.format(name) for name in agents for template in templates]
    return _list_existing_files(directory, [*CHECKSUMMED_PATHS, CLAIMS_FILE, *agent_paths])


def list_aggregate_files(directory: Path, markets: Iterable[str]) -> list[str]:
    """List an aggregate's files. Each market's checksum file covers that market's files."""
    return _list_existing_files(
        directory, [*_AUDIT_OUTPUTS, *(f"markets/{name}/{CHECKSUMS_FILE}" for name in markets)]
    )


def write_aggregate_checksums(staging: Path, markets: Iterable[str], markets_parent: Path) -> None:
    """Write checksums for an aggregate in `staging`, whose markets/ is in `markets_parent`."""
    checksum_files = _list_existing_files(
        markets_parent, (f"markets/{name}/{CHECKSUMS_FILE}" for name in markets)
    )
    paths = {name: staging / name for name in _list_existing_files(staging, _AUDIT_OUTPUTS)}
    _write_digests(staging, paths | {name: markets_parent / name for name in checksum_files})


def list_study_files(directory: Path, runs: Iterable[str]) -> list[str]:
    """List a study's files. The records, which keep growing, are covered by audit.json."""
    return _list_existing_files(
        directory, [*_AUDIT_OUTPUTS, *(f"runs/{name}/{CHECKSUMS_FILE}" for name in runs)]
    )


def _list_existing_files(directory: Path, names: Iterable[str]) -> list[str]:
    paths = (
        p for name in names for p in (directory / name, *sorted((directory / name).glob("[!.]*")))
    )
    return [path.relative_to(directory).as_posix() for path in paths if path.is_file()]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_checksums(directory: Path, files: Iterable[str]) -> None:
    _write_digests(directory, {name: directory / name for name in files})


def _write_digests(directory: Path, paths: dict[str, Path]) -> None:
    lines = (f"{hash_file(path)}  {name}\n" for name, path in paths.items())
    write_atomically(directory / CHECKSUMS_FILE, "".join(lines))


def is_safe_relative_path(name: str) -> bool:
    """Check that a path read from a file cannot point outside that file's directory."""
    # Windows' rules are stricter: they recognize both separators, and drives.
    path = PureWindowsPath(name)
    return not (path.anchor or ".." in path.parts or "\0" in name)


def read_checksums(directory: Path) -> dict[str, str]:
    """Read each file's SHA-256, by relative path."""
    path = directory / CHECKSUMS_FILE
    if not path.is_file():
        raise InputError(
            f"{directory}: there is no {CHECKSUMS_FILE}, so this is not the output directory "
            "of a finished `seedproof run` or `dvc repro`."
        )
    digests = {}
    for line_number, line in enumerate(path.read_text("utf-8", "replace").splitlines(), 1):
        entry = re.fullmatch(r"([0-9a-f]{64}) [ *]([^\0]+)", line)
        if not (entry and is_safe_relative_path(entry[2])):
            raise InputError(
                f"{path}, line {line_number}: not the hash of a file in this directory"
            )
        digests[entry[2]] = entry[1]
    if not digests:
        raise InputError(f"{path}: the file is empty")
    return digests
