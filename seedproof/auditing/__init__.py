"""Builds an audit from a table of returns, with the statistics of `seedproof.stats`."""

from seedproof.auditing.aggregate import build_aggregate
from seedproof.auditing.build import build_audit
from seedproof.auditing.evidence import Evidence, read_evidence
from seedproof.auditing.external_results import Audit, audit
from seedproof.auditing.files import write_aggregate_audit, write_audit
from seedproof.auditing.settings import AuditSettings, Regime

__all__ = [
    "Audit",
    "AuditSettings",
    "Evidence",
    "Regime",
    "audit",
    "build_aggregate",
    "build_audit",
    "read_evidence",
    "write_aggregate_audit",
    "write_audit",
]
