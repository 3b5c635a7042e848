"""Comparing a stored audit.json with a new audit of the stored returns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from seedproof.auditing import AuditSettings, build_audit, read_evidence
from seedproof.auditing.settings import read_stored_settings
from seedproof.errors import InputError
from seedproof.parsing.yaml_input import validate_settings
from seedproof.replays.exact import find_json_divergence, flatten_json
from seedproof.replays.results import ReplayCheck
from seedproof.reports.audit_file import STATISTICS_VERSION, load_audit, read_audit
from seedproof.reports.schema import RunAudit, parse_audit
from seedproof.reports.schema.comparisons import ComparisonRecord

SCORE_KEY_PATTERN = (
    r"agents\.[^.]+\.(score|iqm\.estimate|runs\.\d+\.sharpe)|comparisons\.\d+\.estimate"
)
"""The entries that follow from the stored returns by arithmetic alone."""
VERDICT_KEY_PATTERN = r"comparisons\.\d+\.verdict"
AUDIT_TOLERANCE = 1e-6
"""An audit runs on any number of threads, which can change its last digits."""


def compare_audits(
    directory: Path, audit: dict[str, Any], same_setup: bool
) -> Iterator[ReplayCheck]:
    """Check the audit.json in `directory` against `audit`, which was computed from its returns.

    A verdict may differ only if an earlier `STATISTICS_VERSION` gave it, and is then listed with
    its correction. Scores must match, unless a correction is known to change them.
    """
    stored = read_audit(directory)
    pattern = ".*" if same_setup else f"{SCORE_KEY_PATTERN}|{VERDICT_KEY_PATTERN}"
    scope = "every figure" if same_setup else "scores and verdicts"
    corrections: list[ReplayCheck] = []
    if stored.get("statistics_version") != STATISTICS_VERSION:
        old, new = load_audit(directory), parse_audit(audit)
        if old.statistics_version < STATISTICS_VERSION:
            pattern, scope = SCORE_KEY_PATTERN, "scores"
            if isinstance(old, RunAudit) and isinstance(new, RunAudit):
                corrections = list(_list_corrections(old, new))
                if names := "|".join(map(re.escape, _find_recredited_agents(new))):
                    pattern = rf"(?!agents\.({names})\.|comparisons\.)({pattern})"
    expected, actual = (
        {key: value for key, value in flatten_json(content) if re.fullmatch(pattern, key, re.S)}
        for content in (stored, audit)
    )
    divergence = find_json_divergence("audit.json", expected, actual, AUDIT_TOLERANCE)
    detail = f"{scope}, to within {AUDIT_TOLERANCE:g}"
    yield ReplayCheck.from_divergence("audit", divergence, detail)
    yield from corrections


def migrate_audit_settings(directory: Path, settings: AuditSettings) -> AuditSettings:
    """Return `settings` with the values whose stored meaning depends on the version."""
    if "statistics_version" in read_audit(directory):
        return settings
    stored = read_stored_settings(load_audit(directory).to_dict())
    migrated = validate_settings(AuditSettings, stored | {"claims": None})
    return migrated.model_copy(update={"claims": settings.claims})


def replay_imported_audit(directory: Path) -> Iterator[ReplayCheck]:
    """Audit again the returns.csv that `seedproof audit` wrote to `directory`."""
    stored = load_audit(directory)
    if not isinstance(stored, RunAudit) or stored.provenance.market is not None:
        raise InputError(
            f"{directory}: `seedproof audit` wrote this directory from scores or from a run, so "
            "it has no policies or hashes to replay. Audit the original input again."
        )
    settings = validate_settings(AuditSettings, read_stored_settings(stored.to_dict()))
    # returns.csv has an apostrophe before a name that a spreadsheet would evaluate.
    names = {f"'{name}": name for name in stored.agents} | {name: name for name in stored.agents}
    evidence = read_evidence(directory)
    returns = evidence.returns.assign(agent=evidence.returns["agent"].astype("str").replace(names))
    audit = build_audit(replace(evidence, returns=returns), settings)
    yield from compare_audits(directory, audit, same_setup=False)


def _find_recredited_agents(audit: RunAudit) -> list[str]:
    """List the agents whose cash earns a stated rate. Version 1 scored that cash as unpaid."""
    if not audit.settings.risk_free:
        return []
    return [
        name
        for name, agent in audit.agents.items()
        if any((run.cash or 0) > 0 for run in agent.runs)
    ]


def _list_corrections(old: RunAudit, new: RunAudit) -> Iterator[ReplayCheck]:
    for name in _find_recredited_agents(new):
        before, after = (audit.agents.get(name, new.agents[name]).score for audit in (old, new))
        if abs(after - before) > AUDIT_TOLERANCE:
            detail = f"stored {before:.3f}, now {after:.3f}, with interest on cash"
            yield ReplayCheck(f"score of {name}", "corrected", detail)
    stored_comparisons = {comparison.agent: comparison for comparison in old.comparisons}
    for comparison in new.comparisons:
        stored = stored_comparisons.get(comparison.agent, comparison)
        if stored.verdict != comparison.verdict:
            current = comparison.withheld and (
                f"{comparison.verdict or 'no verdict'}: {comparison.withheld}"
            )
            detail = (
                f"stored {_format_verdict(stored)}, now {current or _format_verdict(comparison)}"
            )
            yield ReplayCheck(f"verdict of {comparison.agent}", "corrected", detail)


def _format_verdict(comparison: ComparisonRecord) -> str:
    interval = comparison.interval
    suffix = " ({:+.2f} to {:+.2f})".format(*interval) if interval else ""
    return f"{comparison.verdict or 'no verdict'}{suffix}"
