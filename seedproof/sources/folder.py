"""A git-ignored market directory: tables, a parameter file and a manifest of their hashes."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pandas as pd

from seedproof import __version__
from seedproof.errors import InputError
from seedproof.storage.atomic import write_atomically
from seedproof.storage.checksums import hash_file
from seedproof.storage.json_files import read_versioned_json
from seedproof.storage.overwrites import check_overwrite, create_file, is_replaceable

SNAPSHOT_FORMAT = 1
MANIFEST_FILE = "snapshot.json"
PARAMS_FILE = "params.yaml"
FALLBACK_PARAMS_FILE = "params.new.yaml"
"""Written instead of a parameter file that the user has edited."""
GITIGNORE_FILE = ".gitignore"


def read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST_FILE
    manifest = read_versioned_json(path, SNAPSHOT_FORMAT)
    files = manifest.get("files")
    if isinstance(files, dict) and all(Path(name).name == name for name in files):
        return manifest
    raise InputError(f"{path}: not a manifest that `seedproof data` wrote.")


def find_changed_files(directory: Path) -> list[str]:
    """List the data files that are missing or no longer match the manifest."""
    hashes = read_manifest(directory)["files"]
    return [name for name in hashes if _get_checksum(directory / name) != hashes[name]]


def require_empty_directory(directory: Path, reason: str = "") -> None:
    """Reject a non-empty directory, whose files the new `.gitignore` would hide."""
    if directory.exists() and any(directory.iterdir()):
        raise InputError(
            f"{directory}: the directory is not empty.{reason} Pass a new directory to --out."
        )


def require_replaceable(directory: Path, source: str) -> dict[str, Any]:
    """Return the manifest of an earlier import from `source`; an empty one for a new directory."""
    if not (directory / MANIFEST_FILE).exists() or read_manifest(directory).get("source") != source:
        require_empty_directory(directory)
        return {"files": {}}
    return read_manifest(directory)


def write_folder(
    directory: Path,
    source: str,
    tables: dict[str, pd.DataFrame],
    report: str,
    metadata: dict[str, Any],
) -> Path:
    """Write a market's tables with a parameter file that names them.

    Parameters
    ----------
    directory : Path
        It must be new, empty, or hold an earlier import from the same `source`.
    source : str
        The vendor's name, which is also the stem of the price file.
    tables : dict of str to DataFrame
        Each table by its key in the `data:` section, such as ``prices``.
    report : str
        The content of coverage.txt.
    metadata : dict
        Additional JSON entries for the manifest.

    Returns
    -------
    Path
        The parameter file.
    """
    previous = require_replaceable(directory, source)
    names = {key: f"{source if key == 'prices' else key}.parquet" for key in tables}
    files = {names[key]: table.to_parquet(index=False) for key, table in tables.items()}
    files["coverage.txt"] = f"{report}\n".encode()
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    for name in sorted({*files, *previous["files"]}):
        check_overwrite(directory / name, previous["files"].get(name), hashes.get(name))
    lines = [f"# {report.splitlines()[0]}", "data:", *(f"  {k}: {n}" for k, n in names.items()), ""]
    params = "\n".join(lines).encode()
    params_hash = hashlib.sha256(params).hexdigest()
    for params_name in (PARAMS_FILE, FALLBACK_PARAMS_FILE):
        if is_replaceable(directory / params_name, previous.get("params"), params_hash):
            break
    else:
        raise InputError(
            f"{directory / FALLBACK_PARAMS_FILE}: this file and {PARAMS_FILE} were both edited. "
            "Rename one."
        )
    # First, so that no licensed row is ever visible to git.
    create_file(directory / GITIGNORE_FILE, b"*\n")
    for name, content in (files | {params_name: params}).items():
        write_atomically(directory / name, content)
    for name in previous["files"].keys() - files.keys():
        (directory / name).unlink(missing_ok=True)
    manifest = {"format": SNAPSHOT_FORMAT, "source": source, "seedproof": __version__, **metadata}
    manifest |= {"files": hashes, "params": params_hash}
    write_atomically(directory / MANIFEST_FILE, json.dumps(manifest, indent=2) + "\n")
    return directory / params_name


def _get_checksum(path: Path) -> str | None:
    return hash_file(path) if path.exists() else None
