"""Assembly of a run's audit from every statistic that applies to the evidence."""

from typing import Any

import numpy as np

from seedproof import stats
from seedproof.auditing.agents import compute_growth_and_drawdown, summarize_agents
from seedproof.auditing.comparisons import compare_with_baseline, run_diebold_mariano_tests
from seedproof.auditing.context import AuditContext
from seedproof.auditing.evidence import Evidence
from seedproof.auditing.explanations import compute_attribution
from seedproof.auditing.internals import summarize_internals
from seedproof.auditing.learning import summarize_learning
from seedproof.auditing.sectors import summarize_sectors
from seedproof.auditing.seeds import compute_rliable_estimates
from seedproof.auditing.selection import compute_rank_inversions, compute_selection_bias
from seedproof.auditing.settings import AuditSettings
from seedproof.reports.audit_file import AUDIT_FORMAT, STATISTICS_VERSION
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.parsing import validate_record
from seedproof.stats.comparison import MIN_PERIODS


def build_audit(evidence: Evidence, settings: AuditSettings) -> dict[str, Any]:
    """Compute the audit of dated returns on one market.

    Prefer `seedproof.audit` unless the returns are already in the long format of `Evidence`.

    Parameters
    ----------
    evidence : Evidence
        The returns and any other recorded data.
    settings : AuditSettings
        The baseline and the test settings.

    Returns
    -------
    dict
        The content of audit.json. A section that does not apply is empty.

    Raises
    ------
    InputError
        If the returns are invalid or the baseline has none.
    """
    return build_run_audit(evidence, settings).to_dict()


def build_run_audit(evidence: Evidence, settings: AuditSettings) -> RunAudit:
    """Compute the audit of dated returns on one market, as a typed model."""
    context = AuditContext.from_evidence(evidence, settings)
    return validate_record(
        RunAudit,
        {
            "format": AUDIT_FORMAT,
            "statistics_version": STATISTICS_VERSION,
            "periods_per_year": evidence.periods_per_year,
            "window": context.test.date_summary,
            "too_short": len(context.test.dates) < MIN_PERIODS,
            "validation_window": context.validation and context.validation.date_summary,
            "settings": settings.model_dump(mode="json"),
            "risk_free": _summarize_risk_free(context),
            "price_indices": sorted(context.test.price_indices),
            "comparisons": compare_with_baseline(context, "sharpe"),
            "mean_return_comparisons": compare_with_baseline(context, "mean"),
            "agents": summarize_agents(context),
            "rliable": compute_rliable_estimates(context),
            "diebold_mariano": run_diebold_mariano_tests(context),
            "ranking": compute_rank_inversions(context),
            "selection": compute_selection_bias(context),
            "explanations": compute_attribution(context),
            "sectors": summarize_sectors(context),
            "learning": summarize_learning(context),
            "internals": summarize_internals(context),
            "omitted": context.skipped_statistics,
            "data_quality": evidence.data_quality,
            "provenance": {k: v for k, v in evidence.manifest.items() if k != "agents"},
            "paths": compute_growth_and_drawdown(context.test),
        },
    )


def _summarize_risk_free(context: AuditContext) -> dict[str, Any]:
    """Describe the risk-free rate, compounded to an annual rate over the test split."""
    rate, periods_per_year = context.test.risk_free, context.test.periods_per_year
    is_dated = isinstance(rate, np.ndarray)
    return {
        "dated": is_dated,
        "stated": rate is not None,
        "annual": stats.cagr(np.asarray(rate), periods_per_year=periods_per_year)
        if is_dated
        else rate or 0.0,
    }
