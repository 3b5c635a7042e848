"""Reading of audit.json, without importing the statistics."""

from pathlib import Path
from typing import Any

from seedproof.errors import prefix_errors
from seedproof.reports.schema import AnyAudit, parse_audit
from seedproof.storage.json_files import read_versioned_json
from seedproof.storage.transactions import require_complete_output

AUDIT_FORMAT = 1
STATISTICS_VERSION = 2
"""Increment when a correction can change a verdict. An audit.json without it is of version 1."""


def read_audit(directory: Path) -> dict[str, Any]:
    """Read the audit.json in `directory` as a dictionary, checking only its format number."""
    require_complete_output(directory)
    return read_versioned_json(directory / "audit.json", AUDIT_FORMAT)


def load_audit(directory: Path) -> AnyAudit:
    """Read and validate the audit.json in `directory`."""
    content = read_audit(directory)
    with prefix_errors(directory / "audit.json"):
        return parse_audit(content)
