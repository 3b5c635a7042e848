"""The names that the manual of 0.1.0 showed stay importable."""

import inspect
from pkgutil import resolve_name

import pytest

PUBLIC_NAMES = {
    "seedproof": "audit check_agent claims gate init load_task replay run study PortfolioEnv",
    "seedproof.agents": "AGENTS",
    "seedproof.agents.base": "Learner Model Rule Rule.targets",
    "seedproof.auditing": "audit AuditSettings Evidence build_audit read_evidence write_audit",
    "seedproof.checking": "check_agent",
    "seedproof.gating": "as_junit as_markdown as_text save_baseline",
    "seedproof.harness.features": "View",
    "seedproof.harness.prices": "DataSettings load_market",
    "seedproof.harness.snapshot": "market_digest",
    "seedproof.harness.task": "Task Task.member Task.seen",
    "seedproof.harness.weighting": "equal_weights",
    "seedproof.reports": "verdict_lines write_report",
    "seedproof.reports.blocks": "Document",
    "seedproof.sources.coverage": "coverage",
    "seedproof.sources.folder": "write_folder",
}
KEYWORDS = {
    "seedproof:audit": "results baseline out",
    "seedproof:check_agent": "agent params options",
    "seedproof:claims": "out prices",
    "seedproof:gate": "old new margin",
    "seedproof:init": "folder",
    "seedproof:load_task": "params",
    "seedproof:replay": "folder retrain data allow margin workers",
    "seedproof:run": "params out workers scheduler",
    "seedproof:study": "params out workers scheduler",
}


@pytest.mark.parametrize("module", PUBLIC_NAMES)
def test_documented_names_resolve(module):
    assert all(resolve_name(f"{module}:{name}") for name in PUBLIC_NAMES[module].split())


@pytest.mark.parametrize("function", KEYWORDS)
def test_documented_keywords_exist(function):
    parameters = inspect.signature(resolve_name(function)).parameters
    assert set(KEYWORDS[function].split()) <= parameters.keys()
