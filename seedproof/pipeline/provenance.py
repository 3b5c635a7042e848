"""Source code hashes and library versions, for cache keys, manifests and DVC stages."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from seedproof import __version__
from seedproof.storage.checksums import hash_file

PACKAGE_DIRECTORY = Path(__file__).parents[1]
TRAINING_CODE = (
    "__init__.py",
    "agents",
    "harness/calendars.py",
    "harness/environment.py",
    "harness/features",
    "harness/impact.py",
    "harness/ledger.py",
    "harness/market.py",
    "harness/measurements.py",
    "harness/price_noise.py",
    "harness/rewards.py",
    "harness/snapshot.py",
    "harness/splits.py",
    "harness/task.py",
    "harness/weighting.py",
    "parsing/settings.py",
    "pipeline/block_store.py",
    "pipeline/blocks.py",
    "pipeline/cache_keys.py",
    "pipeline/execution/devices.py",
    "pipeline/execution/jobs.py",
    "pipeline/external_agents",
    "pipeline/provenance.py",
    "pipeline/training.py",
    "stats/arguments.py",
    "stats/detection.py",
    "stats/labels.py",
    "stats/metrics.py",
    "stats/resampling.py",
)
"""The code that can change a trained block: block keys hash it and DVC's `train` depends on it.

File readers are absent because the market digest covers their output. A test compares this list
with the import graph of `pipeline.training`.
"""
RESULT_CODE = ("agents", "harness", "parsing", "pipeline", "stats")
"""The code that reads the data, trains, evaluates and scores. The manifest records its hash."""


def hash_json(content: Any) -> str:
    """Compute the SHA-256 of a JSON-serializable value."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@cache
def hash_code(paths: tuple[str, ...]) -> str:
    """Hash the Python files at or under `paths` in the package, ignoring line endings."""
    roots = [PACKAGE_DIRECTORY / path for path in paths]
    files = (file for root in roots for file in (root, *root.rglob("*.py")) if file.is_file())
    return hash_json(
        {file.relative_to(PACKAGE_DIRECTORY).as_posix(): file.read_text("utf-8") for file in files}
    )


def hash_training_code() -> str:
    return hash_code(TRAINING_CODE)


def hash_result_code() -> str:
    return hash_code(RESULT_CODE)


@cache
def hash_package() -> str:
    """Hash every file of the package, including the audit code and the report templates."""
    files = (
        f for f in PACKAGE_DIRECTORY.rglob("*") if f.is_file() and f.parent.name != "__pycache__"
    )
    return hash_json(
        {file.relative_to(PACKAGE_DIRECTORY).as_posix(): hash_file(file) for file in files}
    )


def get_versions() -> dict[str, str]:
    """Get the versions of Python, seedproof and the numerical libraries."""
    libraries = {name: version(name) for name in ("torch", "numpy", "pandas", "scipy", "arch")}
    # seedproof has no distribution metadata when it is imported from PYTHONPATH.
    return {"python": platform.python_version(), "seedproof": __version__} | libraries
