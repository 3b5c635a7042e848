"""Comparison of a paper's claims and tables with reproduced results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seedproof.auditing.evidence import Evidence
from seedproof.auditing.settings import AuditSettings
from seedproof.errors import prefix_errors
from seedproof.papers.claims.paper import load_paper
from seedproof.papers.claims.planning import plan_claims, plan_questions
from seedproof.papers.reproduction.runs import RunCollection
from seedproof.papers.reproduction.tables import reproduce_tables
from seedproof.papers.reproduction.verdicts import assign_claim_verdicts
from seedproof.reports.schema import RunAudit, StudyAudit
from seedproof.reports.schema.reproduction import ReproductionRecord

__all__ = ["build_reproduction_record", "validate_claims_file"]

ClaimsSource = Path | Mapping[str, Any]


def validate_claims_file(claims: ClaimsSource) -> None:
    """Raise InputError if a claims file or its `rerun` keys are invalid."""
    paper = load_paper(claims)
    with prefix_errors(claims if isinstance(claims, Path) else None):
        plan_claims(paper)
        plan_questions(paper)


def build_reproduction_record(
    claims: ClaimsSource,
    runs: Mapping[str, Evidence],
    audits: Mapping[str, RunAudit],
    settings: AuditSettings,
    study: StudyAudit | None = None,
) -> ReproductionRecord:
    """Test a paper's claims and reproduce its tables: see docs/how-to/papers.md.

    Parameters
    ----------
    claims : Path or mapping
        A claims file, or its content.
    runs : mapping of str to Evidence
        Each run by name, the headline first. Only those that `claims` names are accessed.
    audits : mapping of str to RunAudit
        The audit of each run.
    settings : AuditSettings
        The significance level and the other options of the tests.
    study : StudyAudit, optional
        The study's audit, for its positive control and for paths that start with `study.`.

    Returns
    -------
    ReproductionRecord
        The `reproduced` entry of audit.json.
    """
    paper, results = load_paper(claims), RunCollection(runs, audits, settings, study)
    return ReproductionRecord(
        title=paper.title,
        alpha=settings.alpha,
        headline=results.headline_run,
        claims=assign_claim_verdicts(paper, paper.claims, plan_claims(paper), results),
        questions=assign_claim_verdicts(paper, paper.questions, plan_questions(paper), results),
        tables=list(reproduce_tables(paper, results)),
    )
