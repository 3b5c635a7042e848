"""Typed models of audit.json. The nested records are in one module per area."""

from seedproof.reports.schema.audits import AggregateAudit, AnyAudit, RunAudit, StudyAudit
from seedproof.reports.schema.parsing import parse_audit

__all__ = ["AggregateAudit", "AnyAudit", "RunAudit", "StudyAudit", "parse_audit"]
