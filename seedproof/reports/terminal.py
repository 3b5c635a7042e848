"""The verdicts and the summary of an audit as terminal lines."""

from collections.abc import Mapping
from typing import Any

from seedproof.reports.advice import (
    SEEDS_ONLY_CAVEAT,
    list_aggregate_next_steps,
    list_limitations,
    list_next_steps,
)
from seedproof.reports.formatting import MINUS_SIGN, replace_control_characters
from seedproof.reports.schema import AggregateAudit, AnyAudit, RunAudit, StudyAudit, parse_audit
from seedproof.reports.study_verdicts import describe_verdict_counts, describe_winners
from seedproof.reports.verdicts import build_verdict_rows

MAX_NEXT_STEPS = 2


def verdict_lines(audit: Mapping[str, Any] | AnyAudit) -> list[str]:
    """Format each agent's verdict as one sentence.

    Parameters
    ----------
    audit : dict, RunAudit, AggregateAudit or StudyAudit
        The content of audit.json.

    Returns
    -------
    list of str
        One line per agent, the baseline's last, with ASCII minus signs and no control characters.
        For a study: the lines of each headline run, an empty line, and a summary of the variants.
    """
    audit = parse_audit(audit)
    if isinstance(audit, StudyAudit):
        lines = [
            f"{name}: {line}" if len(audit.headlines) > 1 else line
            for name, headline in audit.headlines.items()
            for line in verdict_lines(headline)
        ]
        lines += ["", *describe_winners(audit), *describe_verdict_counts(audit)]
    else:
        lines = [f"{agent} {sentence}" for agent, _, sentence in build_verdict_rows(audit)]
    return [_sanitize_line(line) for line in lines]


def format_summary_lines(audit: Mapping[str, Any] | AnyAudit) -> list[str]:
    """Format the input, the verdicts, their limitations and the next steps under headings.

    Parameters
    ----------
    audit : dict, RunAudit, AggregateAudit or StudyAudit
        The content of audit.json. A study's summary has its verdicts only.

    Returns
    -------
    list of str
        Each heading, followed by its indented lines.
    """
    audit = parse_audit(audit)
    groups = {
        "Input": None if isinstance(audit, StudyAudit) else audit.read,
        "Verdicts": verdict_lines(audit),
    }
    if isinstance(audit, AggregateAudit):
        groups["Limitations"] = [SEEDS_ONLY_CAVEAT, *audit.provenance.notes]
        groups["Next steps"] = list(list_aggregate_next_steps(audit))
    elif isinstance(audit, RunAudit):
        groups["Limitations"] = list(list_limitations(audit))
        groups["Next steps"] = list(list_next_steps(audit))[:MAX_NEXT_STEPS]
    return [
        _sanitize_line(line)
        for heading, lines in groups.items()
        if lines
        for line in (heading, *(f"  {line}" for line in lines))
    ]


def _sanitize_line(line: str) -> str:
    return replace_control_characters(line).replace(MINUS_SIGN, "-")
