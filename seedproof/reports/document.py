"""Assembly of the report for each kind of audit, in section order."""

from collections.abc import Mapping
from typing import Any

from seedproof.reports.blocks import Document, Section, drop_empty_sections
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.plotting import use_report_style
from seedproof.reports.rendering import render_document
from seedproof.reports.schema import AggregateAudit, AnyAudit, RunAudit, StudyAudit, parse_audit
from seedproof.reports.sections import aggregate, study
from seedproof.reports.sections.checklist import build_checklist_section
from seedproof.reports.sections.data_quality import build_data_quality_section
from seedproof.reports.sections.diebold import build_diebold_mariano_section
from seedproof.reports.sections.explanations import build_attribution_section
from seedproof.reports.sections.internals import build_internals_section
from seedproof.reports.sections.method import build_method_section, format_methods
from seedproof.reports.sections.performance import build_performance_section
from seedproof.reports.sections.ranking import build_ranking_section
from seedproof.reports.sections.reproduced import build_reproduction_section
from seedproof.reports.sections.sectors import build_sectors_section
from seedproof.reports.sections.seeds import build_seeds_section
from seedproof.reports.sections.selection import build_selection_section
from seedproof.reports.sections.significance import build_significance_section
from seedproof.reports.sections.summary import build_summary_section, format_scope
from seedproof.reports.sections.training import build_training_section


def build_document(audit: Mapping[str, Any] | AnyAudit) -> Document:
    """Build the summary and every non-empty section of an audit's report."""
    audit = parse_audit(audit)
    with use_report_style():
        if isinstance(audit, StudyAudit):
            sections = study.build_sections(audit)
            scope, methods = study.format_scope(audit), study.format_methods(audit)
        elif isinstance(audit, AggregateAudit):
            sections = aggregate.build_sections(audit)
            scope, methods = aggregate.format_scope(audit), aggregate.format_methods(audit)
        else:
            sections = _build_run_sections(audit)
            scope, methods = format_scope(audit), format_methods(audit)
    summary, *details = drop_empty_sections(sections)
    return Document(summary, details, scope, methods, assign_agent_colours(audit))


def render_report_files(audit: Mapping[str, Any] | AnyAudit) -> dict[str, bytes | str]:
    """Render the report in memory, as file contents by relative path."""
    return render_document(build_document(audit), audit=audit)


def _build_run_sections(audit: RunAudit) -> list[Section | None]:
    return [
        build_summary_section(audit),
        build_reproduction_section(audit.reproduced),
        build_performance_section(audit),
        build_sectors_section(audit),
        build_significance_section(audit),
        build_seeds_section(audit),
        build_diebold_mariano_section(audit),
        build_ranking_section(audit),
        build_selection_section(audit),
        build_attribution_section(audit),
        build_training_section(audit),
        build_internals_section(audit),
        build_data_quality_section(audit.data_quality),
        build_checklist_section(audit),
        build_method_section(audit),
    ]
